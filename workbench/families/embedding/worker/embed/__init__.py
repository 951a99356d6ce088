"""The workers of `model.embed`: match new edges to a model's graph, extend that graph, and place its new entities."""

TRAIN_AGAIN = "wb.train(graph, init=model), on a graph of the old and the new edges"  # the remedy of many errors
