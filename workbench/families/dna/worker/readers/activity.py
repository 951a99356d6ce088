"""Read the targets of sequences from a table: numbers as they are, or a target for each class that a column names."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.dna.worker.readers.columns import CLASS_TITLES, MISSING, Columns, open_titled, truths
from workbench.families.dna.worker.readers.loci import Region, region_in, region_of, title_key
from workbench.families.dna.worker.readers.matching import Headers
from workbench.io.worker.account import file_account
from workbench.io.worker.numbers import as_numbers
from workbench.io.worker.table import Table
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json
from workbench.units import counted

MOST_CLASSES = 1000

# From the key columns of a block to each row's sequence, or -1.
RowFinder = Callable[[list[pa.Array]], np.ndarray]


@dataclass
class Activity:
    """All in the order of the sequences."""

    titles: list[str]
    values: np.ndarray
    chromosomes: pa.Array | None = None
    splits: pa.Array | None = None
    names: list[str] = field(default_factory=list)
    regions: list[Region | None] = field(default_factory=list)  # empty if the table does not say


def compact(values: np.ndarray, label: str) -> np.ndarray:
    """uint8 if all are 0 or 1, else float32."""
    if not np.isfinite(values).all():
        raise InputError(f"{label} holds a value that is missing or infinite. Fill it in.")
    return values.astype(np.uint8 if ((values == 0) | (values == 1)).all() else np.float32)


def read_activity(source: Json, texts: list[str], encoding: str | None, scratch: Path, report: Json) -> Activity:
    """`texts` are the FASTA's headers. Sequences are named as the table names them."""
    headers, names = Headers(texts), [""] * len(texts)
    table = open_titled(source, TextOptions(encoding=encoding), headers.has, scratch)
    if not table.sample:
        raise InputError(f"{table.label} has no rows. Each needs a sequence's name, and then a value for each target.")
    if len({headers.row_of(cell) for cell in table.sample[0] if not cell.isdigit()} - {None}) > 2:
        raise InputError(f"{table.label} has a column for each sequence, and must have a row for each. Transpose it.")
    key, find = headers.key_of(columns := Columns(table))
    columns.assign(*key)

    def rows_of(block: list[pa.Array]) -> np.ndarray:
        rows = []
        for row, name in map(find, zip(*(column.to_pylist() for column in block), strict=True)):
            rows.append(-1 if row is None else row)
            if row is not None:
                names[row] = name
        return np.array(rows, int)

    reader = TargetReader(columns, texts, report)
    activity = reader.read(key, rows_of)
    if not activity.titles:
        raise InputError(
            f"{table.label} has no column of numbers or classes, so there is nothing to predict. Add a column for "
            "each target, or leave targets= out."
        )
    activity.names = names
    report["files"].append(file_account("targets", table.label, reader.rows, table.reading, table.notes()))
    return activity


