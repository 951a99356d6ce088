"""Tell what each column of a table of targets or sequences holds, from its name and its first rows."""

import re
from collections.abc import Callable
from itertools import pairwise, product
from statistics import median

from workbench.errors import InputError, suggest
from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.loci import has_word, name_key, position
from workbench.io.missing import is_missing
from workbench.io.worker.splits import WORDS
from workbench.io.worker.table import Table

ID_NAMES = {"name", "names", "id", "seqid", "sequenceid", "peak", "peakid", "peakname", "gene", "geneid", "header"}
SEQUENCE_NAMES = {"sequence", "sequences", "seq", "dna"}
CLASS_NAMES = {"label", "labels", "class", "classes", "category", "type", "group", "cluster"}
POINT_NAMES = {"pos", "position", "summit", "abssummit", "mid", "midpoint", "center", "centre", "tss", "bp", "coord"}
COORDINATE_NAMES = loci.START_NAMES | loci.END_NAMES | loci.WIDTH_NAMES | POINT_NAMES | {"strand"}
TRUTHS = {"false": "0", "true": "1", "f": "0", "t": "1", "no": "0", "yes": "1"}
_CHROMOSOME = re.compile(r"(?i)chr(\d+[A-Z]?|[IVXYZW]+|MT?)")


def is_column_name(cell: str) -> bool:
    """Return whether this is a usual name for a column of such a table."""
    return name_key(cell) in ID_NAMES | SEQUENCE_NAMES | CLASS_NAMES | COORDINATE_NAMES | {"chrom", "split"}


def is_value(cell: str) -> bool:
    """Return whether a cell was meant as a target's value. One such as "<5" or "7 %" is refused later, by its line."""
    return cell.lower() in TRUTHS or bool(re.fullmatch(r"[-+−<>]?[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)? ?%?", cell))


def is_dna(cell: str) -> bool:
    """Return whether a cell is a sequence, whole or as k-mers with blanks between them."""
    letters = cell.upper().replace(" ", "")
    return len(letters) >= 5 and sum(map(letters.count, "ACGTUN")) >= 0.85 * len(letters)


def mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    """Return whether most of about 200 of the cells pass a test."""
    some = cells[:: 1 + len(cells) // 200]
    return 2 * sum(bool(test(cell)) for cell in some) > len(some)


class Columns:
    """A table's columns, each known by its position.

    cells: the first rows of each.
    span, chromosome: the columns of starts and ends, and that of chromosomes, if there are any.
    numbers, texts, split: once `assign_roles` has run, the columns that may be targets, and that of train and test.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.names = table.header or [""] * table.width
        self.used = table.used_columns
        self.cells = [[row[index] for row in table.sample] for index in range(table.width)]
        self.span = self._named_span() or next(filter(self._looks_like_span, pairwise(self.used)), None)
        self.chromosome = next(filter(self._is_chromosome, self.used), None)
        self.numbers: list[int] = []
        self.texts: list[int] = []
        self.split: int | None = None
        self.coverage_count: int | None = None  # the column of reads, if bedtools coverage wrote the table

    def assign_roles(self, taken: list[int]) -> None:
        """Find the `numbers`, `texts` and `split` among the columns that the caller has not taken."""
        if self.chromosome in taken and not self.names[self.chromosome] and not self._has_chr_names(self.chromosome):
            self.chromosome = None  # these are the names of numbered sequences
        derived = self._bedtools_summaries()
        for index in self.used:
            if index in taken or index in derived or self._is_coordinate(index) or self.has_row_numbers(index):
                continue
            cells = self.cells[index]
            is_strand = set(cells) <= loci.STRANDS and not has_word(self.names[index], CLASS_NAMES)
            if self.split is None and mostly(lambda cell: cell.lower() in WORDS, list(filter(None, cells))):
                self.split = index
            elif self.has_values(index):
                self.numbers.append(index)
            elif not is_strand and not mostly(is_dna, cells):
                self.texts.append(index)

    def choose_targets(self, chosen: list[str | int], classes: str | int | None) -> None:
        """Replace the `numbers` and `texts` by what the user gave in `columns=` and `classes=`."""
        indexes = list(dict.fromkeys(self._find(given, "columns") for given in chosen))
        self.texts = [] if classes is None else [self._find(classes, "classes")]
        self.numbers = [index for index in indexes if index not in self.texts and self.has_values(index)]
        self.texts += [index for index in indexes if index not in self.texts + self.numbers]

    def describe(self, *indexes: int) -> str:
        """Return what a message calls these columns."""
        return ", ".join(repr(self.names[index]) if self.names[index] else f"column {index + 1}" for index in indexes)

    def is_unnamed(self, index: int) -> bool:
        """Return whether a column has no name, or one that R or pandas made up."""
        return bool(re.fullmatch(r"[VX]?\d*", self.table.column_names[index]))

    def is_binary(self, index: int) -> bool:
        return all(cell.lower() in TRUTHS or position(cell) in (0, 1) for cell in set(self.cells[index]))

    def has_values(self, index: int) -> bool:
        """Return whether a column has numbers, however many are missing. bedtools map writes a point for none."""
        given = [cell for cell in self.cells[index] if not is_missing(cell) and cell.lower() not in ("inf", "-inf")]
        return not given or mostly(is_value, [cell for cell in given if cell not in (".", "-")])

    def has_row_numbers(self, index: int) -> bool:
        """Return whether a column only numbers the rows. R calls it X once it has read it back."""
        cells, name = self.cells[index], self.names[index]
        if self.is_binary(index) or not all(map(str.isdecimal, cells)) or len(set(cells)) < len(cells):
            return False
        if name_key(name) in ("index", "idx", "row", "unnamed0", "id") or (index == 0 and self.table.has_index):
            return True
        return max(map(int, cells)) <= len(cells) and (name == "X" or (not name and index == self.used[0]))

    def region_columns(self) -> list[int]:
        """Return the columns that say where a row lies: a chromosome, a start and an end, or else one of regions."""
        if self.chromosome is not None and self.span:
            return [self.chromosome, *self.span]
        for index in self.used:
            if name_key(self.names[index]) in POINT_NAMES | loci.START_NAMES and self._is_coordinate(index):
                return [] if self.chromosome is None else [self.chromosome, index, index]
        return [index for index in self.used if mostly(loci.region_in, self.cells[index])][:1]

    def bed_score(self) -> int | None:
        """Return the column between the name and the strand of a BED file, or None."""
        if not self.span or self.span[1] + 3 not in self.used:
            return None
        score = self.span[1] + 2
        return score if self.is_unnamed(score) and set(self.cells[score + 1]) <= loci.STRANDS else None

    def _find(self, given: str | int, argument: str) -> int:
        """Return the position of the column that the user gave by its name or position."""
        if str(given) in self.names and (isinstance(given, str) or not 0 <= given < len(self.names)):
            return self.names.index(str(given))
        if isinstance(given, int) and 0 <= given < len(self.names):
            return given
        hint = suggest(str(given), self.names) if self.table.header else f"Give a position below {len(self.names)}."
        raise InputError(f"{argument}= names {given!r}, and {self.table.label} has no such column. {hint}")

    def _bedtools_summaries(self) -> list[int]:
        """Return the columns that bedtools adds beside the counts or flags that were asked for."""
        after = [index for index in self.used if self.span and index > self.span[1]]
        if len(after) < 4:
            return []
        # coverage ends with a count, the bases covered, the width, and the share covered.
        covered, widths, shares = (self.cells[index] for index in after[-3:])
        if self._has_widths(after[-2]) and all(map(_is_share, covered, widths, shares)):
            self.coverage_count = after[-4]
            return after[-3:]
        # multiinter counts and lists the files that have an interval, and then has a flag for each.
        rows = zip(*(self.cells[index] for index in after), strict=True)
        agree = (count == str(flags.count("1")) == str(listed.count(",") + 1) for count, listed, *flags in rows)
        return after[:2] if not self.is_binary(after[1]) and all(agree) else []

    def _is_coordinate(self, index: int) -> bool:
        if index == self.chromosome or index in (self.span or ()):
            return True
        if index == self.bed_score() and len(set(self.cells[index])) == 1:
            return True
        if (self.span is None and self.chromosome is None) or self.is_binary(index):
            return False
        return name_key(self.names[index]) in COORDINATE_NAMES or (self.is_unnamed(index) and self._has_widths(index))

    def _has_widths(self, index: int) -> bool:
        widths = [end - start for start, end in self._intervals(self.span)] if self.span else None
        return list(map(position, self.cells[index])) == widths

    def _is_chromosome(self, index: int) -> bool:
        cells, name = self.cells[index], self.names[index]
        if self.span and name_key(name) in loci.CHROMOSOME_NAMES:
            return True
        if any(is_value(cell) and not re.fullmatch(r"[1-9]\d?(\.0)?", cell) for cell in set(cells)):
            return False
        is_before_span = self.span is not None and index == self.span[0] - 1
        if self._has_chr_names(index):
            return is_before_span or 2 * len(set(cells)) <= len(cells) or has_word(name, loci.CHROMOSOME_NAMES)
        if not self.span:
            return name_key(name) in loci.CHROMOSOME_NAMES
        return has_word(name, loci.CHROMOSOME_NAMES) or (is_before_span and self.is_unnamed(index))

    def _has_chr_names(self, index: int) -> bool:
        return mostly(_CHROMOSOME.fullmatch, self.cells[index])

    def _intervals(self, pair: tuple[int, int]) -> list[tuple[int, int]]:
        """Return the starts and ends in two columns, or nothing unless every row has them."""
        intervals = []
        for start, end in zip(*(map(position, self.cells[index]) for index in pair), strict=True):
            if start is None or end is None or start > end:
                return []
            intervals.append((start, end))
        return intervals

    def _named_span(self) -> tuple[int, int] | None:
        starts = [index for index in self.used if has_word(self.names[index], loci.START_NAMES)]
        ends = [index for index in self.used if has_word(self.names[index], loci.END_NAMES)]
        pairs = (pair for pair in product(starts, ends) if pair[0] != pair[1] and not self.is_binary(pair[1]))
        return next(filter(self._intervals, pairs), None)

    def _looks_like_span(self, pair: tuple[int, int]) -> bool:
        """Return whether two columns follow a chromosome as in BED, or are far closer than two targets would be."""
        intervals = self._intervals(pair)
        widths = [end - start for start, end in intervals]
        if not widths or 0 in widths:
            return False
        are_unnamed = all(map(self.is_unnamed, pair))
        if are_unnamed and pair[0] and self._has_chr_names(pair[0] - 1):
            return True
        is_spread = max(intervals)[0] - min(intervals)[0] > 5 * median(widths)
        return len(widths) >= 5 and min(widths) >= 10 and is_spread and (are_unnamed or len(set(widths)) == 1)


def _is_share(part: str, whole: str, share: str) -> bool:
    number = re.fullmatch(r"[01](?:[.,]\d+)?|\d(?:[.,]\d+)?e-\d+", share.lower())
    expected = (position(part) or 0) / (position(whole) or 1)
    return bool(number) and abs(float(share.replace(",", ".")) - expected) < 0.006
