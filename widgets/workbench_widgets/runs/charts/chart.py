"""What a chart shows. The live charts and the pictures are both drawn from this."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from workbench.jobs.progress import IN_ORDER, LARGEST_DRAWN, MOST_POINTS, extremes
from workbench.store.files import Json
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.runs.baselines import Baseline


@dataclass
class Line:
    name: str
    x: ArrayLike
    y: ArrayLike  # NaN leaves a gap
    seconds: ArrayLike | None = None  # of each point, for the time axis
    run: str = ""  # its label, where runs are overlaid
    color: str = ""  # by default, the next of the palette
    dash: str = "solid"  # or "dash", or "dot"
    own_x: ArrayLike | None = None  # for the hover card, if the points were reported along another x than the chart's
    own_x_name: str = ""


class Mark(NamedTuple):
    """An event, such as a changed learning rate, which is drawn as an upright line."""

    text: str
    x: float
    seconds: float


@dataclass
class Chart:
    title: str
    lines: list[Line]
    x_name: str = "step"  # what x counts. "seconds" is shown as a time
    unit: str = ""  # of y
    from_zero: bool = False
    is_log: bool = False  # until the user chooses
    baseline: Baseline | None = None
    marks: list[Mark] = field(default_factory=list)
    flags_gaps: bool = False  # a gap is a fault, and not just a value that was not measured
    key: str = ""  # what the user's zoom and scale belong to, if the title may change

    @property
    def axis_in_words(self) -> str:
        if self.x_name == "seconds":
            return "by time"
        return self.x_name if self.x_name.startswith(IN_ORDER) else f"by {self.x_name}"

    def color_of(self, index: int) -> str:
        return self.lines[index].color or CATEGORIES[index % len(CATEGORIES)]

    def packed(self) -> Json:
        """Return the chart as JSON for the browser."""
        return {
            **vars(self),
            "key": self.key or self.title,
            "axis_in_words": self.axis_in_words,
            "lines": [_packed(line) | {"color": self.color_of(index)} for index, line in enumerate(self.lines)],
            "baseline": self.baseline and {"method": self.baseline.method, "value": self.baseline.value},
            "marks": [{"text": mark.text, "x": mark.x, "seconds": mark.seconds} for mark in self.marks],
        }


def _packed(line: Line) -> Json:
    x, y = np.asarray(line.x, float), np.asarray(line.y, float)
    kept = np.flatnonzero(np.isfinite(x))
    if len(kept) > 2 * MOST_POINTS:
        # A gap counts as the lowest value, so that it is kept.
        points = np.column_stack([x[kept], np.nan_to_num(y[kept], nan=-np.inf)])
        kept = kept[extremes(points.tolist(), MOST_POINTS // 2)]
    columns = {name: getattr(line, name) for name in ("x", "y", "seconds", "own_x")}
    given = {name: np.asarray(values, float) for name, values in columns.items() if values is not None}
    return vars(line) | {name: _numbers(values[kept]) for name, values in given.items()}


def _numbers(values: np.ndarray) -> list[float | None]:
    """JSON has no NaN or infinity, so those become null."""
    return [value if abs(value) <= LARGEST_DRAWN else None for value in values.tolist()]
