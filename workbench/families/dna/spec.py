"""The settings of a convolutional network on DNA, as a user gives them. The names are Basset's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from workbench.errors import SpecError, suggest
from workbench.files import Json, PathLike, user_path
from workbench.networks import EPOCHS, LR, LR_DECAY, PATIENCE, SEED
from workbench.rules import Rule, Spec, setting

# The setting that counts the layers, and the others that have a value for each.
PER_LAYER = {
    "conv_filters": ("conv_filter_sizes", "conv_filter_strides", "pool_width", "conv_dropouts"),
    "hidden_units": ("hidden_dropouts",),
}
RENAMED = {"learning_rate": "lr", "optimization": "optimizer"}
BASSET_DEFAULTS = {
    "pool_width": 1,
    "conv_dropouts": 0,
    "hidden_units": 500,
    "hidden_dropouts": 0,
    "batch_size": 128,
    "optimizer": "rmsprop",
    "lr": 0.002,
    "weight_norm": 10,
    "reverse_complement": False,
    "shift": 0,
    "lr_decay": False,
    "epochs": 1000,
    "patience": 10,
}


@dataclass(frozen=True, repr=False, kw_only=True)
class SequenceCNN(Spec):
    """Settings for Basset's kind of network. Those left as None are chosen from the data: see `run.settings`.

    A setting that has a value for each layer also takes one value for all.
    """

    conv_filters: Sequence[int] | None = setting(Rule("Filters in each convolution", int, 1, listed=True))
    conv_filter_sizes: Sequence[int] | None = setting(Rule("Their widths", int, 1, listed=True))
    conv_filter_strides: Sequence[int] | None = setting(Rule("Their strides", int, 1, listed=True))
    pool_width: Sequence[int] | None = setting(Rule("Of the pooling after each", int, 1, listed=True))
    pool_op: str | None = setting(Rule("The kind of pooling", words=("max", "mean")))
    conv_dropouts: Sequence[float] | None = setting(Rule("Dropout after each", float, below=1, listed=True))
    hidden_units: Sequence[int] | None = setting(Rule("Units in each dense layer", int, 1, listed=True))
    hidden_dropouts: Sequence[float] | None = setting(Rule("Dropout after each", float, below=1, listed=True))
    target_type: str | None = setting(
        Rule("The last two use squared error", words=("binary", "positive", "continuous"))
    )
    reverse_complement: bool | None = setting(Rule("Train on either strand, and predict the mean of both", bool))
    shift: int | None = setting(Rule("Training sequences move by up to so many bases", int))
    batch_size: int | None = setting(Rule("Sequences in each update", int, 2))
    optimizer: str | None = setting(Rule("How weights are updated", words=("adam", "rmsprop")))
    momentum: float | None = setting(Rule("RMSprop's decay of squared gradients", float, below=1))
    beta1: float | None = setting(Rule("Adam's decay of gradients", float, below=1))
    beta2: float | None = setting(Rule("Adam's decay of squared gradients", float, below=1))
    weight_norm: float | None = setting(Rule("The longest that a unit's weights may be", float, above=True))
    coef_l1: float | None = setting(Rule("Weight of the L1 penalty", float))
    coef_l2: float | None = setting(Rule("Weight of the L2 penalty", float))
    epochs: int | None = setting(EPOCHS)
    patience: int | None = setting(PATIENCE)
    lr: float | None = setting(LR)
    lr_decay: bool | None = setting(LR_DECAY)
    seed: int | None = setting(SEED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.conv_filters == ():
            raise SpecError("conv_filters= needs at least one layer.")
        for_each_layer(self._given())

    def _title(self) -> str:
        return "cnn"

    @classmethod
    def from_params(cls, path: PathLike, **changes: object) -> Self:
        """The network of a Basset params file, with Basset's defaults for what it leaves out, and any `changes`."""
        file, rules, found = user_path(path), cls._rules(), dict[str, list[object]]()
        if not file.is_file():
            raise SpecError(f"There is no params file {file}.")
        for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), 1):
            if not (words := line.partition("#")[0].split()):
                continue
            name, place = RENAMED.get(words[0], words[0]), f"{file.name}, line {number}"
            if name not in rules:
                raise SpecError(f"{place}: {words[0][:40]!r} is not a setting. {suggest(name, [*rules, *RENAMED])}")
            if len(words) != 2 or (name in found and not rules[name].listed):
                raise SpecError(f"{place}: {words[0]} takes one value{' on each line' * rules[name].listed}.")
            found.setdefault(name, []).append(_value(words[1]))
        if not {"conv_filters", "conv_filter_sizes"} <= found.keys():
            raise SpecError(f"{file.name} must list conv_filters and conv_filter_sizes.")
        given = {name: values if rules[name].listed else values[0] for name, values in found.items()}
        return cls(**{**BASSET_DEFAULTS, **given, **changes})  # type: ignore[arg-type]


def _value(word: str) -> object:
    try:
        return int(word) if word.isdigit() else float(word)
    except ValueError:
        return {"true": True, "false": False}.get(word.lower(), word.lower())


def for_each_layer(settings: Json) -> Json:
    """The same, with one value repeated for each layer. Lists of the wrong length are refused."""
    settings = dict(settings)
    for counter, names in PER_LAYER.items():
        for name in (name for name in names if {name, counter} <= settings.keys()):
            layers = len(settings[counter])
            if len(settings[name]) not in (1, layers):
                raise SpecError(
                    f"{name}= has {len(settings[name])} values, and {counter}={list(settings[counter])} makes {layers} "
                    "layers. Give one value, or one for each."
                )
            settings[name] = (list(settings[name]) * layers)[:layers]
    return settings
