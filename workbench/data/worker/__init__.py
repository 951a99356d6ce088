"""Parse and read data, in workers."""
