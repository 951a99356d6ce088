"""The workers of `model.embed`: match new edges to a model's graph, extend that graph, and place its new entities."""
