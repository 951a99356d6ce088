"""Make the charts of runs' metrics. A metric's training, validation and test curves share one."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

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
    """The metrics of one chart, training first. The first gives the chart its x."""

    names: list[str]
    x_name: str
    key: str  # the name that came first, which stays while others join it

    @property
    def title(self) -> str:
        if len(self.names) == 1:
            return self.names[0]
        return _without_split(self.names[0]) or ", ".join(self.names)


def groups_of(runs: list[Progress]) -> list[Group]:
    """Group the metrics whose names differ only in their split, such as `loss` and `val_loss`, if one x fits them."""
    names_by_stem: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for run in runs for name in (*run.curves, *run.gaps) if _has(run, name)):
        names_by_stem.setdefault(_stem(name), []).append(name)
    groups: list[Group] = []
    for names in names_by_stem.values():
        alike: list[Group] = []
        for name in sorted(names, key=_place_of):
            having = [run for run in runs if _has(run, name)]
            for group in alike:
                if all(_shares_x(group, run, name) or _placed_line(group, run, name) for run in having):
                    group.names.append(name)
                    group.key = min(group.key, name, key=names.index)
                    break
            else:
                alike.append(Group([name], " or ".join(dict.fromkeys(_axis(run, name) for run in having)), name))
        groups += alike
    return groups


def _has(run: Progress, name: str) -> bool:
    return bool(run.curves.get(name) or (run.gaps.get(name) and name not in run.doubted))


def _axis(run: Progress, name: str) -> str:
    return run.axes.get(name, "epoch")


def _place_of(name: str) -> int:
    return PLACE_OF_SPLIT[split_of(name)]


def _without_split(name: str) -> str:
    words = re.findall(rf"[^{SEPARATORS}]+[{SEPARATORS}]*", name)
    return "".join(word for word in words if not split_of(word)).strip(SEPARATORS)


@lru_cache(4096)
def _stem(name: str) -> str:
    words = re.split(rf"[{SEPARATORS}]+", _without_split(name).lower())
    return " ".join(ABBREVIATIONS.get(word, word) for word in words)


def chart_of(group: Group, runs: list[Progress], labels: list[str]) -> Chart:
    """One run's lines are coloured by split. Overlaid runs have a colour each, and the splits differ in dashes."""
    lines, marks = [], []
    for number, run in enumerate(runs):
        label = labels[number] if len(runs) > 1 else ""
        own_lines, place = [], -1
        for name in (name for name in group.names if _has(run, name)):
            if line := _line(run, name) if _shares_x(group, run, name) else _placed_line(group, run, name):
                place = max(place + 1, _place_of(name))
                line.run = label
                line.color = CATEGORIES[(number if len(runs) > 1 else place) % len(CATEGORIES)]
                if len(runs) > 1:
                    line.dash = DASHES[(place - _place_of(group.names[0])) % len(DASHES)]
                own_lines.append(line)
        lines += own_lines
        marks += _marks(run, own_lines)
    baseline_by_metric = baselines(runs)
    return Chart(
        group.title,
        lines,
        group.x_name,
        is_log=needs_log_scale(lines),
        baseline=next((baseline_by_metric[name] for name in group.names if name in baseline_by_metric), None),
        marks=marks,
        flags_gaps=True,
        key=group.key,
    )


def _shares_x(group: Group, run: Progress, name: str) -> bool:
    """Return whether a metric's x means the same as the group's. Points that are only counted must keep pace."""
    first, axis = group.names[0], _axis(run, name)
    if not _has(run, first):
        return axis in group.x_name
    if axis == _axis(run, first) == IN_ORDER:
        counts = [curve[-1][0] if (curve := run.curves.get(metric)) else 0 for metric in (name, first)]
        return abs(counts[0] - counts[1]) <= 1
    return axis == _axis(run, first)


def _placed_line(group: Group, run: Progress, name: str) -> Line | None:
    """Return a metric's line with each point at the group's x of that moment, or None if the times do not tell.

    Loops often print training by step, and validation by epoch.
    """
    if not _has(run, group.names[0]):
        return None
    line, guide = _line(run, name), _line(run, group.names[0])
    if line.seconds is None or guide.seconds is None:
        return None
    places = np.asarray(guide.x)[np.maximum(0, np.searchsorted(guide.seconds, line.seconds, "right") - 1)]
    if 2 * len(np.unique(places)) < len(places):  # they did not come by turns
        return None
    return Line(name, places, line.y, line.seconds, own_x=line.x, own_x_name=_axis(run, name))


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
        text = f"{lines[0].run}: {mark['text']}" if lines[0].run else mark["text"]
        marks.append(Mark(text, float(place), mark["seconds"]))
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
