"""What the kernel asks of workers about cells."""

from pathlib import Path

from workbench.data.calls import Files
from workbench.files import Json
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles

EXPRESSION = "expression.h5"  # in the data's folder: the prepared matrix, in the user's own order


@in_worker("importer")
def import_cells(files: Files, options: Json, output: Output) -> None: ...
@in_worker("queries")
def markers(model: ModelFiles, column: str | None, cells: list[str] | None, k: int) -> ArrowTable: ...
@in_worker("queries")
def gene_metrics(model: ModelFiles) -> ArrowTable: ...
@in_worker("queries")
def cell_scores(model: ModelFiles, cells: list[str] | None, genes: list[str] | None) -> Matrix: ...
@in_worker("queries")
def barcode(model: ModelFiles, gene: str, column: str | None) -> ArrowTable: ...
@in_worker("queries")
def expression(graph: Path, genes: list[str]) -> ArrowTable: ...
