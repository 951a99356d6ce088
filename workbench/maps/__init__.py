"""Embedding maps: their layouts, clusters, selections and comparisons."""
