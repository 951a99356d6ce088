"""`wb.read_sequences`, which imports DNA sequences in a worker, and the handle that it returns."""

import os
import re
import reprlib
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from numbers import Real
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

from workbench import extras
from workbench.data.dataset import Dataset
from workbench.data.importing import Import
from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.families.dna.arguments import as_list, listed_columns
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
        have its own. With no targets and no split, all are for testing. Any table may be a `wb.table`.
    columns: the columns to predict, by name or by position from 0. By default all that hold targets; [] for none.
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
    if isinstance(targets, Mapping) and not any(map(_may_be_peaks, targets.values())):
        raise InputError(
            f'targets={reprlib.repr(targets)} must give each target its peaks, as in {{"name": "peaks.bed"}}. For a '
            "dict of each sequence's value, or of columns, pass targets=wb.table(your_dict)."
        )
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
        side_table = partial(_side_table, inputs=job.folder.inputs, shared=checked_options(encoding=encoding))
        files = {"source": [sources.gather_one(source, "source", job.folder.inputs, source_options)]}
        peaks = list(targets.items()) if isinstance(targets, Mapping) else []
        if targets is not None and not peaks:
            table = side_table(targets, "targets")
            if not (peaks := _listed_peaks(table)):
                files["targets"] = [table]
        if peaks:
            extras.require("dna", "Reading a genome")
            options["peaks"] = [str(name) for name, _ in peaks]
            files["peaks"] = [side_table(given, "targets") for _, given in peaks]
        if split is not None and not isinstance(split, Mapping):
            files["split"] = [side_table(split, "split")]
        options["name"] = sources.name_of(files["source"][0])
        return Sequences._imported(job, Import("import_sequences", calls.import_sequences, files, options, memory_cap))


def _side_table(given: Any, argument: str, inputs: Path, shared: TableOptions) -> Source:
    """Describe one table, with the call's options beneath its own. Offer to read several files of targets as peaks."""
    inputs.mkdir(exist_ok=True)
    is_list = isinstance(given, list | tuple) and any(isinstance(one, SideTable) for one in given)
    # Each gets a folder, since several tables may be in memory.
    parts = (sources.gather(one, argument, Path(mkdtemp(dir=inputs))) for one in (given if is_list else [given]))
    files = sources.merge_shards(list(chain(*parts)))
    if len(files) == 1:
        return files[0] | {"options": shared | files[0]["options"]}
    stems = [file["label"].partition(".")[0] for file in files]
    names = stems if len(set(stems)) == len(stems) else [file["path"] for file in files]
    entries = (calls.as_given(file | {"given": file["path"]}) for file in files)
    offer = Offer("a target for each file of peaks", {"targets": dict(zip(names, entries, strict=True))})
    raise Question(f"{argument}= takes one table, not {len(files)}.", [offer] if argument == "targets" else [])


def _may_be_peaks(given: Any) -> bool:
    """Return whether this is a table, or is spelt like a path, as opposed to a sequence's number or class."""
    first = given[0] if isinstance(given, list | tuple) and given else given
    if isinstance(first, str):
        return os.path.exists(first) or bool(re.search(r"[/*]|\.[A-Za-z]", first))  # noqa: PTH110
    return isinstance(first, os.PathLike | SideTable | Mapping | list | tuple) or is_table(first)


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
            return {"chromosomes": {name: list(map(str, as_list(given))) for name, given in split.items()}}
    raise InputError(
        f'split={reprlib.repr(split)} must give "valid" and "test" shares that add up to less than 1, or lists of '
        "chromosomes. For a dict of each sequence's split, pass split=wb.table(your_dict)."
    )
