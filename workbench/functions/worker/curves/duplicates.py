"""Give one curve to a metric that comes from several sources.

A metric is "logged" if a framework's hook or a logger gives it, and "printed" if it is read from a line or a progress
bar. Of two sources that log a name, the first keeps it. A printed metric gives way to a logged one, whose values are
exact, if they have the same name in any spelling, or keep having the same values.
"""

import math
from dataclasses import dataclass, field
from decimal import Decimal

from workbench.jobs.metric_names import normalized, split_of

MOST_NAMES = 1000  # of each kind
MOST_COMPARED_VALUES = 50  # of a printed metric. One that has differed so often is a metric of its own.
ENOUGH_DIGITS = 4  # that must agree, over two or more values in a row


@dataclass
class Printed:
    """A printed metric, and how well it has agreed with each logged one."""

    value: float
    count: int = 0
    compared_values: int = 0
    logged_since: set[str] = field(default_factory=set)  # the names that were logged after this value was printed
    agreed: dict[str, int] = field(default_factory=dict)  # by logged name: the digits that agreed, up to this value
    agreed_before: dict[str, int] = field(default_factory=dict)  # likewise, up to the value before


class Duplicates:
    def __init__(self) -> None:
        self._sources: dict[str, str] = {}  # who logs each normalized name
        self._logged: dict[str, float] = {}  # the latest values
        self._printed: dict[str, Printed] = {}
        self._replaced: set[str] = set()  # printed names whose values are logged under another name
        self._newly_replaced: list[str] = []

    def take_replaced(self) -> list[str]:
        """Return the printed names that have given way since the last call. Their rows are to be removed."""
        names, self._newly_replaced = self._newly_replaced, []
        return names

    def is_logged(self, name: str) -> bool:
        return normalized(name) in self._sources

    def is_printed_curve(self, name: str) -> bool:
        """Return whether a name that nobody logs yet has been printed more than once."""
        return not self.is_logged(name) and any(self._printed[other].count > 1 for other in self._printed_as(name))

    def keep_printed(self, metrics: dict[str, float]) -> dict[str, float]:
        """Take note of printed metrics, and return those that are not logged too."""
        kept = {}
        for name, value in metrics.items():
            if name in self._replaced or self.is_logged(name):
                continue
            self._see_printed(name, value)
            if name not in self._replaced:
                kept[name] = value
        return kept

    def keep_logged(self, source: str, metrics: dict[str, float]) -> dict[str, float]:
        """Take note of logged metrics, and return those that no other source logs."""
        kept = {}
        for name, value in metrics.items():
            key = normalized(name)
            if key not in self._sources and len(self._sources) < MOST_NAMES:
                self._sources[key] = source
                for printed_name in self._printed_as(name):
                    self._replace(printed_name)
            if self._sources.get(key) == source:
                kept[name] = value
                self._see_logged(name, value)
        return kept

    def _printed_as(self, name: str) -> list[str]:
        return [other for other in self._printed if normalized(other) == normalized(name)]

    def _see_printed(self, name: str, value: float) -> None:
        if name not in self._printed and len(self._printed) >= MOST_NAMES:
            return
        printed = self._printed.setdefault(name, Printed(math.nan))
        printed.count += 1
        is_new_value = value != printed.value
        printed.value = value
        if not self._logged or printed.compared_values > MOST_COMPARED_VALUES:
            return
        printed.logged_since = set()
        if is_new_value:
            printed.compared_values += 1
            printed.agreed_before, printed.agreed = printed.agreed, {}
        for logged_name in self._logged:
            self._compare(name, printed, logged_name)

    def _see_logged(self, name: str, value: float) -> None:
        self._logged[name] = value
        for printed_name, printed in list(self._printed.items()):
            if printed.compared_values <= MOST_COMPARED_VALUES and name not in printed.logged_since:
                printed.logged_since.add(name)
                self._compare(printed_name, printed, name)

    def _compare(self, name: str, printed: Printed, logged_name: str) -> None:
        """Compare the latest values of a printed and a logged metric, and replace the printed one if they are one."""
        splits = {split_of(name), split_of(logged_name)} - {""}
        digits = _agreeing_digits(printed.value, self._logged[logged_name])
        if len(splits) > 1 or not digits:
            return
        printed.agreed[logged_name] = printed.agreed_before.get(logged_name, 0) + digits
        if logged_name in printed.agreed_before and printed.agreed[logged_name] >= ENOUGH_DIGITS:
            self._replace(name)

    def _replace(self, name: str) -> None:
        if self._printed.pop(name, None):
            self._replaced.add(name)
            self._newly_replaced.append(name)


def _agreeing_digits(printed: float, logged: float) -> int:
    """Return how many digits the printed value has, if it is the logged one rounded or in percent, and else 0."""
    if not math.isfinite(printed):
        return 0
    _, digits, exponent = Decimal(repr(printed)).normalize().as_tuple()
    rounding = 0.51 * 10.0 ** min(int(exponent), 0)
    agrees = any(math.isclose(printed, logged * scale, rel_tol=1e-6, abs_tol=rounding) for scale in (1, 100))
    return len(digits) if agrees else 0
