"""Read tables as people save them, in workers."""
