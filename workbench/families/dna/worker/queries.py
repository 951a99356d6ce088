"""Answers to queries about sequences and about a network's stored predictions for them. No torch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.files import Json
from workbench.model import read_model_manifest
from workbench.worker import metrics
from workbench.worker.room import check_room
from workbench.worker.rows import RowFile
from workbench.worker.sequences.codes import StoredSequences, decode

CURVE_POINTS = 200


def sequence_table(graph: str, split: str) -> pa.Table:
    data = StoredSequences(Path(graph))
    rows = data.rows(split)
    check_room(
        len(rows) * (data.facts["length"] + 4 * len(data.facts["targets"]) + 100),
        "These sequences",
        "Ask for a smaller split",
    )
    titles = [f"{title} (target)" if title in ("name", "sequence") else title for title in data.facts["targets"]]
    targets = dict(zip(titles, data.targets[rows].T, strict=True))
    return pa.table({"name": data.names.take(rows), "sequence": decode(data.codes(rows)), **targets})


def stored_predictions(graph: str, model: str) -> tuple[Json, memoryview]:
    data, targets = StoredSequences(Path(graph)), read_model_manifest(Path(model))["settings"]["targets"]
    check_room(data.num_entities * (4 * len(targets) + 100), "These predictions", "Predict fewer sequences at a time")
    values = np.array(RowFile(Path(model), "predictions")[range(data.num_entities)])
    return {"index": data.names.to_pylist(), "columns": targets}, values.reshape(-1).data


def _by_target(graph: str, model: str, split: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    data = StoredSequences(Path(graph))
    truth, predictions = data.targets[rows := data.rows(split)], RowFile(Path(model), "predictions")[rows]
    for name, scores in zip(read_model_manifest(Path(model))["settings"]["targets"], predictions.T, strict=True):
        yield name, truth[:, data.facts["targets"].index(name)].astype(np.float32), scores


def target_metrics(graph: str, model: str, split: str) -> pa.Table:
    from sklearn.metrics import average_precision_score

    rows, is_binary = [], read_model_manifest(Path(model))["settings"]["target_type"] == "binary"
    for name, truth, scores in _by_target(graph, model, split):
        found: Json = {"r": metrics.pearson(truth, scores), "mse": float(np.mean((truth - scores) ** 2))}
        if is_binary:
            precision = average_precision_score(truth, scores) if np.ptp(truth) else np.nan
            found = {"auc": metrics.auc(truth, scores), "average_precision": precision, "positives": int(truth.sum())}
        rows.append({"target": name, **found, "count": len(truth), "note": "" if np.ptp(truth) else "one class only"})
    return pa.Table.from_pylist(rows)


def target_curves(graph: str, model: str, split: str) -> pa.Table:
    from sklearn.metrics import precision_recall_curve, roc_curve

    rows = []
    for name, truth, scores in _by_target(graph, model, split):
        if np.ptp(truth):
            for curve, (x, y) in (
                ("roc", roc_curve(truth, scores)[:2]),
                ("precision", precision_recall_curve(truth, scores)[1::-1]),
            ):
                kept = np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).astype(int))
                rows.append({"target": name, "curve": curve, "x": x[kept], "y": y[kept]})
    return pa.Table.from_pylist(rows)
