"""`wb.read_sequences`, which imports DNA sequences in a worker, and the handle that it returns."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import count
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench import extras
from workbench.data.dataset import Dataset
from workbench.data.importing import Import
from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.families.dna.arguments import listed_columns
from workbench.io import sources
from workbench.io.options import SideTable, TableOptions, checked_options
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.staging import is_table
from workbench.jobs import queries
from workbench.jobs.tasks import task
from workbench.store.files import Json, PathLike
from workbench.units import MB, counted, parse_memory, whole_number

if TYPE_CHECKING:
    import pandas as pd

PEAK_FILE_SUFFIX = re.compile(rf"\.({calls.LISTED_SUFFIXES})\b".encode(), re.IGNORECASE)


class Sequences(Dataset):
    """What `wb.read_sequences` returns. Display it to see how it was read.

    path: the folder of sequences that were imported before.

    >>> with open("two.fa", "w") as file:
    ...     print(">a", "ACGTACGT", ">b", "GGATCCAT", sep="\\n", file=file)
    >>> data = wb.read_sequences("two.fa")
    >>> data.num_sequences
    {'test': 2}
    """

    _area = _key = "sequences"

    @property
    def length(self) -> int:
        """The number of bases in each sequence."""
        return self._facts["length"]

    @property
    def targets(self) -> list[str]:
        """The names of what is to be predicted."""
        return list(self._facts["targets"])

    @property
    def num_sequences(self) -> dict[str, int]:
        """The number of sequences in each split that has any."""
        return dict(self._facts["splits"])

    def table(self, split: str = "test") -> "pd.DataFrame":
        """Each `sequence` as the network sees it, and its targets, indexed by name.

        split: "train", "valid" or "test".

        >>> data.table()["sequence"].tolist()
        ['ACGTACGT', 'GGATCCAT']
        """
        return queries.ask_frame(calls.table(self.path, split)).set_index("name")

    def _title(self) -> str:
        splits = ", ".join(f"{count:,} {split}" for split, count in self.num_sequences.items())
        sizes = f"{self.length:,} bases, {counted(len(self.targets), 'target')}; {splits}"
        return f"Sequences {self.name!r}: {sizes}"

    def _files(self) -> list[str]:
        return [*super()._files(), "codes.uint8", "targets.npy", "splits.npy"]


def read_sequences(
    source: "PathLike | pd.DataFrame",
    *,
    targets: Any = None,
    columns: Sequence[str | int] | None = None,
    classes: str | int | None = None,
    split: Any = None,
    length: int | None = None,
    one_based: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> Sequences:
    """Import DNA sequences with their targets. Display the result to see how they were read.

    source: Basset's HDF5, a FASTA file of sequences, a genome's FASTA file, or a table with a column of sequences.
    targets: for sequences, a table with a row for each, and a column for each target or one of classes. For a genome,
        a dict from each target's name to its peaks, or Basset's file that lists them. A table of sequences may
        have its own. Without any, all are for testing. Any of these tables may be a `wb.table`.
    columns: the columns to predict, by name or by position from 0. By default all that hold targets.
    classes: a column to predict, in which each value is a class, even if it is a number.
    split: a table of names and "train", "valid" or "test"; or shares, as in {"valid": 0.1, "test": 0.1}, which
        is the default; or chromosomes, as in {"valid": ["chr8"], "test": ["chr9", "chr10"]}. Copies, on either
        strand, and windows that overlap are never in two splits.
    length: to which all are trimmed or padded about their centre. By default the commonest, or 600 for peaks.
    one_based: whether peaks count from 1, in the tables whose format and column names do not say.
    header: whether the first row of a table of sequences has column names.
    delimiter: the text between its fields. " " stands for any run of blanks.
    encoding: of all the text files, such as "cp1250". By default UTF-8, UTF-16 or Western European.
    memory: a cap for the import, such as "2GB".

    >>> with open("two.fa", "w") as file:
    ...     print(">a", "ACGTACGT", ">b", "GGATCCAT", sep="\\n", file=file)
    >>> wb.read_sequences("two.fa").length
    8
    """
    if not (isinstance(source, str | os.PathLike | SideTable) or is_table(source) or sources.is_paths(source)):
        raise InputError(
            f"read_sequences takes the path of an HDF5 or FASTA file, or a table, and got {type(source).__name__}."
        )
    if not isinstance(one_based, bool | None):
        raise InputError(f"one_based={one_based!r} must be True or False.")
    if isinstance(targets, Mapping) and not targets:
        raise InputError('targets= is empty. Give each target its peaks, as in targets={"name": "peaks.bed"}.')
    memory_cap = parse_memory(memory)
    source_options = checked_options(header=header, delimiter=delimiter, encoding=encoding)
    options = calls.SequenceOptions(
        length=None if length is None else whole_number("length", length, 1),
        split=_checked_split(split) if isinstance(split, Mapping) else None,
        columns=None if columns is None else listed_columns("columns", columns),
        classes=None if classes is None else listed_columns("classes", [classes])[0],
        one_based=one_based,
    )
    with task("The import") as job:
        side_tables = _SideTables(job.folder.inputs, checked_options(encoding=encoding))
        files = {"source": [sources.gather_one(source, "source", job.folder.inputs, source_options)]}
        peaks = list(targets.items()) if isinstance(targets, Mapping) else []
        if targets is not None and not isinstance(targets, Mapping):
            table = side_tables.targets(targets)
            peaks = _listed_peaks(table)
            if not peaks:
                files["targets"] = [table]
        if peaks:
            extras.require("dna", "Reading a genome")
            options["peaks"] = [str(name) for name, _ in peaks]
            files["peaks"] = [side_tables.one(given, "targets") for _, given in peaks]
        if split is not None and not isinstance(split, Mapping):
            files["split"] = [side_tables.one(split, "split")]
        options["name"] = sources.name_of(files["source"][0])
        return Sequences._imported(job, Import("import_sequences", calls.import_sequences, files, options, memory_cap))


class _SideTables:
    """Describes the side tables of one call. Each gets the call's encoding, unless its `wb.table` has one."""

    def __init__(self, inputs: Path, shared: TableOptions) -> None:
        inputs.mkdir(exist_ok=True)
        self._shared = shared
        self._folders = (inputs / str(number) for number in count())  # since several tables may be in memory

    def one(self, given: Any, argument: str) -> Source:
        source = sources.gather_one(given, argument, next(self._folders))
        source["options"] = self._shared | source["options"]
        return source

    def targets(self, given: Any) -> Source:
        """Describe the one table of targets. If there are several files, offer to read them as peaks."""
        is_list = isinstance(given, list | tuple) and any(isinstance(one, SideTable) for one in given)
        parts = given if is_list else [given]
        files = sources.merge_shards([f for one in parts for f in sources.gather(one, "targets", next(self._folders))])
        if len(files) == 1:
            files[0]["options"] = self._shared | files[0]["options"]
            return files[0]
        stems = [file["label"].partition(".")[0] for file in files]
        names = stems if len(set(stems)) == len(stems) else [file["path"] for file in files]
        entries = (calls.as_given(file | {"given": file["path"]}) for file in files)
        offer = Offer("a target for each file of peaks", {"targets": dict(zip(names, entries, strict=True))})
        raise Question(f"targets= takes one table, not {len(files)}. Files of peaks need a name each.", [offer])


