"""The latest selection on any map of a run or of its model, so that a map with no variable of its own has one too."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench_widgets.map.widget import Plot

_latest: dict[Path, "Plot"] = {}
_empty: dict[Path, pd.DataFrame] = {}  # of each subject that has a map


def expect(subject: Path, plot: "Plot") -> None:
    if plot.shown or subject not in _empty:
        _empty[subject] = plot.no_rows()


def note(subject: Path, plot: "Plot") -> None:
    """Clearing an older selection, or carrying it over to new points, does not make it the latest."""
    is_repeat = plot.request.get("is_repeat")
    if not is_repeat and plot.picked and (len(plot.picked[1]) or plot.added is not None):
        _latest[subject] = plot


def latest(subject: Path, noun: str) -> pd.DataFrame:
    if subject not in _empty:
        what = "it" if noun == "run" else "model.map()"
        raise WorkbenchError(f"This {noun} is not on display. Display {what}, and lasso some points on its map.")
    return plot.selection if (plot := _latest.get(subject)) else _empty[subject].copy()
