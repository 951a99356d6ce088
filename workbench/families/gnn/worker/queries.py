"""Answers to queries about a node classifier, from its stored predictions."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.files import Json
from workbench.graphs.layout import SPLITS
from workbench.model import read_model_manifest
from workbench.worker.answers import cached_graph
from workbench.worker.gnn.labels import Labels
from workbench.worker.graphs.named import Name
from workbench.worker.room import check_room
from workbench.worker.rows import RowFile


def _open(graph: str, model: str, **changes: object) -> tuple[Labels, RowFile]:
    settings = {**read_model_manifest(Path(model))["settings"], **changes}
    return Labels(cached_graph(graph), settings), RowFile(Path(model), "predictions")


def evaluate_nodes(graph: str, model: str, split: str, is_own: bool) -> tuple[Json, bytes]:
    column = read_model_manifest(Path(model))["settings"]["split"]
    has_split = is_own or column in cached_graph(graph).manifest["labels"]
    labels, predictions = _open(graph, model, split=column if has_split else None)
    nodes = labels.nodes(split) if has_split else np.flatnonzero(labels.known)
    return {**labels.measure(nodes, predictions[nodes]), "count": len(nodes)}, b""


def predict_nodes(graph: str, model: str, names: list[Name] | None) -> pa.Table:
    named, (labels, predictions) = cached_graph(graph), _open(graph, model)
    nodes = named.in_own_order(range(named.num_entities)) if names is None else named.find(names)
    check_room(len(nodes) * (100 + 4 * len(labels.classes)), "These predictions", "Ask for some by name")
    columns, probabilities = {"name": named.names.take(nodes)}, predictions[nodes]
    if named.is_typed:
        columns["type"] = pa.array(named.type_names).take(named.types_of(nodes))
    if labels.truth.ndim == 1:
        classes = pa.array([*labels.classes, None])
        columns |= {"predicted": classes.take(probabilities.argmax(axis=1)), "confidence": probabilities.max(axis=1)}
        columns["label"] = classes.take(labels.truth[nodes] % len(classes))
    else:
        columns |= dict(zip(labels.classes, probabilities.T, strict=True))
    return pa.table({**columns, "split": pa.array([*SPLITS, None]).take(labels.splits[nodes] % 4)})


def predicted_classes(graph: str, model: str) -> pa.Table:
    """A row for each node by its number, and no columns if there are several labels."""
    labels, predictions = _open(graph, model)
    if labels.truth.ndim == 2:
        return pa.table({})
    likeliest = predictions[range(len(labels.truth))].argmax(axis=1)
    return pa.table({"predicted": pa.array(labels.classes).take(likeliest)})


def confusion(graph: str, model: str, split: str) -> tuple[Json, memoryview]:
    labels, predictions = _open(graph, model)
    truth, probabilities = labels.truth[nodes := labels.nodes(split)], predictions[nodes]
    if truth.ndim == 1:
        counts, columns = np.zeros((len(labels.classes),) * 2, np.float32), labels.classes
        np.add.at(counts, (truth, probabilities.argmax(axis=1)), 1)
    else:
        cases = {"true positive": (1, 1), "false negative": (1, 0), "false positive": (0, 1), "true negative": (0, 0)}
        counts = np.stack(
            [((truth == true) & ((probabilities > 0.5) == said)).sum(axis=0) for true, said in cases.values()],
            axis=1,
            dtype=np.float32,
        )
        columns = list(cases)
    return {"index": labels.classes, "columns": columns}, counts.reshape(-1).data
