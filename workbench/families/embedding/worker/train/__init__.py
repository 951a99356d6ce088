"""Train an embedding: its epochs, its buckets and the training step."""
