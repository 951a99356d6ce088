"""What the reader of a format is given (an EdgeFile), and what it returns (a Reading)."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from workbench.errors import InputError
from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.columns import ROLES, Choice, Column, Roles, chosen_roles
from workbench.io.source import Source
from workbench.io.worker.joins import position_of
from workbench.io.worker.lines import first_lines
from workbench.io.worker.table import SAMPLE_ROWS, Block, Row, Table
from workbench.io.worker.tables import Expected, open_table

ROWS_AT_ONCE = 100_000
UNDIRECTED = "undirected"  # a value in the column with the role "direction"

PlacedRow = tuple[int, Sequence[str]]  # the line or other place that a row came from, and its fields


@dataclass
class Reading:
    """A table of edges, the role of its columns, and whatever else the file says about the graph."""

    table: Table
    roles: Roles  # head and tail; perhaps relation, weight, time, head_type, tail_type, direction and split
    directed: bool | None = None  # None if the file does not say
    types: tuple[str, str] | None = None  # of all heads and of all tails
    is_matrix: bool = False  # the graph is then undirected if the entries prove to be symmetric
    is_plain: bool = False  # no format vouches for the reading, so it is checked against all the edges
    has_defaults: bool = False  # an edge may lack its relation or its weight, and weights that are all 1 mean none
    declared_edges: int | None = None  # any other number of rows is an error
    numbered_nodes: dict[str, range] = field(default_factory=dict)  # for "head" and "tail": kept even without edges
    nodes: Source | None = None  # a node table that came with the edges
    columns: dict[int, Column] = field(default_factory=dict)  # of a plain table: a sample of each

    @property
    def end_names(self) -> list[str]:
        """The column names of the head and the tail, which are empty if there is no header."""
        return [self.table.column_names[self.roles[end]] for end in ("head", "tail")]


@dataclass
class EdgeFile:
    """One file of edges, with what the call says about it."""

    source: Source
    columns: Choice
    has_types: bool  # whether the user gave types=
    scratch: Path
    earlier: Reading | None = None  # of the import's first file
    side_tables: list[Source] = field(default_factory=list)  # the user's nodes= and features=
    format: str | None = None  # the user's format=
    has_held_out: bool = False  # whether the user gave valid= or test=
    time: str | int | None = None  # the user's time=
    may_lack_time: bool = False  # as a file of held-out edges may

    @property
    def label(self) -> str:
        return self.source["label"]

    def has_suffix(self, suffix: str) -> bool:
        return bool(re.search(rf"\.{suffix}(\.(txt|gz|bz2|xz|zst|zip))*$", self.label, re.IGNORECASE))

    @cached_property
    def lines(self) -> list[str]:
        """The first lines, without the blanks around them. A file that is not text has none."""
        return [line.strip() for line in first_lines(self.source)]

    @cached_property
    def body(self) -> list[str]:
        """The first lines that are neither blank nor comments."""
        return [line for line in self.lines if line and not line.startswith(("#", "%"))]

    def starts(self, pattern: str) -> bool:
        """Return whether the body starts with this regular expression, in any case."""
        return bool(self.body and re.match(pattern, "\n".join(self.body[:20]), re.IGNORECASE))

    @cached_property
    def table(self) -> Table:
        """The file as a table, where no format lays down its header or delimiter."""
        return self.open()

    def open(self, **layout: Any) -> Table:
        """Open the file as a table. `layout` has the fields of Expected that its format lays down."""
        if isinstance(self.columns, dict):
            known = {name for name in self.columns.values() if isinstance(name, str)}
        else:
            known = {name for name in self.columns or () if isinstance(name, str) and name not in ROLES}
        if known and "header" not in self.source["options"]:  # columns= has column names
            layout.setdefault("header", True)
        if isinstance(self.time, str):
            known.add(self.time)
        if self.earlier and self.earlier.is_plain:  # which shows what the first row of a small split is
            known.update(self.earlier.table.column_names)
            values = set(chain.from_iterable(self.earlier.table.sample))
            layout["is_value"] = lambda cell: cell in values and not is_column_name(cell)

        def is_column_name(cell: str) -> bool:
            return cell in known or column_names.is_column_name(cell)

        expected = Expected(is_column_name=is_column_name, has_comment_argument=True, **layout)
        return open_table(self.source, self.scratch, expected)

    def time_column(self, table: Table) -> int | None:
        """Return the position of the column that `time=` names, or None if there need be none."""
        is_there = self.time in (table.header or () if isinstance(self.time, str) else table.used_columns)
        if self.time is None or (self.may_lack_time and (not is_there or isinstance(table, EdgeRows))):
            return None
        if isinstance(table, EdgeRows):
            raise InputError(
                f"time= names a column, and {self.label} was read as {table.form}, which has none. Give a table, "
                "or a NetworkX graph whose edges have that attribute."
            )
        return position_of(table, self.time, "time")

    def roles(self, table: Table, usual: Roles) -> Roles:
        """Return the roles that the user chose with columns=, or else the format's usual ones."""
        return usual if self.columns is None or not table.sample else chosen_roles(table, self.columns)


class EdgeRows(Table):
    """A table of the edges that a parser yields one by one.

    rows: the place of each edge in its file, and its head, relation, tail, weight and direction. The last two may be
        left off. A row of one name is a node, which is kept even if it has no edges.
    origin: the file, or the Table or Lines that the rows are drawn from.
    unit: what a place counts, such as "line".
    """

    def __init__(self, rows: Iterable[PlacedRow], origin: Any, unit: str) -> None:
        self.label, self.unit, self.form = origin.label, unit, ""
        self.header = ["head", "relation", "tail", "weight", "direction"]
        self.nodes: list[str] = []
        self.unused: list[str] = []  # attributes of the edges that have no role
        self._origin = origin
        self._rows = self._edges(rows)
        self._first = list(islice(self._rows, SAMPLE_ROWS))
        self.sample = [row for _, row in self._first]

    def _edges(self, rows: Iterable[PlacedRow]) -> Iterator[tuple[int, Row]]:
        for place, row in rows:
            if len(row) == 1:
                self.nodes.append(row[0])
            else:
                yield place, [*row, "", ""][:5]

    def as_reading(self, **facts: Any) -> Reading:
        """Return a Reading of these rows. `facts` are its other fields."""
        roles = {"head": 0, "relation": 1, "tail": 2, "weight": 3}
        if any(row[4] for row in self.sample):
            roles["direction"] = 4
        return Reading(self, roles, has_defaults=True, **facts)

    @property
    def reading(self) -> str:
        return self.form

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        rows = chain(self._first, self._rows)
        while part := list(islice(rows, ROWS_AT_ONCE)):
            columns = [pa.array([row[index] for _, row in part], pa.string()) for index in wanted]
            yield Block(columns, [place for place, _ in part])

    def share_read(self) -> float:
        return self._origin.share_read() if hasattr(self._origin, "share_read") else 0.0

    def notes(self) -> list[str]:
        return [f"left out {', '.join(map(repr, self.unused))}"] if self.unused else []


def with_options_of(edges: Source, side: Source) -> Source:
    """Return a side table's source with the edges' encoding, comments and quoting, unless it has its own."""
    shared = {name: value for name, value in edges["options"].items() if name in ("encoding", "comment", "quotes")}
    return side | {"options": shared | side["options"]}  # type: ignore[return-value]
