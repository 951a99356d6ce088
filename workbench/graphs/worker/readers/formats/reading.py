"""What a format is given, and what it makes of it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.columns import Choice, chosen_roles
from workbench.graphs.worker.readers.evidence import Roles
from workbench.io.worker.file_kinds import open_table
from workbench.io.worker.streams import TextStream, first_lines
from workbench.io.worker.table import SAMPLE_ROWS, Block, Row, Table
from workbench.io.worker.text import MARKERS, TextOptions
from workbench.store.files import Json

ROWS_AT_ONCE = 100_000
UNDIRECTED = "undirected"  # in a column with the role "direction"


@dataclass
class Reading:
    table: Table
    roles: Roles  # may also have "head_type", "tail_type" and "direction"
    directed: bool | None = None  # None if the file does not say
    sides: tuple[str, str] | None = None  # the types of all heads and all tails
    is_guess: bool = False  # whether the edges as a whole may yet put it in doubt
    has_defaults: bool = False  # an edge may lack its relation or its weight, and weights of 1 mean none
    promised: int | None = None  # how many edges the file says that it has
    nodes: Json | None = None  # a table of the nodes that came with the edges
    warnings: list[str] = field(default_factory=list)

    @property
    def end_titles(self) -> list[str]:
        return [column_names.titles_of(self.table)[self.roles[end]] for end in ("head", "tail")]


@dataclass
class Source:
    """A file, with what the user said about it."""

    file: Json
    options: TextOptions
    columns: Choice
    has_types: bool
    scratch: Path
    earlier: Reading | None  # of the import's first file

    @property
    def label(self) -> str:
        return self.file["label"]

    def has_suffix(self, suffix: str) -> bool:
        return bool(re.search(rf"\.{suffix}(\.(txt|gz|bz2|xz|zst|zip))*$", self.label, re.IGNORECASE))

    def stream(self, may_be_xml: bool = False) -> TextStream:
        return TextStream(Path(self.file["path"]), self.label, self.options.encoding, may_be_xml=may_be_xml)

    @cached_property
    def lines(self) -> list[str]:
        """The first ones, if it is text."""
        return [line.strip() for line in first_lines(Path(self.file["path"]), self.options.encoding)]

    @cached_property
    def body(self) -> list[str]:
        """The first lines that are not blank or comments."""
        return [line for line in self.lines if line and not line.startswith(MARKERS)]

    def starts(self, pattern: str) -> bool:
        return bool(self.body and re.match(pattern, "\n".join(self.body[:20]), re.IGNORECASE))

    @cached_property
    def table(self) -> Table:
        return self.open()

    def open(self, **options: Any) -> Table:
        chosen = list(self.columns.values() if isinstance(self.columns, dict) else self.columns or ())

        def is_header(first: Row, body: list[Row]) -> bool:
            return bool(self.earlier and first == self.earlier.table.header) or column_names.is_header(
                first, body, chosen
            )

        return open_table(self.file, replace(self.options, **options), is_header, self.scratch)

    def roles(self, table: Table, own: Roles) -> Roles:
        """The format's own, unless the user chose others."""
        return own if self.columns is None or not table.sample else chosen_roles(table, self.columns)


class EdgeRows(Table):
    """Edges that a parser yields one by one: where each is, then its head, relation, tail, weight and direction.

    A row with no tail is a node, which may have no edges.
    """

    def __init__(self, rows: Iterable[tuple[int, Sequence[str]]], origin: TextStream | Table, unit: str) -> None:
        self.label, self.unit, self.form = origin.label, unit, ""
        self.header = ["head", "relation", "tail", "weight", "direction"]
        self.nodes: list[str] = []
        self.unused: list[str] = []  # attributes of the edges that have no role
        self._origin, self._rows = origin, self._edges(rows)
        self._first = list(islice(self._rows, SAMPLE_ROWS))
        self.sample = [row for _, row in self._first]

    def _edges(self, rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[tuple[int, Row]]:
        for place, row in rows:
            if len(row) == 1:
                self.nodes.append(row[0])
            else:
                yield place, [*row, "", ""][:5]

    def as_reading(self, **facts: Any) -> Reading:
        roles = {"head": 0, "relation": 1, "tail": 2, "weight": 3}
        has_directions = any(row[4] for row in self.sample)
        return Reading(self, roles | ({"direction": 4} if has_directions else {}), has_defaults=True, **facts)

    @property
    def reading(self) -> str:
        return self.form

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        rows = chain(self._first, self._rows)
        while part := list(islice(rows, ROWS_AT_ONCE)):
            columns = [pa.array([row[index] for _, row in part], pa.string()) for index in wanted]
            yield Block(columns, [place for place, _ in part])

    def share_read(self) -> float:
        if isinstance(self._origin, Table):
            return self._origin.share_read()
        return self._origin.position / max(1, self._origin.path.stat().st_size)

    def notes(self) -> list[str]:
        return [f"left out {', '.join(map(repr, self.unused))}"] * bool(self.unused)

    def warnings(self) -> list[str]:
        return self._origin.warnings()


def numbered_lines(stream: TextStream, comments: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """Those that are not blank or comments."""
    for first, block in stream.blocks():
        for place, line in enumerate(block.decode().split("\n"), first):
            if (line := line.strip()) and not line.startswith(comments):
                yield place, line
