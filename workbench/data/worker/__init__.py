"""Write and read the entities of imported data, in workers."""
