"""A count matrix as it was read, before it is filtered and scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass
class Counts:
    matrix: sparse.csr_array  # [cells, genes]
    cells: list[str]
    genes: list[str]
    form: str
    obs: pd.DataFrame = field(default_factory=pd.DataFrame)
    kinds: list[str] | None = None  # 10x's type of each feature
    elsewhere: list[str] = field(default_factory=list)  # other values for layer=
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    column_types: dict[str, str] = field(default_factory=dict)  # of `obs`, where its source has types

    def keep_cells(self, kept: np.ndarray) -> None:
        self.matrix, self.cells = self.matrix[kept], _kept(self.cells, kept)
        self.obs = self.obs[kept] if len(self.obs) else self.obs

    def keep_genes(self, kept: np.ndarray) -> None:
        self.matrix, self.genes = self.matrix[:, kept], _kept(self.genes, kept)
        self.kinds = self.kinds and _kept(self.kinds, kept)


def listing(names: Sequence[str]) -> str:
    """For notes."""
    return ", ".join(map(repr, names[:8])) + f" and {len(names) - 8:,} more" * (len(names) > 8)


def _kept(names: list[str], kept: np.ndarray) -> list[str]:
    return np.array(names, object)[kept].tolist()
