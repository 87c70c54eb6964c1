"""What model servers log, as records."""
