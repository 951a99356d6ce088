"""The frame that all model families share: specs, plans, training runs, checkpoints and models. It names no family."""
