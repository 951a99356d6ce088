"""Train, evaluate, query and export graph embeddings."""
