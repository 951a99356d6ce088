"""Sum up a round's weights by layer, and remember of each layer what the findings need."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from workbench.functions.worker.watching.graph import Firing
from workbench.functions.worker.watching.names import Name
from workbench.functions.worker.watching.tracing import Weight

REMEMBERED = 4  # samples
SILENT_EXAMPLES = 256  # a unit is dead if it has given zero for so many examples in a row, or for all so far
FEWEST_EXAMPLES = 16  # before any unit is called dead


@dataclass(frozen=True)
class Reading:
    """One layer in one round. `Weight` explains the fields."""

    optimizer: int | None
    gradient: float | None
    update_ratio: float | None
    dead_share: float | None
    first_use: int | None
    kept_its_gradient: bool
    called: int | None
    detached_at: str


@dataclass
class Layer:
    name: Name
    shapes: list[tuple[int, ...]]
    readings: deque[Reading] = field(default_factory=lambda: deque(maxlen=REMEMBERED))
    has_changed: bool = False  # ever, by an optimizer or otherwise
    has_had_a_gradient: bool = False
    first_dead_share: float | None = None
    examples: int = 0  # that its ReLU was seen with
    silences: np.ndarray = field(default_factory=lambda: np.zeros(0))  # for each unit, the examples since it last fired
    checksums: list[float] = field(default_factory=list)

    @property
    def latest(self) -> Reading:
        return self.readings[-1]

    def add(self, weights: list[Weight]) -> None:
        gradient = _norm(weight.gradient for weight in weights)
        update, size = _norm(weight.update for weight in weights), _norm(weight.size for weight in weights)
        checksums = [weight.checksum for weight in weights if weight.checksum is not None]
        if checksums:
            self.has_changed |= bool(self.checksums) and checksums != self.checksums
            self.checksums = checksums
        self.has_changed |= bool(update)
        self.has_had_a_gradient |= gradient is not None
        if self.name.is_spare and update is None and not self.has_changed:
            update, size = 0.0, 1.0
        firing = next((weight.firing for weight in weights if weight.firing), None)
        reading = Reading(
            optimizer=next((weight.optimizer for weight in weights if weight.optimizer), None),
            gradient=gradient,
            update_ratio=update / size if update is not None and size else None,
            dead_share=self._dead_share(firing) if firing else None,
            first_use=min((weight.first_use for weight in weights if weight.first_use is not None), default=None),
            kept_its_gradient=any(weight.kept_its_gradient and weight.optimizer for weight in weights),
            called=min((weight.called for weight in weights if weight.called is not None), default=None),
            detached_at=next((weight.detached_at for weight in weights if weight.detached_at), ""),
        )
        self.readings.append(reading)
        if self.first_dead_share is None:
            self.first_dead_share = reading.dead_share

    def _dead_share(self, firing: Firing) -> float | None:
        if self.silences.shape != firing.units.shape:
            self.silences, self.examples = np.zeros(firing.units.shape, np.float32), 0
        self.examples += firing.examples
        self.silences = np.where(firing.units, 0, self.silences + firing.examples)
        if self.examples < FEWEST_EXAMPLES:
            return None
        return float(np.mean(self.silences >= min(self.examples, SILENT_EXAMPLES)))


def _norm(parts: Iterable[float | None]) -> float | None:
    known = [part for part in parts if part is not None]
    return math.hypot(*known) if known else None
