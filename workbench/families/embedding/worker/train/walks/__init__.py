"""DeepWalk and node2vec: skip-gram with negative sampling on random walks, which are made as they are needed."""
