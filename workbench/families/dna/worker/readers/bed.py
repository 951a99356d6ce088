"""The intervals in a file of peaks: BED and its kin, or any table with a chromosome, a start and an end.

Lines are split here and not by `TextTable`, since BED's need not be equally wide and may have tracks between them.
"""

import csv
import re
import shlex
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.loci import position, titled
from workbench.io.worker.file_kinds import open_table
from workbench.io.worker.streams import TextStream
from workbench.io.worker.table import Row, Table
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json

SAMPLE_LINES, MOST_TITLE_LINES, MOST_LEADING_COLUMNS = 300, 10, 6
STRANDS = {"+", "-", ".", "*"}
PLACE = ["chr", "start", "end", "strand"]  # the titles after a name, in SAF and HOMER's peaks
BIG_BED = b"\xeb\xf2\x89\x87"
NOT_A_ROW = re.compile(r'(?i)[\s,;"]*(#|(track|browser)\b(?![-.\d])|sep=|$)')

Interval = tuple[str, int, int]


class Layout(NamedTuple):
    chromosome: int
    start: int
    end: int

    def interval(self, row: Row) -> Interval | None:
        if len(row) <= max(self):
            return None
        start, end = position(row[self.start]), position(row[self.end])
        return None if start is None or end is None or start > end else (row[self.chromosome], start, end)


BED, GFF = Layout(0, 1, 2), Layout(0, 3, 4)


def _split(delimiter: str, line: str) -> Row:
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if '"' in line else None
    return [field.strip() for field in fields or line.split(delimiter)]


def _split_at_spaces(line: str) -> Row:
    with suppress(ValueError):
        return shlex.split(line) if '"' in line else line.split()
    return line.split()


def _split_region(line: str) -> Row:
    found = re.search(r'([^\s",;:]+)[-:_](\d[\d,.e+]*)[-_](\d(?:[\d.e+]|,\d{3})*)', line)
    return list(found.groups()) if found else [line]


SPLITTERS: list[Callable[[str], Row]] = [partial(_split, "\t"), _split_at_spaces, *(partial(_split, d) for d in ",;|")]


