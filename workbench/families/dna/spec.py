"""The settings of a convolutional network on DNA, as a user gives them. The names are Basset's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from workbench.errors import SpecError, suggest
from workbench.families.dna.model import SequenceModel
from workbench.families.dna.settings import SHIFT
from workbench.io.options import checked_encoding
from workbench.models.spec import EPOCHS, PATIENCE, SEED, Setting, Spec, setting, settings_of
from workbench.store.files import Json, PathLike, user_path

# The setting that counts the layers, and the others that have a value for each.
PER_LAYER = {
    "conv_filters": ("conv_filter_sizes", "conv_filter_strides", "pool_width", "conv_dropouts"),
    "hidden_units": ("hidden_dropouts",),
}
RENAMED = {"learning_rate": "lr", "optimization": "optimizer"}  # from Basset's name to ours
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
by_layer = partial(setting, listed=True)


@dataclass(frozen=True, repr=False, kw_only=True)
class SequenceCNN(Spec[SequenceModel]):
    """Settings for Basset's kind of network. Those left as None are chosen from the data: see `run.settings`.

    A list has a value for each layer, or one for all. There are two convolutions up to 250 bases, and else three.
    The width w is 32 under 5,000 training sequences, 64 under 200,000, and else 128.

    >>> wb.SequenceCNN(conv_filters=[64, 32], conv_dropouts=0.2)
    SequenceCNN(conv_filters=(64, 32), conv_dropouts=(0.2,))
    """

    conv_filters: Sequence[int] | None = by_layer("Filters in each convolution", int, "2w, then w", least=1)
    conv_filter_sizes: Sequence[int] | None = by_layer("Width of each layer's filters", int, "15, then 5", least=1)
    conv_filter_strides: Sequence[int] | None = by_layer("Stride of each convolution", int, [1], least=1)
    pool_width: Sequence[int] | None = by_layer(
        "Of each pooling", int, "4, and the last leaves three positions; 1 where much depends on position", least=1
    )
    pool_op: str | None = setting("The kind of pooling", ("max", "mean"), "max")
    conv_dropouts: Sequence[float] | None = by_layer("Dropout after each convolution", float, [0.1], below=1)
    hidden_units: Sequence[int] | None = by_layer("Of each dense layer", int, "2w, at least 2 for a target", least=1)
    hidden_dropouts: Sequence[float] | None = by_layer("Dropout after each dense layer", float, [0.2], below=1)
    target_type: str | None = setting(
        'The last two use squared error, and "positive" cuts predictions off at zero',
        ("binary", "positive", "continuous"),
        '"binary" for zeros and ones, else "continuous"',
    )
    reverse_complement: bool | None = setting(
        "Train on either strand, and predict the mean of both", bool, "True if validation shows no harm"
    )
    shift: int | None = setting(
        "Training sequences move by up to so many bases", int, f"{SHIFT} if validation shows no harm, else 0"
    )
    batch_size: int | None = setting("Sequences in each update", int, "128; 32 under 5,000 sequences", least=2)
    optimizer: str | None = setting("How weights are updated", ("adam", "rmsprop"), "adam")
    momentum: float | None = setting("RMSprop's decay of squared gradients", float, 0.98, below=1)
    beta1: float | None = setting("Adam's decay of gradients", float, 0.9, below=1)
    beta2: float | None = setting("Adam's decay of squared gradients", float, 0.999, below=1)
    weight_norm: float | None = setting("The longest that a unit's weights may be", float, above=True)
    coef_l1: float | None = setting("Weight of the L1 penalty", float, 0.0)
    coef_l2: float | None = setting("Weight of the L2 penalty", float, 0.0)
    epochs: int | None = setting(EPOCHS, int, 20, least=1)
    patience: int | None = setting(PATIENCE, int, 5, least=1)
    lr: float | None = setting("The learning rate", float, 0.006, above=True)
    lr_decay: bool | None = setting("The learning rate falls linearly over the epochs", bool, True)
    seed: int | None = setting(SEED, int, "random")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.conv_filters == ():
            raise SpecError("conv_filters= needs at least one layer.")
        for_each_layer(self._given())  # refuses lists of the wrong length

    def _title(self) -> str:
        return "cnn"

    @classmethod
    def from_params(cls, path: PathLike, *, encoding: str | None = None, **changes: object) -> Self:
        """The network of a Basset params file, with Basset's defaults for what it leaves out.

        path: the file.
        encoding: its encoding, if that is not UTF-8.
        changes: settings that replace the file's.

        >>> with open("params.txt", "w") as file:
        ...     print("conv_filters 300", "conv_filter_sizes 19", sep="\\n", file=file)
        >>> wb.SequenceCNN.from_params("params.txt", epochs=5).optimizer
        'rmsprop'
        """
        given = _read_params_file(user_path(path), encoding, settings_of(cls))
        settings: Json = {**BASSET_DEFAULTS, **given, **changes}
        return cls(**settings)


def _read_params_file(file: Path, encoding: str | None, settings: dict[str, Setting]) -> Json:
    """Read the lines "name value". A setting that has a value for each layer takes a line for each."""
    if not file.is_file():
        raise SpecError(f"There is no params file {file}.")
    text = file.read_text(checked_encoding(encoding) or "utf-8", "replace").removeprefix("\ufeff")
    values: dict[str, list[object]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        name = RENAMED.get(words[0], words[0])
        place = f"{file.name}, line {number}"
        if name not in settings:
            raise SpecError(f"{place}: {words[0][:40]!r} is not a setting. {suggest(name, [*settings, *RENAMED])}")
        if len(words) != 2 or (name in values and not settings[name].listed):
            expected = "one value on each line" if settings[name].listed else "one value"
            raise SpecError(f"{place}: {words[0]} takes {expected}.")
        values.setdefault(name, []).append(_parse_value(words[1]))
    if not {"conv_filters", "conv_filter_sizes"} <= values.keys():
        raise SpecError(f"{file.name} must list conv_filters and conv_filter_sizes.")
    return {name: listed if settings[name].listed else listed[0] for name, listed in values.items()}


def _parse_value(word: str) -> object:
    try:
        return int(word) if word.isdigit() else float(word)
    except ValueError:
        return {"true": True, "false": False}.get(word.lower(), word.lower())


def for_each_layer(settings: Json) -> Json:
    """Return the settings with a single value repeated for each layer. Refuse lists of any other wrong length."""
    settings = dict(settings)
    for counter, names in PER_LAYER.items():
        for name in names:
            if name not in settings or counter not in settings:
                continue
            layers = len(settings[counter])
            if len(settings[name]) not in (1, layers):
                raise SpecError(
                    f"{name}= has {len(settings[name])} values, and {counter}={list(settings[counter])} makes {layers} "
                    "layers. Give one value, or one for each."
                )
            settings[name] = (list(settings[name]) * layers)[:layers]
    return settings
