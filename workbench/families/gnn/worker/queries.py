"""Queries about a node classifier, from its stored predictions."""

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


def _open(outputs: ModelFiles, **changes: object) -> tuple[Labels, RowFile]:
    settings = {**read_model_manifest(outputs.folder)["settings"], **changes}
    return Labels(open_graph(outputs.data), settings), RowFile(outputs.folder, "predictions")


@calls.evaluate.implementation
def evaluate(outputs: ModelFiles, split: str, is_own: bool) -> dict[str, float]:
    settings, graph = read_model_manifest(outputs.folder)["settings"], open_graph(outputs.data)
    column = settings["split"]
    if not is_own and column not in graph.manifest["labels"]:
        column = find_split_column(graph, settings["label"])
    labels, predictions = _open(outputs, split=column)
    nodes = labels.nodes(split) if is_own or column else np.flatnonzero(labels.known)
    return {**labels.measure(nodes, predictions[nodes]), "count": len(nodes)}


@calls.baselines.implementation
def baselines(model: ModelFiles, split: str) -> dict[str, dict[str, float]]:
    from workbench.families.gnn.worker.baselines import measure_baselines

    settings, graph = read_model_manifest(model.folder)["settings"], open_graph(model.data)
    labels, features = (
        Labels(graph, settings),
        Features(graph, model.root / "inputs", settings.get("label_features", [])),
    )
    return measure_baselines(labels, features, labels.nodes(split))


@calls.predict.implementation
def predict(outputs: ModelFiles, names: list[PlainName] | None) -> pa.Table:
    named, (labels, predictions) = open_graph(outputs.data), _open(outputs)
    nodes = named.in_own_order(range(named.num_entities)) if names is None else named.find(names)
    check_room(len(nodes) * (100 + 4 * len(labels.classes)), "These predictions", "Ask for some by name")
    columns, probabilities = {"name": named.names.take(nodes), **named.displayed(nodes)}, predictions[nodes]
    if named.is_typed:
        columns["type"] = named.type_column(nodes)
    if labels.truth.ndim == 1:
        classes = pa.array([*labels.classes, None])
        columns |= {"predicted": classes.take(probabilities.argmax(axis=1)), "confidence": probabilities.max(axis=1)}
        columns["label"] = classes.take(labels.truth[nodes] % len(classes))
    else:
        columns |= dict(zip(labels.classes, probabilities.T, strict=True))
    return pa.table({**columns, "split": pa.array([*SPLITS, None]).take(labels.splits[nodes] % 4)})


@calls.predicted_classes.implementation
def predicted_classes(outputs: ModelFiles) -> pa.Table:
    """A row for each node by its number, and no columns if there are several labels."""
    labels, predictions = _open(outputs)
    if labels.truth.ndim == 2:
        return pa.table({})
    likeliest = predictions[range(len(labels.truth))].argmax(axis=1)
    return pa.table({"predicted": pa.array(labels.classes).take(likeliest)})


@calls.confusion.implementation
def confusion(outputs: ModelFiles, split: str) -> Matrix:
    labels, predictions = _open(outputs)
    truth, probabilities = labels.truth[nodes := labels.nodes(split)], predictions[nodes]
    if truth.ndim == 1:
        counts, columns = np.zeros((len(labels.classes),) * 2, np.float32), labels.classes
        np.add.at(counts, (truth, probabilities.argmax(axis=1)), 1)
    else:
        cases = {"true positive": (1, 1), "false negative": (1, 0), "false positive": (0, 1), "true negative": (0, 0)}
        matches = ((truth == true) & ((probabilities > 0.5) == said) for true, said in cases.values())
        counts = np.stack([match.sum(axis=0) for match in matches], axis=1, dtype=np.float32)
        columns = list(cases)
    return Matrix(counts, labels.classes, columns)
