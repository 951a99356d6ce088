"""A graph's splits as one model knows them: its run may have held out some training edges to validate on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workbench.checksums import checked
from workbench.data.layout import SPLITS
from workbench.data.worker.graphs.edges import EdgeFile, Edges
from workbench.data.worker.graphs.store import StoredGraph
from workbench.errors import InputError
from workbench.families.embedding.settings import HOLDOUT
from workbench.families.embedding.worker.stored import StoredModel


@dataclass(frozen=True)
class Splits:
    graph: StoredGraph
    holdout: Path | None = None

    @classmethod
    def of(cls, model: StoredModel, root: Path) -> "Splits":
        return cls(model.graph, root / HOLDOUT if model.settings.holdout else None)

    def file(self, split: str, method: str) -> EdgeFile:
        """`method` is the one that an error advises."""
        if not self.holdout or split in self.graph.num_edges:
            return self.graph.edge_file(split)
        if split != "valid":
            raise InputError(
                f'This graph has no {split!r} edges. {method}("valid") ranks the edges that training held out. '
                "For a test set, pass a file or a share to wb.read_edges, as in test=0.05."
            )
        return EdgeFile(checked(self.holdout))

    def blocks(self, split: str) -> Iterator[Edges]:
        """Nothing, for a split that there is not."""
        if split in self.graph.num_edges or (split == "valid" and self.holdout):
            yield from self.file(split, "").blocks()

    def trained(self) -> Iterator[Edges]:
        """The training edges, without those that were held out."""
        held = Edges.join(EdgeFile(checked(self.holdout)).blocks()).hashes() if self.holdout else None
        for edges in self.blocks("train"):
            yield edges if held is None else edges.take(~np.isin(edges.hashes(), held))

    def before(self, split: str) -> Iterator[Edges]:
        if split == "valid" and split not in self.graph.num_edges:
            yield from self.trained()
        else:
            for earlier in SPLITS[: SPLITS.index(split)]:
                yield from self.blocks(earlier)
