"""Graph embeddings as the kernel sees them: defaults, estimates and the model handle."""
