"""The splits of a graph that is being imported, which each step of the import filters before they are stored."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from workbench.errors import InputError
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.spill import Spill
from workbench.units import counted


@dataclass
class ListedSplits:
    """The edges and the size of each split, in the order train, valid, test.

    Each step that leaves rows out says so in `notes` or `warnings`, which the user is shown.
    """

    sources: dict[str, EdgeSource]
    sizes: dict[str, int]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, spills: dict[str, Spill]) -> "ListedSplits":
        sources: dict[str, EdgeSource] = {split: spill.blocks for split, spill in spills.items()}
        return cls(sources, {split: spill.size for split, spill in spills.items()})

    def keep(self, split: str, is_kept: np.ndarray) -> None:
        """Keep only some edges of a split. `is_kept` has an entry for each."""
        if not is_kept.all():
            self.sources[split] = partial(chosen_edges, self.sources[split], is_kept)
            self.sizes[split] = int(np.count_nonzero(is_kept))

    def drop_zero_weights(self) -> None:
        """Drop the rows of weight 0, which are not edges, as in a table of links and sampled non-links.

        Their entities stay in the graph.
        """
        for split, source in self.sources.items():
            zeros = sum(edges.size - int(np.count_nonzero(edges.weight)) for edges in source())
            if not zeros:
                continue
            if zeros == self.sizes[split]:
                raise InputError(
                    f"Every {split} row has the weight 0, which means that there is no edge. If they are edges, leave "
                    "the weights out."
                )
            self.sources[split] = partial(_without_zero_weights, source)
            self.sizes[split] -= zeros
            self.notes.append(f"Left out {counted(zeros, f'{split} row')} of weight 0, which means no edge.")


def chosen_edges(source: EdgeSource, is_chosen: np.ndarray) -> Iterator[Edges]:
    """Yield the chosen edges of a source, block by block. `is_chosen` has an entry for each of its edges."""
    start = 0
    for edges in source():
        yield edges.take(is_chosen[start : start + edges.size])
        start += edges.size


def _without_zero_weights(source: EdgeSource) -> Iterator[Edges]:
    return map(Edges.without_zero_weights, source())
