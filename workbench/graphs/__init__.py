"""Graphs: the `Graph` handle, its readers, and the files of its edges."""
