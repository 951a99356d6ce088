"""A table that holds the sequences themselves, perhaps beside their names and targets."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.errors import InputError
from workbench.families.dna.worker.readers.activity import Activity, TargetReader
from workbench.families.dna.worker.readers.columns import (
    CLASS_TITLES,
    NAME_TITLES,
    SEQUENCE_TITLES,
    Columns,
    is_dna,
    is_value,
    mostly,
    open_titled,
)
from workbench.families.dna.worker.readers.fasta import LONGEST_SEQUENCE, Record
from workbench.families.dna.worker.readers.loci import title_key
from workbench.io.worker.table import Table
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json


class SequenceTable:
    def __init__(self, source: Json, encoding: str | None, scratch: Path) -> None:
        options = TextOptions(encoding=encoding, longest_line=LONGEST_SEQUENCE)
        self._open = partial(open_titled, source, options, is_dna, scratch)
        self.table: Table = self._open()
        columns = Columns(self.table)
        self._sequence = self._find_sequences(columns)
        self._name = self._find_names(columns)
        self.form = f"{self.table.reading}, with the sequences in {columns.title(self._sequence)}"

    def records(self) -> Iterator[list[Record]]:
        """Without a column of names, rows go by their numbers, from 1."""
        self.table, numbers = self._open(), map(str, count(1))
        for block in self.table.blocks([self._sequence] + ([] if self._name is None else [self._name])):
            self.table.check_filled(block.columns[0], block.places, "the sequence")
            bases = block.columns[0].cast(pa.binary()).to_pylist()
            names = islice(numbers, len(bases)) if self._name is None else block.columns[1].to_pylist()
            yield list(zip(names, bases, strict=True))

    def activity(self, names: list[str], report: Json) -> Activity:
        columns, rows = Columns(self._open()), count()
        columns.assign(self._sequence, self._name)

        def in_order(block: list[pa.Array]) -> np.ndarray:
            return np.fromiter(rows, int, len(block[0]))

        found = TargetReader(columns, names, report).read([self._sequence], in_order)
        found.names = names
        return found

    def _find_sequences(self, columns: Columns) -> int:
        found = [index for index in columns.used if mostly(is_dna, columns.cells[index])]
        titled = [index for index in found if title_key(columns.header[index]) in SEQUENCE_TITLES]
        if not found:
            raise InputError(
                f"{self.table.label} is not FASTA, which starts with >, and has no column of DNA. Give the sequences "
                "or their genome as the source, and tables of activities or peaks in targets=."
            )
        if len(likely := titled or found) > 1:
            raise InputError(
                f"{self.table.label} has DNA under {' and '.join(map(columns.title, likely))}. Give the title "
                '"sequence" to the one column that is to be read.'
            )
        return likely[0]

    def _find_names(self, columns: Columns) -> int | None:
        """A column that is titled so, or else the first of text, if it gives each row a name of its own."""
        others = [index for index in columns.used if index not in (self._sequence, columns.chromosome)]
        titled = [index for index in others if title_key(columns.header[index]) in NAME_TITLES]
        texts = [index for index in others if not any(map(is_value, columns.cells[index]))]
        for index in dict.fromkeys(titled + texts):
            if title_key(columns.header[index]) not in CLASS_TITLES and _are_names(columns.cells[index]):
                blocks = self._open().blocks([index])
                if _are_names([name for block in blocks for name in block.columns[0].to_pylist()]):
                    return index
        return None


def _are_names(cells: list[str]) -> bool:
    return all(cells) and len(set(cells)) == len(cells)
