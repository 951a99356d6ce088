"""Queries about sequences and about a network's stored predictions for them. They do not import torch.

`outputs` holds the predictions that are stored for some data, and `training_data` is the folder of the data that the
model was trained on.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.arrays.worker.rows import RowFile
from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.families.dna.worker.codes import StoredSequences, decode
from workbench.families.dna.worker.gc_content import measure_gc
from workbench.families.dna.worker.kmers import KmerFitter
from workbench.families.dna.worker.leakage import fingerprints
from workbench.families.dna.worker.linear_baseline import LinearBaseline
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.model import read_model_manifest
from workbench.models.worker import metrics
from workbench.store.files import Json, stamp_of

CURVE_POINTS = 200
ROWS_AT_ONCE = 1000


@calls.table.implementation
def table(path: Path, split: str) -> pa.Table:
    """Return the name, text and targets of each sequence in a split."""
    data = StoredSequences(path)
    rows = data.rows(split)
    bytes_per_row = data.facts["length"] + 4 * len(data.facts["targets"]) + 100
    check_room(len(rows) * bytes_per_row, "These sequences", "Ask for a smaller split")
    column_names = [f"{name} (target)" if name in ("name", "sequence") else name for name in data.facts["targets"]]
    targets = dict(zip(column_names, data.targets[rows].T, strict=True))
    return pa.table({"name": data.names.take(rows), "sequence": decode(data.codes(rows)), **targets})


@calls.predictions.implementation
def predictions(outputs: ModelFiles) -> Matrix:
    data = StoredSequences(outputs.data)
    targets = read_model_manifest(outputs.folder)["settings"]["targets"]
    check_room(data.num_entities * (4 * len(targets) + 100), "These predictions", "Predict fewer sequences at a time")
    values = np.array(RowFile(outputs.folder, "predictions")[range(data.num_entities)])
    return Matrix(values, data.names.to_pylist(), targets)


def _rows_to_evaluate(training_data: Path, data: StoredSequences, split: str) -> np.ndarray:
    """Return the rows of a split. Other data's validation and test rows count only if they were not trained on."""
    rows = data.rows(split)
    if split == "train" or data.path == training_data:
        return rows
    trained_on = StoredSequences(training_data)
    is_seen = np.isin(_fingerprints_of(data, rows), _fingerprints_of(trained_on, trained_on.rows("train")))
    if is_seen.all():
        raise InputError(
            f"The model has trained on every {split!r} sequence of this data, so it cannot be evaluated on them. Pass "
            "other sequences, or leave data= out to use its own test split."
        )
    return rows[~is_seen]


def _fingerprints_of(data: StoredSequences, rows: np.ndarray) -> np.ndarray:
    blocks = (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
    return fingerprints(codes.tobytes() for block in blocks for codes in data.codes(block))


def _by_target(training_data: Path, outputs: ModelFiles, split: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield the name, the true values and the predictions of each of the model's targets."""
    data = StoredSequences(outputs.data)
    rows = _rows_to_evaluate(training_data, data, split)
    truth = data.targets[rows]
    predicted = RowFile(outputs.folder, "predictions")[rows]
    targets = read_model_manifest(outputs.folder)["settings"]["targets"]
    for name, scores in zip(targets, predicted.T, strict=True):
        yield name, truth[:, data.facts["targets"].index(name)].astype(np.float32), scores


@calls.target_metrics.implementation
def target_metrics(training_data: Path, outputs: ModelFiles, split: str) -> pa.Table:
    """Return a row of metrics for each target."""
    from sklearn.metrics import average_precision_score

    is_binary = read_model_manifest(outputs.folder)["settings"]["target_type"] == "binary"
    rows = []
    for name, truth, scores in _by_target(training_data, outputs, split):
        truth_varies = bool(np.ptp(truth))
        row: Json = {"target": name}
        if is_binary:
            row["auc"] = metrics.auc(truth, scores)
            row["average_precision"] = average_precision_score(truth, scores) if truth_varies else np.nan
            row["positives"] = int(truth.sum())
        else:
            row["r"] = metrics.pearson(truth, scores)
            row["mse"] = float(np.mean((truth - scores) ** 2))
        row["count"] = len(truth)
        row["note"] = "" if truth_varies else "one class only"
        rows.append(row)
    return pa.Table.from_pylist(rows)


@calls.baseline_metrics.implementation
def baseline_metrics(training_data: Path, data: Path, split: str, is_binary: bool) -> pa.Table:
    """Return, for each target, the AUC or Pearson's r of a linear model, and that of GC content alone."""
    trained_on, evaluated = StoredSequences(training_data), StoredSequences(data)
    rows = _rows_to_evaluate(training_data, evaluated, split)
    linear = _linear_baseline(training_data, is_binary, *stamp_of(trained_on.manifest_file))
    return pa.table(
        {"linear": linear.measure(evaluated, rows), "gc": measure_gc(trained_on, evaluated, rows, is_binary)}
    )


@lru_cache(4)
def _linear_baseline(training_data: Path, is_binary: bool, *_stamp: int) -> LinearBaseline:
    """`_stamp` changes with the manifest file, so data that is written again misses the cache."""
    return LinearBaseline(KmerFitter(StoredSequences(training_data), is_binary))


@calls.target_curves.implementation
def target_curves(training_data: Path, outputs: ModelFiles, split: str) -> pa.Table:
    """Return the ROC and precision-recall curves of each target that has both classes, thinned for drawing."""
    from sklearn.metrics import precision_recall_curve, roc_curve

    rows = []
    for name, truth, scores in _by_target(training_data, outputs, split):
        if not np.ptp(truth):
            continue
        false_positive_rate, true_positive_rate, _ = roc_curve(truth, scores)
        precision, recall, _ = precision_recall_curve(truth, scores)
        for curve, x, y in (("roc", false_positive_rate, true_positive_rate), ("precision", recall, precision)):
            kept = np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).astype(int))
            rows.append({"target": name, "curve": curve, "x": x[kept], "y": y[kept]})
    return pa.Table.from_pylist(rows)
