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

SAMPLE_ROWS = 300
MOST_LEADING_COLUMNS = 6
BED_SUFFIX = re.compile(rf"(?i)\.({PEAK_SUFFIXES})(\.\w?z\w*)?$")
ONE_BASED_SUFFIX = re.compile(r"(?i)\.(saf|g[tf]f3?|intervals|interval_list)(\.\w?z\w*)?$")
PICARD_LINES = ("@HD", "@SQ", "@PG", "@RG", "@CO")
NOT_ROWS = ("track ", "track\t", '"track ', "browser ", "browser\t", '"browser ', *PICARD_LINES)
REGION = re.compile(r'([^\s",;:]+)[-:_](\d[\d,.e+]*)[-_](\d(?:[\d.e+]|,\d{3})*)')
# The names of the starts in BioMart's exports, and in biomaRt's, Ensembl's and MAF's tables.
ONE_BASED_START = re.compile(r".*startbp|startposition|(transcript|exonchrom|seqregion|chromosome)start")
ZERO_BASED_START = re.compile(r"(chrom|tx|cds|geno|thick)start")  # UCSC's

Interval = tuple[str, int, int]


class Layout(NamedTuple):
    """The positions of three columns. They are all the same for a column of regions, such as chr1:100-700."""

    chromosome: int
    start: int
    end: int

    def interval(self, row: Row) -> Interval | None:
        """Return the row's interval as it is written, or None if it has none."""
        if len(row) <= max(self):
            return None
        cells = (row[self.chromosome], row[self.start], row[self.end])
        if self.start == self.end and (region := REGION.search(cells[0])):
            cells = (region[1], region[2], region[3])
        elif self.start == self.end:
            return None
        start, end = position(cells[1]), position(cells[2])
        return None if start is None or end is None or start > end else (cells[0], start, end)


BED = Layout(0, 1, 2)
GFF = Layout(0, 3, 4)


