"""Read the intervals in a file of peaks: BED and its kin, or any table with a chromosome, a start and an end."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from workbench.errors import InputError
from workbench.families.dna.calls import PEAK_SUFFIXES
from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.loci import has_word, name_key, position
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker.lines import first_lines
from workbench.io.worker.table import Row
from workbench.io.worker.tables import Expected, open_table

MOST_LEADING_COLUMNS = 6
BED_SUFFIX = re.compile(rf"(?i)\.({PEAK_SUFFIXES})(\.\w?z\w*)?$")
ONE_BASED_SUFFIX = re.compile(r"(?i)\.(saf|g[tf]f3?|intervals|interval_list)(\.\w?z\w*)?$")
PICARD_LINES = ("@HD", "@SQ", "@PG", "@RG", "@CO")
NOT_ROWS = ("track ", "track\t", '"track ', "browser ", "browser\t", '"browser ', *PICARD_LINES)
REGION = re.compile(r'([^\s",;:]+)[-:_](\d[\d,.e+]*)[-_](\d(?:[\d.e+]|,\d{3})*)')
# The names of the starts in BioMart's exports, and in biomaRt's, Ensembl's and MAF's tables.
ONE_BASED_START = re.compile(r".*startbp|startposition|(transcript|exonchrom|seqregion|chromosome)start")
ZERO_BASED_START = re.compile(r"(chrom|tx|cds|geno|thick)start")  # UCSC's
BED_NAMES = re.compile(r"(chr|chrom|chromosome|contig) start (end|stop)")
BASE_OFFERS = [
    Offer("from 0, as in BED: the first 100 bases are 0 to 100", {"one_based": False}),
    Offer("from 1, as in GFF and genome browsers: the first 100 bases are 1 to 100", {"one_based": True}),
]

Interval = tuple[str, int, int]


class Layout(NamedTuple):
    """The positions of three columns. They are all the same for a column of regions, such as chr1:100-700."""

    chromosome: int
    start: int
    end: int

    def interval(self, row: Row) -> Interval | None:
        """Return the row's interval as it is written, or None if it has none."""
        cells = [row[index] if index < len(row) else "" for index in self]
        if self.start == self.end:
            cells = list(region.groups()) if (region := REGION.search(cells[0])) else ["", "", ""]
        start, end = position(cells[1]), position(cells[2])
        return None if start is None or end is None or start > end else (cells[0], start, end)


BED = Layout(0, 1, 2)
SAF = Layout(1, 2, 3)
GFF = Layout(0, 3, 4)
GFF_STRANDS = loci.STRANDS | {"?"}


