"""Tell what the columns of a table of activities hold, from their titles and their first rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from statistics import median

import pyarrow as pa

from workbench.errors import InputError
from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.loci import position, title_key
from workbench.io.worker.dialect import Dialect
from workbench.io.worker.file_kinds import open_table
from workbench.io.worker.splits import WORDS
from workbench.io.worker.streams import TextStream
from workbench.io.worker.table import Row, Table
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json

NAME_TITLES = {"name", "names", "id", "seqid", "sequenceid", "peak", "peakid", "peakname", "gene", "geneid", "header"}
ROW_TITLES = {"index", "idx", "row", "unnamed0", "id"}
SEQUENCE_TITLES = {"sequence", "sequences", "seq", "dna"}
CLASS_TITLES = {"label", "labels", "class", "classes", "category", "type", "group", "cluster"}
POINT_TITLES = {"pos", "position", "summit", "abssummit", "mid", "midpoint", "center", "centre", "tss", "bp", "coord"}
PLACE_TITLES = loci.START_TITLES | loci.END_TITLES | loci.WIDTH_TITLES | POINT_TITLES | {"strand"}
TRUTHS = {"false": "0", "true": "1", "f": "0", "t": "1", "no": "0", "yes": "1"}
MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "none", "inf", "-inf"}
_CHROMOSOME = re.compile(r"(?i)chr(\d+[A-Z]?|[IVXYZW]+|MT?)")
_NUMERIC = re.compile(r"[-+−<>]?[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)? ?%?")


def is_value(cell: str) -> bool:
    """Whether it was meant as one, even if it cannot be read."""
    return cell.lower() in TRUTHS or bool(_NUMERIC.fullmatch(cell))


def is_dna(cell: str) -> bool:
    return len(cell) >= 5 and sum(map(cell.upper().count, "ACGTUN")) >= 0.85 * len(cell)


def mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    some = cells[:: 1 + len(cells) // 200]
    return 2 * sum(bool(test(cell)) for cell in some) > len(some)


def _are_values(cells: list[str]) -> bool:
    """However many are missing. bedtools map writes a point for none, but BED also has whole columns of points."""
    given = [cell for cell in cells if cell.lower() not in MISSING]
    return not given or mostly(is_value, [cell for cell in given if cell not in (".", "-")])


def open_titled(source: Json, options: TextOptions, is_known: Callable[[str], object], scratch: Path) -> Table:
    """R's write.table gives its row names no title, and such a short header may have been passed over."""
    table = open_table(source, options, partial(_is_header, is_known), scratch)
    if not table.header and table.unit == "line" and table.notes():
        _, block = next(TextStream(Path(source["path"]), table.label, options.encoding).blocks())
        line = next((line for line in block.decode().split("\n") if line.strip() and line[0] != "#"), "")
        for titles in (Dialect(delimiter).split(line) for delimiter in "\t,;" + " " * line.startswith('"')):
            if len(titles) == table.width - 1 and all(titles):
                table.header = ["", *titles]
    if table.header and table.sample[2:] and _is_header(is_known, first := table.sample[0], table.sample[1:]):
        columns = zip(*table.sample[:50], strict=True)
        if any(c.lower() not in MISSING and not is_value(c) and mostly(is_value, below) for c, *below in columns):
            raise InputError(f"{table.label} has a second row of titles, {' '.join(first)[:80]!r}. Keep only one.")
    return table


def _is_header(is_known: Callable[[str], object], first: Row, body: list[Row]) -> bool:
    """`is_known` is true of a cell that only a row of data can have."""
    rows = [row for row in body[:200] if len(row) == len(first)]
    columns = [(cell, below) for cell, *below in zip(first, *rows, strict=True) if cell or any(below)]
    words = [(cell, below) for cell, below in columns if not (is_value(cell) or cell in ("NA", "NaN", "nan"))]
    if is_known(first[0]) or any(is_known(cell) for cell, _ in words):
        return False
    return any(_is_title(*word) for word in words) or (len(first) > 2 and first == list(map(str, range(len(first)))))


