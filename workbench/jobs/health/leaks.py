"""Tell whether a run's memory grows as a leak's does: with training, steadily, and with no sign of levelling off.

Memory is noted only when the run has trained, so loading data does not count. A cache that fills during the first epoch
does not either, since the growth must last over several. No I/O.
"""

from itertools import pairwise
from typing import NamedTuple

from workbench.jobs.health.finding import Finding
from workbench.store.files import Json
from workbench.units import MB, show_bytes, show_seconds

LEAST_GROWTH = 64 * MB
LEAST_SHARE = 0.1  # of the memory that it had before
LIVE_SECONDS = 20  # how long it must have grown
ENDED_SECONDS = 5  # if it grew until the end
ONE_EPOCH_SECONDS = 1800  # growth for this long counts even within one epoch
FEWEST_POINTS = 8
MOST_POINTS = 400
PARTS = 4
ADVICE = (
    "Something keeps a part of each step. Look for a list or a dict that grows, or for tensors that are kept with "
    "their graph: write total += loss.item() and outputs.append(output.detach())"
)


class _Point(NamedTuple):
    time: float
    memory: int
    rounds: int  # epochs so far


class Growth:
    def __init__(self) -> None:
        self._points: list[_Point] = []

    def note(self, time: float, memory: int, rounds: int) -> None:
        self._points.append(_Point(time, memory, rounds))
        if len(self._points) > MOST_POINTS:  # drop the point that leaves the smallest gap
            points = self._points
            del points[min(range(1, MOST_POINTS), key=lambda index: points[index + 1].time - points[index - 1].time)]

    def leak(self, least_seconds: float, *, is_short_of_memory: bool = False) -> Json:
        """Return the record of a leak that is still going on, or {}. It may have begun late."""
        for share in (1, 1 / 2, 1 / 4, 1 / 8):
            points = self._points[int(len(self._points) * (1 - share)) :]
            if len(points) < FEWEST_POINTS:
                break
            first, last = points[0], points[-1]
            seconds = last.time - first.time
            has_lasted = last.rounds - first.rounds >= 3 or seconds >= ONE_EPOCH_SECONDS or is_short_of_memory
            if seconds >= least_seconds and has_lasted and _grows_steadily([point.memory for point in points]):
                return {"from": first.memory, "to": last.memory, "seconds": seconds}
        return {}


def _grows_steadily(memory: list[int]) -> bool:
    """Judge by the least memory in each part, since what comes and goes is no leak."""
    size = len(memory) // PARTS
    floors = [min(memory[len(memory) - (part + 1) * size :][:size]) for part in reversed(range(PARTS))]
    rises = [later - earlier for earlier, later in pairwise(floors)]
    growth = sum(rises) * PARTS / len(rises)
    if growth < max(LEAST_GROWTH, LEAST_SHARE * floors[0]):
        return False
    still_rises = min(memory[-max(1, size // 4) :]) - floors[-1] >= growth / PARTS / 4
    return min(rises) >= growth / PARTS / 3 and rises[-1] >= 0.6 * rises[0] and still_rises


def evidence(leak: Json) -> str:
    rate = show_bytes(60 * (leak["to"] - leak["from"]) / leak["seconds"])
    return (
        f"Its memory grew steadily as it trained, from {show_bytes(leak['from'])} to {show_bytes(leak['to'])} in "
        f"{show_seconds(max(1, leak['seconds']))} ({rate} a minute)."
    )


def finding(leak: Json, cap: int, *, is_over: bool) -> Finding:
    message = evidence(leak)
    if not is_over and cap > leak["to"]:
        left = (cap - leak["to"]) * leak["seconds"] / (leak["to"] - leak["from"])
        message += f" At this rate it reaches its cap of {show_bytes(cap)} in {show_seconds(left)}."
    return Finding("memory_growing", f"{message} {ADVICE}.")