class PeakFile:
    """`is_known` says whether the genome has a chromosome, which tells that column from names or row numbers.

    first_intervals: those of the first rows as they are written, with None for a row that has none.
    counts_from_one: what the format or the column names say about the positions, or None.
    """

    def __init__(self, source: Source, scratch: Path, is_known: Callable[[str], object]) -> None:
        self.label, self._is_known, self._top = source["label"], is_known, first_lines(source)
        if re.search(r"(?i)\.(bb|bigbed|bignarrowpeak)$", self.label):
            raise InputError(f"{self.label} is a bigBed file. Convert it with UCSC's bigBedToBed.")
        self.table = open_table(source, scratch, self._expected(source))
        self._header, self._sample = self.table.header or [], self.table.sample[:300]
        self._layout = self._named_layout() or self._unnamed_layout()
        self.first_intervals = list(map(self._layout.interval, self._sample))
        self.counts_from_one = self._stated_base()

    @property
    def form(self) -> str:
        """How the file is read, in words."""
        columns = ", ".join(str(index + 1) for index in dict.fromkeys(self._layout))
        form = f"{'BED' if self._layout == BED else f'columns {columns}'}, {self.table.reading}"
        return f"{form}, counted from 1" if self.counts_from_one else form

    def intervals(self, one_based: bool | None) -> Iterator[Interval]:
        """Yield the intervals as BED has them. `one_based` is what the user said, for a file that does not say."""
        if self.counts_from_one is None:
            self.counts_from_one = self._usual_base() if one_based is None else one_based
        wanted = [index for index in dict.fromkeys(self._layout) if index < self.table.width]
        layout = BED if self._layout.start != self._layout.end else Layout(0, 0, 0)  # among the wanted columns
        for block in self.table.blocks(wanted) if self._sample else ():
            for place, *row in zip(block.places, *(column.to_pylist() for column in block.columns), strict=True):
                if not (interval := layout.interval(row)):
                    raise InputError(
                        f"{self.label}, {self.table.unit} {place:,} is not a chromosome, a start and an end: "
                        f"{' '.join(row)[:80]!r}. Positions are whole numbers from 0 up, and the start comes first. "
                        f"Fix or remove the {self.table.unit}."
                    )
                yield interval[0], max(0, interval[1] - self.counts_from_one), interval[2]

    def _expected(self, source: Source) -> Expected:
        def is_column_name(cell: str) -> bool:
            return name_key(cell) in loci.CHROMOSOME_NAMES | loci.START_NAMES | loci.END_NAMES

        first_row = next((line.strip() for line in self._top if not line.startswith(("#", *NOT_ROWS))), "")
        delimiter = "\t" if REGION.fullmatch(first_row) else None  # a region's commas group digits
        if re.match(r"[^\s,;]+\s+\d+\s+\d+(\s|$)", first_row) and first_row.count("\t") < 2:  # BED allows any blanks
            delimiter = " "
        return Expected(
            header=source["options"].get("header", True if re.match(r"0\W1\W2\b", first_row) else None),  # pandas'
            delimiter=source["options"].get("delimiter", delimiter),
            skip_prefixes=NOT_ROWS,
            ragged=True,
            is_column_name=is_column_name,
            is_value=lambda cell: not cell.isdecimal() and not is_column_name(cell) and bool(self._is_known(cell)),
        )

    def _named_layout(self) -> Layout | None:
        """Return the columns that the header names. A whole name goes before one that has it as a word, as txStart."""

        def best(words: set[str], near: int = 0) -> int:
            matches = [index for index, name in enumerate(self._header) if has_word(name, words)]
            return min(matches, key=lambda i: (name_key(self._header[i]) not in words, abs(i - near)), default=-1)

        end = best(loci.END_NAMES | {"right"})
        layout = Layout(best(loci.CHROMOSOME_NAMES), best(loci.START_NAMES | {"left"}, near=end - 1), end)
        return layout if len(set(layout) - {-1}) == 3 else None

    def _unnamed_layout(self) -> Layout:
        """Return the first three columns in which most rows have an interval, or else a column of regions."""

        def chromosomes(layout: Layout) -> list[str]:
            found = ((row[0], layout.interval(row)) for row in self._sample)
            return [interval[0] for name, interval in found if interval and self._agrees(name, interval)]

        adjacent = [Layout(index, index + 1, index + 2) for index in range(MOST_LEADING_COLUMNS)]
        regions = [Layout(index, index, index) for index in range(MOST_LEADING_COLUMNS)]
        layouts = (BED, *([GFF] if self._has_only(6, GFF_STRANDS) else []), *adjacent, *regions)
        first = next((one for one in layouts if 2 * len(chromosomes(one)) >= max(1, len(self._sample))), BED)
        # Where chromosomes are numbers, a column of names or row numbers in front of them fits as well.
        second = Layout(*(index + 1 for index in first))
        known_first, known_second = (sum(map(bool, map(self._is_known, chromosomes(one)))) for one in (first, second))
        may_be_names = not known_first or "".join(chromosomes(first)).isdecimal()
        is_second = may_be_names and known_second >= known_first and 2 * known_second > len(self._sample)
        return second if is_second else first

    def _agrees(self, name: str, interval: Interval) -> bool:
        """Return False if a row is named like chr1:100-700, and what looked like its interval is some counts."""
        region = loci.region_in(name)
        return not region or region.chromosome == loci.chromosome_key(interval[0]) or bool(self._is_known(name))

    def _has_only(self, index: int, cells: set[str]) -> bool:
        return all(index < len(row) and row[index] in cells for row in self._sample)

    def _stated_base(self) -> bool | None:
        """Return whether positions count from 1, as the format, a column of widths or the column names say."""
        layout, keys, is_named = self._layout, list(map(name_key, self._header)), bool(self._named_layout())
        is_picard = any(line.startswith(PICARD_LINES) for line in self._top)
        if is_picard or (layout == GFF and self._has_only(6, GFF_STRANDS)):
            return True
        widths = [end - start for _, start, end in filter(None, self.first_intervals)]
        for index in [i for i, key in enumerate(keys) if key in loci.WIDTH_NAMES] if is_named else [layout.end + 1]:
            stated = [position(row[index]) for row in self._sample if index < len(row)]
            if stated and stated in (widths, [width + 1 for width in widths]):
                return stated != widths
        if is_named and ZERO_BASED_START.fullmatch(keys[layout.start]):
            return False
        if is_named and (ONE_BASED_START.fullmatch(keys[layout.start]) or "seqnames" in keys):  # as in R's GRanges
            return True
        if layout == SAF and keys[:1] == ["geneid"] and keys[4:5] == ["strand"]:
            return True
        if layout == SAF and self._header[:1] and self._header[0].lstrip("#").startswith("PeakID"):  # HOMER
            return True
        if ONE_BASED_SUFFIX.search(self.label):
            return True
        return False if BED_SUFFIX.search(self.label) else None

    def _usual_base(self) -> bool:
        """Return whether a table that does not say so counts from 1, by the tool that it looks like. Otherwise ask."""
        starts = [interval[1] for interval in self.first_intervals if interval]
        if not starts or 0 in starts:
            return False
        has_strand_next = self._has_only(self._layout.end + 1, {"+", "-"})
        if self._named_layout():
            if BED_NAMES.fullmatch(" ".join(name_key(self._header[index]) for index in self._layout)):
                return False
        elif self._layout != BED or not has_strand_next:  # that would be Picard's layout
            return self._layout == SAF and has_strand_next and not self._sample[0][0].isdecimal()  # as HOMER's
        problem = f"{self.label} does not say whether its positions count from 0 or from 1."
        raise Question(problem, BASE_OFFERS, [self._header, *self._sample] if self._header else self._sample)
