"""A GNN's settings with nothing left open: what its plan decides, and its trainer is given."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The help of `GNN` explains the fields."""

    model: str  # "custom" for a network of the user's own
    layers: int
    loaders: int  # processes that sample batches
    directed: bool
    lr: float
    lr_decay: bool
    seed: int
    split: str | None  # None leaves it to the worker to find the column, or to split at random
    hidden: int  # units in each hidden layer, over all heads
    heads: int | None  # only a GAT has them
    dropout: float
    weight_decay: float
    fanouts: Sequence[int] | None  # None for training on the full graph
    batch_size: int | None  # likewise
    epochs: int
    patience: int | None
    label: Sequence[str]  # the names of the columns to predict
