"""What the kernel asks of workers about maps.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from pathlib import Path

from workbench.data.calls import PlainName
from workbench.jobs.calls import ArrowTable, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.models.labels import Labels


@in_worker("projector")
def project_run(map_: Path) -> None:
    """Compute UMAP layouts of the vectors that a run has recorded in this map folder."""


@in_worker("whole_model")
def project_model(model: ModelFiles, map_: Path, points: int, clusters: Path) -> None:
    """Lay out this many of a finished model's entities, into a map folder."""


@in_worker("search")
def find_unmapped(model: ModelFiles, points: Path, text: str, clusters: Path | None, labels: Labels) -> ArrowTable:
    """Find entities that match `text` and are missing from a map that shows only a sample."""


@in_worker("search")
def locate(model: ModelFiles, points: Path, entities: list[int], clusters: Path | None) -> ArrowTable:
    """Describe entities that a sampled map lacks, with the points on it that they lie nearest to."""


@in_worker("search")
def describe(data: Path, entities: list[int]) -> ArrowTable:
    """Return the names and metadata of these entities, as a map's table of points has them."""


@in_worker("search")
def find_entities(data: Path, names: list[PlainName]) -> ArrowTable:
    """Return the number of the entity that each name or display name stands for."""


@in_worker("search")
def known_names(data: Path, names: list[str]) -> ArrowTable:
    """Return those of the names that some entity has."""


@in_worker("search")
def nearest_mapped(model: ModelFiles, points: Path, vectors: Path) -> ArrowTable:
    """Return the `row` and `distance` of the few points of a map that are nearest to each vector in an .npy file."""


@in_worker("comparison")
def compare(first: ModelFiles, second: ModelFiles, k: int, output: Output) -> None:
    """Compare two models by the k nearest neighbours of each name that both have."""


@in_worker("layout")
def compile_umap(counts: list[int]) -> None:
    """Lay out these numbers of random points, so that UMAP's compiled code is cached."""
