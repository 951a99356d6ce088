"""An embedding's settings with every default filled in: what a run records, and a model needs to score edges."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from workbench.models.model import read_model_manifest, write_model_manifest

# Each model is a relation operator and a comparator, named as PyTorch-BigGraph names them.
MODELS = {
    "complex": ("complex_diagonal", "dot"),
    "distmult": ("diagonal", "dot"),
    "transe": ("translation", "l2"),
    "rotate": ("rotation", "l2"),
    "dot": ("none", "dot"),
    "cosine": ("none", "cos"),
    "deepwalk": ("none", "dot"),
}
DEFAULT_MODEL = "complex"
WALKS = "deepwalk"  # the model that is trained on random walks, where the others are trained on edges
OPERATORS = ("none", "diagonal", "translation", "complex_diagonal", "rotation", "linear", "affine")
COMPLEX_OPERATORS = ("complex_diagonal", "rotation")
SCALING_OPERATORS = ("diagonal", "complex_diagonal")
MATRIX_OPERATORS = ("linear", "affine")
COMPARATORS = ("dot", "cos", "l2", "squared_l2")
BUCKET_ORDERS = ("affinity", "inside_out", "outside_in", "random")
LOSSES = ("softmax", "logistic", "ranking")
GROUP_WITHOUT_BATCH_NEGATIVES = 100  # edges that share their negatives when `batch_negatives` is 0
STRATA_FILE = "strata.npz"  # in the folder of a graph whose heads fall into strata, such as batches of cells
INHERITED = "inherited.npz"  # in the checkpoints of a warm start: what the earlier model had trained on
# The files that a run has beyond those of any job.
HOLDOUT = "holdout.h5"  # validation edges taken from the training edges
OWN_EDGES = "train.h5"  # the other training edges, in the run's partitions; it lasts for one attempt
WARM_START = "warm-start"  # a checkpoint of epoch 0, until there is one of epoch 1
ROUNDS = "rounds"  # on a cluster, what the tasks of the current epoch have written

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The help of `Embedding` explains the fields. Those with a default are missing from older runs and models."""

    model: str
    dim: int
    epochs: int
    lr: float
    loss: str
    batch_negatives: int  # edges in a group, which are each other's negatives
    uniform_negatives: int  # random negatives for each group and side
    regularization: float  # weight of the N3 penalty
    margin: float | None
    patience: int | None
    holdout: int  # the number of training edges that are set aside for validation
    seed: int
    step: str  # "fused", the fast CPU step, or "torch"
    operator: str | dict[str, str]
    comparator: str
    dynamic: bool  # a relation has an operator for each side, and not only one for tails
    bias: bool  # the first coordinate of a vector is a bias
    global_embedding: bool  # a learned vector is added to all entities of a type
    max_norm: float | None
    init_scale: float  # standard deviation of the initial vectors
    relation_lr: float
    relation_weight: float | dict[str, float]
    all_negatives: bool | dict[str, bool]  # the whole partition serves as negatives
    corrupt: str  # what negatives replace: "head", "tail" or "both"
    edge_chunks: int  # visits to each bucket in an epoch
    bucket_order: str
    partitions: int
    preset: str | None = None
    cross_negatives: bool = False  # a group's heads are negatives for its tails too, and the reverse
    lr_decay: bool = False
    decay_epochs: int | None = None  # over which the learning rates fall, whatever `epochs` is or becomes
    batch_size: int | None = None  # None leaves it to the device
    precision: str = "float32"
    weight_power: float = 1.0  # an edge counts as its weight to this power
    self_margin: float = 0.0  # added to the score of an entity with itself, where it is its own negative
    operator_scale: float = 1.0  # one of the SCALING_OPERATORS starts as the identity times this
    walk_length: int | None = None
    window: int | None = None  # nodes up to this many steps apart on a walk are a pair
    p: float | None = None  # node2vec's return parameter
    q: float | None = None  # node2vec's in-out parameter
    walks_per_node: int | None = None  # in an epoch
    reasons: dict[str, str] = field(default_factory=dict)  # for the defaults that depend on the graph

    def operators(self, relations: list[str]) -> list[str]:
        """Return the operator of each of these relations."""
        return for_each(self.operator, relations, MODELS[self.model][0])

    def parameter_width(self, relations: list[str]) -> int:
        """Return the length of a relation's row of parameters. All rows are as long as the widest operator needs."""
        return max(operator_width(operator, self.dim) for operator in set(self.operators(relations)))

    @property
    def group_size(self) -> int:
        """The number of edges that share their negatives."""
        return self.batch_negatives or GROUP_WITHOUT_BATCH_NEGATIVES

    @property
    def candidates(self) -> int:
        """The number of entities that an edge is scored against on one side, unless `all_negatives` is set."""
        from_the_group = 2 * self.group_size if self.cross_negatives else self.group_size
        return from_the_group + self.uniform_negatives

    def device_to_ask_for(self, wanted: str, given_step: str | None) -> str:
        """Return the device that the user wants, or "cpu" where the run is trained by code for the CPU.

        DeepWalk and the fused step run only on the CPU. A GPU that is asked for by name, and not by "auto", replaces
        the fused step with the torch step, unless the user gave step="fused".
        """
        keeps_fused = given_step == "fused" or (wanted == "auto" and self.step == "fused")
        return "cpu" if keeps_fused or self.model == WALKS else wanted

    def rate_factor(self, epoch: int) -> float:
        """Return what the learning rates are multiplied by in an epoch. With `lr_decay` it falls linearly from 1.

        After `decay_epochs` it starts at 1 anew, and falls again until the epochs so far have doubled.
        """
        if not self.lr_decay:
            return 1.0
        start, end = 0, self.decay_epochs or self.epochs
        while self.decay_epochs and epoch > end:
            start, end = end, 2 * end
        return 1 - (epoch - 1 - start) / (end - start)

    @property
    def sides(self) -> tuple[str, ...]:
        """The sides of an edge that negatives replace."""
        return ("tail", "head") if self.corrupt == "both" else (self.corrupt,)


def write_settings(folder: Path, settings: Settings) -> None:
    write_model_manifest(folder, "embedding", vars(settings))


def read_settings(folder: Path) -> Settings:
    """Read a checkpoint's settings. Another family whose model scores as an embedding does has them as "scoring"."""
    settings = read_model_manifest(folder)["settings"]
    return Settings(**settings.get("scoring", settings))


def for_each(setting: T | Mapping[str, T], relations: list[str], default: T) -> list[T]:
    """Return a setting's value for each relation. A dict by relation may leave some to the `default`."""
    if isinstance(setting, Mapping):
        return [setting.get(name, default) for name in relations]
    return [setting] * len(relations)


def usual_loss(comparator: str) -> str:
    return "ranking" if comparator == "cos" else "softmax"


def operator_width(operator: str, dim: int) -> int:
    """Return the number of parameters that an operator has."""
    return {"none": 0, "linear": dim * dim, "affine": dim * dim + dim}.get(operator, dim)
