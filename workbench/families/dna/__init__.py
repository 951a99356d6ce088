"""DNA sequence models as the kernel sees them: the reader, the spec and the model handle."""
