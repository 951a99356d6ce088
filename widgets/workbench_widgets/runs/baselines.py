"""The baselines that a run's worker reports: the metrics of a trivial method, such as ranking by popularity."""

from collections.abc import Iterable
from typing import NamedTuple

from workbench.jobs.progress import Progress, is_drawable

BASELINE_COLOR = "#888888"


class Baseline(NamedTuple):
    method: str
    value: float


def baselines(runs: Iterable[Progress], key: str = "baseline") -> dict[str, Baseline]:
    """Return each metric's baseline, which the worker reports under `key` as {"method": name, metric: value, ...}.

    Runs on different data have different baselines, so overlaid runs get one only if they all agree on it.
    """
    reported = [progress.facts.get(key) for progress in runs if progress.curves]
    if not reported:
        return {}
    first = reported[0]
    if not isinstance(first, dict) or any(other != first for other in reported):
        return {}
    return {metric: Baseline(first["method"], value) for metric, value in first.items() if is_drawable(value)}
