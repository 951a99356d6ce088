"""Declare the calls that the kernel makes to workers about a graph embedding. `in_worker` names where each body is."""

from dataclasses import dataclass
from pathlib import Path

from workbench.data.calls import Files, PlainName
from workbench.graphs.calls import PbgOptions
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

Triple = tuple[PlainName, str | None, PlainName]  # head, relation if one is given, tail
EMBEDS = "embeds"  # the key that marks the plan of a run of `model.embed`. It has the folder of that model's run


@dataclass(frozen=True)
class Prediction:
    """The options of `model.predict`, which apply to each name that it is given."""

    side: str  # what is predicted: "head" or "tail"
    relation: str | None
    k: int
    exclude: list[str]  # the splits whose edges are left out of the answers
    marks_known: bool = False  # whether to add a column that marks the edges of the other splits
    among: list[PlainName] | None = None  # the candidates, if not all entities


@dataclass(frozen=True)
class SplitFiles:
    """Where a worker finds a graph's splits as one model sees them."""

    graph: Path
    holdout: Path | None = None  # the file of the training edges that the run held out
    checkpoint: Path | None = None  # which records any edges that an earlier model had trained on


@in_worker("evaluate.evaluation")
def evaluate(model: ModelFiles, split: str, data: Path | None) -> dict[str, float]:
    """Return link prediction metrics on a split of the model's graph or, if given, of the graph in `data`."""


@in_worker("evaluate.metrics")
def metrics(model: ModelFiles, split: str, k: int) -> Json:
    """Return the ranking metrics of a split, broken down by relation and by degree."""


@in_worker("evaluate.baselines")
def baselines(files: SplitFiles, split: str, k: int) -> dict[str, dict[str, list[float]]]:
    """Return the `BASELINE_SUMS` of each method that suits the graph, for each side."""


@in_worker("evaluate.query_vectors")
def query_vectors(model: ModelFiles, names: list[PlainName], relation: str | None, side: str, exact: bool) -> Matrix:
    """Return a vector for each name, to look for the answers on `side` with."""


@in_worker("evaluate.predictions")
def predict(model: ModelFiles, names: list[PlainName], request: Prediction) -> ArrowTable:
    """Return the top-k answers for each name."""


@in_worker("evaluate.queries")
def score(model: ModelFiles, triples: list[Triple], side: str, allows_unknown: bool) -> ArrowTable:
    """Score each triple. With `allows_unknown`, an unknown or untrained name gives NaN and not an error."""


@in_worker("evaluate.queries")
def relations(model: ModelFiles, side: str) -> Matrix:
    """Return a row with the parameters of each relation's operator."""


@in_worker("evaluate.paths")
def paths(model: ModelFiles, a: PlainName, b: PlainName, k: int) -> ArrowTable:
    """Return up to k short paths between two entities, along training edges."""


@in_worker("evaluate.queries")
def relations_at(graph: Path, name: PlainName, side: str) -> ArrowTable:
    """List the relations in which the head or tail (`side`) can be predicted for an entity, with its edge counts."""


@in_worker("embed.extending")
def extend_graph(model: ModelFiles, new: Path, output: Output) -> None:
    """Write a model's graph with the edges and entities of the graph `new` added."""


@in_worker("pbg_checkpoints")
def convert(source: Path, folders: dict[str, list[Path]], files: Files, options: PbgOptions, to: Output) -> None:
    """Convert a PyTorch-BigGraph checkpoint, whose version file is `source`, to an exported model."""


@in_worker("train.walks.trainer")
def compile_walks() -> None:
    """Compile DeepWalk's code ahead of time, so that it is cached."""
