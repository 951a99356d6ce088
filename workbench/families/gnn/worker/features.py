"""The features that a run's nodes have. No torch."""

from pathlib import Path

import numpy as np
from scipy import sparse

from workbench.data.layout import GraphFolder
from workbench.data.worker.graphs.features import open_features
from workbench.errors import InputError


def features_of(graph: GraphFolder, inputs: Path) -> np.ndarray | sparse.csr_array:
    """`inputs` is the run's folder of that name. Any vectors that it has from `init=` take the place of the graph's."""
    if (own := inputs / "features").exists():
        return open_features(own, 0)
    if "features" not in graph.manifest:
        raise InputError("This graph has no node features, and the model needs them.")
    return open_features(graph.features_folder, graph.manifest["features"]["dim"])
