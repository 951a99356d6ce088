"""What the kernel asks of workers about a run or a model of any family.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from dataclasses import dataclass
from pathlib import Path

from workbench.data.calls import PlainName
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker


@dataclass(frozen=True)
class ModelFiles:
    """Where a worker finds a model."""

    data: Path  # the imported data that it was trained on, or is applied to
    folder: Path  # a checkpoint, an export, or a network's outputs
    root: Path  # the run's folder or the export's, which has what all epochs share
    reader: str  # the class that reads its vectors


@in_worker("training")
def train(family: str) -> None: ...
@in_worker("queries")
def vectors(model: ModelFiles, names: list[PlainName] | None, type_: str | None) -> Matrix: ...
@in_worker("queries")
def neighbors(model: ModelFiles, name: PlainName, k: int, type_: str | None) -> ArrowTable: ...
@in_worker("export")
def export(writer: str, model: ModelFiles, output: Output) -> None: ...
@in_worker("export")
def copy_model(model: ModelFiles, own: list[str], shared: list[str], data: list[str], output: Output) -> None: ...
@in_worker("clusters", package="workbench.maps")
def find_clusters(model: ModelFiles, k: int | None, file: Path) -> None: ...
