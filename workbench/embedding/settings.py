"""A spec with nothing left open: what a run records, and what a stored model needs to score edges."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from workbench.files import read_manifest, write_json
from workbench.specs import MODELS

MODEL_FORMAT = 1
MANIFEST = "model.json"
GROUP_WITHOUT_BATCH_NEGATIVES = 100

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str
    dim: int
    epochs: int
    lr: float
    loss: str
    batch_negatives: int
    uniform_negatives: int
    regularization: float
    margin: float | None
    patience: int | None
    holdout: int
    seed: int
    step: str
    operator: str | dict[str, str]
    comparator: str
    dynamic: bool
    bias: bool
    global_embedding: bool
    max_norm: float | None
    init_scale: float
    relation_lr: float
    relation_weight: float | dict[str, float]
    all_negatives: bool | dict[str, bool]
    corrupt: str
    edge_chunks: int
    bucket_order: str
    partitions: int

    def operators(self, relations: list[str]) -> list[str]:
        return for_each(self.operator, relations, MODELS[self.model][0])

    def parameter_width(self, relations: list[str]) -> int:
        """Every relation has a row of parameters as long as the widest operator needs."""
        return max(operator_width(operator, self.dim) for operator in set(self.operators(relations)))

    @property
    def group_size(self) -> int:
        """Edges that share their negatives."""
        return self.batch_negatives or GROUP_WITHOUT_BATCH_NEGATIVES

    @property
    def sides(self) -> tuple[str, ...]:
        return ("tail", "head") if self.corrupt == "both" else (self.corrupt,)


def write_settings(folder: Path, settings: Settings) -> None:
    write_json(folder / MANIFEST, {"format": MODEL_FORMAT, "settings": vars(settings)})


def read_settings(folder: Path) -> Settings:
    return Settings(**read_manifest(folder / MANIFEST, "model", MODEL_FORMAT)["settings"])


def for_each(setting: T | Mapping[str, T], relations: list[str], default: T) -> list[T]:
    """A setting's value for each relation."""
    if isinstance(setting, Mapping):
        return [setting.get(name, default) for name in relations]
    return [setting] * len(relations)


def operator_width(operator: str, dim: int) -> int:
    return {"none": 0, "linear": dim * dim, "affine": dim * dim + dim}.get(operator, dim)
