"""Lay out, cluster and compare vectors, in workers."""
