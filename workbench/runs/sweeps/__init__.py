"""Sweeps: runs that start a trial for each choice of settings, and rank the trials."""
