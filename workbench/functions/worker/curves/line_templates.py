"""Parse repeated lines quickly.

A loop prints one line over and over with other digits. Once such a line has been parsed in full, a template remembers
where its numbers stand, and later lines of the same shape are read by slicing.
"""

import re
from dataclasses import dataclass

from workbench.functions.worker.curves.lines import Reading, read_line
from workbench.functions.worker.curves.log_patterns import NUMBER

MOST_TEMPLATES = 2000
COUNTERS = ("epoch", "epochs", "step", "steps")
ZERO_DIGITS = str.maketrans("0123456789", "0000000000")
CHANGE_DIGITS = str.maketrans("0123456789", "3456789012")
ANY_NUMBER = re.compile(NUMBER, re.IGNORECASE)


@dataclass(frozen=True)
class LineTemplate:
    example: Reading  # the full parse of the line that it was learnt from
    metrics: dict[str, slice]  # where each value stands in the line
    counters: dict[str, slice]  # likewise, for those of COUNTERS that the line has
    digits_in_names: list[tuple[int, str]]  # (position in the line, digits), such as the 10 of "hits@10"

    def read(self, line: str) -> Reading | None:
        """Slice the numbers out of the line, or return None if the digits in its names differ."""
        for start, digits in self.digits_in_names:
            if not line.startswith(digits, start):
                return None
        metrics = {name: float(line[span].replace(",", "")) for name, span in self.metrics.items()}
        example = self.example
        reading = Reading(metrics, ends_epoch=example.ends_epoch, is_keras=example.is_keras, tags=example.tags)
        for name, span in self.counters.items():
            text = line[span].replace(",", "")
            setattr(reading, name, float(text) if "." in text else int(text))
        return reading


class LineTemplates:
    """The templates learnt so far, by shape: a line with its digits zeroed, and the heading that it is under."""

    def __init__(self) -> None:
        self._by_shape: dict[tuple[str, str], LineTemplate | None] = {}  # None if it must always be parsed in full

    def recall(self, line: str, heading: str) -> Reading | None:
        """Read the line with its template, or return None if it has none."""
        template = self._by_shape.get((line.translate(ZERO_DIGITS), heading))
        return template.read(line) if template else None

    def learn(self, line: str, heading: str, reading: Reading) -> None:
        """Make a template from a line and its full parse."""
        shape = (line.translate(ZERO_DIGITS), heading)
        if shape in self._by_shape or len(self._by_shape) >= MOST_TEMPLATES:
            return
        numbers = [(slice(*match.span()), float(match[0].replace(",", ""))) for match in ANY_NUMBER.finditer(line)]
        counters = {name: getattr(reading, name) for name in COUNTERS if getattr(reading, name) is not None}
        values = [*reading.metrics.values(), *counters.values()]
        candidates = [[span for span, number in numbers if number == value] for value in values]
        if not all(candidates):  # a value does not stand in the line as it is, like that of "45/50"
            self._by_shape[shape] = None
            return
        if any(len(spans) > 1 for spans in candidates):  # either of two equal numbers could be meant
            return

        used = [spans[0] for spans in candidates]
        metric_count = len(reading.metrics)
        unused = [span for span, _ in numbers if span not in used]
        template = LineTemplate(
            example=reading,
            metrics=dict(zip(reading.metrics, used[:metric_count], strict=True)),
            counters=dict(zip(counters, used[metric_count:], strict=True)),
            digits_in_names=[(span.start, line[span]) for span in unused if _is_in_name(line, span)],
        )
        self._by_shape[shape] = template if _agrees_with_full_parse(template, line, heading) else None


def _is_in_name(line: str, span: slice) -> bool:
    return bool(re.search(r"(?:[^\W\d]|[@^])[-/]?$", line[: span.start]))


def _agrees_with_full_parse(template: LineTemplate, line: str, heading: str) -> bool:
    """Test the template on a copy of the line in which all digits outside of names are changed."""
    probe = line.translate(CHANGE_DIGITS)
    for start, digits in template.digits_in_names:
        probe = probe[:start] + digits + probe[start + len(digits) :]
    try:
        return template.read(probe) == read_line(probe, heading)
    except ValueError:
        return False
