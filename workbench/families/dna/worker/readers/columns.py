"""Tell what each column of a table of targets or sequences holds, from its name and its first rows."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise, product

import numpy as np

from workbench.errors import InputError, suggest
from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.loci import COORDINATE_NAMES, has_word, name_key, position
from workbench.io.missing import is_missing
from workbench.io.worker.numbers import rough_values
from workbench.io.worker.splits import WORDS
from workbench.io.worker.table import Table

TRUTHS = {"false": "0", "true": "1", "f": "0", "t": "1", "no": "0", "yes": "1"}
CHR_NAME = re.compile(r"(?i)chr(\d+[A-Z]?|[IVXYZW]+|MT?)")


def is_column_name(cell: str) -> bool:
    """Return whether this is a usual name for a column of such a table."""
    usual = loci.ID_NAMES | loci.SEQUENCE_NAMES | loci.CLASS_NAMES | COORDINATE_NAMES | {"chrom", "split"}
    return name_key(cell) in usual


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
    summaries: what bedtools adds beside the counts or flags that were asked for.
    """

    def __init__(self, table: Table) -> None:
        self.table, self.used = table, table.used_columns
        self.names = table.header or [""] * table.width
        self.cells = [[row[index] for row in table.sample] for index in range(table.width)]
        self.span = self._named_span() or next(filter(self._looks_like_span, pairwise(self.used)), ())
        self.chromosome = next(filter(self._is_chromosome, self.used), None)
        self.summaries = self._bedtools_summaries()

    def by_role(self, key: list[int]) -> dict[str, list[int]]:
        """Sort the columns that may be of use into "numbers", "text", "signs" (+ and -, with no name) and "split"."""
        if self.chromosome in key and not self.names[self.chromosome] and not self._has_chr_names(self.chromosome):
            self.chromosome = None  # these are the names of numbered sequences
        roles = defaultdict(list)
        for index in self.used:
            cells = self.cells[index]
            if index in (*key, *self.summaries) or self._is_coordinate(index) or self._has_row_numbers(index):
                continue
            if mostly(lambda cell: cell.lower() in WORDS, list(filter(None, cells))):
                roles["split"].append(index)
            elif self.has_values(index):
                roles["numbers"].append(index)
            elif set(cells) <= loci.STRANDS and self.is_unnamed(index):
                roles["signs"].append(index)
            elif not has_word(self.names[index], {"strand", "orientation"}) and not mostly(is_dna, cells):
                roles["text"].append(index)
        return roles

    def find(self, given: str | int, argument: str) -> int:
        """Return the position of the column that the user gave by its name or position."""
        if isinstance(given, int) and 0 <= given < len(self.names):
            return given
        if str(given) in self.names:
            return self.names.index(str(given))
        hint = suggest(str(given), self.names) if self.table.header else f"Give a position below {len(self.names)}."
        raise InputError(f"{argument}= names {given!r}, and {self.table.label} has no such column. {hint}")

    def describe(self, *indexes: int) -> str:
        """Return what a message calls these columns."""
        return ", ".join(repr(self.names[index]) if self.names[index] else f"column {index + 1}" for index in indexes)

    def is_unnamed(self, index: int) -> bool:
        """Return whether a column has no name, or one that R or pandas made up."""
        return loci.is_made_up(self.names[index])

    def has_values(self, index: int) -> bool:
        """Return whether a column has numbers, however many are missing. bedtools map writes a point for none."""
        given = [cell for cell in self.cells[index] if not is_missing(cell) and cell.lower() not in ("inf", "-inf")]
        return not given or mostly(is_value, [cell for cell in given if cell not in (".", "-")])

    def region_columns(self) -> list[int]:
        """Return the columns that say where a row lies: a chromosome, a start and an end, or else one of regions."""
        points = (index for index in self.used if name_key(self.names[index]) in loci.POINT_NAMES | loci.START_NAMES)
        span = self.span or next(((index, index) for index in points if not self._is_binary(index)), ())
        if self.chromosome is not None and span:
            return [self.chromosome, *span]
        return [index for index in self.used if mostly(loci.region_in, self.cells[index])][:1]

    def bed_scores(self) -> list[int]:
        """Return BED's score, between the name and the strand, and the p-value and the rest of narrowPeak's."""
        score = self.span[1] + 2 if self.span else len(self.names)
        if score + 1 not in self.used or not self.is_unnamed(score) or not set(self.cells[score + 1]) <= loci.STRANDS:
            return []
        statistics = range(score + 3, len(self.names)) if len(self.names) - score in (5, 6) else ()
        return [score, *filter(self.is_unnamed, statistics)]

    def _is_binary(self, index: int) -> bool:
        return all(cell.lower() in TRUTHS or position(cell) in (0, 1) for cell in set(self.cells[index]))

    def _has_row_numbers(self, index: int) -> bool:
        """Return whether a column only numbers the rows. R calls it X once it has read it back."""
        cells, name = self.cells[index], self.names[index]
        if self._is_binary(index) or not all(map(str.isdecimal, cells)) or len(set(cells)) < len(cells):
            return False
        if name_key(name) in ("index", "idx", "row", "unnamed0", "id") or (index == 0 and self.table.has_index):
            return True
        return max(map(int, cells)) <= len(cells) and (name == "X" or (not name and index == self.used[0]))

    def _bedtools_summaries(self) -> list[int]:
        after = [index for index in self.used if self.span and index > self.span[1]]
        if len(after) < 4:
            return []
        # coverage ends with a count, the bases covered, the width, and the share covered.
        covered, widths, shares = (rough_values(self.cells[index]) for index in after[-3:])
        if self._has_widths(after[-2]) and np.allclose(covered / widths.clip(1), shares, atol=0.006):
            return after[-3:]
        # multiinter counts and lists the files that have an interval, and then has a flag for each.
        rows = zip(*(self.cells[index] for index in after), strict=True)
        agree = (count == str(flags.count("1")) == str(listed.count(",") + 1) for count, listed, *flags in rows)
        return after[:2] if not self._is_binary(after[1]) and all(agree) else []

    def _is_coordinate(self, index: int) -> bool:
        is_empty_score = index in self.bed_scores()[:1] and len(set(self.cells[index])) == 1
        if index in (self.chromosome, *self.span) or is_empty_score:
            return True
        if (not self.span and self.chromosome is None) or self._is_binary(index):
            return False
        return name_key(self.names[index]) in COORDINATE_NAMES or (self.is_unnamed(index) and self._has_widths(index))

    def _has_widths(self, index: int) -> bool:
        return bool(self.span) and list(map(position, self.cells[index])) == self._widths(self.span)

    def _is_chromosome(self, index: int) -> bool:
        cells, name = self.cells[index], self.names[index]
        is_named_so = name_key(name) in loci.CHROMOSOME_NAMES
        if any(is_value(cell) and not re.fullmatch(r"[1-9]\d?(\.0)?", cell) for cell in set(cells)):
            return is_named_so and bool(self.span)
        has_chr_names, is_before_span = self._has_chr_names(index), index + 1 in self.span[:1]
        if is_named_so or (has_word(name, loci.CHROMOSOME_NAMES) and (has_chr_names or self.span)):
            return True
        if is_before_span:
            return has_chr_names or self.is_unnamed(index)
        return has_chr_names and 2 * len(set(cells)) <= len(cells)

    def _has_chr_names(self, index: int) -> bool:
        return mostly(CHR_NAME.fullmatch, self.cells[index])

    def _widths(self, pair: tuple[int, ...]) -> list[int]:
        """Return the distances between two columns, or nothing unless every row has a start and an end in them."""
        widths = []
        for start, end in zip(*(map(position, self.cells[index]) for index in pair), strict=True):
            if start is None or end is None or start > end:
                return []
            widths.append(end - start)
        return widths

    def _named_span(self) -> tuple[int, ...]:
        starts = [index for index in self.used if has_word(self.names[index], loci.START_NAMES)]
        ends = [index for index in self.used if has_word(self.names[index], loci.END_NAMES)]
        pairs = (pair for pair in product(starts, ends) if pair[0] != pair[1] and not self._is_binary(pair[1]))
        return next(filter(self._widths, pairs), ())

    def _looks_like_span(self, pair: tuple[int, ...]) -> bool:
        """Return whether two columns follow a chromosome as in BED, or are far closer than two targets would be."""
        widths, are_unnamed = self._widths(pair), all(map(self.is_unnamed, pair))
        if not widths or 0 in widths:
            return False
        if are_unnamed and pair[0] and self._has_chr_names(pair[0] - 1):
            return True
        is_spread = np.ptp([position(cell) or 0 for cell in self.cells[pair[0]]]) > 5 * np.median(widths)
        return len(widths) >= 5 and min(widths) >= 10 and bool(is_spread) and (are_unnamed or len(set(widths)) == 1)
