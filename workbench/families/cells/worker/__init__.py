"""Import count matrices, and interpret embeddings of cells and genes."""
