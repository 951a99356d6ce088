"""Give the rows their names and metadata."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.calls import Files
from workbench.errors import InputError, suggest
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker.columns import NAME_TITLES
from workbench.families.vectors.worker.metadata import (
    Metadata,
    join_metadata,
    metadata_of_numbered,
    metadata_of_unnamed,
    read_rows,
)
from workbench.families.vectors.worker.source import Source
from workbench.io.questions import Offer, Question
from workbench.io.worker.joins import with_types
from workbench.io.worker.streams import TextStream
from workbench.store.files import Json
from workbench.units import counted

Text = dict[str, pa.Array]


@dataclass
class Naming:
    """`labels` start as the source's own columns of text, from which the names are then taken."""

    source: Source
    places: np.ndarray
    labels: Text
    options: VectorOptions
    scratch: Path

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.is_typed = False
        self._origin, self._unit = self.source.label, self.source.unit  # of the names

    def settle(self, files: Files) -> pa.Array:
        """The names. Those that repeat are told apart by a column `type`, or else refused."""
        asked, own, metadata = self.options["names"], self.source.name_column, files.get("metadata", [{}])[0]
        for file in files.get("rows", ()):
            self.labels |= (rows := read_rows(file, len(self.places), self.scratch))
            own = next(iter(rows))
        if isinstance(asked, int) and asked is not False:
            titles = self.source.titles
            asked = titles[asked] if str(asked) not in titles and 0 <= asked < len(titles) else str(asked)
        if "names" in files:
            names = self._given(files["names"][0])
        elif asked is False or (asked is None and own is None and not metadata):
            names = _numbers(len(self.places))
        elif (title := own if asked is None else asked) in self.labels:
            names, self.notes = self.labels.pop(title), [f"named by the column {title!r}"] * bool(self.source.titles)
        elif metadata:
            names, metadata = self._from_metadata(metadata, title), {}
        else:
            raise self._no_column(title)
        former = None if own is None else self.labels.get(own)
        if own in self.labels and not self.source.titles:
            self.labels["original name"] = self.labels.pop(own)
        self._check(names := names.cast(pa.large_string()))
        if metadata and asked is False:
            self._add(metadata_of_numbered(metadata, len(names), former, self.scratch))
        elif metadata:
            self._add(join_metadata(metadata, names, self.labels["type"] if self.is_typed else None, self.scratch))
        self.labels.pop("", None)  # row numbers, as pandas and R write them
        return names

    def _given(self, file: Json) -> pa.Array:
        if "form" in file:
            names, self._unit, first = pq.read_table(file["path"])["name"].combine_chunks(), "item", 0
        else:
            names, self._unit, first = self._lines(file), "line", 1
            if pc.any(pc.match_substring(names, "\t")).as_py():
                raise InputError(f"{file['label']} has several columns. Give it as metadata=, in place of names=.")
        if len(names) != len(self.places):
            raise InputError(
                f"There are {counted(len(self.places), 'vector')} in {self.source.label}, and "
                f"{counted(len(names), 'name')} in {file['label']}. Give one name for each, in order."
            )
        self._origin, self.places = file["label"], first + np.arange(len(names))
        return names

    def _lines(self, file: Json) -> pa.Array:
        stream = TextStream(Path(file["path"]), file["label"], self.options["encoding"])
        lines = b"".join(block for _, block in stream.blocks()).decode().rstrip("\n").split("\n")
        self.warnings += stream.warnings()
        has_title = len(lines) == len(self.places) + 1 and lines[0].lower() in NAME_TITLES
        return pa.array(lines[has_title:], pa.string())

    def _from_metadata(self, file: Json, title: str | None) -> pa.Array:
        """The vectors have no names, so the table's rows are theirs, in order."""
        metadata = metadata_of_unnamed(file, len(self.places), title is not None, self.scratch)
        self._add(metadata)
        self._origin, self._unit, self.places = file["label"], "row", np.arange(len(self.places))
        title = metadata.name_column if title is None else title
        if title is None:
            return _numbers(len(self.places))
        if title not in self.labels:
            raise self._no_column(title)
        return self.labels.pop(title)

    def _add(self, metadata: Metadata) -> None:
        self.labels |= metadata.labels
        self.notes += metadata.notes
        self.warnings += metadata.warnings

    def _check(self, names: pa.Array) -> None:
        if (empty := pc.index(names.fill_null(""), "").as_py()) >= 0:
            problem = f"{self._origin}, {self._unit} {self.places[empty]:,}: the name is missing. Fill it in."
            raise Question(problem, self._other_names())
        keys = names
        if "type" in self.labels and not _is_distinct(names):
            keys, self.is_typed = with_types(self.labels["type"], names), True
        first = pc.index_in(keys, keys).to_numpy()
        if len(repeats := np.flatnonzero(first != np.arange(len(first)))):
            row, more = repeats[0], f" In all, {len(repeats):,} rows repeat a name." * (len(repeats) > 1)
            where = f"{self._unit}s {self.places[first[row]]:,} and {self.places[row]:,}"
            problem = f"{self._origin}, {where}: the name {names[row].as_py()!r:.80} is repeated.{more}"
            raise Question(f"{problem} Give each row a name of its own.", self._other_names())

    def _other_names(self) -> list[Offer]:
        distinct = [title for title, column in self.labels.items() if title and _is_distinct(column)]
        offers = [Offer("to take the names from that column", {"names": title}) for title in distinct[:3]]
        return [*offers, Offer("to number the rows instead", {"names": False})]

    def _no_column(self, title: object) -> InputError:
        choices = (
            suggest(title, self.labels) if self.labels else "Give a list of names, or a file with one on each line."
        )
        return InputError(f"names={title!r} is neither a file nor a column. {choices}")


def _numbers(count: int) -> pa.Array:
    return pa.array(np.arange(count)).cast(pa.string())


def _is_distinct(column: pa.Array) -> bool:
    return len(column.unique()) == len(column)
