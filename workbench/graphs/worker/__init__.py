"""Import, store and query graphs, in workers."""
