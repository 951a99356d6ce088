"""Present a network's vectors as an embedding, so that the embedding's own code ranks and scores with them."""

from dataclasses import replace

import numpy as np

from workbench.families.embedding import defaults
from workbench.families.embedding.settings import Settings
from workbench.families.embedding.spec import Embedding
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.initialization import neutral_tables
from workbench.graphs.worker.store import StoredGraph


def scoring_settings(graph: StoredGraph, dim: int, holdout: int) -> Settings:
    """Return the settings of an embedding that scores as the network does: ComplEx or, if undirected, DistMult."""
    model = "complex" if graph.directed else "distmult"
    spec = Embedding(model, dim=dim, dynamic=True, bias=False, global_embedding=False, seed=0)
    return replace(defaults.choose(spec, graph), holdout=holdout, max_norm=None, reasons={})


def identity_operators(graph: StoredGraph, settings: Settings) -> np.ndarray:
    return neutral_tables(graph, settings)["relations"]


class HeldModel(StoredModel):
    """A model whose tables are in memory. One side's `operators` serve for both."""

    def __init__(self, graph: StoredGraph, settings: Settings, vectors: np.ndarray, operators: np.ndarray) -> None:
        self.graph = graph
        self.settings = settings
        self.table = vectors  # type: ignore[assignment]
        self.dim = settings.dim
        self.relations = np.concatenate([operators[:1], operators[-1:]])
        self.globals = np.zeros((len(graph.type_names), self.dim), np.float32)
        self.operators = settings.operators(graph.relation_names)
