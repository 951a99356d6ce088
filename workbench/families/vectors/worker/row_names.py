"""Give the vectors their names and metadata."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError, suggest
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker import metadata
from workbench.families.vectors.worker.vector_file import VectorFile
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker.joins import Join, Known, SideRows, is_key_name, numbers_as_names, with_types
from workbench.io.worker.labels import labels_of, read_columns
from workbench.io.worker.lines import read_lines
from workbench.io.worker.tables import open_table
from workbench.store.files import Json
from workbench.units import counted


class RowNames:
    """The `names` and `labels` of the vectors. If names repeat, `types` is the label `type`, which tells them apart."""

    def __init__(self, vectors: VectorFile, files: dict[str, Source], options: VectorOptions, scratch: Path) -> None:
        self._stream = stream = vectors.stream
        self._scratch, self._numbers = scratch, Known(numbers_as_names(len(vectors.places)), "vector")
        self._origin, self._unit, self._places = stream.label, stream.unit, vectors.places  # of the names
        self._unread = files.get("metadata")
        self.labels = dict(vectors.labels)
        self.name_column: str | None = None  # that the names were taken from
        self.notes: list[str] = []
        self.accounts: list[Json] = []  # of the side tables
        own_column = self._add_rows(files["rows"]) if "rows" in files else stream.name_column
        own_names = None if own_column is None else self.labels.get(own_column)

        asked = options["names"]
        if "names" in files:
            names = self._given_names(files["names"])
        elif asked is False:
            names = self._numbers.names
        elif asked is None or (stream.is_table and isinstance(asked, int)):  # a table has looked that position up
            names = self._take_column(own_column)
        else:
            names = self._take_column(str(asked))
        if own_column in self.labels and not stream.is_table:
            self.labels["original name"] = self.labels.pop(own_column)
        self.names = names.cast(pa.large_string())
        self.types = self.labels["type"] if "type" in self.labels and _unfit_row(names) is not None else None
        self._check_names()

        if self._unread and asked is False:
            self._add(metadata.join_numbered(self._unread, self._numbers, own_names, scratch))
        elif self._unread:
            self._add(metadata.join_named(self._unread, Known(self.names, "vector", self.types), scratch))
        self.labels.pop("", None)  # row numbers, as pandas and R write them

    def _add_rows(self, source: Source) -> str | None:
        """Add the table that came with the vectors, and has a row for each. Return its first column, of their names."""
        side = SideRows(source, self._numbers, self._scratch)
        if len(side) == len(self._places) + 1:  # the projector's metadata.tsv may have a header
            side = SideRows({**source, "options": source["options"] | {"header": True}}, self._numbers, self._scratch)
        joined, name = metadata.in_order(side, side.used[0])
        self.labels |= joined.labels()
        return name

    def _take_column(self, name: str | None) -> pa.Array:
        """Return the source's column of names, or else the metadata's, or else the rows' numbers."""
        if name in self.labels and self._stream.is_table:
            self.notes.append(f"named by the column {name!r}")
        if name not in self.labels and self._unread:
            side = metadata.open_numbered(self._unread, self._numbers, self._scratch)
            joined, its_names = metadata.join_unnamed(side, needs_names=name is None)
            self._add(joined)
            self._origin, self._unit, self._places = side.table.label, side.table.unit, side.places
            self._unread, name = None, its_names if name is None else name
        if name is None:
            return self._numbers.names
        if name not in self.labels:
            remedy = suggest(name, self.labels) if self.labels else "Give a list, or a file with a name on each line."
            raise InputError(f"names={name!r} is neither a file nor a column. {remedy}")
        self.name_column = name
        return self.labels.pop(name)

    def _given_names(self, source: Source) -> pa.Array:
        """Return the names in a list that was staged, or in a file of lines."""
        self._origin, count = source["label"], len(self._places)
        if "form" in source:
            (names,) = read_columns(open_table(source, self._scratch), [0])
            self._unit, self._places = "item", np.arange(count)
        else:
            lines = [line.text for line in read_lines(source, keep_blank=True)]
            while lines and not lines[-1]:
                lines.pop()
            if any("\t" in line for line in lines):
                raise InputError(f"{self._origin} has several columns. Give it as metadata=, in place of names=.")
            start = 1 if len(lines) == count + 1 and is_key_name(lines[0]) else 0
            names = pa.array(lines[start:], pa.string())
            self._unit, self._places = "line", start + 1 + np.arange(count)
        if len(names) != count:
            raise InputError(
                f"There are {counted(count, 'vector')} in {self._stream.label}, and "
                f"{counted(len(names), 'name')} in {self._origin}. Give one name for each, in order."
            )
        return names

    def _add(self, joined: Join) -> None:
        names, types = joined.side.known.names, joined.side.known.types
        rows = None if joined.key is None else joined.rows_of(names, types)
        if rows is not None and rows.null_count:
            example = names.filter(rows.is_null())[0].as_py()
            which = f"{joined.side.table.label} for {rows.null_count:,} of the {len(names):,} vectors"
            self._stream.warnings.append(f"There is no row in {which}, such as {example!r}. Their metadata is empty.")
        self.labels |= labels_of(joined, rows)
        self.accounts.append(joined.account("metadata"))

    def _check_names(self) -> None:
        """Raise a Question, which offers other names, if a name is missing or repeated."""
        keys = self.names if self.types is None else with_types(self.types, self.names)
        row = _unfit_row(pc.if_else(pc.equal(self.names, ""), None, keys))
        if row is None:
            return
        problem = f"{self._unit} {self._places[row]:,}: the name is missing"
        if name := self.names[row].as_py():
            first = self._places[pc.index(keys, keys[row]).as_py()]
            problem = f"{self._unit}s {first:,} and {self._places[row]:,}: the name {name!r:.80} is repeated"
        usable = [title for title, column in self.labels.items() if title and _unfit_row(column) is None]
        offers = [Offer("to take the names from that column", {"names": title}) for title in usable[:3]]
        offers.append(Offer("to number the rows instead", {"names": False}))
        raise Question(f"{self._origin}, {problem}. Give each row a name of its own.", offers)


def _unfit_row(names: pa.Array) -> int | None:
    """Return the first row whose name is missing, or is that of an earlier row."""
    is_missing = np.asarray(pc.equal(names.fill_null(""), ""))
    unfit = np.flatnonzero(is_missing | (pc.index_in(names, names).to_numpy() != np.arange(len(names))))
    return int(unfit[0]) if len(unfit) else None
