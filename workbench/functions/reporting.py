"""What a submitted function calls to reach its dashboard and its folder.

Outside a worker the reports do nothing, so the same function can be tried in the kernel first.
"""

import atexit
import hashlib
import json
import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from workbench.data.layout import LIVE_POINTS
from workbench.errors import InputError
from workbench.functions.frames import Frames
from workbench.functions.limits import Limits
from workbench.jobs.context import Context, Diverged
from workbench.models.frames.folder import MapFolder
from workbench.slicing import as_numpy
from workbench.store.files import replacing

CHECKPOINT_VARIABLE = "WORKBENCH_CHECKPOINT_DIR"  # the worker sets it, and its children inherit it


def report(**metrics: Any) -> None:
    """Add a row to the run's history and curves. A `loss` that is not finite ends the run as diverged.

    A function that calls it gets no curves from what it prints.

    metrics: numbers or text. `epoch` counts reports unless you give it; give `epochs`, the total, too for a bar.
        After a resume, an `epoch` that was reported before replaces the rows and frames from there on. A run keeps
        2,000 names and 10,000 characters of each text; what is beyond is left out, with one warning.

    >>> def fit():
    ...     for epoch in (1, 2):
    ...         wb.report(epoch=epoch, epochs=2, loss=1 / epoch)
    >>> wb.submit(fit).wait().history["loss"].tolist()
    [1.0, 0.5]
    """
    row = {name: _plain(name, value) for name, value in metrics.items()}
    for name in row.keys() & {"epoch", "epochs"}:
        if not isinstance(row[name], int | float) or not math.isfinite(row[name]):
            raise InputError(f"report({name}={row[name]!r}) must be a finite number.")
    if not (context := Context.of_this_process()):
        return
    with context.lock:  # from now on, nothing is taken from the output
        is_first, context.has_reported = not context.has_reported, True
        if context.progress.is_captured:
            context.emit("forget")
    total = row.pop("epochs", None)
    epoch = row.pop("epoch", context.progress.last_row.get("epoch", 0) + 1)
    if isinstance(row.get("loss"), float) and not math.isfinite(row["loss"]):
        raise Diverged(f"the loss became {row['loss']} in epoch {epoch}")
    if is_first:
        context.emit("rewind", epoch=epoch)
    context.emit("row", row={"epoch": epoch, "seconds": context.seconds(), **_limits(context).row(row)})
    _frames(context).reported(epoch, is_first=is_first)
    if total:
        done = context.progress.epochs_done(total)
        context.advance(done, total, "epochs", epoch=done, epochs=total)


def report_vectors(array: Any, labels: Any = None, *, names: Any = None) -> None:
    """Show vectors on the run's map, as a sample if there are many.

    The frame takes the epoch of the `report` that it stands before or after, in the same turn of your loop.

    array: of shape [points, dim].
    labels: to colour by: one for each point, or a dict or DataFrame of such columns.
    names: shown on hover.

    >>> wb.submit(lambda: wb.report_vectors([[0, 1], [1, 0], [1, 1]], ["a", "b", "b"])).wait().status
    'finished'
    """
    array = array if hasattr(array, "shape") and not hasattr(array, "columns") else np.asarray(array)
    if len(array.shape) != 2 or not all(array.shape):
        raise InputError(f"report_vectors takes an array of shape [points, dim], and got {tuple(array.shape)}.")
    total = array.shape[0]
    has_columns = isinstance(labels, Mapping) or hasattr(labels, "columns")
    given = {str(key): labels[key] for key in labels} if has_columns else {} if labels is None else {"label": labels}
    given = {"name": range(total), **given, **({} if names is None else {"name": names})}
    given = {title: _as_column(column) for title, column in given.items()}
    for title, column in given.items():
        if len(column) != total:
            raise InputError(f"report_vectors got {total:,} vectors, and {len(column):,} values of {title!r}.")
    if not (context := Context.of_this_process()):
        return
    sample = np.sort(np.random.default_rng(0).choice(total, min(total, LIVE_POINTS), replace=False))
    limits = _limits(context)
    sampled = {title: as_numpy(given[title])[sample].tolist() for title in limits.columns(given)}
    columns = {title: limits.labels(_cells(values, title)) for title, values in sampled.items()}
    key, folder = hashlib.sha256(json.dumps(columns).encode()).hexdigest()[:16], MapFolder(context.folder.map)
    if not folder.points_file(key).exists():
        import pyarrow as pa
        import pyarrow.parquet as pq

        folder.path.mkdir(exist_ok=True)
        with replacing(folder.points_file(key)) as partial:
            pq.write_table(pa.table(columns), partial)
    facts = {"points": key, "total": total, "metric": "euclidean"}
    _frames(context).add(limits.vectors(as_numpy(array[sample])), facts)


def checkpoint_dir() -> Path:
    """A folder that is still there when the run is resumed. Outside a worker, it is a temporary one.

    >>> state = wb.checkpoint_dir() / "epoch.txt"
    >>> int(state.read_text()) if state.exists() else 0
    0
    """
    folder = Path(os.environ.get(CHECKPOINT_VARIABLE) or _temporary_folder())
    folder.mkdir(exist_ok=True)
    return folder


_limits, _frames = cache(Limits), cache(Frames)  # one of each for the worker's context


@cache
def _temporary_folder() -> str:
    folder = tempfile.mkdtemp(prefix="workbench-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _plain(name: str, value: Any) -> Any:
    if hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1:
        value = value.item()
    if isinstance(value, str | bool) or value is None:
        return value
    if isinstance(value, Integral) and abs(int(value)) < 2**64:
        return int(value)
    if isinstance(value, Real):
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
    raise InputError(
        f"report({name}=...) takes one number, and got {type(value).__name__}. For vectors, use report_vectors."
    )


def _as_column(values: Any) -> Any:
    """A dict's keys, a generator and the like become a list."""
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise InputError(f"report_vectors takes a value for each vector, in order, and got a {type(values).__name__}.")
    return values if hasattr(values, "shape") or isinstance(values, Sequence) else list(values)


def _cells(values: list[Any], title: str) -> list[Any]:
    """Numbers and truth values keep their type, and anything else becomes text."""
    present = [value for value in values if value is not None]
    kinds = {isinstance(value, bool) for value in present}
    if title != "name" and len(kinds) == 1 and all(isinstance(value, int | float) for value in present):
        return values
    return [None if value is None else str(value) for value in values]
