"""The workers of `model.embed`: match new edges to a model's graph, write the larger graph, and place its new entities."""
