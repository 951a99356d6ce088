"""What the workers of all neural networks share."""
