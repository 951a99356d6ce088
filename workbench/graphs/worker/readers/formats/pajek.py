"""Pajek's networks. NetworkX's reader is not used: it drops a second section of edges, and merges equal labels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from workbench.errors import InputError
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, EdgeRows, Reading, Source, numbered_lines
from workbench.io.worker.dialect import SPACES, Dialect, is_number
from workbench.io.worker.streams import TextStream

_WORDS = Dialect(SPACES)


def is_pajek(source: Source) -> bool:
    return source.starts(r"(\*network.*\n)?\*vertices\s+\d")


def read_pajek(source: Source) -> Reading:
    stream = source.stream()
    return EdgeRows(_edges(stream), stream, "line").as_reading()


def _edges(stream: TextStream) -> Iterator[tuple[int, Sequence[str]]]:
    labels: dict[str, str] = {}
    section, relation, size, first_mode, row = "", "", 0, 0, 0

    def name(number: str) -> str:
        if not number.isdecimal() or int(number) > size:
            raise InputError(
                f"{stream.label}, line {place:,}: {number[:40]!r} is not one of its {size:,} vertices. Mend it."
            )
        return labels.get(number, number)

    for place, line in numbered_lines(stream, ("%", "#")):
        first, *rest = _WORDS.split(line)
        direction = UNDIRECTED if section.startswith("*edges") else "directed"
        if first.startswith("*"):
            if section == "*vertices":
                labels = _made_distinct(labels)
                yield from ((place, [label]) for label in labels.values())
            section, row = first.lower(), 0
            named = re.search(r':\s*(\d+)\s*(?:"(.*?)")?', line)  # *Arcs :2 "likes"
            relation = named[2] or named[1] if named else ""
            if section == "*vertices" and size:
                return  # what follows in a project file describes the vertices
            if section == "*vertices":
                size, first_mode = (int(number) for number in [*re.findall(r"\d+", line), "0", "0"][:2])
        elif section == "*vertices":
            labels[name(first)] = rest[0] if rest and rest[0] else first
        elif section in ("*arcs", "*edges"):
            own = first[:-1] if first.endswith(":") else relation  # 2: 1 5
            head, tail, weight = [*([] if first.endswith(":") else [first]), *rest, "", ""][:3]
            yield place, (name(head), own, name(tail), weight if is_number(weight) else "", direction)
        elif section in ("*arcslist", "*edgeslist"):
            yield from ((place, (name(first), relation, name(tail), "", direction)) for tail in rest)
        elif section == "*matrix":
            row += 1
            for column, weight in enumerate([first, *rest], first_mode + 1):
                if weight.strip("0."):
                    yield place, (name(str(row)), relation, name(str(column)), weight, direction)


def _made_distinct(labels: dict[str, str]) -> dict[str, str]:
    uses = Counter(labels.values())
    return {number: label if uses[label] == 1 else f"{label} ({number})" for number, label in labels.items()}
