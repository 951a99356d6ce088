"""Make the charts of runs' metrics. A metric's training, validation and test curves share one."""

import re
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from workbench.jobs.metric_names import ABBREVIATIONS, split_of
from workbench.jobs.progress import IN_ORDER, Progress
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.runs.baselines import baselines
from workbench_widgets.runs.charts.chart import Chart, Line, Mark

PLACE_OF_SPLIT = {"": 0, "train": 0, "val": 1, "test": 2}  # in the palette, and among the dashes
DASHES = ("solid", "dash", "dot")
SEPARATORS = "_/. -"
FLAT_RATIO = 30  # a linear axis shows values that are this far below the highest as a flat line
FEWEST_FOR_LOG = 8  # points


@dataclass
class Group:
    """The metrics of one chart."""

    names: list[str]
    x_name: str

    @property
    def title(self) -> str:
        if len(self.names) == 1:
            return self.names[0]
        return _without_split(self.names[0]) or ", ".join(self.names)


def groups_of(runs: list[Progress]) -> list[Group]:
    """Group the metrics whose names differ only in their split, such as `loss` and `val_loss`, if their x is alike."""
    by_stem: dict[tuple[str, str], list[Group]] = {}
    groups = []
    for name in dict.fromkeys(name for run in runs for name in (*run.curves, *run.gaps) if _has(run, name)):
        x_name = " or ".join(dict.fromkeys(run.axes.get(name, "epoch") for run in runs if _has(run, name)))
        alike = by_stem.setdefault((_stem(name), x_name), [])
        group = next((group for group in alike if x_name != IN_ORDER or _keep_pace(name, group.names[0], runs)), None)
        if not group:
            group = Group([], x_name)
            alike.append(group)
            groups.append(group)
        group.names.append(name)
    return groups


def _has(run: Progress, name: str) -> bool:
    return name not in run.doubted and bool(run.curves.get(name) or run.gaps.get(name))


def _without_split(name: str) -> str:
    words = re.findall(rf"[^{SEPARATORS}]+[{SEPARATORS}]*", name)
    return "".join(word for word in words if not split_of(word)).strip(SEPARATORS)


def _stem(name: str) -> str:
    words = re.split(rf"[{SEPARATORS}]+", _without_split(name).lower())
    return " ".join(ABBREVIATIONS.get(word, word) for word in words)


def _keep_pace(name: str, other: str, runs: list[Progress]) -> bool:
    """Return whether two curves whose points are only counted have had about as many."""
    pairs = [(run.curves.get(name), run.curves.get(other)) for run in runs]
    return all(abs(first[-1][0] - second[-1][0]) <= 1 for first, second in pairs if first and second)


def chart_of(group: Group, runs: list[Progress], labels: list[str]) -> Chart:
    """One run's lines are coloured by their split. Overlaid runs have a colour each, and the splits differ in dashes."""
    names = sorted(group.names, key=lambda name: PLACE_OF_SPLIT[split_of(name)])
    lines, marks = [], []
    for number, run in enumerate(runs):
        own_lines, place = [], -1
        for name in (name for name in names if _has(run, name)):
            line = _line(run, name)
            place = max(place + 1, PLACE_OF_SPLIT[split_of(name)])
            line.color = CATEGORIES[(number if len(runs) > 1 else place) % len(CATEGORIES)]
            if len(runs) > 1:
                line.run = labels[number]
                line.dash = DASHES[(place - PLACE_OF_SPLIT[split_of(names[0])]) % len(DASHES)]
            own_lines.append(line)
        lines += own_lines
        marks += _marks(run, own_lines)
    baseline_by_metric = baselines(runs)
    return Chart(
        group.title,
        lines,
        group.x_name,
        is_log=needs_log_scale(lines),
        baseline=next((baseline_by_metric[name] for name in names if name in baseline_by_metric), None),
        marks=marks,
        flags_gaps=True,
        key=group.names[0],
    )


def _line(run: Progress, name: str) -> Line:
    curve = run.curves.get(name, [])
    points = np.column_stack([np.array(curve, float).reshape(-1, 2), np.array(run.times_of(name, curve), float)])
    if gaps := run.gaps.get(name):
        points = np.vstack([points, [[x, np.nan, seconds] for x, seconds in gaps]])
        points = points[np.lexsort((points[:, 2], points[:, 0]))]
    x, y, seconds = points.T
    # Times are missing from old summaries, and a function may have reported something else as `seconds`.
    has_times = np.isfinite(seconds).all() and (np.diff(seconds) >= 0).all()
    return Line(name, x, y, seconds if has_times else None)


def _marks(run: Progress, lines: list[Line]) -> list[Mark]:
    """Place each of a run's marks at the last point that these lines had by then, or else at their first."""
    timed = [(np.asarray(line.x), np.asarray(line.seconds)) for line in lines if line.seconds is not None]
    marks = []
    for mark in run.marks if timed else []:
        reached = [x[count - 1] for x, times in timed if (count := bisect_right(times, mark["seconds"]))]
        place = max(reached, default=min(x[0] for x, _ in timed))
        marks.append(Mark(mark["text"], float(place), mark["seconds"]))
    return marks


def needs_log_scale(lines: list[Line]) -> bool:
    """Return whether all values are positive, and a linear axis would press much of a line flat.

    That is a quarter of its points, or the end of a line that has come down from above 1, as a share or rate never is.
    """
    curves = [values[np.isfinite(values)] for values in (np.asarray(line.y) for line in lines)]
    curves = [values for values in curves if len(values)]
    if sum(map(len, curves)) < FEWEST_FOR_LOG or any(values.min() <= 0 for values in curves):
        return False
    highest = max(values.max() for values in curves)
    lows = [np.quantile(values, 0.25) for values in curves]
    if highest > 1:
        lows += [values[-1] for values in curves]
    return bool(highest > FLAT_RATIO * min(lows))