class PeakFile:
    """`is_known` says whether a genome has a chromosome, which tells that column from one of names or row numbers."""

    def __init__(self, source: Json, encoding: str | None, scratch: Path, is_known: Callable[[str], object]) -> None:
        self.label, self._is_known = source["label"], is_known
        self.notes: list[str] = []
        self._source = _open(source, encoding, scratch)
        lines, top, self._comment = self._lines(), [], ""
        for place, line in lines:
            if not NOT_A_ROW.match(line):
                top.append((place, line))
            elif not top and "#" in line:
                self._comment = line.replace("#", "", 1).lstrip(" ")
            if len(top) == SAMPLE_LINES:
                break
        self._split, self._layout, self._header = self._choose([line for _, line in top])
        titles = len(list(self._titles(top)))
        rows = [row for _, line in top[titles:] if self._layout.interval(row := self._split(line))]
        self.counts_from_one = bool(rows) and self._counts_from_one(rows)
        self.first_intervals = list(filter(None, map(self._layout.interval, rows))) * (titles + len(rows) == len(top))
        self._rows = chain(top[titles:], lines)

    @property
    def form(self) -> str:
        columns = ", ".join(str(index + 1) for index in self._layout)
        return ("BED" if self._layout == BED else f"columns {columns}") + ", counted from 1" * self.counts_from_one

    def warnings(self) -> list[str]:
        return self._source.warnings()

    def intervals(self) -> Iterator[Interval]:
        """Counted from 0, and without their ends, as in BED."""
        for place, line in self._rows:
            if NOT_A_ROW.match(line) or (row := self._split(line)) == self._header:
                continue
            if found := self._layout.interval(row):
                yield found[0], max(0, found[1] - self.counts_from_one), found[2]
            elif not _titled_layout(row):
                raise InputError(
                    f"{self.label}, line {place:,} is not a chromosome, a start and an end: {line[:80]!r}. Positions "
                    "are whole numbers from 0 up, and the start comes first. Mend or remove the line."
                )

    def _lines(self) -> Iterator[tuple[int, str]]:
        if isinstance(source := self._source, TextStream):
            for first, block in source.blocks():
                yield from enumerate(block.decode().split("\n")[:-1], first)
            return
        yield 0, "\t".join(source.header or [])
        for part in source.blocks(range(source.width)):
            joined = pc.binary_join_element_wise(*part.columns, "\t")
            yield from zip(part.places, map(str, joined), strict=True)

    def _choose(self, lines: list[str]) -> tuple[Callable[[str], Row], Layout, Row]:
        """The first way to split under which most lines are intervals."""
        readings = []
        for split in (*SPLITTERS, _split_region):
            rows = list(map(split, lines))
            header = next(filter(_titled_layout, (*rows[:MOST_TITLE_LINES], split(self._comment))), [])
            if (stated := _titled_layout(header)) and rows and len(header) == len(rows[-1]) - 1:
                is_shifted = self._is_known(rows[-1][stated.chromosome + 1]) or not stated.interval(rows[-1])
                header = ["", *header] if is_shifted else header  # R gives its row names no title
            layout = self._layout_of(rows, _titled_layout(header))
            is_plain = bool(_titled_layout(header)) or split is _split_region
            found = sum(is_plain or self._agrees(row[0], own) for row in rows if (own := layout.interval(row)))
            readings.append((found / (1 + (split is _split_region)), split, layout, header))
        return max(readings, key=lambda reading: reading[0])[1:]

    def _agrees(self, name: str, interval: Interval) -> bool:
        """After a name such as chr1:100-700, what looks like an interval may be counts."""
        region = loci.region_in(name)
        return not region or region.chromosome == loci.chromosome_key(interval[0]) or bool(self._is_known(name))

    def _layout_of(self, rows: list[Row], stated: Layout | None) -> Layout:
        """As the titles say, or else the first three columns that fit."""
        shifted = (Layout(i, i + 1, i + 2) for i in range(MOST_LEADING_COLUMNS))
        names = {
            layout: [found[0] for row in rows if (found := layout.interval(row))]
            for layout in filter(None, (stated, BED, GFF, *shifted))
        }
        is_gff = names[GFF] and all(row[6:7] and row[6] in STRANDS for row in rows if GFF.interval(row))
        most = max(map(len, names.values()))
        first = next((own for own in names if 2 * len(names[own]) >= most and (own != GFF or is_gff)), BED)
        # Where chromosomes are numbers, a column of names or row numbers in front of them fits as well.
        second = Layout(*(index + 1 for index in first))
        known = [sum(bool(self._is_known(name)) for name in names.get(own, [])) for own in (first, second)]
        is_in_front = not known[0] or "".join(names[first]).isdecimal()
        return second if first != stated and is_in_front and 2 * known[1] > most and known[1] >= known[0] else first

    def _titles(self, top: list[tuple[int, str]]) -> Iterator[str]:
        """The lines above the first interval, unless they look like a faulty one."""
        has_intervals = any(self._layout.interval(self._split(line)) for _, line in top)
        for _, line in islice(top, MOST_TITLE_LINES):
            row = self._split(line)
            chromosome, *ends = (row[index] if index < len(row) else "" for index in self._layout)
            is_numbered = list(filter(None, row)) == list(map(str, range(len(row) - row.count(""))))  # by pandas
            is_row = self._is_known(chromosome) or any(position(end) is not None for end in ends)
            if not (_titled_layout(row) or is_numbered or (has_intervals and not is_row)):
                return
            self.notes.append(f"passed over the header {' '.join(row)[:80]!r}")
            self._header = self._header or row
            yield line

    def _counts_from_one(self, rows: list[Row]) -> bool:
        """As GFF, SAF, HOMER's peaks, MACS's .xls and R's GRanges do."""
        layout, header = self._layout, self._header

        def column(index: int) -> list[str]:
            return [row[index] if index < len(row) else "" for row in rows]

        width = titled(header, loci.WIDTH_TITLES)
        if width is None and not _titled_layout(header):
            width = layout.end + 1
        if width is not None:
            spans = [end - start for _, start, end in filter(None, map(layout.interval, rows))]
            for extra in (0, 1):
                if list(map(position, column(width))) == [span + extra for span in spans]:
                    return bool(extra)
        if titled(header, {"chromstart", "txstart"}) is not None:  # UCSC's titles
            return False
        if list(map(loci.title_key, header[:5])) in (["geneid", *PLACE], ["peakid", *PLACE]):
            return True
        is_named = layout == Layout(1, 2, 3) and not loci.are_row_numbers(column(0))
        is_homer = is_named and set(column(4)) <= {"+", "-"}
        return is_homer or (layout == GFF and set(column(6)) <= STRANDS) or titled(header, {"seqnames"}) is not None


def _titled_layout(header: Row) -> Layout | None:
    """A whole title goes before one that has it as a word, like txStart."""
    found, may_be_row = [], any(position(title) is not None for title in header)
    for titles in (loci.CHROMOSOME_TITLES, loci.START_TITLES | {"left"}, loci.END_TITLES | {"right"}):
        worded = (index for index, title in enumerate(header) if not may_be_row and loci.says(title, titles))
        if (index := titled(header, titles)) is None and (index := next(worded, None)) is None:
            return None
        found.append(index)
    return Layout(*found) if len(set(found)) == 3 else None


def _open(source: Json, encoding: str | None, scratch: Path) -> TextStream | Table:
    path = Path(source["path"])
    with path.open("rb") as file:
        start = file.read(4)
    if start == BIG_BED:
        raise InputError(f"{source['label']} is a bigBed file. Convert it with UCSC's bigBedToBed.")
    if start == b"PAR1" or (zipfile.is_zipfile(path) and zipfile.Path(path, "xl/workbook.xml").exists()):
        return open_table(source, TextOptions(encoding=encoding), lambda first, body: False, scratch)
    return TextStream(path, source["label"], encoding)