def _is_title(cell: str, below: list[str]) -> bool:
    if (re.fullmatch(r"chr([\dXYM]|Un).*|[XY]|MT", cell) and below) or cell in below:
        return False
    if not below or not cell or title_key(cell) in NAME_TITLES or mostly(is_value, below):
        return True
    traits = (is_dna, str.islower, lambda text: any(map(str.isdigit, text)))
    return 2 * len(set(below)) <= len(below) or any({trait(cell)}.isdisjoint(map(trait, below)) for trait in traits)


@dataclass
class Columns:
    """Each role is a column's index. `taken` are those whose role the caller knows."""

    table: Table
    chromosome: int | None = None
    span: tuple[int, int] | None = None
    split: int | None = None
    numbers: list[int] = field(default_factory=list)
    texts: list[int] = field(default_factory=list)
    left_out: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.header = self.table.header or [""] * self.table.width
        self.cells = [[row[index] for row in self.table.sample] for index in range(self.table.width)]
        self.used = [index for index, cells in enumerate(self.cells) if self.header[index] or any(cells)]
        self.span = self._titled_span() or next(filter(self._is_span, pairwise(self.used)), None)
        self.chromosome = next(filter(self._is_chromosome, self.used), None)

    def title(self, index: int) -> str:
        return repr(self.header[index]) if self.header[index] else f"column {index + 1}"

    def is_untitled(self, index: int) -> bool:
        """Or titled by its number, as R and pandas do."""
        return bool(re.fullmatch(r"[VX]?\d*", self.header[index]))

    def is_binary(self, index: int) -> bool:
        return all(cell.lower() in TRUTHS or position(cell) in (0, 1) for cell in set(self.cells[index]))

    def is_numbering(self, index: int) -> bool:
        """R calls a column of row numbers X once it has read it back."""
        title, cells = self.header[index], self.cells[index]
        if not loci.are_row_numbers(cells):
            return False
        has_no_gaps = max(map(int, cells), default=0) <= len(cells)
        is_first = index == self.used[0] and (bool(self.table.header and not title) or has_no_gaps)
        return title_key(title) in ROW_TITLES or (is_first and title in ("", "X")) or (title == "X" and has_no_gaps)

    def assign(self, *taken: int | None) -> None:
        """Give a role to each column but these."""
        if self.chromosome in taken and not self.header[self.chromosome or 0]:
            self.chromosome = self.chromosome if self._holds_chromosomes(self.chromosome) else None
        summaries = self._summaries()
        for index in (index for index in self.used if index not in taken):
            cells = self.cells[index]
            if index in summaries or self._is_place(index) or (self.is_numbering(index) and not self.is_binary(index)):
                self.left_out.append(index)
            elif self.split is None and mostly(lambda cell: cell.lower() in WORDS, list(filter(None, cells))):
                self.split = index
            elif _are_values(cells):
                self.numbers.append(index)
            elif mostly(is_dna, cells) or (set(cells) <= {"+", "-", ".", "*"} and not self._says(index, CLASS_TITLES)):
                self.left_out.append(index)
            else:
                self.texts.append(index)

    def place_columns(self) -> list[int]:
        """Those that say where a row lies: a chromosome with a span or with one position, or else a region."""
        if self.chromosome is not None and self.span:
            return [self.chromosome, *self.span]
        points = [i for i in self.used if title_key(self.header[i]) in POINT_TITLES | loci.START_TITLES]
        if self.chromosome is not None and (points := [index for index in points if index in self.left_out]):
            return [self.chromosome, points[0], points[0]]
        return [index for index in self.used if mostly(loci.region_in, self.cells[index])][:1]

    def doubts(self) -> list[str]:
        """About columns of numbers that are taken as targets, and may be something else."""
        found, label = [], self.table.label
        varied = [index for index in self.numbers if not self.is_binary(index)]
        others = PLACE_TITLES | NAME_TITLES | {"fold", "split"}
        if odd := [i for i in varied if title_key(self.header[i]) in others or self._may_be_place(i)]:
            found.append(
                f"{label} has {' and '.join(map(self.title, odd))}, which will be predicted like any target. If that "
                "is not meant, remove the column. If it is, give it another title."
            )
        for index in (index for index in varied if title_key(self.header[index]) in CLASS_TITLES):
            if len(codes := set(self.cells[index])) <= 50 and all(re.fullmatch(r"-?\d\d?", code) for code in codes):
                found.append(
                    f"{label} has whole numbers under {self.title(index)}, which will be predicted as amounts. If "
                    "they stand for classes, write the classes' names in their place. If not, give it another title."
                )
        return found

    def _summaries(self) -> list[int]:
        """After an interval, bedtools multiinter counts and lists the files that have it, and then flags each."""
        after = [index for index in self.used if self.span and index > self.span[1]]
        if len(after) < 4 or self.is_binary(after[1]):
            return []
        rows = zip(*(self.cells[index] for index in after), strict=True)
        agree = (count == str(flags.count("1")) == str(listed.count(",") + 1) for count, listed, *flags in rows)
        return after[:2] if all(agree) else []

    def _may_be_place(self, index: int) -> bool:
        is_worded = self._says(index, loci.START_TITLES | loci.END_TITLES | {"pos", "position", "summit"})
        return index == self._bed_score() or (is_worded and all(map(str.isdecimal, self.cells[index])))

    def _bed_score(self) -> int | None:
        """The column between the name and the strand of a BED file."""
        if not self.span or (score := self.span[1] + 2) + 1 not in self.used:
            return None
        return score if self.is_untitled(score) and set(self.cells[score + 1]) <= {"+", "-", "."} else None

    def _is_place(self, index: int) -> bool:
        if index == self.chromosome or index in (self.span or ()):
            return True
        if index == self._bed_score() and len(set(self.cells[index])) == 1:
            return True
        if self.span and self.is_untitled(index) and not self.is_binary(index):  # bedtools coverage and nuc add widths
            widths = [str(end - start) for start, end in self._spans(self.span)]
            if self.cells[index] == widths:
                return True
        has_place = self.span or self.chromosome is not None
        return bool(has_place) and title_key(self.header[index]) in PLACE_TITLES and not self.is_binary(index)

    def _is_chromosome(self, index: int) -> bool:
        cells, is_before_span = self.cells[index], self.span is not None and index == self.span[0] - 1
        if any(is_value(cell) and not re.fullmatch(r"[1-9]\d?", cell) for cell in set(cells)):
            return False
        if self._holds_chromosomes(index):
            return is_before_span or 2 * len(set(cells)) <= len(cells) or self._says(index, loci.CHROMOSOME_TITLES)
        if not self.span:
            return title_key(self.header[index]) in loci.CHROMOSOME_TITLES
        return self._says(index, loci.CHROMOSOME_TITLES) or (is_before_span and self.is_untitled(index))

    def _says(self, index: int, titles: set[str]) -> bool:
        return loci.says(self.header[index], titles)

    def _holds_chromosomes(self, index: int | None) -> bool:
        return index is not None and mostly(_CHROMOSOME.fullmatch, self.cells[index])

    def _spans(self, pair: tuple[int, int]) -> list[tuple[int, int]]:
        """Of all rows, or of none."""
        spans = []
        for start, end in zip(*(map(position, self.cells[index]) for index in pair), strict=True):
            if start is None or end is None or start > end:
                return []
            spans.append((start, end))
        return spans

    def _titled_span(self) -> tuple[int, int] | None:
        starts, ends = ([i for i in self.used if self._says(i, own)] for own in (loci.START_TITLES, loci.END_TITLES))
        pairs = (pair for pair in product(starts, ends) if pair[0] != pair[1] and not self.is_binary(pair[1]))
        return next(filter(self._spans, pairs), None)

    def _is_span(self, pair: tuple[int, int]) -> bool:
        """Ends follow their starts more closely than one activity follows another."""
        if not (spans := self._spans(pair)) or any(start == end for start, end in spans):
            return False
        if all(map(self.is_untitled, pair)) and pair[0] and self._holds_chromosomes(pair[0] - 1):
            return True
        spread, widths = max(spans)[0] - min(spans)[0], [end - start for start, end in spans]
        return len(spans) >= 5 and min(widths) >= 10 and spread > 5 * median(widths) and self._is_even(widths, pair)

    def _is_even(self, widths: list[int], pair: tuple[int, int]) -> bool:
        return len(set(widths)) == 1 or all(map(self.is_untitled, pair))


def truths() -> tuple[pa.Array, pa.Array]:
    """The words for no and yes, as programs spell them, and the digit for each."""
    spelt = {spell(word): digit for word, digit in TRUTHS.items() for spell in (str.lower, str.upper, str.title)}
    return pa.array(spelt.keys()), pa.array(spelt.values())
