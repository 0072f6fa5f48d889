"""What the console remembers of the last hour."""
