"""What is worked out from predictions and stored timings alone, so that it needs no worker."""
