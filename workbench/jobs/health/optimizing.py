"""What is known of a run's optimizer, which may confirm or excuse what its curves show. Files are read on demand."""

from functools import cached_property
from statistics import median

from workbench.errors import handle_of
from workbench.jobs.health import layers, training
from workbench.jobs.health.losses import has_lately_risen, show
from workbench.jobs.job import State
from workbench.store.files import Json, read_json


class Optimizing:
    def __init__(self, state: State) -> None:
        self._attempt = state.attempt
        self.is_over = state.is_over

    @cached_property
    def _params(self) -> Json:
        return read_json(self._attempt.request).get("params", {})

    @cached_property
    def _rates(self) -> list[float]:
        return [row["lr"] for row in training.pace(self._attempt.job) if row["lr"] is not None]

    @cached_property
    def _updates(self) -> list[list[float]]:
        """For each sample, the layers' ratios of update to weights."""
        samples = (sample["update_ratio"] for sample in layers.samples(self._attempt.job))
        known = ([ratio for ratio in ratios if ratio is not None] for ratios in samples)
        return [ratios for ratios in known if ratios]

    @property
    def lr(self) -> float | None:
        """The latest learning rate, if it is one that `resume(lr=)` changes."""
        return self._rates[-1] if self._rates else self._params.get("settings", {}).get("lr")

    @property
    def is_warming_up(self) -> bool:
        return has_lately_risen(self._rates)

    @property
    def largest_update(self) -> float | None:
        return max(map(max, self._updates), default=None)

    @property
    def first_update(self) -> float:
        """That of the median layer of a network that has several, and else 0."""
        return median(self._updates[0]) if self._updates and len(self._updates[0]) > 1 else 0

    @property
    def began_trained(self) -> bool:
        return bool(self._params.get("init"))

    def change_rate(self, factor: float, otherwise: str) -> str:
        """Say how to go on with the rate times this factor or, if that cannot be done, what to do `otherwise`."""
        if not self.lr:
            return f"{otherwise}."
        if self.is_over:
            return f"{otherwise}. The rate was {show(self.lr)}."
        handle, new_rate = handle_of(self._attempt.job.path.name), float(f"{self.lr * factor:.1g}")
        return f"The rate is {show(self.lr)} now. To go on with another:\n    {handle}.pause().resume(lr={new_rate:g})"
