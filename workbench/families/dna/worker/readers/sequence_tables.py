"""Read a table that holds the sequences themselves, perhaps beside their names and targets."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from pathlib import Path
from statistics import mode

import numpy as np

from workbench.errors import InputError
from workbench.families.dna.calls import SequenceOptions
from workbench.families.dna.worker.readers.activity import Activity, read_activity
from workbench.families.dna.worker.readers.columns import (
    CLASS_NAMES,
    ID_NAMES,
    SEQUENCE_NAMES,
    Columns,
    is_column_name,
    is_dna,
    is_value,
    mostly,
)
from workbench.families.dna.worker.readers.loci import name_key
from workbench.io.source import Source
from workbench.io.worker.fasta import LONGEST_SEQUENCE
from workbench.io.worker.table import Block
from workbench.io.worker.tables import Expected, open_table
from workbench.store.files import Json

EXPECTED = Expected(is_column_name=is_column_name, is_value=is_dna, longest_line=LONGEST_SEQUENCE)


class SequenceTable:
    """`form` says in words how it is read."""

    def __init__(self, source: Source, scratch: Path) -> None:
        self._source, self._scratch = source, scratch
        self.table = open_table(source, scratch, EXPECTED)
        self._columns = Columns(self.table)
        self._sequence = self._find_sequences()
        self._name = self._find_names()
        self.form = f"{self.table.reading}, with the sequences in {self._columns.describe(self._sequence)}"
        spaced = [cell.split() for cell in self._columns.cells[self._sequence][:200] if " " in cell]
        self._stride = mode(map(_stride_of, spaced)) if spaced else None
        if self._stride:
            self.form += f", as k-mers with a stride of {self._stride}"

    def records(self) -> Iterator[tuple[str, str]]:
        """Yield each row's name and bases. Without a column of names, rows are numbered from 1."""
        numbers = map(str, count(1))
        for block in self._blocks([self._sequence] if self._name is None else [self._sequence, self._name]):
            self.table.check_filled(block.columns[0], block.places, "the sequence")
            names = numbers if self._name is None else block.columns[1].to_pylist()
            for cell, place, name in zip(block.columns[0].to_pylist(), block.places, names, strict=False):
                yield name, self._joined(cell.split(), place) if " " in cell else cell

    def activity(self, num_rows: int, options: SequenceOptions, report: Json) -> Activity:
        """Read the other columns as targets."""
        key = [self._sequence] if self._name is None else [self._sequence, self._name]
        return read_activity(self._columns, key, self._blocks, np.arange(num_rows), options, report)

    def _blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        self.table = open_table(self._source, self._scratch, EXPECTED)
        return self.table.blocks(wanted)

    def _joined(self, kmers: list[str], place: int) -> str:
        """Return the sequence that these k-mers, or these blocks of bases, were cut from."""
        if not self._stride:
            return "".join(kmers)
        if not _overlap(kmers, self._stride):
            raise self.table.fault(place, "its k-mers do not overlap as those of other rows do. Fix or remove the row.")
        return "".join(kmer[: self._stride] for kmer in kmers[:-1]) + kmers[-1]

    def _find_sequences(self) -> int:
        columns, label = self._columns, self.table.label
        found = [index for index in columns.used if mostly(is_dna, columns.cells[index])]
        found = [index for index in found if name_key(columns.names[index]) in SEQUENCE_NAMES] or found
        if not found:
            raise InputError(
                f"{label} is not FASTA, which starts with >, and has no column of DNA. Give the sequences or their "
                "genome as the source, and tables of activities or peaks in targets=."
            )
        if len(found) > 1:
            problem = f"{label} has DNA in more than one column: {columns.describe(*found)}."
            raise InputError(f'{problem} Give the name "sequence" to the one that is to be read.')
        return found[0]

    def _find_names(self) -> int | None:
        """Return the column that gives each row a name of its own: one such as `id`, or else the first of text."""
        columns = self._columns
        others = [index for index in columns.used if index not in (self._sequence, columns.chromosome)]
        named = [index for index in others if name_key(columns.names[index]) in ID_NAMES]
        texts = [index for index in others if not any(map(is_value, columns.cells[index]))]
        for index in dict.fromkeys(named + texts):
            if name_key(columns.names[index]) in CLASS_NAMES or not _are_names(columns.cells[index]):
                continue
            if _are_names([name for block in self._blocks([index]) for name in block.columns[0].to_pylist()]):
                return index
        return None


def _are_names(cells: list[str]) -> bool:
    return all(cells) and len(set(cells)) == len(cells)


def _stride_of(kmers: list[str]) -> int | None:
    """Return by how many bases each k-mer starts after the one before, or None if they do not overlap."""
    return next((stride for stride in range(1, len(kmers[0])) if _overlap(kmers, stride)), None)


def _overlap(kmers: list[str], stride: int) -> bool:
    return all(len(first) > stride and second.startswith(first[stride:]) for first, second in pairwise(kmers))
