"""What the workers of all families share."""
