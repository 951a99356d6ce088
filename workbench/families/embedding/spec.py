"""The settings of a graph embedding, as a user gives them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from workbench.errors import SpecError
from workbench.families.embedding import pbg_config
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.settings import (
    BUCKET_ORDERS,
    COMPARATORS,
    COMPLEX_OPERATORS,
    DEFAULT_MODEL,
    LOSSES,
    MODELS,
    OPERATORS,
    WALKS,
    usual_loss,
)
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.models.spec import EPOCHS, PATIENCE, SEED, Spec, setting
from workbench.store.files import PathLike

# The settings that the command line and the launcher offer.
MAIN_SETTINGS = [
    "model", "dim", "epochs", "lr", "loss", "batch_negatives", "uniform_negatives", "regularization", "patience", "seed"
]  # fmt: skip
# Words that may be mistaken for a model, each with the arguments to give in its place.
NOT_MODELS = {"node2vec": '"deepwalk", p=1, q=0.5', "best": 'preset="best"', "thorough": 'preset="thorough"'}
# The settings that only "deepwalk" takes, and those that it shares with the other models.
WALKS_ONLY = {"walk_length", "window", "p", "q"}
WALKS_TOO = {
    "model", "dim", "epochs", "lr", "lr_decay", "uniform_negatives", "regularization", "patience", "holdout", "seed",
    "init_scale", "relation_weight", "weight_power",
}  # fmt: skip


@dataclass(frozen=True, repr=False)
class Embedding(Spec[EmbeddingModel]):
    """Settings for a graph embedding. Those left as None are chosen from the data: see `run.settings`.

    `run.settings["reasons"]` explains those that depend on the graph. A setting that is given changes no other,
    unless it is the preset or a part of the model.
    "Small" means at most 1,000 entities. Cells, the presets and "deepwalk" have defaults of their own.

    >>> wb.Embedding("transe", dim=64)
    Embedding(model='transe', dim=64)
    """

    model: str | None = setting("How an edge is scored", tuple(MODELS), '"complex"; "dot" for cells; that of `init`')
    _: KW_ONLY
    preset: str | None = setting("Other defaults, for accuracy at the cost of time", ("thorough", "best"))
    dim: int | None = setting(
        "Dimensions of a vector", int, "200; 400 if dense; 100 with no operator or over 100,000 entities", least=1
    )
    epochs: int | None = setting(EPOCHS, int, "10 to 100, fewer for more edges", least=1)
    lr: float | None = setting("Adagrad's learning rate", float, "0.1 to 0.5, by the graph and the model", above=True)
    lr_decay: bool | None = setting(
        "Both learning rates fall linearly over the epochs", bool, "True for the default model"
    )
    loss: str | None = setting("How an edge is set against its negatives", LOSSES, '"softmax"; "ranking" for "cos"')
    batch_negatives: int | None = setting("Edges in a group, which are each other's negatives", int, 100)
    uniform_negatives: int | None = setting("Random negatives for each group and side", int, "100; 200 if dense")
    cross_negatives: bool | None = setting(
        "A group's heads are negatives for its tails too, and back", bool, "by the graph"
    )
    regularization: float | None = setting(
        "Weight of the N3 penalty", float, 'by the graph for "dot" with "softmax"; else 0'
    )
    margin: float | None = setting("Margin of the ranking loss", float, '0.2 for "cos", else 1')
    patience: int | None = setting(
        PATIENCE, int, "none where the rate falls by default; else a quarter of the epochs, at least 4", least=1
    )
    holdout: int | None = setting(
        "Training edges set aside if there are no validation edges", int, "2%, at most 2,000; none under 1,000 edges"
    )
    seed: int | None = setting(SEED, int, "random")
    step: str | None = setting("The fast CPU step or its reference", ("fused", "torch"), '"fused" where that applies')
    batch_size: int | None = setting(
        "Edges in each update of the torch step", int, "1,000; on a GPU a fiftieth of the edges, up to 20,000", least=1
    )
    precision: str | None = setting(
        'Of matrix multiplications; "auto" takes bfloat16 where that is quicker',
        ("auto", "float32", "bfloat16"),
        "auto",
    )
    operator: str | Mapping[str, str] | None = setting("Moves a vector", OPERATORS, "the model's", dict_by="relation")
    comparator: str | None = setting("How two vectors give a score", COMPARATORS, "the model's")
    dynamic: bool | None = setting("Each relation has an operator for each side, not one for tails", bool, True)
    bias: bool | None = setting("The first coordinate is a bias", bool, False)
    global_embedding: bool | None = setting("A learned vector is added to all entities of a type", bool, False)
    max_norm: float | None = setting("Longer vectors are shrunk to this length", float, above=True)
    init_scale: float | None = setting("Standard deviation of the random start", float, 0.001)
    relation_lr: float | None = setting(
        "Learning rate of operators and global embeddings",
        float,
        "0.05 for the default model; 0.5 if small with several relations",
        changeable=True,
    )
    relation_weight: float | Mapping[str, float] | None = setting("Multiplies the loss", float, 1.0, dict_by="relation")
    all_negatives: bool | Mapping[str, bool] | None = setting(
        "The whole partition serves as negatives", bool, False, dict_by="relation"
    )
    corrupt: str | None = setting("What negatives replace in an edge", ("both", "head", "tail"), "both")
    edge_chunks: int | None = setting(
        "Visits to each bucket in an epoch", int, "one for 4 million edges; up to 4 where swapping is cheap", least=1
    )
    bucket_order: str | None = setting("The order of those visits", BUCKET_ORDERS, "affinity")
    weight_power: float | None = setting(
        "An edge counts as its weight to this power; 0 ignores weights",
        float,
        "1; less if a few edges outweigh the rest",
    )
    walk_length: int | None = setting("Nodes in a random walk", int, '40 for "deepwalk"', least=2)
    window: int | None = setting(
        "Nodes up to so many steps apart on a walk are a pair", int, '5 for "deepwalk"', least=1
    )
    p: float | None = setting("node2vec's: above 1, a walk seldom steps back", float, '1 for "deepwalk"', above=True)
    q: float | None = setting(
        "node2vec's: above 1, a walk stays near; below 1, it moves away", float, '1 for "deepwalk"', above=True
    )

    def __post_init__(self) -> None:
        if arguments := NOT_MODELS.get(str(self.model).lower()):
            raise SpecError(f"{self.model!r} is not a model here. Use wb.Embedding({arguments}).")
        super().__post_init__()
        self._check_walks()
        usual_operator, usual_comparator = MODELS[self.model or DEFAULT_MODEL]
        operator = self.operator or usual_operator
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
        loss = self.loss or usual_loss(self.comparator or usual_comparator)
        if self.margin is not None and loss != "ranking":
            raise SpecError("margin= belongs to the ranking loss. Add loss='ranking', or leave it out.")

    def _check_walks(self) -> None:
        for name in self._given():
            if self.model != WALKS and name in WALKS_ONLY:
                raise SpecError(f'{name}= belongs to random walks. Use wb.Embedding("deepwalk", ...), or leave it out.')
            if self.model == WALKS and name not in WALKS_ONLY | WALKS_TOO:
                raise SpecError(f'{name}= does not apply to "deepwalk", which trains on random walks. Leave it out.')
        if self.model == WALKS and self.uniform_negatives == 0:
            raise SpecError("uniform_negatives=0 leaves a walk nothing to be contrasted with. Raise it.")

    def _holdout(self, graph: GraphFolder) -> int:
        """Return the number of training edges to set aside for validation."""
        if "valid" in graph.num_edges:
            return 0
        if self.holdout is not None:
            return self.holdout
        edges = graph.num_edges["train"]
        if edges < 1000 or self.model == WALKS:
            return 0
        return min(edges // 50, 2000)

    def _check_trial(self, data: Graph) -> None:
        """Raise SpecError if a sweep would have no validation edges to compare this trial on."""
        if "valid" not in data.num_edges and not self._holdout(data._folder):
            raise SpecError(
                "Trials are compared on validation edges, and there are none. Hold some out, as in holdout=1000."
            )

    @classmethod
    def from_pbg(cls, config: Mapping[str, Any] | PathLike) -> Self:
        """The settings of a PyTorch-BigGraph config. Keys that are ignored are named in a warning.

        config: a dict, or a JSON file.

        >>> wb.Embedding.from_pbg({"dimension": 50, "relations": [{"name": "all", "operator": "diagonal"}]}).operator
        'diagonal'
        """
        return cls(**pbg_config.translate_for_training(config))
