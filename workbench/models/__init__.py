"""The frame that all families share: specs, training runs, sweeps, models and maps. It names no family."""
