"""The calls that the kernel makes to workers about cells, and the names that both sides use.

Each call's body is in the module of `worker/` that its decorator names.

A study is data whose cells come in batches, such as donors.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from workbench.data.calls import Files
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

EXPRESSION = "expression.h5"  # in the data's folder: the prepared matrix, in the order of the user's data
REFERENCE = "reference.npz"  # in the folder of new cells for `model.embed`: that model's integrated vectors
INTEGRATED = "integrated.npy"  # in a study's checkpoint: the cells' vectors with batch effects removed
INTEGRATED_READER = "workbench.families.cells.worker.scores:IntegratedCells"
SELECTION = "selection"  # the name of the one group that a mask or a list of cells makes


def digest_of(names: Iterable[str]) -> str:
    """Return a short hash of these names in this order."""
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]


class Groups(TypedDict):
    """An assignment of cells to named groups."""

    names: list[str]
    codes: list[int]  # for each cell in the user's order, the index of its group in `names`, or -1


@in_worker("importer")
def import_cells(files: Files, options: Json, output: Output) -> None:
    """Import count matrices as a graph of cells and genes."""


@in_worker("queries")
def is_users_anndata(file: Path) -> bool:
    """Return whether a file is AnnData that the workbench did not export."""


@in_worker("queries")
def cell_names(data: Path) -> ArrowTable:
    """Return a table with the `name` of each cell."""


@in_worker("queries")
def features(data: Path, names: list[str]) -> list[list[str]]:
    """Return the type and the name of each of these genes, peaks or proteins."""


@in_worker("queries")
def markers(model: ModelFiles, given: Groups | str | list[str], k: int) -> ArrowTable:
    """Return the top-k marker genes of each group of cells."""


@in_worker("baselines")
def baselines(model: ModelFiles, column: str | None) -> dict[str, dict[str, float]]:
    """Return, by method and then by column of the metadata, how often the cells' neighbours predict their class."""


@in_worker("mixing")
def mixing(model: ModelFiles, column: str, clusters: Groups) -> ArrowTable:
    """Return how well each cluster mixes the batches that `column` gives, and its largest batch."""


@in_worker("mixing")
def advice_on_samples(model: ModelFiles) -> str:
    """Return advice to integrate if the cells cluster by sample, or else an empty string."""


@in_worker("queries")
def gene_metrics(model: ModelFiles) -> ArrowTable:
    """Return a row for each gene, with metrics of how specific it is to some cells."""


@in_worker("queries")
def cell_scores(model: ModelFiles, cells: list[str] | None, genes: list[str] | None) -> Matrix:
    """Return [cells, genes]: the share of each cell's expression that the model expects of each gene."""


@in_worker("queries")
def barcode(model: ModelFiles, gene: str, column: str | None) -> ArrowTable:
    """Return a gene's softmax over the cells, from the highest down, for SIMBA's barcode plot."""


@in_worker("queries")
def expression(data: Path, genes: list[str]) -> ArrowTable:
    """Return the preprocessed expression of these genes, with a row for each cell."""
