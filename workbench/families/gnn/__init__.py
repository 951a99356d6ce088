"""Graph neural networks as the kernel sees them: the spec, its defaults and the model handle."""
