"""The latest selection on any map of a run or of its model, which `run.selection` and `model.selection` return.

    a lasso -> the map's source, which owns the selection -> this record -> run.selection, model.selection

A displayed map often has no variable of its own, and a run can have many handles. So selections are recorded by the
folder that all of those share: that of the run, or of an exported model. The record lasts as long as this process.
It lies in this package because `Run` reads it, and it knows nothing else about maps.
"""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    import pandas as pd


class SelectedPoints(Protocol):
    def to_frame(self) -> "pd.DataFrame": ...


class _Record(NamedTuple):
    owner: object  # the source of the map on which the selection was made
    selection: SelectedPoints


_latest: dict[Path, _Record] = {}
_empty_tables: dict[Path, "pd.DataFrame"] = {}  # for each folder that has a map: the result before any selection


def register_map(folder: Path, empty_table: "pd.DataFrame", *, has_points: bool) -> None:
    """Note that a map is on display. One with no points yet does not know its columns, so it replaces no table."""
    if has_points or folder not in _empty_tables:
        _empty_tables[folder] = empty_table


def record(folder: Path, owner: object, selection: SelectedPoints, *, is_new: bool) -> None:
    """Record a map's selection if the user has just made it, or if that map already has the latest one."""
    latest = _latest.get(folder)
    if is_new or (latest is not None and latest.owner is owner):
        _latest[folder] = _Record(owner, selection)


def read(folder: Path) -> "pd.DataFrame | None":
    """Return the points that were last selected, or None if no map of this folder was ever displayed."""
    if folder not in _empty_tables:
        return None
    if folder in _latest:
        return _latest[folder].selection.to_frame()
    return _empty_tables[folder].copy()
