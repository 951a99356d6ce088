"""Queries about a node classifier, from its stored predictions.

`outputs` names the folder of those predictions, and the graph that they are for.
`labels.truth` is [nodes] class numbers or, for several labels, [nodes, labels] of 0, 1 and NaN for unknown.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from workbench.arrays.worker.rows import RowFile
from workbench.data.calls import PlainName
from workbench.data.layout import SPLITS
from workbench.families.gnn import calls
from workbench.families.gnn.worker.features import Features
from workbench.families.gnn.worker.labels import Labels
from workbench.families.gnn.worker.split_column import find_split_column
from workbench.graphs.worker.named import open_graph
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.model import read_model_manifest

# For the confusion matrix of several labels: the true value and the predicted one.
OUTCOMES = {"true positive": (1, 1), "false negative": (1, 0), "false positive": (0, 1), "true negative": (0, 0)}


def _labels_and_predictions(outputs: ModelFiles, **changed_settings: object) -> tuple[Labels, RowFile]:
    settings = {**read_model_manifest(outputs.folder)["settings"], **changed_settings}
    return Labels(open_graph(outputs.data), settings), RowFile(outputs.folder, "predictions")


@calls.evaluate.implementation
def evaluate(outputs: ModelFiles, split: str, is_training_graph: bool) -> dict[str, float]:
    """Return the metrics on a split. Another graph without a split column is evaluated on all its labelled nodes."""
    settings = read_model_manifest(outputs.folder)["settings"]
    graph = open_graph(outputs.data)
    split_column = settings["split"]
    if not is_training_graph and split_column not in graph.manifest["labels"]:
        split_column = find_split_column(graph, settings["label"])
    labels, predictions = _labels_and_predictions(outputs, split=split_column)
    nodes = labels.nodes(split) if is_training_graph or split_column else np.flatnonzero(labels.known)
    return {**labels.measure(nodes, predictions[nodes]), "count": len(nodes)}


@calls.baselines.implementation
def baselines(model: ModelFiles, split: str) -> dict[str, dict[str, float]]:
    from workbench.families.gnn.worker.baselines import baseline_methods, measure_baseline

    settings = read_model_manifest(model.folder)["settings"]
    graph = open_graph(model.data)
    labels = Labels(graph, settings)
    features = Features(graph, model.root / "inputs", settings.get("label_features", []))
    nodes = labels.nodes(split)
    return {method: measure_baseline(method, graph, labels, features, nodes) for method in baseline_methods(features)}


@calls.predict.implementation
def predict(outputs: ModelFiles, names: list[PlainName] | None) -> pa.Table:
    """Return a row for each named node, or for every node in the order of the user's table."""
    graph = open_graph(outputs.data)
    labels, predictions = _labels_and_predictions(outputs)
    nodes = graph.in_source_order(range(graph.num_entities)) if names is None else graph.find(names)
    check_room(len(nodes) * (100 + 4 * len(labels.classes)), "These predictions", "Ask for some by name")
    columns = {"name": graph.names.take(nodes), **graph.displayed(nodes)}
    probabilities = predictions[nodes]
    if graph.is_typed:
        columns["type"] = graph.type_column(nodes)
    if labels.truth.ndim == 1:
        columns["predicted"] = _names_of(probabilities.argmax(axis=1), labels.classes)
        columns["confidence"] = probabilities.max(axis=1)
        columns["label"] = _names_of(labels.truth[nodes], labels.classes)
    else:
        taken = {*columns, "split"}
        for label, column in zip(labels.classes, probabilities.T, strict=True):
            columns[f"{label} (label)" if label in taken else label] = column
    columns["split"] = _names_of(labels.splits[nodes], SPLITS)
    return pa.table(columns)


def _names_of(numbers: np.ndarray, names: Sequence[str]) -> pa.Array:
    """Return the name of each number, or null for -1 and for `len(names)`."""
    names_then_null = pa.array([*names, None])
    return names_then_null.take(numbers % len(names_then_null))


@calls.predicted_classes.implementation
def predicted_classes(outputs: ModelFiles) -> pa.Table:
    """Return each node's predicted class, in stored order. With several labels, the table has no columns."""
    labels, predictions = _labels_and_predictions(outputs)
    if labels.truth.ndim == 2:
        return pa.table({})
    predicted = predictions[range(len(labels.truth))].argmax(axis=1)
    return pa.table({"predicted": _names_of(predicted, labels.classes)})


@calls.confusion.implementation
def confusion(outputs: ModelFiles, split: str) -> Matrix:
    labels, predictions = _labels_and_predictions(outputs)
    nodes = labels.nodes(split)
    truth = labels.truth[nodes]
    probabilities = predictions[nodes]
    if truth.ndim == 1:
        num_classes = len(labels.classes)
        counts = np.zeros((num_classes, num_classes), np.int64)
        np.add.at(counts, (truth, probabilities.argmax(axis=1)), 1)
        return Matrix(counts.astype(np.float32), labels.classes, labels.classes)

    predicted = probabilities > 0.5
    by_outcome = [((truth == true) & (predicted == guess)).sum(axis=0) for true, guess in OUTCOMES.values()]
    return Matrix(np.stack(by_outcome, axis=1, dtype=np.float32), labels.classes, list(OUTCOMES))
