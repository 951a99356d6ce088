"""A SequenceCNN's settings with every default filled in, as its plan decides them and its trainer gets them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

AUGMENTATIONS = ("reverse_complement", "shift")
SHIFT = 3  # bases, where shifts do no harm


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The help of `SequenceCNN` explains the fields. Each list has a value for each layer."""

    conv_filter_strides: Sequence[int]
    pool_op: str
    conv_dropouts: Sequence[float]
    hidden_dropouts: Sequence[float]
    # The plan may leave these two as None, for the trainer to choose.
    reverse_complement: bool | None  # train on either strand, and predict the mean of both
    shift: int | None  # training sequences move by up to this many bases
    optimizer: str
    momentum: float  # RMSprop's decay of squared gradients
    beta1: float
    beta2: float
    weight_norm: float | None  # the largest norm that a unit's weights may have
    coef_l1: float
    coef_l2: float
    epochs: int
    patience: int | None
    lr: float
    lr_decay: bool  # the learning rate falls linearly over the epochs
    seed: int
    conv_filters: Sequence[int]
    conv_filter_sizes: Sequence[int]
    pool_width: Sequence[int]
    hidden_units: Sequence[int]
    target_type: str  # "binary", "positive" or "continuous"
    batch_size: int
    length: int  # of the sequences, in bases
    reasons: dict[str, str] = field(default_factory=dict)  # for the settings that the trainer chooses
