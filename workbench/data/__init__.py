"""Graphs as the kernel sees them: readers, the stored layout and the handle."""
