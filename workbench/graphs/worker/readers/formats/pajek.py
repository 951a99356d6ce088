"""Pajek's networks. NetworkX's reader is not used: it drops a second section of edges, and merges equal labels."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from workbench.graphs.worker.readers.declared import check_count, check_declared_nodes
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, EdgeFile, EdgeRows, PlacedRow, Reading
from workbench.io.worker.lines import Line, read_lines
from workbench.io.worker.numbers import is_number


def read_pajek(file: EdgeFile) -> Reading:
    parser = _Parser(file)
    edges = EdgeRows(parser.rows(), parser.lines, "line")
    return edges.as_reading(is_matrix=not any(direction for *_, direction in edges.sample))


class _Parser:
    def __init__(self, file: EdgeFile) -> None:
        self._source, self.lines = file.source, read_lines(file.source, ("%", "#"))
        self._heading = Line(0, "")  # of the current section
        self._names: list[str] = []  # of the vertices, which count from 1
        self._first_mode = 0  # in a bipartite network, the number of vertices that are a matrix's rows

    def rows(self) -> Iterator[PlacedRow]:
        for heading, section in groupby(self.lines, self._heading_above):
            lines = (line for line in section if line is not heading)
            kind = heading.fields()[0].lower()
            numbered = re.search(r':\s*(\d+)\s*(?:"(.*?)")?', heading.text)  # as in: *Arcs :2 "likes"
            relation = numbered[2] or numbered[1] if numbered else ""
            direction = UNDIRECTED if kind.startswith("*edges") else "directed"
            if kind == "*vertices" and self._names:
                return  # what follows in a project file describes the vertices
            if kind == "*vertices":
                self._read_vertices(lines)
                yield from ((heading.number, [name]) for name in self._names)
            elif kind in ("*arcs", "*edges"):
                yield from self._edges(heading, lines, relation, direction)
            elif kind in ("*arcslist", "*edgeslist"):
                for line in lines:
                    head, *tails = (self._name(line, number) for number in line.fields())
                    yield from ((line.number, (head, relation, tail, "", direction)) for tail in tails)
            elif kind == "*matrix":
                yield from self._matrix(lines, relation)

    def _heading_above(self, line: Line) -> Line:
        if line.text.startswith("*"):
            self._heading = line
        return self._heading

    def _read_vertices(self, lines: Iterator[Line]) -> None:
        """A vertex is named by its label, or else by its number. Labels that recur get the number added."""
        count, self._first_mode = map(int, [*re.findall(r"\d{1,18}", self._heading.text), 0, 0][:2])
        check_declared_nodes(self._source, count)
        self._names = [str(number) for number in range(1, count + 1)]
        for line in lines:
            number, label = [*line.fields(), ""][:2]
            default = self._name(line, number)
            self._names[int(number) - 1] = label or default
        uses = Counter(self._names)
        self._names = [name if uses[name] == 1 else f"{name} ({n})" for n, name in enumerate(self._names, 1)]

    def _name(self, line: Line, number: str) -> str:
        if not (number.isdecimal() and len(number) < 19 and 0 < int(number) <= len(self._names)):
            raise self.lines.fault(
                line.number, f"{number[:40]!r} is not one of its {len(self._names):,} vertices. Fix it."
            )
        return self._names[int(number) - 1]

    def _edges(self, heading: Line, lines: Iterator[Line], relation: str, direction: str) -> Iterator[PlacedRow]:
        count = 0
        for line in lines:
            fields, count = [*line.fields(), "", ""], count + 1
            line_relation = fields.pop(0)[:-1] if fields[0].endswith(":") else relation  # as in: 2: 1 5
            head, tail = self._name(line, fields[0]), self._name(line, fields[1])
            yield line.number, (head, line_relation, tail, fields[2] if is_number(fields[2]) else "", direction)
        if declared := re.fullmatch(r"\S+\s+([1-9]\d{0,17})", heading.text):  # as in: *Arcs 50
            check_count(self.lines.label, int(declared[1]), count, f"edges under line {heading.number:,}")

    def _matrix(self, lines: Iterator[Line], relation: str) -> Iterator[PlacedRow]:
        row = 0
        for row, line in enumerate(lines, 1):
            for column, weight in enumerate(line.fields(), self._first_mode + 1):
                if weight.strip("0."):
                    yield line.number, (self._name(line, str(row)), relation, self._name(line, str(column)), weight)
        check_count(self.lines.label, self._first_mode or len(self._names), row, "rows in its matrix")
