"""Rank, score and predict edges with a stored embedding."""
