"""What the kernel asks of workers about maps.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from pathlib import Path

from workbench.jobs.calls import ArrowTable, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles


@in_worker("projector")
def project_run(map_: Path) -> None:
    """Compute UMAP layouts of the vectors that a run has recorded in this map folder."""


@in_worker("whole_model")
def project_model(model: ModelFiles, map_: Path, points: int, clusters: Path) -> None:
    """Lay out this many of a finished model's entities, into a map folder."""


@in_worker("search")
def find_unmapped(model: ModelFiles, points: Path, text: str, clusters: Path | None) -> ArrowTable:
    """Find entities that match `text` and are missing from a map that shows only a sample."""


@in_worker("comparison")
def compare(first: ModelFiles, second: ModelFiles, k: int, output: Output) -> None:
    """Compare two models by the k nearest neighbours of each name that both have."""


@in_worker("layout")
def compile_umap(counts: list[int]) -> None:
    """Lay out these numbers of random points, so that UMAP's compiled code is cached."""
