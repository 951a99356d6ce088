"""Find the FASTA record that each row of a table is about: by a name, or else by a place in the genome."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from workbench.errors import InputError
from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.columns import Columns
from workbench.families.dna.worker.readers.loci import Region, position

# From some cells of a row to its sequence's number and name.
Finder = Callable[[Sequence[str]], tuple[int | None, str]]


class Headers:
    def __init__(self, headers: list[str]) -> None:
        """A record goes by its header, its first word, or either side of bedtools' ::, wherever those are unique."""
        self.texts, self._rows = headers, dict[str, int]()
        spellings = [words := [next(iter(header.split()), "") for header in headers]]
        if any("::" in word or word.endswith(")") for word in words):
            for own in (words, [re.sub(r"\([-+.]?\)$", "", word) for word in words]):
                spellings += [own, [word.partition("::")[0] for word in own], [w.rpartition("::")[2] for w in own]]
        for names in (*reversed(spellings), headers):
            if len(rows := dict(zip(names, range(len(names)), strict=True))) == len(names):
                self._rows |= rows

    def row_of(self, name: str) -> int | None:
        return self._rows.get(name.removeprefix(">"))

    def has(self, name: str) -> bool:
        return self.row_of(name) is not None

    def row_at(self, region: Region | None) -> int | None:
        """One of the two may count from 1, and the other from 0."""
        if region is None:
            return None
        starts = region.start, region.start - 1, region.start + 1
        return next((row for s in starts if (row := self._regions.get(region._replace(start=s))) is not None), None)

    @cached_property
    def _regions(self) -> dict[Region, int | None]:
        found: dict[Region, int | None] = {}
        for row, header in enumerate(self.texts):
            if region := loci.region_in(header):
                found[region] = None if region in found else row
        return found

    def key_of(self, columns: Columns) -> tuple[list[int], Finder]:
        """The columns that say which sequence a row is about, and how."""

        def by_name(cells: Sequence[str]) -> tuple[int | None, str]:
            return self._rows.get(name := cells[0].removeprefix(">")), name

        def by_region(cells: Sequence[str]) -> tuple[int | None, str]:
            return self.row_at(loci.region_in(cells[0])), cells[0]

        def by_place(cells: Sequence[str]) -> tuple[int | None, str]:
            row = self.row_at(Region(loci.chromosome_key(cells[0]), position(cells[1]) or 0, position(cells[2]) or 0))
            return row, "" if row is None else self.texts[row].split()[0]

        def matches(key: tuple[list[int], Finder]) -> int:
            return len({key[1](cells)[0] for cells in zip(*(columns.cells[i] for i in key[0]), strict=True)} - {None})

        first, *others = named = [([index], by_name) for index in columns.used]
        is_untitled = columns.header[columns.used[0]] in ("", "X", "Unnamed: 0")  # also once R or pandas has read it
        if matches(first) and not (is_untitled and columns.is_numbering(columns.used[0])):
            return first
        keys: list[tuple[list[int], Finder]] = [*others, first]
        if not any(map(matches, named)):
            keys = [([i], by_region) for i in columns.used if loci.region_in(columns.cells[i][0])]
            keys += (
                [([columns.chromosome, *columns.span], by_place)]
                if columns.chromosome is not None and columns.span
                else []
            )
        # Values may equal some names by chance, as when both are small numbers. But values repeat.
        keys = [key for key in keys if key[0][1:] or 2 * len(set(columns.cells[key[0][0]])) > len(columns.cells[0])]
        if keys and matches(best := max(keys, key=matches)):
            return best
        raise self._unmatched(columns)

    def _unmatched(self, columns: Columns) -> InputError:
        table = columns.table
        return InputError(
            f"No name in the first column of {table.label}, or in any other, is a FASTA header: it has "
            f"{table.sample[0][columns.used[0]]!r}, and the FASTA has {self.texts[0]!r}. Each row needs a sequence's "
            "name, and then a value for each target."
        )
