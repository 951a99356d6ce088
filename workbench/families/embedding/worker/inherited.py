"""The record of what a warm-started model inherits from the earlier model's training. Each checkpoint keeps it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.settings import INHERITED
from workbench.store.checksums import checked, was_stored


class Inherited(NamedTuple):
    entities: np.ndarray  # those that have no training edge now, but whose vectors the earlier model had trained
    relations: np.ndarray  # those that have no training edge now, but whose parameters it had trained
    edges: np.ndarray  # hashes of the validation and test edges that it had trained on, which would leak into metrics

    @classmethod
    def read(cls, folder: Path | None) -> "Inherited":
        """Read a checkpoint's record. That of a model that started from scratch is empty."""
        if folder is None or not was_stored(folder / INHERITED):
            return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.uint64))
        with np.load(checked(folder / INHERITED)) as file:
            return cls(**file)

    def write(self, folder: Path) -> None:
        """Write the record into a checkpoint's folder, unless it is empty."""
        if len(self.entities) or len(self.relations) or len(self.edges):
            np.savez(folder / INHERITED, entities=self.entities, relations=self.relations, edges=self.edges)
