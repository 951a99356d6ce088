"""What the kernel asks of workers about a run or a model of any family.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from dataclasses import dataclass, field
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
    reader: str  # "module:class" that reads its vectors
    labels: Path | None = field(default=None, repr=False)  # for an export: the folder of the user's labels


@in_worker("training")
def train(family: str) -> None:
    """Run the trainer of a family, which is named as in its entry point: "module:FAMILY"."""


@in_worker("queries")
def vectors(model: ModelFiles, names: list[PlainName] | None, type_: str | None) -> Matrix:
    """Return the vectors of the named entities; or else of all, or of all of one type."""


@in_worker("neighbors")
def neighbors(model: ModelFiles, given: list[PlainName] | Path, k: int, type_: str | None) -> ArrowTable:
    """Return the k nearest to each name, or to each row of an .npy file, with the numbers of `query` and entity."""


@in_worker("export")
def export(writer: str, model: ModelFiles, output: Output) -> None:
    """Write a model in one format. `writer` names the function that does it, as "module:function"."""


@in_worker("export")
def copy_model(model: ModelFiles, own: list[str], shared: list[str], data: list[str], output: Output) -> None:
    """Copy a model into a folder. The lists name its files: of the checkpoint, of the run and of the data."""


@in_worker("clusters", package="workbench.maps")
def find_clusters(model: ModelFiles, k: int | None, file: Path) -> None:
    """Cluster a model's vectors, into k clusters if that is given, and write the result to `file`."""


@in_worker("queries.duplicates", package="workbench.maps")
def find_duplicates(model: ModelFiles, threshold: float | None, result: Path) -> None:
    """Write an .npz file of the `entities` that have a near copy, and of their `groups`."""


@in_worker("queries.classes", package="workbench.maps")
def find_suspects(model: ModelFiles, classes: Path, result: Path) -> None:
    """Write an .npz file of the labelled `entities`, with the class `suggested` for each and its `scores`.

    classes: an .npy file with the number of each entity's class, or -1.
    """


@in_worker("queries.classes", package="workbench.maps")
def classify(model: ModelFiles, classes: Path, new: ModelFiles | Path, result: Path) -> None:
    """Write an .npz file of the `classes`, or -1, and the `confidences` of the `rows` of a model or an .npy file."""


@in_worker("queries")
def share_a_space(model: ModelFiles, other: ModelFiles) -> bool:
    """Return whether the entities of some type that two models both have, have the same vectors in both."""
