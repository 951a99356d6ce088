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
from workbench.families.vectors.worker.columns import MISSING, NAME_TITLES, REAL, WHOLE, is_numeric, kind_of
from workbench.families.vectors.worker.source import Source
from workbench.io.questions import Offer, Question
from workbench.io.worker.file_kinds import open_table
from workbench.io.worker.keyed import read_keyed
from workbench.io.worker.streams import TextStream
from workbench.io.worker.text import TextOptions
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
            self.labels |= (rows := self._in_order(file, self._read(file)))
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
            self._beside_numbers(metadata, names, former)
        elif metadata:
            self._join(metadata, names)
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

    def _read(self, file: Json) -> Text:
        """A table's columns, as text. The projector's has no quoting, and no header if it has one column."""
        if file.get("is_projector"):
            if "\t" not in (lines := self._lines(file))[0].as_py():
                return {"name": lines}
            options = TextOptions("\t", True, "", False, self.options["encoding"])
        else:
            options = TextOptions(comment="", encoding=self.options["encoding"])
        table = open_table(file, options, _has_titles, self.scratch)
        blocks = [block.columns for block in table.blocks(range(table.width))]
        self.warnings += table.warnings()
        titles = table.header or ["name", *(f"label {index}" for index in range(1, table.width))]
        columns = (pa.chunked_array([b[i] for b in blocks], pa.string()).combine_chunks() for i in range(table.width))
        return {
            f"{t} ({i + 1})" if t in titles[:i] else t: c for i, (t, c) in enumerate(zip(titles, columns, strict=True))
        }

    def _in_order(self, file: Json, columns: Text) -> Text:
        if (rows := len(next(iter(columns.values()), ()))) != len(self.places):
            raise InputError(
                f"There are {counted(len(self.places), 'vector')} in {self.source.label}, and {counted(rows, 'row')} "
                f"in {file['label']}, not counting a header. Give a header and a row for each vector, in order; or "
                "give the vectors names, so that rows can be matched by name."
            )
        return columns

    def _from_metadata(self, file: Json, title: str | None) -> pa.Array:
        """The vectors have no names, so the table's rows are theirs, in order."""
        columns, numbers = self._in_order(file, self._read(file)), _numbers(len(self.places))
        self._take_in_order(file, columns)
        self._origin, self._unit, self.places = file["label"], "row", np.arange(len(numbers))
        if title is not None:
            if title not in self.labels:
                raise self._no_column(title)
            return self.labels.pop(title)
        title, *others = columns
        if not title and others and columns[title].equals(numbers):
            title = others[0]
        if _are_labels(first := columns[title]) and title.lower() not in NAME_TITLES:
            return numbers
        if not first.equals(numbers) and pc.all(pc.is_in(numbers, first)).as_py():
            problem = (
                f"The {f'column {title!r}' if title else 'index'} of {file['label']} has row numbers, shuffled. "
                "If they say which vector a row is about, sort the table by them."
            )
            offer = Offer("if its rows are in the order of the vectors", {"names": title or False})
            raise Question(problem, [offer])
        return self.labels.pop(title)

    def _take_in_order(self, file: Json, columns: Text) -> None:
        self.labels |= columns
        self.notes.append(f"took the rows of {file['label']} in order")

    def _beside_numbers(self, file: Json, numbers: pa.Array, former: pa.Array | None) -> None:
        """Rows that we numbered take the table's in order, unless it has their former names, or clearly the numbers."""
        title, first = next(iter((columns := self._read(file)).items()))
        keys = [column for column in columns.values() if former is not None and _names_rows(column, former)]
        if former is not None and keys and not keys[0].cast(former.type).equals(former):
            return self._match(file, former)
        is_key = title.lower() in NAME_TITLES or len(first) != len(numbers)
        if is_key and not _are_labels(first) and pc.all(pc.is_in(first, numbers.cast(first.type))).as_py():
            return self._match(file, numbers)
        return self._take_in_order(file, self._in_order(file, columns))

    def _join(self, file: Json, names: pa.Array) -> None:
        columns = self._read(file) if "form" in file else {}
        if not columns or any(_names_rows(column, names) for column in columns.values()):
            return self._match(file, names)
        index = columns.get("")
        is_numbered = index is not None and len(columns) > 1 and pc.all(pc.ascii_is_decimal(index)).as_py()
        if is_numbered and not pc.any(pc.is_in(names, pc.cast(index, names.type))).as_py():
            if len(columns[""]) == len(names) and (np.diff(pc.cast(index, pa.int64()).to_numpy()) < 0).any():
                raise InputError(
                    "The metadata has no names, and its index shows that its rows were reordered. If they are in the "
                    "order of the vectors, give its reset_index(drop=True). Otherwise put the names first."
                )
            del columns[""]  # left over from filtering
        title, first = next(iter(columns.items()))
        if not _are_labels(first):
            return self._match(file, names)
        if len(first) != len(names):
            raise InputError(
                f"The first column of the metadata, {title!r}, repeats, so it cannot hold the names. "
                f"Put the names first, or give a row for each of the {len(names):,} vectors, in order."
            )
        return self._take_in_order(file, columns)

    def _match(self, file: Json, names: pa.Array) -> None:
        options = TextOptions(encoding=self.options["encoding"])
        keyed = read_keyed(file, names, "the vectors", self.scratch, options, self.is_typed, lambda own: own)
        if self.is_typed and "type" in keyed.cells:
            listed = _with_types(keyed.cells.pop("type"), keyed.listed)
            rows = pc.index_in(_with_types(self.labels["type"], names), listed)
        else:
            rows = keyed.rows_of(names)
        self.labels |= keyed.labels(rows)
        self.notes += keyed.notes
        self.warnings += keyed.table.warnings()
        if rows.null_count:
            example = names.filter(rows.is_null())[0].as_py()
            lacking = f"{rows.null_count:,} of the {len(names):,} vectors, such as {example!r}"
            self.warnings.append(f"There is no row in {file['label']} for {lacking}. Their metadata is left empty.")

    def _check(self, names: pa.Array) -> None:
        if (empty := pc.index(names.fill_null(""), "").as_py()) >= 0:
            problem = f"{self._origin}, {self._unit} {self.places[empty]:,}: the name is missing. Fill it in."
            raise Question(problem, self._other_names())
        keys = names
        if "type" in self.labels and not _is_distinct(names):
            keys, self.is_typed = _with_types(self.labels["type"], names), True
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


def _are_labels(column: pa.Array) -> bool:
    """Names may repeat by mistake, but not as often as labels do."""
    return len(column.unique()) <= 0.8 * len(column)


def _names_rows(column: pa.Array, names: pa.Array) -> bool:
    return not _are_labels(column) and pc.mean(pc.is_in(column.cast(names.type), names)).as_py() > 0.5


def _with_types(types: pa.Array, names: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(types.cast(pa.string()).fill_null(""), names.cast(pa.string()), "\0")


def _has_titles(first: list[str], body: list[list[str]]) -> bool:
    """Titles are no numbers. They are usual ones, or stand above numbers, or do not come again in their columns."""
    if any(map(is_numeric, first)):
        return False
    columns = [(cell, [row[i] for row in body if i < len(row)]) for i, cell in enumerate(first) if cell not in MISSING]
    is_plain = first[0].lower() in NAME_TITLES or any(kind_of(below) in (WHOLE, REAL) for _, below in columns)
    return is_plain or not any(cell in below for cell, below in columns)
