"""Write and read HDF5, in workers."""
