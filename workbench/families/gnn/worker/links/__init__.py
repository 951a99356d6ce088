"""Link prediction. A network computes each node's vector, and its checkpoints are read as an embedding's are."""
