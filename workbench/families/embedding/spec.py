"""The settings of a graph embedding, as a user gives them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from workbench.embedding import pbg_config
from workbench.errors import SpecError
from workbench.files import Json, PathLike
from workbench.graphs.layout import GraphFolder
from workbench.rules import Rule, Spec, setting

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


class _Usual(str):
    """The model of a spec that names none. It reads as "complex", and `_suited_to` settles what it stands for."""


@dataclass(frozen=True, repr=False)
class Embedding(Spec):
    """Settings for a graph embedding. Those left as None are chosen from the data: see `run.settings`."""

    model: str = setting(Rule("How an edge is scored", words=tuple(MODELS)), _Usual("complex"))
    _: KW_ONLY
    preset: str | None = setting(Rule("Other defaults, for accuracy at the cost of time", words=("thorough",)))
    dim: int | None = setting(Rule("Floats in each vector", int, 1))
    epochs: int | None = setting(Rule("Passes over the edges; all are run unless patience is given", int, 1))
    lr: float | None = setting(Rule("Adagrad's learning rate", float, above=True))
    lr_decay: bool | None = setting(Rule("The learning rates fall linearly over the epochs", bool))
    loss: str | None = setting(Rule("How an edge is contrasted with its negatives", words=LOSSES))
    batch_negatives: int | None = setting(Rule("Edges in a group, which are each other's negatives", int))
    uniform_negatives: int | None = setting(Rule("Random negatives for each group", int))
    cross_negatives: bool | None = setting(Rule("A group's heads are negatives for its tails too, and back", bool))
    regularization: float | None = setting(Rule("Weight of the N3 penalty", float))
    margin: float | None = setting(Rule("Margin of the ranking loss", float))
    patience: int | None = setting(Rule("Stop after this many epochs without a better validation MRR", int, 1))
    holdout: int | None = setting(Rule("Training edges set aside when there are no validation edges", int))
    seed: int | None = setting(Rule("Seed of every random choice", int))
    step: str | None = setting(Rule("The fast CPU step or its torch reference", words=("fused", "torch")))
    batch_size: int | None = setting(Rule("Edges in each update of the torch step", int, 1))
    precision: str | None = setting(Rule("Of the torch step's matrix products", words=("float32", "bfloat16")))
    operator: str | Mapping[str, str] | None = setting(
        Rule("Replaces the model's relation operator", words=OPERATORS, by_relation=True)
    )
    comparator: str | None = setting(Rule("Replaces the model's comparator", words=COMPARATORS))
    dynamic: bool | None = setting(Rule("Each relation has an operator for each side, not one for tails", bool))
    bias: bool | None = setting(Rule("The first coordinate is a bias", bool))
    global_embedding: bool | None = setting(Rule("A learned vector is added to all entities of a type", bool))
    max_norm: float | None = setting(Rule("Longer vectors are shrunk to this length", float, above=True))
    init_scale: float | None = setting(Rule("Standard deviation of the random start", float))
    relation_lr: float | None = setting(Rule("Learning rate of operators and global embeddings", float))
    relation_weight: float | Mapping[str, float] | None = setting(
        Rule("Multiplies the loss of a relation's edges", float, by_relation=True)
    )
    all_negatives: bool | Mapping[str, bool] | None = setting(
        Rule("A relation's edges are contrasted with the whole partition", bool, by_relation=True)
    )
    corrupt: str | None = setting(Rule("The end that negatives replace", words=("both", "head", "tail")))
    edge_chunks: int | None = setting(Rule("Visits to each bucket in an epoch", int, 1))
    bucket_order: str | None = setting(Rule("The order of those visits", words=BUCKET_ORDERS))

    def __post_init__(self) -> None:
        super().__post_init__()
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

    def _suited_to(self, data: GraphFolder, init: Any = None) -> Self:
        if not isinstance(self.model, _Usual):
            return self
        is_continued = init is not None and init._manifest["family"] == "embedding"
        return replace(self, model=init._settings.model if is_continued else "dot" if data.is_cells else "complex")

    def _shown(self) -> Json:
        return {name: value for name, value in self._given().items() if not isinstance(value, _Usual)}

    @classmethod
    def from_pbg(cls, config: Mapping[str, Any] | PathLike) -> Self:
        """The settings of a PyTorch-BigGraph config, given as a dict or a JSON file. Ignored keys are named."""
        return cls(**pbg_config.translate_for_training(config))
