"""A graph's splits as one model sees them, which can differ from how the graph was imported.

Training edges that the run held out count as "valid". After a warm start, validation and test edges that the earlier
model had trained on count as "train". Those are called inherited.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.families.embedding.settings import HOLDOUT
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import EdgeFile, Edges
from workbench.graphs.worker.store import StoredGraph
from workbench.store.checksums import checked

if TYPE_CHECKING:  # it imports pyarrow, which training does not need
    from workbench.graphs.worker.named import NamedGraph


@dataclass(frozen=True)
class Splits:
    graph: StoredGraph
    holdout: Path | None = None  # the file of the training edges that the run held out
    inherited: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # hashes of the inherited edges

    @classmethod
    def of(cls, model: StoredModel, root: Path) -> "Splits":
        """Return a stored model's splits. `root` is the folder of its run or export."""
        holdout = root / HOLDOUT if model.settings.holdout else None
        return cls(model.graph, holdout, model.inherited.edges)

    @property
    def names(self) -> list[str]:
        return [split for split in SPLITS if split in self.graph.num_edges or (split == "valid" and self.holdout)]

    def size(self, split: str) -> int:
        return sum(edges.size for edges in self.blocks(split))

    def require_edges(self, split: str, method: str) -> None:
        """Raise InputError unless the split has edges to rank. The message advises on how to call `method`."""
        if any(edges.size for edges in self.blocks(split)):
            return
        if split not in self.names:
            raise InputError(f"This model has no {split!r} edges. {self._remedy(split, method)}")
        if len(self.inherited):
            raise InputError(
                f"The model that this one started from had trained on all of the {split!r} edges, so they cannot "
                "judge it. Pass edges that neither has seen to evaluate(data=...)."
            )
        raise InputError(f"There are no {split!r} edges: none could be spared. Pass some to evaluate(data=...).")

    def _remedy(self, split: str, method: str) -> str:
        if "valid" in self.names:
            remedy = f'{method}("valid") ranks its validation edges.'
        else:
            remedy = f'To have edges for {method}("valid"), train with holdout=, the number to set aside.'
        if split == "test" and "cells" not in self.graph.manifest:
            remedy += " For a test set, pass a file or a share to wb.read_edges, as in test=0.05."
        return remedy

    def blocks(self, split: str) -> Iterator[Edges]:
        """Yield a split's edges in blocks, which may be empty. A split that does not exist yields nothing.

        Validation and test edges of weight 0 are left out.
        """
        if split == "train":
            yield from self.trained()
        else:
            for edges in self._stored_blocks(split):
                yield edges.take((edges.weight > 0) & ~self.are_inherited(edges))

    def batches(self, split: str, size: int) -> Iterator[Edges]:
        """Yield a split's edges in batches of at least one edge and at most `size`."""
        for edges in self.blocks(split):
            yield from edges.batches(size)

    def trained(self) -> Iterator[Edges]:
        """Yield the edges that the model has learnt from, in blocks."""
        for edges in self._stored_blocks("train"):
            if self.holdout:
                yield edges.take(~self._are_held_out(edges))
            else:
                yield edges
        if len(self.inherited):
            for split in ("valid", "test"):
                for edges in self._stored_blocks(split):
                    yield edges.take(self.are_inherited(edges))

    def blocks_of_all(self, splits: Collection[str]) -> Iterator[Edges]:
        """Yield the edges of several splits, in no particular order."""
        if set(self.names) <= set(splits):  # quicker, since the splits need not be told apart
            return self.graph.all_edges()
        return chain.from_iterable(map(self.blocks, splits))

    def blocks_before(self, split: str) -> Iterator[Edges]:
        """Yield the edges of the splits that come before this one in the order train, valid, test."""
        return self.blocks_of_all(SPLITS[: SPLITS.index(split)])

    def were_trained(self, edges: Edges) -> np.ndarray:
        """Return which of these edges the model has learnt from. In an undirected graph, either direction counts."""
        return occur(edges, self.graph.both_ways(self.trained()), Edges.hashes)

    def are_inherited(self, edges: Edges) -> np.ndarray:
        if not len(self.inherited):
            return np.zeros(edges.size, bool)
        return np.isin(edges.hashes(), self.inherited)

    @cached_property
    def degrees(self) -> np.ndarray:
        """How many edges each entity has in this run's training."""
        degrees = cast("NamedGraph", self.graph).degrees
        if self.holdout:
            degrees = degrees.copy()
            np.subtract.at(degrees, np.concatenate([self._held_out.head, self._held_out.tail]), 1)
        return degrees

    @cached_property
    def has_loops(self) -> np.ndarray:
        """For each relation, whether a training edge joins an entity to itself."""
        has_loops = np.zeros(len(self.graph.relation_names), bool)
        if self.graph.manifest["splits"]["train"]["self_loops"] or len(self.inherited):
            for edges in self.trained():
                has_loops[edges.relation[edges.head == edges.tail]] = True
        return has_loops

    @cached_property
    def _held_out(self) -> Edges:
        return Edges.join(self._stored_blocks("valid"))

    def _are_held_out(self, edges: Edges) -> np.ndarray:
        """Return a mask of the held-out edges. Hashing is slow, so only those with a held-out head are hashed."""
        mask = np.isin(edges.head, self._held_out.head, kind="table")
        mask[mask] = np.isin(edges.take(mask).hashes(), self._held_out.hashes())
        return mask

    def _stored_blocks(self, split: str) -> Iterator[Edges]:
        """Yield the edges in a split's file, before any are moved to another split."""
        if split in self.graph.num_edges:
            yield from self.graph.edge_file(split).blocks()
        elif split == "valid" and self.holdout:
            yield from EdgeFile(checked(self.holdout)).blocks()


def occur(edges: Edges, blocks: Iterable[Edges], key: Callable[[Edges], np.ndarray]) -> np.ndarray:
    """Return which of the edges occur in the blocks, where two edges count as the same if their `key` is."""
    keys = key(edges)
    occurs = np.zeros(edges.size, bool)
    for block in blocks:
        occurs |= np.isin(keys, key(block))
    return occurs
