"""Give the vectors their names and metadata."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.calls import Files
from workbench.errors import InputError, suggest
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker import metadata
from workbench.families.vectors.worker.vector_file import VectorFile
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker.joins import is_key_name, numbers_as_names, with_types
from workbench.io.worker.lines import read_lines
from workbench.io.worker.tables import open_table
from workbench.io.worker.vector_blocks import VectorStream
from workbench.store.files import Json
from workbench.units import counted


class RowNames:
    """The `names` and `labels` of the vectors. Names may repeat only if `is_typed`: a label `type` tells them apart."""

    def __init__(
        self, stream: VectorStream, vectors: VectorFile, files: Files, options: VectorOptions, scratch: Path
    ) -> None:
        self.labels = dict(vectors.labels)
        self.notes: list[str] = []
        self.accounts: list[Json] = []  # of the side tables
        self.warnings: list[str] = []
        self._stream, self._count, self._scratch = stream, len(vectors.places), scratch
        self._origin, self._unit, self._places = stream.label, stream.unit, vectors.places  # of the names
        self._unread = files["metadata"][0] if "metadata" in files else None
        own_column = stream.name_column
        if "rows" in files:
            columns = metadata.read_rows(files["rows"][0], self._count, scratch, "is_projector" in options)
            self.labels |= columns
            own_column = next(iter(columns))
        own_names = None if own_column is None else self.labels.get(own_column)

        asked = options["names"]
        if "names" in files:
            names = self._given_names(files["names"][0])
        elif asked is False:
            names = numbers_as_names(self._count)
        elif asked is None or (stream.is_table and isinstance(asked, int)):  # a table has looked that position up
            names = self._take_column(own_column)
        else:
            names = self._take_column(str(asked))
        if own_column in self.labels and not stream.is_table:
            self.labels["original name"] = self.labels.pop(own_column)
        self.names = names.cast(pa.large_string())
        self.is_typed = "type" in self.labels and not _is_distinct(names)
        self._check_names()

        if self._unread and asked is False:
            self._add(metadata.metadata_of_numbered(self._unread, self._count, own_names, scratch))
        elif self._unread:
            types = self.labels["type"] if self.is_typed else None
            self._add(metadata.join_metadata(self._unread, self.names, types, scratch))
        self.labels.pop("", None)  # row numbers, as pandas and R write them

    def _take_column(self, name: str | None) -> pa.Array:
        """Return the source's column of names, or else the metadata's, or else the rows' numbers."""
        if name in self.labels and self._stream.is_table:
            self.notes.append(f"named by the column {name!r}")
        if name not in self.labels and self._unread:
            table = metadata.metadata_of_unnamed(self._unread, self._count, name is not None, self._scratch)
            self._add(table)
            self._origin, self._unit, self._places = self._unread["label"], "row", np.arange(self._count)
            self._unread = None
            name = table.name_column if name is None else name
        if name is None:
            return numbers_as_names(self._count)
        if name not in self.labels:
            remedy = suggest(name, self.labels) if self.labels else "Give a list, or a file with a name on each line."
            raise InputError(f"names={name!r} is neither a file nor a column. {remedy}")
        return self.labels.pop(name)

    def _given_names(self, source: Source) -> pa.Array:
        """Return the names in a list that was staged, or in a file of lines."""
        self._origin = source["label"]
        if "form" in source:
            blocks = open_table(source, self._scratch).blocks([0])
            names = pa.chunked_array([block.columns[0] for block in blocks], pa.string()).combine_chunks()
            self._unit, self._places = "item", np.arange(len(names))
        else:
            lines = [line.text for line in read_lines(source, keep_blank=True)]
            while lines and not lines[-1]:
                lines.pop()
            if any("\t" in line for line in lines):
                raise InputError(f"{self._origin} has several columns. Give it as metadata=, in place of names=.")
            start = 1 if len(lines) == self._count + 1 and is_key_name(lines[0]) else 0
            names = pa.array(lines[start:], pa.string())
            self._unit, self._places = "line", start + 1 + np.arange(len(names))
        if len(names) != self._count:
            raise InputError(
                f"There are {counted(self._count, 'vector')} in {self._stream.label}, and "
                f"{counted(len(names), 'name')} in {self._origin}. Give one name for each, in order."
            )
        return names

    def _add(self, table: metadata.Metadata) -> None:
        self.labels |= table.labels
        self.accounts.append(table.account)
        self.warnings += table.warnings

    def _check_names(self) -> None:
        """Raise a Question, which offers other names, if a name is missing or repeated."""
        empty = pc.index(self.names.fill_null(""), "").as_py()
        if empty >= 0:
            raise self._question(f"{self._unit} {self._places[empty]:,}: the name is missing. Fill it in.")
        keys = with_types(self.labels["type"], self.names) if self.is_typed else self.names
        first_rows = pc.index_in(keys, keys).to_numpy()
        repeats = np.flatnonzero(first_rows != np.arange(self._count))
        if len(repeats):
            row = repeats[0]
            in_all = f" In all, {len(repeats):,} rows repeat a name." if len(repeats) > 1 else ""
            raise self._question(
                f"{self._unit}s {self._places[first_rows[row]]:,} and {self._places[row]:,}: the name "
                f"{self.names[row].as_py()!r:.80} is repeated.{in_all} Give each row a name of its own."
            )

    def _question(self, problem: str) -> Question:
        usable = [name for name, column in self.labels.items() if name and _is_distinct(column) and _is_filled(column)]
        offers = [Offer("to take the names from that column", {"names": name}) for name in usable[:3]]
        offers.append(Offer("to number the rows instead", {"names": False}))
        return Question(f"{self._origin}, {problem}", offers)


def _is_distinct(column: pa.Array) -> bool:
    return len(column.unique()) == len(column)


def _is_filled(column: pa.Array) -> bool:
    return bool(pc.min(pc.binary_length(column.fill_null(""))).as_py())
