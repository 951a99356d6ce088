"""What the kernel asks of workers about a run or a model of any family."""

from dataclasses import dataclass
from pathlib import Path

from workbench.data.calls import PlainName
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker


@dataclass(frozen=True)
class ModelFiles:
    data: Path
    folder: Path  # a checkpoint, an export, or a network's outputs
    root: Path  # the run's folder or the export's, which has what all epochs share
    reader: str  # the class that reads its vectors


@in_worker("training")
def train(family: str) -> None: ...
@in_worker("sweep")
def lead_sweep() -> None: ...
@in_worker("queries")
def vectors(model: ModelFiles, names: list[PlainName] | None, type_: str | None) -> Matrix: ...
@in_worker("queries")
def neighbors(model: ModelFiles, name: PlainName, k: int, type_: str | None) -> ArrowTable: ...
@in_worker("export")
def export(writer: str, model: ModelFiles, output: Output) -> None: ...
@in_worker("export")
def copy_model(model: ModelFiles, own: list[str], shared: list[str], data: list[str], output: Output) -> None: ...
@in_worker("maps.projector")
def project_run(map_: Path) -> None: ...
@in_worker("maps.whole_model")
def project_model(model: ModelFiles, map_: Path, points: int, clusters: Path) -> None: ...
@in_worker("maps.clusters")
def find_clusters(model: ModelFiles, k: int | None, file: Path) -> None: ...
@in_worker("maps.finding")
def find_unmapped(model: ModelFiles, points: Path, text: str, clusters: Path | None) -> ArrowTable: ...
@in_worker("comparing")
def compare(first: ModelFiles, second: ModelFiles, k: int, output: Output) -> None: ...
@in_worker("maps.layout")
def compile_umap(counts: list[int]) -> None: ...
