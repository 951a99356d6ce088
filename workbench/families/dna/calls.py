"""The calls that the kernel makes to workers about DNA, and the names that both sides use.

Each call's body is in the module of `worker/` that its decorator names. `outputs` are the vectors and predictions that
`infer` has stored for some data, and `training_data` is the data that the model was trained on.
"""

from pathlib import Path
from typing import TypedDict

from workbench.data.calls import Files
from workbench.io.options import SideTable
from workbench.io.source import Source
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

PEAK_SUFFIXES = "bed[3-6]?|narrowPeak|broadPeak|gappedPeak|peaks?"
LISTED_SUFFIXES = f"{PEAK_SUFFIXES}|xls|gff3?|txt|tsv|csv"  # of the files that a list of peak files may name
WARNINGS = b"warnings"  # the key in a table's metadata for the warnings from reading a user's files, as JSON


class SequenceOptions(TypedDict, total=False):
    """The arguments of `read_sequences` that are no files."""

    length: int | None
    split: Json | None
    columns: list[str | int] | None
    classes: str | int | None
    one_based: bool | None
    peaks: list[str]  # the target of each file of peaks
    name: str


def as_given(source: Source) -> str | SideTable:
    """Return a side table as an offer writes it: its path, or a `wb.table` if it has options or is in memory."""
    path = None if "form" in source else source.get("given", source["path"])
    return path if path and not source["options"] else SideTable(path, source["options"])


@in_worker("importer")
def import_sequences(files: Files, options: SequenceOptions, output: Output) -> None:
    """Import DNA sequences with their targets."""


@in_worker("readers.peak_lists")
def listed_peaks(source: Source) -> list[list[str]]:
    """Return the names and paths in Basset's list of peak files, or nothing if this is no such list."""


@in_worker("queries")
def table(path: Path, split: str) -> ArrowTable:
    """Return the name, text and targets of each sequence in a split."""


@in_worker("queries")
def predictions(outputs: ModelFiles) -> Matrix:
    """Return the stored predictions, as [sequences, targets]."""


@in_worker("queries")
def target_metrics(training_data: Path, outputs: ModelFiles, split: str) -> ArrowTable:
    """Return a row of metrics for each target."""


@in_worker("queries")
def baseline_metrics(training_data: Path, data: Path, split: str, is_binary: bool) -> ArrowTable:
    """Return, for each target, the AUC or Pearson's r of a linear model, and that of GC content alone."""


@in_worker("queries")
def target_curves(training_data: Path, outputs: ModelFiles, split: str) -> ArrowTable:
    """Return the ROC and precision-recall curves of each target that has both classes."""


@in_worker("inference")
def infer(model: ModelFiles, output: Output) -> None:
    """Store the hidden vector and the predictions of every sequence in the data."""


@in_worker("inference")
def predict(model: ModelFiles, given: list[str]) -> Matrix:
    """Return a row of predictions for each given sequence, or name of a sequence."""


@in_worker("inference")
def mutagenesis(model: ModelFiles, sequence: str, target: str | None) -> ArrowTable:
    """Return how one target's prediction changes with each base at each position."""


@in_worker("variants")
def variants(model: ModelFiles, vcf: Source, genome: Source) -> ArrowTable:
    """Return the predicted effect of each alternative allele in a VCF file on each target."""


@in_worker("motifs")
def filters(model: ModelFiles) -> list[list[list[float]]]:
    """Return the [width, 4] position probability matrix of each first-layer filter."""


@in_worker("motifs")
def motifs(model: ModelFiles, database: Source | None) -> ArrowTable:
    """Return a row for each filter, with its best match in the database of motifs, if one is given."""
