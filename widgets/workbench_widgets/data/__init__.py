"""The view of imported data."""
