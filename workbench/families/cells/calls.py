"""What the kernel asks of workers about cells."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from workbench.data.calls import Files
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

EXPRESSION = "expression.h5"  # in the data's folder: the prepared matrix, in the user's own order
REFERENCE = "reference.npz"  # there too, for new cells: the integrated vectors of some of the model's own
INTEGRATED = "integrated.npy"  # in a checkpoint of a study
INTEGRATED_READER = "workbench.families.cells.worker.scores:IntegratedCells"


def digest_of(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]


class Groups(TypedDict):
    titles: list[str]
    codes: list[int]  # for each cell in the user's order, its place among the titles, or -1


@in_worker("importer")
def import_cells(files: Files, options: Json, output: Output) -> None: ...
@in_worker("queries")
def is_users_anndata(file: Path) -> bool: ...
@in_worker("queries")
def cell_names(graph: Path) -> ArrowTable: ...
@in_worker("queries")
def markers(model: ModelFiles, given: Groups | str | list[str], k: int) -> ArrowTable: ...
@in_worker("mixing")
def mixing(model: ModelFiles, column: str, clusters: Groups) -> ArrowTable: ...
@in_worker("mixing")
def advice_on_samples(model: ModelFiles) -> str: ...
@in_worker("queries")
def gene_metrics(model: ModelFiles) -> ArrowTable: ...
@in_worker("queries")
def cell_scores(model: ModelFiles, cells: list[str] | None, genes: list[str] | None) -> Matrix: ...
@in_worker("queries")
def barcode(model: ModelFiles, gene: str, column: str | None) -> ArrowTable: ...
@in_worker("queries")
def expression(graph: Path, genes: list[str]) -> ArrowTable: ...
