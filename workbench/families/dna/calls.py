"""The calls that the kernel makes to workers about DNA, and the names that both sides use.

Each call's body is in the module of `worker/` that its decorator names. `outputs` are the vectors and predictions that
`infer` has stored for some data, and `training_data` is the data that the model was trained on.
"""

from pathlib import Path
from typing import TypedDict

from workbench.data.calls import Files
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

PEAK_SUFFIXES = "bed[3-6]?|narrowPeak|broadPeak|gappedPeak|peaks?"
LISTED_SUFFIXES = f"{PEAK_SUFFIXES}|xls|gff3?|txt|tsv|csv"  # of the files that a list of peak files may name
WARNINGS = b"warnings"  # the key in a table's metadata for the warnings from reading a user's files, as JSON


class SequenceOptions(TypedDict, total=False):
    length: int | None
    split: Json | None
    peaks: list[str]
    name: str
    encoding: str | None


@in_worker("importer")
def import_sequences(files: Files, options: SequenceOptions, output: Output) -> None: ...
@in_worker("readers.peak_lists")
def listed_peaks(path: Path, encoding: str | None) -> Json: ...
@in_worker("queries")
def table(path: Path, split: str) -> ArrowTable: ...
@in_worker("queries")
def predictions(outputs: ModelFiles) -> Matrix: ...
@in_worker("queries")
def target_metrics(training_data: Path, outputs: ModelFiles, split: str) -> ArrowTable: ...
@in_worker("queries")
def gc_metrics(training_data: Path, data: Path, split: str, is_binary: bool) -> ArrowTable: ...
@in_worker("queries")
def target_curves(training_data: Path, outputs: ModelFiles, split: str) -> ArrowTable: ...
@in_worker("inference")
def infer(model: ModelFiles, output: Output) -> None: ...
@in_worker("inference")
def predict(model: ModelFiles, given: list[str]) -> Matrix: ...
@in_worker("inference")
def mutagenesis(model: ModelFiles, sequence: str, target: str | None) -> ArrowTable: ...
@in_worker("variants")
def variants(model: ModelFiles, vcf: Path, genome: Path, encoding: str | None) -> ArrowTable: ...
@in_worker("motifs")
def filters(model: ModelFiles) -> list[list[list[float]]]: ...
@in_worker("motifs")
def motifs(model: ModelFiles, database: Path | None, encoding: str | None) -> ArrowTable: ...
