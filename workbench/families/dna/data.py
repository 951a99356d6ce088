"""Imported DNA sequences: the reader and the handle."""

import os
import re
import warnings
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench import extras
from workbench.data import sources
from workbench.data.dataset import Dataset
from workbench.data.importing import Import
from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.io.questions import Offer, question
from workbench.jobs import queries
from workbench.jobs.tasks import task
from workbench.store.files import Json, PathLike, user_path
from workbench.units import MB, counted, parse_memory, whole_number

if TYPE_CHECKING:
    import pandas as pd

NAMES_PEAKS = re.compile(rf"\.({calls.LISTED_SUFFIXES})\b".encode(), re.IGNORECASE)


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
        """The number of bases in each."""
        return self._facts["length"]

    @property
    def targets(self) -> list[str]:
        """The names of what is to be predicted."""
        return list(self._facts["targets"])

    @property
    def num_sequences(self) -> dict[str, int]:
        """The number in each split that has any."""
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
    cap, encoding = parse_memory(memory), sources.checked_encoding(encoding)
    options = calls.SequenceOptions(length=length if length is None else whole_number("length", length, 1), split=None)
    options["encoding"] = encoding
    with task("The import") as job:
        files = {"source": [sources.gather_one(source, "source", job.folder.inputs)]}
        if peaks := list(targets.items()) if isinstance(targets, Mapping) else _listed_peaks(targets, encoding):
            extras.require("dna", "Reading a genome")
            options["peaks"] = [str(name) for name, _ in peaks]
            beds = enumerate(bed for _, bed in peaks)
            files["peaks"] = [sources.gather_one(bed, f"peaks {n}", job.folder.inputs) for n, bed in beds]
        elif targets is not None:
            files["targets"] = [_one_table(targets, job.folder.inputs)]
        if isinstance(split, Mapping):
            options["split"] = _checked_split(split)
        elif split is not None:
            files["split"] = [sources.gather_one(split, "split", job.folder.inputs)]
        options["name"] = sources.name_of(files["source"][0])
        return Sequences._imported(job, Import("import_sequences", calls.import_sequences, files, options, cap))


def _listed_peaks(targets: object, encoding: str | None) -> list[tuple[str, Any]]:
    """The labels and paths in Basset's list. A worker is asked only about a small file that names such a path."""
    path = user_path(targets) if isinstance(targets, str | os.PathLike) else None
    if not (path and path.is_file() and path.stat().st_size <= MB):
        return []
    if not NAMES_PEAKS.search(path.read_bytes().replace(b"\0", b"")):
        return []
    found = queries.ask(calls.listed_peaks(path, encoding))
    for text in found["warnings"] if found["peaks"] else []:
        warnings.warn(text, stacklevel=3)
    return found["peaks"]


def _one_table(targets: Any, inputs: Path) -> Json:
    first, *others = files = sources.gather(targets, "targets", inputs)
    if others:
        stems = [file["label"].partition(".")[0] for file in files]
        paths = [file["path"] for file in files]
        named = dict(zip(stems if len(set(stems)) == len(stems) else paths, paths, strict=True))
        problem = f"targets= takes one table, and {len(files)} files match. Files of peaks need a name each."
        raise InputError(question(problem, [], [Offer("a target for each file of peaks", {"targets": named})]))
    return {**first, "as_given": str(targets) if isinstance(targets, str | os.PathLike) else first["path"]}


def _checked_split(split: Mapping[str, Any]) -> Json:
    values = list(split.values())
    if split.keys() <= {"valid", "test"}:
        if all(isinstance(share, Real) and float(share) >= 0 for share in values) and sum(values) < 1:
            return {"shares": {name: float(share) for name, share in split.items()}}
        if all(isinstance(names, str | list | tuple) for names in values):
            return {"chromosomes": {n: [v] if isinstance(v, str) else list(map(str, v)) for n, v in split.items()}}
    raise InputError(
        f'split={split!r} must give "valid" and "test" shares that add up to less than 1, or lists of chromosomes.'
    )
