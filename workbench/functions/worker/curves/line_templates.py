"""A loop prints one line over and over with other digits. Once it is read, its numbers can be cut out by place."""

import re
from dataclasses import dataclass

from workbench.functions.worker.curves.lines import Reading, read_line
from workbench.functions.worker.curves.log_patterns import NUMBER

MOST_STENCILS = 2000
COUNTERS = ("epoch", "epochs", "step", "steps")
ZEROED, SHIFTED = (str.maketrans("0123456789", digits) for digits in ("0000000000", "3456789012"))
TOKEN = re.compile(NUMBER, re.IGNORECASE)


@dataclass(frozen=True)
class Stencil:
    first: Reading
    metrics: dict[str, slice]
    counters: dict[str, slice]
    in_names: list[tuple[int, str]]  # digits such as those of "hits@10", with where they start

    def read(self, line: str) -> Reading | None:
        for start, digits in self.in_names:
            if not line.startswith(digits, start):
                return None
        metrics = {name: float(line[part].replace(",", "")) for name, part in self.metrics.items()}
        reading = Reading(metrics, ends_epoch=self.first.ends_epoch, is_keras=self.first.is_keras)
        for name, part in self.counters.items():
            setattr(reading, name, (float if "." in line[part] else int)(line[part].replace(",", "")))
        return reading


class Stencils:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Stencil | None] = {}  # None for a line that must be read each time

    def recall(self, line: str, heading: str) -> Reading | None:
        stencil = self._known.get((line.translate(ZEROED), heading))
        return stencil.read(line) if stencil else None

    def learn(self, line: str, heading: str, reading: Reading) -> None:
        """Nothing is learnt from a line on which two numbers are equal, since either could be meant."""
        if (shape := (line.translate(ZEROED), heading)) in self._known or len(self._known) >= MOST_STENCILS:
            return
        tokens = [(slice(*found.span()), float(found[0].replace(",", ""))) for found in TOKEN.finditer(line)]
        counters = {name: value for name in COUNTERS if (value := getattr(reading, name)) is not None}
        parts = [
            [part for part, own in tokens if own == value] for value in (*reading.metrics.values(), *counters.values())
        ]
        if not all(parts):
            self._known[shape] = None
        elif all(len(own) == 1 for own in parts):
            places, count = [own[0] for own in parts], len(reading.metrics)
            stencil = Stencil(
                reading,
                dict(zip(reading.metrics, places[:count], strict=True)),
                dict(zip(counters, places[count:], strict=True)),
                [(part.start, line[part]) for part, _ in tokens if part not in places and _is_in_name(line, part)],
            )
            self._known[shape] = stencil if _holds(stencil, line, heading) else None


def _is_in_name(line: str, part: slice) -> bool:
    return bool(re.search(r"(?:[^\W\d]|[@^])[-/]?$", line[: part.start]))


def _holds(stencil: Stencil, line: str, heading: str) -> bool:
    """Whether it agrees with a full reading when every other digit is changed."""
    probe = line.translate(SHIFTED)
    for start, digits in stencil.in_names:
        probe = probe[:start] + digits + probe[start + len(digits) :]
    try:
        return stencil.read(probe) == read_line(probe, heading)
    except ValueError:
        return False
