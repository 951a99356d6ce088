"""What to train: frozen settings that are checked in the cell that makes them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Real
from typing import Any, Self

from workbench.embedding import pbg_config
from workbench.errors import SpecError, suggest
from workbench.files import PathLike
from workbench.units import whole_number

# Each model is a relation operator and a comparator, named as PyTorch-BigGraph names them.
MODELS = {
    "complex": ("complex_diagonal", "dot"),
    "distmult": ("diagonal", "dot"),
    "transe": ("translation", "l2"),
    "rotate": ("rotation", "l2"),
    "dot": ("none", "dot"),
    "cosine": ("none", "cos"),
}
OPERATORS = ("none", "diagonal", "translation", "complex_diagonal", "rotation", "linear", "affine")
COMPLEX_OPERATORS = ("complex_diagonal", "rotation")
COMPARATORS = ("dot", "cos", "l2", "squared_l2")
BUCKET_ORDERS = ("affinity", "inside_out", "outside_in", "random")
# Those that the command line and the launcher offer.
MAIN_SETTINGS = (
    "model",
    "dim",
    "epochs",
    "lr",
    "loss",
    "batch_negatives",
    "uniform_negatives",
    "regularization",
    "patience",
    "seed",
)
LOSSES = ("softmax", "logistic", "ranking")


@dataclass(frozen=True)
class Rule:
    """What one setting means and may hold: one of `words`, or a number of `kind` from `least` up."""

    help: str
    kind: type | None = None
    least: float = 0
    above: bool = False
    words: Sequence[str] = ()
    by_relation: bool = False  # a dict by relation name is allowed too

    def check(self, name: str, value: object) -> object:
        if self.by_relation and isinstance(value, Mapping):
            return {str(key): self._check_one(f"{name}[{key!r}]", one) for key, one in value.items()}
        return self._check_one(name, value)

    def _check_one(self, name: str, value: object) -> object:
        if self.kind is bool:
            if not isinstance(value, bool):
                raise SpecError(f"{name}={value!r} must be True or False.")
            return value
        if self.words:
            if not isinstance(value, str) or value not in self.words:
                raise SpecError(f"{name}={value!r} is not known. {suggest(str(value).lower(), self.words)}")
            return value
        if self.kind is int:
            return whole_number(name, value, int(self.least))
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        if not math.isfinite(number) or number < self.least or (self.above and number == self.least):
            bound = f"above {self.least:g}" if self.above else f"{self.least:g} or more"
            raise SpecError(f"{name}={value!r} must be a finite number, {bound}.")
        return number


def _setting(rule: Rule, default: object = None) -> Any:
    return field(default=default, hash=not rule.by_relation, metadata={"rule": rule})


@dataclass(frozen=True, repr=False)
class Embedding:
    """Settings for a graph embedding. Those left as None are chosen from the data: see `run.settings`."""

    model: str = _setting(Rule("How an edge is scored", words=tuple(MODELS)), "complex")
    _: KW_ONLY
    dim: int | None = _setting(Rule("Floats in each vector", int, 1))
    epochs: int | None = _setting(Rule("Passes over the edges; all are run unless patience is given", int, 1))
    lr: float | None = _setting(Rule("Adagrad's learning rate", float, above=True))
    loss: str | None = _setting(Rule("How an edge is contrasted with its negatives", words=LOSSES))
    batch_negatives: int | None = _setting(Rule("Edges in a group, which are each other's negatives", int))
    uniform_negatives: int | None = _setting(Rule("Random negatives for each group", int))
    regularization: float | None = _setting(Rule("Weight of the N3 penalty", float))
    margin: float | None = _setting(Rule("Margin of the ranking loss", float))
    patience: int | None = _setting(Rule("Stop after this many epochs without a better validation MRR", int, 1))
    holdout: int | None = _setting(Rule("Training edges set aside when there are no validation edges", int))
    seed: int | None = _setting(Rule("Seed of every random choice", int))
    step: str | None = _setting(Rule("The fast CPU step or its torch reference", words=("fused", "torch")))
    operator: str | Mapping[str, str] | None = _setting(
        Rule("Replaces the model's relation operator", words=OPERATORS, by_relation=True)
    )
    comparator: str | None = _setting(Rule("Replaces the model's comparator", words=COMPARATORS))
    dynamic: bool | None = _setting(Rule("Each relation has an operator for each side, not one for tails", bool))
    bias: bool | None = _setting(Rule("The first coordinate is a bias", bool))
    global_embedding: bool | None = _setting(Rule("A learned vector is added to all entities of a type", bool))
    max_norm: float | None = _setting(Rule("Longer vectors are shrunk to this length", float, above=True))
    init_scale: float | None = _setting(Rule("Standard deviation of the random start", float))
    relation_lr: float | None = _setting(Rule("Learning rate of operators and global embeddings", float))
    relation_weight: float | Mapping[str, float] | None = _setting(
        Rule("Multiplies the loss of a relation's edges", float, by_relation=True)
    )
    all_negatives: bool | Mapping[str, bool] | None = _setting(
        Rule("A relation's edges are contrasted with the whole partition", bool, by_relation=True)
    )
    corrupt: str | None = _setting(Rule("The end that negatives replace", words=("both", "head", "tail")))
    edge_chunks: int | None = _setting(Rule("Visits to each bucket in an epoch", int, 1))
    bucket_order: str | None = _setting(Rule("The order of those visits", words=BUCKET_ORDERS))

    def __new__(cls, *_: object, **settings: object) -> Self:
        for name in settings.keys() - cls._rules().keys():
            raise SpecError(f"Embedding has no setting {name!r}. {suggest(name, cls._rules())}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, rule in self._rules().items():
            value = getattr(self, name)
            if value is not None or name == "model":
                object.__setattr__(self, name, rule.check(name, value))
        operator = self.operator or MODELS[self.model][0]
        operators = [operator] if isinstance(operator, str) else operator.values()
        if self.dim is not None and self.dim % 2 and set(operators) & set(COMPLEX_OPERATORS):
            raise SpecError(
                f"dim={self.dim} must be even, since this model stores real and imaginary halves. "
                f"Try dim={self.dim + 1}."
            )
        if self.uniform_negatives == 0 and self.batch_negatives in (0, 1) and self.all_negatives is not True:
            raise SpecError(
                f"batch_negatives={self.batch_negatives} and uniform_negatives=0 leave an edge nothing to be "
                "contrasted with. Raise one of them."
            )
        if self.margin is not None and self.loss != "ranking":
            raise SpecError("margin= belongs to the ranking loss. Add loss='ranking', or leave it out.")

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"Embedding({', '.join(given)})"

    @classmethod
    def from_pbg(cls, config: Mapping[str, Any] | PathLike) -> Self:
        """The settings of a PyTorch-BigGraph config, given as a dict or a JSON file. Ignored keys are named."""
        return cls(**pbg_config.translate_for_training(config))

    @classmethod
    def _rules(cls) -> dict[str, Rule]:
        return {setting.name: setting.metadata["rule"] for setting in fields(cls)}
