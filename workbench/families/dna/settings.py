"""A SequenceCNN's settings with nothing left open: what its plan decides, and its trainer is given."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The help of `SequenceCNN` explains the fields. Each list has a value for each layer."""

    conv_filter_strides: Sequence[int]
    pool_op: str
    conv_dropouts: Sequence[float]
    hidden_dropouts: Sequence[float]
    reverse_complement: bool
    shift: int
    optimizer: str
    momentum: float
    beta1: float
    beta2: float
    weight_norm: float | None
    coef_l1: float
    coef_l2: float
    epochs: int
    patience: int | None
    lr: float
    lr_decay: bool
    seed: int
    conv_filters: Sequence[int]
    conv_filter_sizes: Sequence[int]
    pool_width: Sequence[int]
    hidden_units: Sequence[int]
    target_type: str
    batch_size: int
    length: int  # of the sequences, in bases
