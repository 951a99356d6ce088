"""Read the sequences themselves: from FASTA, or from a table that may also hold their names and targets."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from statistics import mode

import numpy as np

from workbench.errors import InputError
from workbench.families.dna.calls import SequenceOptions
from workbench.families.dna.worker.readers.activity import Activity, BlockReader, Records, read_activity
from workbench.families.dna.worker.readers.columns import Columns, is_column_name, is_dna, is_value, mostly
from workbench.families.dna.worker.readers.loci import CLASS_NAMES, ID_NAMES, SEQUENCE_NAMES, name_key
from workbench.io.source import Source
from workbench.io.worker import fasta
from workbench.io.worker.lines import first_lines
from workbench.io.worker.table import Block
from workbench.io.worker.tables import Expected, open_table
from workbench.store.files import Json

PADDED_CSV = re.compile(r"([^\t]*+(?<=,)\t++)+[^\t]*")  # UCI's files line up the fields with tabs after the commas


def read_fasta(source: Source) -> Records:
    records = _measured(partial(fasta.read_records, source), source["label"])
    records.form = fasta.reading_of(source, records.headers)
    return records


def read_table(source: Source, scratch: Path, options: SequenceOptions | None, report: Json) -> Records:
    """The other columns are read as targets, unless `options` is None. Rows without names are numbered from 1."""
    with_tabs = [line for line in first_lines(source) if "\t" in line]
    is_padded = with_tabs and all(map(PADDED_CSV.fullmatch, with_tabs))
    delimiter, longest = source["options"].get("delimiter", "," if is_padded else None), fasta.LONGEST_SEQUENCE
    expected = Expected(delimiter=delimiter, is_column_name=is_column_name, is_value=is_dna, longest_line=longest)
    columns = Columns(open_table(source, scratch, expected))

    def blocks(wanted: list[int]) -> Iterator[Block]:
        columns.table = open_table(source, scratch, expected)
        return columns.table.blocks(wanted)

    def rows() -> Iterator[tuple[str, str]]:
        numbers = map(str, count(1))
        for block in blocks(key):
            columns.table.check_filled(block.columns[0], block.places, "the sequence")
            names = block.columns[1].to_pylist() if key[1:] else numbers
            for cell, place, name in zip(block.columns[0].to_pylist(), block.places, names, strict=False):
                kmers = cell.split() if " " in cell else [cell]
                if stride and not _overlap(kmers, stride):
                    problem = "its k-mers do not overlap as those of other rows do. Fix or remove the row."
                    raise columns.table.fault(place, problem)
                yield name, "".join(kmer[:stride] for kmer in kmers[:-1]) + kmers[-1]

    sequence = _sequence_column(columns)
    key = [sequence, *_name_column(columns, sequence, blocks)]
    spaced = [cell.split() for cell in columns.cells[sequence][:200] if " " in cell]
    stride = mode(map(_stride_of, spaced)) if spaced else None
    records = _measured(rows, source["label"])
    records.form = f"{columns.table.reading}, with the sequences in {columns.describe(sequence)}"
    records.form += f", as k-mers with a stride of {stride}" if stride else ""
    records.notes += columns.table.notes()
    if options is not None:
        records.activity = read_activity(columns, key, blocks, np.arange(len(records.headers)), options, report)
    return records


def _measured(read: Callable[[], Iterator[tuple[str, str]]], label: str) -> Records:
    """Take a first pass over the headers and bases, since the length and the targets are settled before any base."""
    widths: dict[str, int] = {}
    for header, text in read():
        if header in widths:
            raise InputError(f"{label} has the header {header!r} twice. Rename one.")
        if not text:
            raise InputError(f"{label} has no bases under {header!r}. Fill them in, or remove the header.")
        widths[header] = len(text)
    no_targets = Activity([], np.zeros((len(widths), 0), np.uint8))
    return Records("", list(widths), list(widths.values()), (text.encode() for _, text in read()), no_targets)


def _sequence_column(columns: Columns) -> int:
    label, found = columns.table.label, [index for index in columns.used if mostly(is_dna, columns.cells[index])]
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


def _name_column(columns: Columns, sequence: int, blocks: BlockReader) -> list[int]:
    """Return the column, if any, that gives each row a name of its own: one such as `id`, or else the first of text."""
    others = [index for index in columns.used if index not in (sequence, columns.chromosome)]
    named = [index for index in others if name_key(columns.names[index]) in ID_NAMES]
    texts = [index for index in others if not any(map(is_value, columns.cells[index]))]
    for index in dict.fromkeys(named + texts):
        may_be_names = name_key(columns.names[index]) not in CLASS_NAMES and _are_names(columns.cells[index])
        if may_be_names and _are_names([name for block in blocks([index]) for name in block.columns[0].to_pylist()]):
            return [index]
    return []


def _are_names(cells: list[str]) -> bool:
    return all(cells) and len(set(cells)) == len(cells)


def _stride_of(kmers: list[str]) -> int | None:
    """Return by how many bases each k-mer starts after the one before, or None if they do not overlap."""
    return next((stride for stride in range(1, len(kmers[0])) if _overlap(kmers, stride)), None)


def _overlap(kmers: list[str], stride: int) -> bool:
    return all(len(first) > stride and second.startswith(first[stride:]) for first, second in pairwise(kmers))
