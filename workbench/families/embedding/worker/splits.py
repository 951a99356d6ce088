"""A graph's splits as one model knows them, which can differ from those of the import.

Training edges that the run held out are "valid". After a warm start, validation and test edges that the earlier model
had trained on are "train".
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

if TYPE_CHECKING:  # training does without the names' libraries
    from workbench.graphs.worker.named import NamedGraph


@dataclass(frozen=True)
class Splits:
    graph: StoredGraph
    holdout: Path | None = None
    inherited: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # see `Inherited.edges`

    @classmethod
    def of(cls, model: StoredModel, root: Path) -> "Splits":
        return cls(model.graph, root / HOLDOUT if model.settings.holdout else None, model.inherited.edges)

    @property
    def names(self) -> list[str]:
        return [split for split in SPLITS if split in self.graph.num_edges or (split == "valid" and self.holdout)]

    def size(self, split: str) -> int:
        return sum(edges.size for edges in self.blocks(split))

    def check(self, split: str, method: str) -> None:
        """Raise InputError unless the split has edges to rank. `method` is the one that the error advises."""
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
        """Nothing, for a split that there is not."""
        if split == "train":
            yield from self.trained()
        else:
            for edges in self._stored(split):
                yield edges.take((edges.weight > 0) & ~self.are_inherited(edges))

    def batches(self, split: str, size: int) -> Iterator[Edges]:
        """As `blocks`, each with at least one edge and at most `size`."""
        for edges in self.blocks(split):
            for start in range(0, edges.size, size):
                yield edges.take(slice(start, start + size))

    def trained(self) -> Iterator[Edges]:
        """The edges that the model has learnt from."""
        for edges in self._stored("train"):
            yield edges.take(~np.isin(edges.hashes(), self._held_out.hashes())) if self.holdout else edges
        for split in SPLITS[1:] if len(self.inherited) else ():
            for edges in self._stored(split):
                yield edges.take(self.are_inherited(edges))

    def together(self, splits: Collection[str]) -> Iterator[Edges]:
        if set(self.names) <= set(splits):  # quicker, since nothing has to be told apart
            return self.graph.all_edges()
        return chain.from_iterable(map(self.blocks, splits))

    def before(self, split: str) -> Iterator[Edges]:
        return self.together(SPLITS[: SPLITS.index(split)])

    def were_trained(self, edges: Edges) -> np.ndarray:
        """Which of these the model has learnt from, in an undirected graph either way round."""
        return occur(edges, self.graph.both_ways(self.trained()), Edges.hashes)

    def are_inherited(self, edges: Edges) -> np.ndarray:
        return np.isin(edges.hashes(), self.inherited) if len(self.inherited) else np.zeros(edges.size, bool)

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
        return Edges.join(self._stored("valid"))

    def _stored(self, split: str) -> Iterator[Edges]:
        if split in self.graph.num_edges:
            yield from self.graph.edge_file(split).blocks()
        elif split == "valid" and self.holdout:
            yield from EdgeFile(checked(self.holdout)).blocks()


def occur(edges: Edges, blocks: Iterable[Edges], key: Callable[[Edges], np.ndarray]) -> np.ndarray:
    """Which of the edges share their key with one in the blocks."""
    keys, are_found = key(edges), np.zeros(edges.size, bool)
    for block in blocks:
        are_found |= np.isin(keys, key(block))
    return are_found
