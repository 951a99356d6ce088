"""Tell from looks at the training thread how long it waits for data, and whether that is a fault.

A tiny network spends half of each step in a healthy DataLoader, so a share alone says nothing. The time must go to the
user's own code or to waiting for loaders' processes, and be long for each step and for each example.
"""

import inspect
import re
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from types import FrameType

from workbench.functions.worker import stack
from workbench.functions.worker.watching.profiling import Line
from workbench.jobs.health.finding import Finding

LOADER_FOLDER = str(Path("torch", "utils", "data", "_"))[:-1]
TRAINING_FOLDERS = tuple(str(Path("torch", folder, "_"))[:-1] for folder in ("nn", "autograd", "optim"))
FETCHES = re.compile(
    r"_*((get|next|load|make|sample|fetch|read|draw|random|iter|iterate|generate|create|build|slow)_\w*?)?"
    r"(mini_?)?(batch|batches|data)(_(generator|iterator|iter|stream|loader))?|__next__"
)
STARTS_OR_ENDS_WORKERS = ("_get_iterator", "_reset", "_shutdown_workers")

SLOW_SHARE = 0.55
SLOW_STEP_SECONDS, SLOW_WORKERS_STEP_SECONDS, SLOW_EXAMPLE_SECONDS = 0.004, 0.01, 1e-4
FEWEST_STEPS, FEWEST_SECONDS = 8, 0.5
RECENT_STEPS, RECENT_SECONDS = 200, 10.0
PAUSE_FACTOR = 8  # a stretch between two steps that is so many times the usual one has validation or the like in it


@dataclass(frozen=True)
class Fetch:
    """Where a thread is while it gets data."""

    place: Line | None = None  # the user's. torch's own code has none, and is as quick as can be expected
    kind: str = "loader"  # or "workers", or "function"


@dataclass
class _Stretch:
    """The looks from one step to the next that was seen."""

    steps: int = 0
    seconds: float = 0.0
    fetches: Counter[Fetch] = field(default_factory=Counter)


def fetch_in(frames: list[FrameType], loop: Collection[int]) -> Fetch | None:
    """Return how a stack gets data, if it does. `loop` has the ids of the code that is under way during a step."""
    inner = [frame for frame in frames if id(frame.f_code) not in loop]
    loaders = [frame.f_code for frame in inner if LOADER_FOLDER in frame.f_code.co_filename]
    users = list(filter(stack.is_users, inner))
    if loaders:
        names = {code.co_name for code in loaders}
        if names.intersection(STARTS_OR_ENDS_WORKERS):
            return Fetch()
        if "_get_data" in names:
            caller = next(filter(stack.is_users, frames), None)
            return Fetch(_place(caller) if caller else None, "workers")
        outermost = max(index for index, frame in enumerate(frames) if frame.f_code is loaders[-1])
        within = _innermost_function(frames[:outermost])
        return Fetch(_place(within)) if within else Fetch()
    if not users or any(folder in frame.f_code.co_filename for frame in inner for folder in TRAINING_FOLDERS):
        return None
    called = users[-1].f_code  # by the loop itself
    is_generator = called.co_flags & inspect.CO_GENERATOR and called.co_name != "<genexpr>"
    if is_generator or FETCHES.fullmatch(called.co_name) or called.co_name == "__getitem__":
        return Fetch(_place(_innermost_function(users) or users[-1]), "function")
    return None


def _innermost_function(frames: list[FrameType]) -> FrameType | None:
    return next((frame for frame in frames if stack.is_users(frame) and not stack.is_comprehension(frame)), None)


def _place(frame: FrameType) -> Line:
    return frame.f_code, frame.f_lineno or 0


class Waiting:
    def __init__(self) -> None:
        self._stretches: deque[_Stretch] = deque(maxlen=RECENT_STEPS)
        self._current = _Stretch()
        self._step = 0

    def add(self, step: int, fetch: Fetch | None, seconds: float) -> None:
        if step != self._step:
            self._current.steps = step - self._step
            if self._step:
                self._stretches.append(self._current)
            self._current, self._step = _Stretch(), step
        self._current.seconds += seconds
        if fetch:
            self._current.fetches[fetch] += seconds  # type: ignore[assignment]

    def findings(self, examples_per_step: int) -> list[Finding]:
        recent = self._recent()
        if recent.steps < FEWEST_STEPS or recent.seconds < FEWEST_SECONDS:
            return []
        slow = Counter({fetch: seconds for fetch, seconds in recent.fetches.items() if fetch.place})
        waited = slow.total()
        if waited < SLOW_SHARE * recent.seconds:
            return []
        worst = slow.most_common(1)[0][0]
        assert worst.place
        shortest = SLOW_WORKERS_STEP_SECONDS if worst.kind == "workers" else SLOW_STEP_SECONDS
        if waited / recent.steps < max(shortest, examples_per_step * SLOW_EXAMPLE_SECONDS):
            return []
        all_waiting = recent.fetches.total()
        evidence = (
            f"Training waits for data {all_waiting / recent.seconds:.0%} of the time, "
            f"{1000 * all_waiting / recent.steps:,.0f} ms for each step, mostly at {stack.line_in_words(*worst.place)}."
        )
        remedy = {
            "loader": "Do that work once, before training, or give the DataLoader num_workers=2 or more.",
            "workers": "The DataLoader's workers cannot keep up. Raise num_workers, or prepare the examples once, "
            "before training.",
            "function": "Do that work once, before training, or move it into a DataLoader with num_workers=2 or more.",
        }
        return [Finding("waiting_for_data", f"{evidence} {remedy[worst.kind]}")]

    def _recent(self) -> _Stretch:
        """Sum up the latest stretches, without the few that are far longer than the others."""
        total = _Stretch()
        longest = PAUSE_FACTOR * median([stretch.seconds for stretch in self._stretches] or [0])
        for stretch in reversed(self._stretches):
            if total.seconds > RECENT_SECONDS and total.steps >= FEWEST_STEPS:
                break
            if stretch.seconds <= longest:
                total.steps += stretch.steps
                total.seconds += stretch.seconds
                total.fetches.update(stretch.fetches)
        return total