class TargetReader:
    def __init__(self, columns: Columns, names: list[str], report: Json) -> None:
        self._columns, self._table, self._names, self._report = columns, columns.table, names, report
        self._values = np.zeros((len(names), len(columns.numbers)), np.uint8)
        self._origins = np.full(len(names), -1)  # of each sequence, its first row among those that were kept
        self._kept: list[np.ndarray] = []  # for each block, the sequences of its rows, and their lines
        self._place_columns = columns.place_columns()
        self.rows = 0

    def read(self, key: list[int], rows_of: RowFinder) -> Activity:
        columns, table, done = self._columns, self._table, 0
        wanted = [*columns.texts, *(index for index in (columns.chromosome, columns.split) if index is not None)]
        wanted += self._place_columns
        texts: dict[int, list[pa.Array]] = {index: [] for index in wanted}
        indexes = list(dict.fromkeys([*key, *columns.numbers, *wanted]))
        for block in table.blocks(indexes):
            cells = dict(zip(indexes, block.columns, strict=True))
            rows = rows_of([cells[index] for index in key])
            self.rows, kept = self.rows + len(rows), np.flatnonzero(rows >= 0)
            rows, places = rows[kept], np.asarray(block.places, int)[kept]
            self._add([cells[index].take(kept) for index in columns.numbers], rows, places, done)
            for index, parts in texts.items():
                parts.append(cells[index].take(kept))
            done += len(kept)
        self._check_complete(spare=self.rows - done)
        activity = self._activity({index: pa.concat_arrays(parts) for index, parts in texts.items()})
        self._report["warnings"] += [*table.warnings(), *columns.doubts()]
        return activity

    def _add(self, cells: list[pa.Array], rows: np.ndarray, places: np.ndarray, done: int) -> None:
        own, firsts = np.unique(rows, return_index=True)
        firsts = firsts[self._origins[own] < 0]
        self._origins[rows[firsts]] = done + firsts
        self._kept.append(np.stack([rows, places]))
        if cells and len(rows):
            numbers = _numbers(self._table, cells, places)
            self._values = self._values.astype(np.result_type(self._values, numbers), copy=False)
            self._values[rows[firsts]] = numbers[firsts]
            self._check_repeats((self._values[rows] != numbers).any(axis=1), rows, places)

    def _check_repeats(self, differs: np.ndarray, rows: np.ndarray, places: np.ndarray) -> None:
        for index in np.flatnonzero(differs)[:1]:
            problem = f"{self._names[rows[index]]!r} has an earlier row with other values."
            raise self._table.fault(places[index], f"{problem} Give it one row, with a column for each target.")

    def _check_complete(self, spare: int) -> None:
        label = self._table.label
        if len(lacking := np.flatnonzero(self._origins < 0)):
            raise InputError(
                f"{label} has no row for {counted(len(lacking), 'sequence')}, such as {self._names[lacking[0]]!r}. "
                "Add the rows, or remove those sequences."
            )
        self._report["warnings"] += [f"Left out {counted(spare, 'row')} of {label} with no sequence."] * bool(spare)

    def _activity(self, texts: dict[int, pa.Array]) -> Activity:
        columns, label = self._columns, self._table.label
        own = {index: column.take(self._origins) for index, column in texts.items()}
        titles = [columns.header[index] or f"target {n}" for n, index in enumerate(columns.numbers)]
        found = Activity(titles, compact(self._values, label))
        found.chromosomes, found.splits = (None if i is None else own[i] for i in (columns.chromosome, columns.split))
        if places_listed := [own[index].to_pylist() for index in self._place_columns]:
            read_region: Callable[..., Region | None] = region_in if len(places_listed) == 1 else region_of
            found.regions = list(map(read_region, *places_listed))
        classes, unused = [index for index in columns.texts if self._names_classes(index, own[index])], columns.texts
        if classes and not titles:
            chosen, (rows, places) = self._choose(classes), np.concatenate(self._kept, axis=1)
            differs = pc.not_equal(texts[chosen], own[chosen].take(rows)).to_numpy(zero_copy_only=False)
            self._check_repeats(differs, rows, places)
            found.titles, found.values = self._one_hot(chosen, own[chosen], places[self._origins])
            self._report["notes"].append(f"Each class under {columns.title(chosen)} became a target.")
            unused = [index for index in unused if index != chosen]
        elif classes:
            self._report["warnings"].append(
                f"{label} has text under {' and '.join(map(columns.title, classes))}, which was left out, since other "
                "columns hold numbers. To predict it too, give each class a column of 0 and 1. If not, remove it."
            )
        if left_out := sorted([*columns.left_out, *unused]):
            self._report["notes"].append(f"Not targets, in {label}: {', '.join(map(columns.title, left_out))}.")
        return found

    def _names_classes(self, index: int, column: pa.Array) -> bool:
        distinct, is_titled = len(pc.unique(column)), title_key(self._columns.header[index]) in CLASS_TITLES
        return distinct > 1 and (is_titled or 2 * distinct <= len(column))

    def _choose(self, classes: list[int]) -> int:
        titled = [index for index in classes if title_key(self._columns.header[index]) in CLASS_TITLES]
        if len(likely := titled or classes) > 1:
            raise InputError(
                f"{self._table.label} has classes under {' and '.join(map(self._columns.title, likely))}. Keep only "
                "the one to predict, or give each class a column of 0 and 1."
            )
        return likely[0]

    def _one_hot(self, index: int, column: pa.Array, places: np.ndarray) -> tuple[list[str], np.ndarray]:
        """A cell may list several classes, if some are also found alone."""
        cells = pc.unique(column).to_pylist()
        for cell in (cell for cell in cells if cell.lower() in MISSING - {"none"}):
            problem = f"the class {cell!r} is missing. Name one, or remove the row and its sequence."
            raise self._table.fault(places[pc.index(column, cell).as_py()], problem)
        members = [re.split(r"\s*[,;|]\s*", cell) for cell in cells]
        if set(cells).isdisjoint(name for names in members if names[1:] for name in names):
            members = [[cell] for cell in cells]
        titles = sorted({name for names in members for name in names if name})
        if len(titles) > MOST_CLASSES:
            raise InputError(
                f"{self._table.label} has {len(titles):,} classes under {self._columns.title(index)}, and the limit "
                f"is {MOST_CLASSES:,}. Give those that you want a column of 0 and 1 each."
            )
        spellings: dict[str, str] = {}
        for title in titles:
            if (
                other := spellings.setdefault(unicodedata.normalize("NFKC", title).casefold().strip(". "), title)
            ) != title:
                warning = (
                    f"{self._table.label} has the classes {other!r} and {title!r}. If they are one, spell them alike."
                )
                self._report["warnings"].append(warning)
        flags = np.array([[title in names for title in titles] for names in members], np.uint8)
        return titles, flags[pc.index_in(column, pa.array(cells)).to_numpy()]


def _numbers(table: Table, columns: list[pa.Array], places: np.ndarray) -> np.ndarray:
    cells, (words, digits) = pa.concat_arrays(columns), truths()
    cells = pc.coalesce(digits.take(pc.index_in(cells, words)), cells)
    remedy = "Mend it, or remove the row and its sequence"
    numbers = as_numbers(table, cells, np.tile(places, len(columns)), "the value", remedy)
    return compact(numbers.reshape(len(columns), -1).T, table.label)
