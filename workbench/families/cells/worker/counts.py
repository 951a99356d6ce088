"""A count matrix as it was read, before it is filtered and scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy import sparse

MAX_LISTED = 8


@dataclass
class Counts:
    """What every reader of cells returns: the matrix, its names and metadata, and what to tell the user."""

    matrix: sparse.csr_array  # [cells, genes]. Here "genes" are the features of any modality
    cells: list[str]
    genes: list[str]
    form: str  # the format that it was read from, in words
    obs: dict[str, pa.Array] = field(default_factory=dict)  # the cells' metadata, as text
    kinds: list[str] | None = None  # each feature's type: the source's, and its modality once those are chosen
    elsewhere: list[str] = field(default_factory=list)  # the source's other matrices, as layer= names them
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # why each of these names may be no cell or gene
    column_types: dict[str, str] = field(default_factory=dict)  # of `obs`, where its source has types
    unread: list[str] = field(default_factory=list)  # the source's modalities that were not asked for

    def column(self, name: str) -> np.ndarray:
        """Return a column of `obs`, with None for a missing value."""
        return self.obs[name].to_numpy(zero_copy_only=False)

    def keep_cells(self, kept: np.ndarray) -> None:
        self.matrix = self.matrix[kept]
        self.cells = _select(self.cells, kept)
        rows = np.flatnonzero(kept) if kept.dtype == bool else kept
        self.obs = {name: column.take(rows) for name, column in self.obs.items()}

    def keep_genes(self, kept: np.ndarray) -> None:
        self.matrix = self.matrix[:, kept]
        self.genes = _select(self.genes, kept)
        if self.kinds:
            self.kinds = _select(self.kinds, kept)


def listing(names: Sequence[str]) -> str:
    """Quote the first few names for a message, and count the rest."""
    text = ", ".join(map(repr, names[:MAX_LISTED]))
    if len(names) > MAX_LISTED:
        text += f" and {len(names) - MAX_LISTED:,} more"
    return text


def _select(names: list[str], kept: np.ndarray) -> list[str]:
    return np.array(names, object)[kept].tolist()
