"""What a warm start brings along from the earlier model's training. Each of its checkpoints keeps this record."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.settings import INHERITED
from workbench.store.checksums import checked, was_stored


class Inherited(NamedTuple):
    entities: np.ndarray  # the entities without a training edge whose vectors the earlier model had trained
    relations: np.ndarray  # likewise
    edges: np.ndarray  # hashes of the validation and test edges that it had trained on, which cannot judge this model

    @classmethod
    def read(cls, folder: Path | None) -> "Inherited":
        """Empty for a model that started from scratch."""
        if folder is None or not was_stored(folder / INHERITED):
            return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.uint64))
        with np.load(checked(folder / INHERITED)) as file:
            return cls(**file)

    def write(self, folder: Path) -> None:
        if any(len(part) for part in self):
            np.savez(folder / INHERITED, entities=self.entities, relations=self.relations, edges=self.edges)
