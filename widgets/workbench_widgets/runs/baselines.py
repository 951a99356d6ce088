"""What a trivial method gets, as a run's worker has stated it."""

from collections.abc import Iterable
from typing import NamedTuple

from workbench.jobs.progress import Progress, is_drawable

BASELINE_COLOR = "#888888"


class Baseline(NamedTuple):
    method: str
    value: float


def baselines(runs: Iterable[Progress], fact: str = "baseline") -> dict[str, Baseline]:
    """By metric. Runs on other data have other baselines, so overlaid runs get one only if all agree on it."""
    stated = [own.facts.get(fact) for own in runs if own.curves]
    if not stated or not isinstance(first := stated[0], dict) or any(own != first for own in stated):
        return {}
    return {metric: Baseline(first["method"], value) for metric, value in first.items() if is_drawable(value)}
