"""What a submitted function calls to reach its dashboard and its folder.

Outside a worker the reports do nothing, so the same function can be tried in the kernel first.
"""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.data.layout import LIVE_POINTS
from workbench.errors import InputError, suggest
from workbench.functions import own_checkpoints
from workbench.functions.frames import FrameRecorder
from workbench.functions.limits import Limits
from workbench.jobs.context import Context, Diverged
from workbench.jobs.redaction import Redactor
from workbench.models.frames.folder import MapFolder
from workbench.slicing import as_numpy

if TYPE_CHECKING:
    from workbench.data.images.given import GivenImages
    from workbench.functions.points import PointRecorder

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
    row = {name: _as_scalar(name, value) for name, value in metrics.items()}
    for name in row.keys() & {"epoch", "epochs"}:
        if not isinstance(row[name], int | float) or not math.isfinite(row[name]):
            raise InputError(f"report({name}={row[name]!r}) must be a finite number.")
    context = Context.of_this_process()
    if not context:
        return
    with context.lock:  # from now on, no metrics are captured from the output
        is_first = not context.has_reported
        context.has_reported = True
        if context.progress.is_captured:
            context.emit("forget")  # discards the rows that were captured
    epochs = row.pop("epochs", None)
    epoch = row.pop("epoch", context.progress.last_row.get("epoch", 0) + 1)
    if isinstance(row.get("loss"), float) and not math.isfinite(row["loss"]):
        raise Diverged(f"the loss became {row['loss']} in epoch {epoch}")
    if is_first:
        context.emit("rewind", epoch=epoch)  # drops earlier attempts' rows from this epoch on
    context.emit("row", row={"epoch": epoch, "seconds": context.seconds(), **_limits(context).row(row)})
    _frames(context).on_report(epoch, is_first=is_first)
    if epochs:
        done = context.progress.epochs_done(epochs)
        context.advance(done, epochs, "epochs", epoch=done, epochs=epochs)
    context.after_report()


def report_vectors(array: Any, labels: Any = None, *, names: Any = None, images: Any = None) -> None:
    """Show vectors on the run's map, as a sample if there are many.

    The frame takes the epoch of the `report` that it stands before or after, in the same turn of your loop.

    array: of shape [points, dim].
    labels: to colour by: one for each point, or a dict or DataFrame of such columns. They may change from frame
        to frame, as each point's loss does.
    names: shown on hover.
    images: one for each point, as for `read_vectors`. Their thumbnails are stored once, however often you give them.

    >>> wb.submit(lambda: wb.report_vectors([[0, 1], [1, 0], [1, 1]], ["a", "b", "b"])).wait().status
    'finished'
    """
    if not hasattr(array, "shape") or hasattr(array, "columns"):  # a list or a DataFrame
        array = np.asarray(array)
    if len(array.shape) != 2 or not all(array.shape):
        raise InputError(f"report_vectors takes an array of shape [points, dim], and got {tuple(array.shape)}.")
    total = array.shape[0]
    columns = _label_columns(labels, names, total)
    given_images = None if images is None else _checked_images(images, columns, total)
    context = Context.of_this_process()
    if not context:
        return

    sample = np.sort(np.random.default_rng(0).choice(total, min(total, LIVE_POINTS), replace=False))
    limits = _limits(context)
    sampled = {name: as_numpy(columns[name])[sample] for name in limits.columns(columns)}
    points = {name: limits.labels(_as_one_type(values.tolist(), name)) for name, values in sampled.items()}
    single = {name for name, values in sampled.items() if values.dtype == np.float32 and name != "name"}
    facts, own_columns = _points(context).add(points, single)
    if given_images:
        facts["images"] = _points(context).add_images(given_images, sample, partial(_warn, context))
    vectors = limits.vectors(as_numpy(array[sample]))
    _frames(context).add(vectors, {**facts, "total": total, "metric": "euclidean"}, own_columns)


def checkpoint_dir() -> Path:
    """A folder that is still there when the run is resumed.

    Outside a worker, each execution of a cell, or each plain process, gets a new one in the home. Its files stay.

    >>> state = wb.checkpoint_dir() / "epoch.txt"
    >>> int(state.read_text()) if state.exists() else 0
    0
    """
    folder = Path(os.environ.get(CHECKPOINT_VARIABLE) or own_checkpoints.current())
    folder.mkdir(exist_ok=True)
    return folder


# There is one of each for the worker's context.
_limits = cache(Limits)
_frames = cache(FrameRecorder)


@cache
def _points(context: Context) -> "PointRecorder":
    from workbench.functions.points import PointRecorder  # a run that reports only numbers needs no pyarrow

    return PointRecorder(MapFolder(context.folder.map))


def _warn(context: Context, text: str) -> None:
    text = Redactor().values(text)
    warnings.showwarning(text, UserWarning, "wb.report_vectors", 0, line="")  # no filter can make this an error
    context.emit("facts", facts={"warning": text})


def _checked_images(images: Any, columns: dict[str, Any], total: int) -> "GivenImages":
    """Return the images, which may be named as one of the columns, or be in a dict by name."""
    from workbench.data.images.given import GivenImages

    if isinstance(images, str):
        if images not in columns:
            raise InputError(f"images={images!r} is not a column of the labels. {suggest(images, columns)}")
        images = columns[images]
    elif isinstance(images, Mapping):
        by_name = {str(name): image for name, image in images.items()}
        images = [by_name.get(str(name)) for name in as_numpy(columns["name"]).tolist()]
    given = GivenImages(images)
    if len(given) != total:
        raise InputError(f"report_vectors got {total:,} vectors, and {len(given):,} images.")
    given.check()
    return given


def _as_scalar(name: str, value: Any) -> Any:
    """Convert a reported value, such as a tensor of one element, to a value that JSON can hold."""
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


def _label_columns(labels: Any, names: Any, total: int) -> dict[str, Any]:
    """Return the columns that describe the points, starting with "name", and check that each has `total` values."""
    columns: dict[str, Any] = {"name": range(total)}
    if isinstance(labels, Mapping) or hasattr(labels, "columns"):
        columns |= {str(key): labels[key] for key in labels}
    elif labels is not None:
        columns["label"] = labels
    if names is not None:
        columns["name"] = names

    columns = {name: _as_column(values) for name, values in columns.items()}
    for name, column in columns.items():
        if len(column) != total:
            raise InputError(f"report_vectors got {total:,} vectors, and {len(column):,} values of {name!r}.")
    return columns


def _as_column(values: Any) -> Any:
    """Return the values as something that has a length. A dict's keys, a generator and the like become a list."""
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise InputError(f"report_vectors takes a value for each vector, in order, and got a {type(values).__name__}.")
    return values if hasattr(values, "shape") or isinstance(values, Sequence) else list(values)


def _as_one_type(values: list[Any], column_name: str) -> list[Any]:
    """Keep a column of only numbers, or of only booleans, as it is. Convert any other, and the names, to text."""
    present = [value for value in values if value is not None]
    is_numeric = all(isinstance(value, int | float) for value in present)
    is_all_or_no_booleans = len({isinstance(value, bool) for value in present}) == 1
    if column_name != "name" and is_numeric and is_all_or_no_booleans:
        return values
    return [None if value is None else str(value) for value in values]
