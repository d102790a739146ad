"""The search for the fastest plan, its statistics and its records."""
