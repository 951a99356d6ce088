"""`wb.read_sequences`, which imports DNA sequences in a worker, and the handle that it returns."""

import os
import re
import warnings
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench import extras
from workbench.data.dataset import Dataset
from workbench.data.importing import Import
from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.io import sources
from workbench.io.questions import Offer, Question
from workbench.jobs import queries
from workbench.jobs.tasks import task
from workbench.store.files import Json, PathLike, user_path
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
    split: Any = None,
    length: int | None = None,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> Sequences:
    """Import DNA sequences with their targets. Display the result to see how they were read.

    source: Basset's HDF5, a FASTA file of sequences, a genome's FASTA file, or a table with a column of sequences.
    targets: for sequences, a table with a row for each, and a column for each target or one of classes. For a genome,
        a dict from each target's name to its peaks, or Basset's file that lists them. A table of sequences may
        have its own. Without any, all are for testing.
    split: a table of names and "train", "valid" or "test"; or shares, as in {"valid": 0.1, "test": 0.1}, which
        is the default; or chromosomes, as in {"valid": ["chr8"], "test": ["chr9", "chr10"]}. Copies, on either
        strand, and windows that overlap are never in two splits.
    length: to which all are trimmed or padded about their centre. By default the commonest, or 600 for peaks.
    encoding: of the text files, such as "cp1250". By default UTF-8, UTF-16 or Western European.
    memory: a cap for the import, such as "2GB".

    >>> with open("two.fa", "w") as file:
    ...     print(">a", "ACGTACGT", ">b", "GGATCCAT", sep="\\n", file=file)
    >>> wb.read_sequences("two.fa").length
    8
    """
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "columns")):
        raise InputError(
            f"read_sequences takes the path of an HDF5 or FASTA file, or a table, and got {type(source).__name__}."
        )
    memory_cap = parse_memory(memory)
    encoding = sources.checked_encoding(encoding)
    if length is not None:
        length = whole_number("length", length, 1)
    options = calls.SequenceOptions(length=length, split=None, encoding=encoding)
    with task("The import") as job:
        inputs = job.folder.inputs
        files = {"source": [sources.gather_one(source, "source", inputs)]}
        peaks = list(targets.items()) if isinstance(targets, Mapping) else _listed_peaks(targets, encoding)
        if peaks:
            extras.require("dna", "Reading a genome")
            options["peaks"] = [str(name) for name, _ in peaks]
            files["peaks"] = [sources.gather_one(bed, f"peaks {n}", inputs) for n, (_, bed) in enumerate(peaks)]
        elif targets is not None:
            files["targets"] = [_table_of_targets(targets, inputs)]
        if isinstance(split, Mapping):
            options["split"] = _checked_split(split)
        elif split is not None:
            files["split"] = [sources.gather_one(split, "split", inputs)]
        options["name"] = sources.name_of(files["source"][0])
        return Sequences._imported(job, Import("import_sequences", calls.import_sequences, files, options, memory_cap))


def _listed_peaks(targets: object, encoding: str | None) -> list[tuple[str, Any]]:
    """Return the names and paths in Basset's list of peak files, or nothing if `targets` is no such list.

    A worker is asked only about a small file that mentions the suffix of a peak file.
    """
    if not isinstance(targets, str | os.PathLike):
        return []
    path = user_path(targets)
    if not path.is_file() or path.stat().st_size > MB:
        return []
    if not PEAK_FILE_SUFFIX.search(path.read_bytes().replace(b"\0", b"")):  # UTF-16 has zeros between its letters
        return []
    listed = queries.ask(calls.listed_peaks(path, encoding))
    if listed["peaks"]:
        for text in listed["warnings"]:
            warnings.warn(text, stacklevel=3)
    return listed["peaks"]


def _table_of_targets(targets: Any, inputs: Path) -> Json:
    """Describe the one file of targets for the worker.

    If a pattern matches several files, raise an InputError that shows how to read them as peaks.
    """
    files = sources.gather(targets, "targets", inputs)
    if len(files) > 1:
        paths = [file["path"] for file in files]
        stems = [file["label"].partition(".")[0] for file in files]
        names = stems if len(set(stems)) == len(stems) else paths
        offer = Offer("a target for each file of peaks", {"targets": dict(zip(names, paths, strict=True))})
        problem = f"targets= takes one table, and {len(files)} files match. Files of peaks need a name each."
        raise Question(problem, [offer])
    (file,) = files
    as_given = str(targets) if isinstance(targets, str | os.PathLike) else file["path"]
    return {**file, "as_given": as_given}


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
