"""Train and apply graph neural networks."""
