"""A GNN's settings with nothing left open: what its plan decides, and its trainer is given. `GNN` explains them."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.units import MB

BASE_MEMORY = 500 * MB
FEW_NODES = 50_000  # up to here a graph counts as small
REGRESSION_NODES = 500  # the most training nodes, and validation nodes, to which the weights of paths are fitted
ENCODING = "encoding.npz"  # in a run's folder: how each type's inputs are made


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    model: str  # "custom" for a network of the user's own
    layers: int
    directed: bool
    lr: float
    lr_decay: bool
    seed: int
    hidden: int  # units in each hidden layer, over all heads
    heads: int | None  # only a GAT has them
    dropout: float
    weight_decay: float
    epochs: int
    patience: int | None


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    """Of a node classifier."""

    loaders: int  # processes that sample batches
    split: str | None  # None leaves it to the worker to find the column, or to split at random
    fanouts: Sequence[int] | None  # None for training on the full graph
    batch_size: int | None  # likewise
    label: Sequence[str]  # the names of the columns to predict
    most_paths: int | None = None  # for the model "paths"
    width: int | None = None  # the most columns that are averaged along each of them


@dataclass(frozen=True, kw_only=True)
class LinkSettings(CommonSettings):
    """Of a link predictor."""

    task: str
    batch_size: int  # edges in the loss of a step
    holdout: int  # training edges that are set aside for validation


def steps_that_fit(num_nodes: int) -> int:
    """Return how many directions of relations paths may tell apart. Each takes an index over the nodes."""
    return max(32, 2**24 // num_nodes)
