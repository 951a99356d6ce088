"""Take an earlier model's vectors as the nodes' features."""

import numpy as np

from workbench.errors import InputError
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers.features import write_features
from workbench.models.model import model_at
from workbench.models.worker.queries import open_vectors
from workbench.models.worker.training import Training
from workbench.store.checksums import seal
from workbench.store.files import replacing


def copy_embedding(training: Training, graph: NamedGraph) -> None:
    """Store each node's vector from any `init=` among the run's inputs, as that node's features."""
    init, inputs = training.init, training.inputs
    if not init or (inputs / "features").exists():
        return
    earlier_graph, vectors = open_vectors(model_at(init.data, init.model, init.model, "init")._files)
    spans = {earlier_graph.type_number(name): graph.span(type_) for type_, name in enumerate(graph.type_names)}
    rows_by_type = [earlier_graph.look_up(graph.names[s.start : s.stop], type_) for type_, s in spans.items()]
    rows = np.concatenate(rows_by_type)
    missing = np.flatnonzero(rows < 0)
    if len(missing):
        name = graph.names[missing[0]].as_py()
        raise InputError(f"The embedding in init= has no vector for {name!r}. Train it on this graph.")
    inputs.mkdir(exist_ok=True)
    blocks = (block for _, block in vectors.blocks(rows))
    with replacing(inputs / "features", durable=True) as staged:
        write_features(staged, blocks, np.arange(len(rows)), len(rows), "The embedding")
        seal(staged)  # writes the checksums
