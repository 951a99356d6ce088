"""What the kernel asks of workers about DNA. `outputs` are those that `infer` has stored."""

from pathlib import Path
from typing import TypedDict

from workbench.data.calls import Files
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

PEAK_SUFFIXES = "bed[3-6]?|narrowPeak|broadPeak|gappedPeak|peaks?"
LISTED_SUFFIXES = f"{PEAK_SUFFIXES}|xls|gff3?|txt|tsv|csv"  # of the files in a list of them
WARNINGS = b"warnings"  # where a table that was made from a file has those of its reader, as JSON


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
def target_metrics(trained: Path, outputs: ModelFiles, split: str) -> ArrowTable: ...
@in_worker("queries")
def gc_metrics(trained: Path, data: Path, split: str, is_binary: bool) -> ArrowTable: ...
@in_worker("queries")
def target_curves(trained: Path, outputs: ModelFiles, split: str) -> ArrowTable: ...
@in_worker("inference")
def infer(model: ModelFiles, output: Output) -> None: ...
@in_worker("inference")
def predict(model: ModelFiles, given: list[str]) -> Matrix: ...
@in_worker("inference")
def mutagenesis(model: ModelFiles, sequence: str, target: str | None) -> ArrowTable: ...
@in_worker("inference")
def variants(model: ModelFiles, vcf: Path, genome: Path, encoding: str | None) -> ArrowTable: ...
@in_worker("motifs")
def filters(model: ModelFiles) -> list[list[list[float]]]: ...
@in_worker("motifs")
def motifs(model: ModelFiles, database: Path | None, encoding: str | None) -> ArrowTable: ...