def _listed_peaks(table: Source) -> list[Any]:
    """Return the names and paths in Basset's list of peak files, or nothing if this table is no such list.

    A worker is asked only about a small file that mentions the suffix of a peak file.
    """
    if "form" in table or "shards" in table or table["size"] > MB:
        return []
    content = Path(table["path"]).read_bytes().replace(b"\0", b"")  # UTF-16 has zeros between its letters
    return queries.ask(calls.listed_peaks(table)) if PEAK_FILE_SUFFIX.search(content) else []


def _checked_split(split: Mapping[str, Any]) -> Json:
    """Return the import's option for a split that is given by shares or by chromosomes."""
    values = list(split.values())
    if split.keys() <= {"valid", "test"}:
        if all(isinstance(share, Real) and float(share) >= 0 for share in values) and sum(values) < 1:
            return {"shares": {name: float(share) for name, share in split.items()}}
        if all(isinstance(chromosomes, str | list | tuple) for chromosomes in values):
            return {"chromosomes": {name: _as_list(chromosomes) for name, chromosomes in split.items()}}
    raise InputError(
        f'split={split!r} must give "valid" and "test" shares that add up to less than 1, or lists of chromosomes.'
    )


def _as_list(chromosomes: Any) -> list[str]:
    return [chromosomes] if isinstance(chromosomes, str) else list(map(str, chromosomes))
