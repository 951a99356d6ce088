"""Declare the calls that the kernel makes to workers about a graph embedding. `in_worker` names where each body is."""

from dataclasses import dataclass
from pathlib import Path

from workbench.data.calls import Files, PlainName
from workbench.graphs.calls import PbgOptions
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

Triple = tuple[PlainName, str | None, PlainName]


@dataclass(frozen=True)
class Prediction:
    """The options of `model.predict`, which apply to each name that it is given."""

    side: str  # what is predicted: "head" or "tail"
    relation: str | None
    k: int
    exclude: list[str]  # the splits whose edges are left out of the answers
    marks_known: bool = False  # whether to add a column that marks the edges of the other splits
    among: list[PlainName] | None = None  # the candidates, if not all entities


@in_worker("evaluate.evaluation")
def evaluate(model: ModelFiles, split: str, data: Path | None) -> dict[str, float]: ...
@in_worker("evaluate.metrics")
def metrics(model: ModelFiles, split: str, k: int) -> Json: ...
@in_worker("evaluate.predictions")
def predict(model: ModelFiles, names: list[PlainName], request: Prediction) -> ArrowTable: ...
@in_worker("evaluate.queries")
def score(model: ModelFiles, triples: list[Triple], side: str, allows_unknown: bool) -> ArrowTable: ...
@in_worker("evaluate.queries")
def relations(model: ModelFiles, side: str) -> Matrix: ...
@in_worker("evaluate.paths")
def paths(model: ModelFiles, a: PlainName, b: PlainName, k: int) -> ArrowTable: ...
@in_worker("evaluate.queries")
def relations_at(graph: Path, name: PlainName, side: str) -> ArrowTable: ...
@in_worker("pbg_checkpoints")
def convert(source: Path, folders: dict[str, list[Path]], files: Files, options: PbgOptions, to: Output) -> None: ...
@in_worker("train.walks.trainer")
def compile_walks() -> None: ...
