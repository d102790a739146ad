"""The service's runs, jobs, trials and weights, in SQLite."""
