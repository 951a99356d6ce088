"""The settings of a graph embedding, as a user gives them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from workbench.data.graph import Graph
from workbench.data.layout import GraphFolder
from workbench.errors import SpecError
from workbench.families.embedding import pbg_config
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.settings import (
    BUCKET_ORDERS,
    COMPARATORS,
    COMPLEX_OPERATORS,
    LOSSES,
    MODELS,
    OPERATORS,
)
from workbench.files import Json, PathLike
from workbench.models.spec import EPOCHS, PATIENCE, SEED, Spec, setting

# Those that the command line and the launcher offer.
MAIN_SETTINGS = ["model", "dim", "epochs", "lr", "loss", "batch_negatives", "uniform_negatives", "regularization"]
MAIN_SETTINGS += ["patience", "seed"]


class _Usual(str):
    """The model of a spec that names none. It reads as "complex", and `with_model` settles what it stands for."""


@dataclass(frozen=True, repr=False)
class Embedding(Spec[EmbeddingModel]):
    """Settings for a graph embedding. Those left as None are chosen from the data: see `run.settings`.

    "Small" means at most 1,000 entities. Cells, and the thorough preset, have defaults of their own.

    >>> wb.Embedding("transe", dim=64)
    Embedding(model='transe', dim=64)
    """

    model: str = setting("How an edge is scored", tuple(MODELS), '"complex", or that of `init`', _Usual("complex"))
    _: KW_ONLY
    preset: str | None = setting("Other defaults, for accuracy at the cost of time", ("thorough",))
    dim: int | None = setting("Floats in a vector", int, "200; 100 with no operator or over 100,000 entities", least=1)
    epochs: int | None = setting(EPOCHS, int, "3.3 million ÷ edges, within 10 to 100", least=1)
    lr: float | None = setting("Adagrad's learning rate", float, '0.2; 0.5 if small; 0.1 for "cos"', above=True)
    lr_decay: bool | None = setting("Both learning rates fall linearly over the epochs", bool, False)
    loss: str | None = setting("How an edge is set against its negatives", LOSSES, '"softmax"; "ranking" for "cos"')
    batch_negatives: int | None = setting("Edges in a group, which are each other's negatives", int, 100)
    uniform_negatives: int | None = setting("Random negatives for each group and side", int, 100)
    cross_negatives: bool | None = setting("A group's heads are negatives for its tails too, and back", bool, False)
    regularization: float | None = setting(
        "Weight of the N3 penalty", float, '0.05 for "dot" with "softmax", or 0.01 if small; else 0'
    )
    margin: float | None = setting("Margin of the ranking loss", float, '0.2 for "cos", else 1')
    patience: int | None = setting(PATIENCE, int, "a quarter of the default epochs, at least 4", least=1)
    holdout: int | None = setting(
        "Training edges set aside if there are no validation edges", int, "2%, at most 2,000; none under 1,000 edges"
    )
    seed: int | None = setting(SEED, int, "random")
    step: str | None = setting("The fast CPU step or its reference", ("fused", "torch"), '"fused" where that applies')
    batch_size: int | None = setting(
        "Edges in each update of the torch step", int, "1,000; on a GPU a fiftieth of the edges, up to 20,000", least=1
    )
    precision: str | None = setting("Of the torch step's matrix products", ("float32", "bfloat16"), "float32")
    operator: str | Mapping[str, str] | None = setting("Moves a vector", OPERATORS, "the model's", by_relation=True)
    comparator: str | None = setting("How two vectors give a score", COMPARATORS, "the model's")
    dynamic: bool | None = setting("Each relation has an operator for each side, not one for tails", bool, True)
    bias: bool | None = setting("The first coordinate is a bias", bool, False)
    global_embedding: bool | None = setting("A learned vector is added to all entities of a type", bool, False)
    max_norm: float | None = setting("Longer vectors are shrunk to this length", float, above=True)
    init_scale: float | None = setting("Standard deviation of the random start", float, 0.001)
    relation_lr: float | None = setting("Learning rate of operators and global embeddings", float, "that of `lr`")
    relation_weight: float | Mapping[str, float] | None = setting("Multiplies the loss", float, 1.0, by_relation=True)
    all_negatives: bool | Mapping[str, bool] | None = setting(
        "The whole partition serves as negatives", bool, "if small, and no number of them is given", by_relation=True
    )
    corrupt: str | None = setting("The end that negatives replace", ("both", "head", "tail"), "both")
    edge_chunks: int | None = setting(
        "Visits to each bucket in an epoch", int, "one for 4 million edges; up to 4 where swapping is cheap", least=1
    )
    bucket_order: str | None = setting("The order of those visits", BUCKET_ORDERS, "affinity")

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

    def _holdout(self, graph: GraphFolder) -> int:
        usual = 0 if (edges := graph.num_edges["train"]) < 1000 else min(edges // 50, 2000)
        return 0 if "valid" in graph.num_edges else usual if self.holdout is None else self.holdout

    def _check_trial(self, data: Graph) -> None:
        if "valid" not in data.num_edges and not self._holdout(data._folder):
            raise SpecError(
                "Trials are compared on validation edges, and there are none. Set holdout=, or import with valid=."
            )

    def _shown(self) -> Json:
        return {name: value for name, value in self._given().items() if not isinstance(value, _Usual)}

    @classmethod
    def from_pbg(cls, config: Mapping[str, Any] | PathLike) -> Self:
        """The settings of a PyTorch-BigGraph config. Keys that are ignored are named in a warning.

        config: a dict, or a JSON file.

        >>> wb.Embedding.from_pbg({"dimension": 50, "relations": [{"name": "all", "operator": "diagonal"}]}).operator
        'diagonal'
        """
        return cls(**pbg_config.translate_for_training(config))
