"""Queries about sequences and about a network's stored predictions for them. No torch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.arrays.worker.rows import RowFile
from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.families.dna.worker.codes import StoredSequences, decode
from workbench.families.dna.worker.gc_content import measure_gc
from workbench.families.dna.worker.leakage import fingerprints
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.model import read_model_manifest
from workbench.models.worker import metrics
from workbench.store.files import Json

CURVE_POINTS = 200
ROWS_AT_ONCE = 1000


@calls.table.implementation
def table(path: Path, split: str) -> pa.Table:
    data = StoredSequences(path)
    rows, width = data.rows(split), data.facts["length"] + 4 * len(data.facts["targets"]) + 100
    check_room(len(rows) * width, "These sequences", "Ask for a smaller split")
    titles = [f"{title} (target)" if title in ("name", "sequence") else title for title in data.facts["targets"]]
    targets = dict(zip(titles, data.targets[rows].T, strict=True))
    return pa.table({"name": data.names.take(rows), "sequence": decode(data.codes(rows)), **targets})


@calls.predictions.implementation
def predictions(outputs: ModelFiles) -> Matrix:
    data, targets = StoredSequences(outputs.data), read_model_manifest(outputs.folder)["settings"]["targets"]
    check_room(data.num_entities * (4 * len(targets) + 100), "These predictions", "Predict fewer sequences at a time")
    values = np.array(RowFile(outputs.folder, "predictions")[range(data.num_entities)])
    return Matrix(values, data.names.to_pylist(), targets)


def _rows_to_judge(trained: Path, data: StoredSequences, split: str) -> np.ndarray:
    """Other data's validation and test sequences count only if the model has not trained on them."""
    rows = data.rows(split)
    if split == "train" or data.path == trained:
        return rows
    own = StoredSequences(trained)
    rows = rows[~np.isin(_fingerprints_of(data, rows), _fingerprints_of(own, own.rows("train")))]
    if not len(rows):
        raise InputError(
            f"The model has trained on every {split!r} sequence of this data, so they cannot judge it. Pass other "
            "sequences, or leave data= out to use its own test split."
        )
    return rows


def _fingerprints_of(data: StoredSequences, rows: np.ndarray) -> np.ndarray:
    blocks = (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
    return fingerprints(codes.tobytes() for block in blocks for codes in data.codes(block))


def _by_target(trained: Path, outputs: ModelFiles, split: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    data = StoredSequences(outputs.data)
    rows = _rows_to_judge(trained, data, split)
    truth, predicted = data.targets[rows], RowFile(outputs.folder, "predictions")[rows]
    for name, scores in zip(read_model_manifest(outputs.folder)["settings"]["targets"], predicted.T, strict=True):
        yield name, truth[:, data.facts["targets"].index(name)].astype(np.float32), scores


@calls.target_metrics.implementation
def target_metrics(trained: Path, outputs: ModelFiles, split: str) -> pa.Table:
    from sklearn.metrics import average_precision_score

    rows, is_binary = [], read_model_manifest(outputs.folder)["settings"]["target_type"] == "binary"
    for name, truth, scores in _by_target(trained, outputs, split):
        found: Json = {"r": metrics.pearson(truth, scores), "mse": float(np.mean((truth - scores) ** 2))}
        if is_binary:
            precision = average_precision_score(truth, scores) if np.ptp(truth) else np.nan
            found = {"auc": metrics.auc(truth, scores), "average_precision": precision, "positives": int(truth.sum())}
        rows.append({"target": name, **found, "count": len(truth), "note": "" if np.ptp(truth) else "one class only"})
    return pa.Table.from_pylist(rows)


@calls.gc_metrics.implementation
def gc_metrics(trained: Path, data: Path, split: str, is_binary: bool) -> pa.Table:
    judged = StoredSequences(data)
    rows = _rows_to_judge(trained, judged, split)
    return pa.table({"gc": measure_gc(StoredSequences(trained), judged, rows, is_binary)})


@calls.target_curves.implementation
def target_curves(trained: Path, outputs: ModelFiles, split: str) -> pa.Table:
    from sklearn.metrics import precision_recall_curve, roc_curve

    rows = []
    for name, truth, scores in _by_target(trained, outputs, split):
        if np.ptp(truth):
            curves = {"roc": roc_curve(truth, scores)[:2], "precision": precision_recall_curve(truth, scores)[1::-1]}
            for curve, (x, y) in curves.items():
                kept = np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).astype(int))
                rows.append({"target": name, "curve": curve, "x": x[kept], "y": y[kept]})
    return pa.Table.from_pylist(rows)