class PeakFile:
    """`is_known` says whether the genome has a chromosome, which tells that column from names or row numbers.

    first_intervals: those of the first rows as they are written, with None for a row that has none.
    counts_from_one: what the format or the column names say about the positions, or None.
    """

    def __init__(self, source: Source, scratch: Path, is_known: Callable[[str], object]) -> None:
        self.label, self._is_known = source["label"], is_known
        if re.search(r"(?i)\.(bb|bigbed|bignarrowpeak)$", self.label):
            raise InputError(f"{self.label} is a bigBed file. Convert it with UCSC's bigBedToBed.")
        self._top = first_lines(source)
        self.table = open_table(source, scratch, self._expected(source))
        self._header = self.table.header or []
        self._sample = self.table.sample[:SAMPLE_ROWS]
        self._layout = _named_layout(self._header) or self._unnamed_layout()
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
        offset = int(self.counts_from_one)
        wanted = list(dict.fromkeys(self._layout))
        layout = Layout(*map(wanted.index, self._layout))
        if self._sample and max(wanted) >= self.table.width:
            raise InputError(f"{self.label} starts with {self._sample[0]}. Give each row a chromosome, start and end.")
        for block in self.table.blocks(wanted) if self._sample else ():
            for place, *row in zip(block.places, *(column.to_pylist() for column in block.columns), strict=True):
                interval = layout.interval(row)
                if not interval:
                    raise InputError(
                        f"{self.label}, {self.table.unit} {place:,} is not a chromosome, a start and an end: "
                        f"{' '.join(row)[:80]!r}. Positions are whole numbers from 0 up, and the start comes first. "
                        f"Fix or remove the {self.table.unit}."
                    )
                yield interval[0], max(0, interval[1] - offset), interval[2]

    def _expected(self, source: Source) -> Expected:
        def is_column_name(cell: str) -> bool:
            return name_key(cell) in loci.CHROMOSOME_NAMES | loci.START_NAMES | loci.END_NAMES

        def is_value(cell: str) -> bool:
            return not cell.isdecimal() and not is_column_name(cell) and bool(self._is_known(cell))

        first_row = next((line.strip() for line in self._top if not line.startswith(("#", *NOT_ROWS))), "")
        delimiter = None
        if REGION.fullmatch(first_row):  # its commas group digits
            delimiter = "\t"
        elif re.match(r"[^\s,;]+\s+\d+\s+\d+(\s|$)", first_row) and first_row.count("\t") < 2:  # BED allows any blanks
            delimiter = " "
        return Expected(
            header=source["options"].get("header", True if re.match(r"0\W1\W2\b", first_row) else None),  # pandas'
            delimiter=source["options"].get("delimiter", delimiter),
            skip_prefixes=NOT_ROWS,
            ragged=True,
            is_column_name=is_column_name,
            is_value=is_value,
        )

    def _unnamed_layout(self) -> Layout:
        """Return the first three columns in which most rows have an interval, or else a column of regions."""

        def chromosomes(layout: Layout) -> list[str]:
            found = ((row[0], layout.interval(row)) for row in self._sample)
            return [interval[0] for name, interval in found if interval and self._agrees(name, interval)]

        adjacent = [Layout(index, index + 1, index + 2) for index in range(MOST_LEADING_COLUMNS)]
        regions = [Layout(index, index, index) for index in range(MOST_LEADING_COLUMNS)]
        gff = [GFF] if set(self._column(6)) <= loci.STRANDS | {"?"} else []
        layouts = (BED, *gff, *adjacent, *regions)
        first = next((one for one in layouts if 2 * len(chromosomes(one)) >= max(1, len(self._sample))), BED)
        # Where chromosomes are numbers, a column of names or row numbers in front of them fits as well.
        second = Layout(*(index + 1 for index in first))
        known_first, known_second = (sum(map(bool, map(self._is_known, chromosomes(one)))) for one in (first, second))
        may_be_names = not known_first or "".join(chromosomes(first)).isdecimal()
        return (
            second if may_be_names and known_second >= known_first and 2 * known_second > len(self._sample) else first
        )

    def _agrees(self, name: str, interval: Interval) -> bool:
        """Return False if a row is named like chr1:100-700, and what looked like its interval is some counts."""
        region = loci.region_in(name)
        return not region or region.chromosome == loci.chromosome_key(interval[0]) or bool(self._is_known(name))

    def _column(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self._sample]

    def _stated_base(self) -> bool | None:
        """Return whether positions count from 1, as the format, a column of widths or the column names say."""
        layout, keys = self._layout, list(map(name_key, self._header))
        is_picard = any(line.startswith(PICARD_LINES) for line in self._top)
        if is_picard or (layout == GFF and set(self._column(6)) <= loci.STRANDS | {"?"}):
            return True
        named_widths = [index for index, key in enumerate(keys) if key in loci.WIDTH_NAMES]
        for index in named_widths if _named_layout(self._header) else [layout.end + 1]:
            stated = list(map(position, self._column(index)))
            for extra in (0, 1):
                if stated and stated == [end - start + extra for _, start, end in filter(None, self.first_intervals)]:
                    return bool(extra)
        start_key = "".join(keys[layout.start : layout.start + 1])
        if ZERO_BASED_START.fullmatch(start_key):
            return False
        if ONE_BASED_START.fullmatch(start_key) or "seqnames" in keys:  # the last is R's GRanges
            return True
        if layout == Layout(1, 2, 3):  # SAF and HOMER have a name, the interval and the strand
            is_named_so = keys[4:5] == ["strand"] and keys[0].startswith(("geneid", "peakid"))
            if is_named_so or (set(self._column(4)) <= {"+", "-"} and not "".join(self._column(0)).isdecimal()):
                return True
        if ONE_BASED_SUFFIX.search(self.label):
            return True
        return False if BED_SUFFIX.search(self.label) else None

    def _usual_base(self) -> bool:
        """Return False for a table that has BED's column names or none, and raise a Question for any other."""
        names = [name_key(self._header[index]) for index in self._layout] if _named_layout(self._header) else []
        is_like_picard = not names and self._layout == BED and set(self._column(3)) <= {"+", "-"}
        has_other_names = names and not re.fullmatch("(chr|chrom|chromosome|contig) start (end|stop)", " ".join(names))
        starts = [interval[1] for interval in self.first_intervals if interval]
        if not (is_like_picard or has_other_names) or not starts or 0 in starts:
            return False
        offers = [
            Offer("from 0, as in BED: the first 100 bases are 0 to 100", {"one_based": False}),
            Offer("from 1, as in GFF and genome browsers: the first 100 bases are 1 to 100", {"one_based": True}),
        ]
        rows = [self._header, *self._sample] if self._header else self._sample
        raise Question(f"{self.label} does not say whether its positions count from 0 or from 1.", offers, rows)


def _named_layout(header: Row) -> Layout | None:
    """Return the columns that a header names. A whole name goes before one that has it as a word, like txStart."""

    def best(words: set[str], near: int = 0) -> int | None:
        matches = [index for index, name in enumerate(header) if has_word(name, words)]
        return min(matches, key=lambda index: (name_key(header[index]) not in words, abs(index - near)), default=None)

    chromosome, end = best(loci.CHROMOSOME_NAMES), best(loci.END_NAMES | {"right"})
    start = best(loci.START_NAMES | {"left"}, near=(end or 0) - 1)
    if chromosome is None or start is None or end is None or len({chromosome, start, end}) < 3:
        return None
    return Layout(chromosome, start, end)
