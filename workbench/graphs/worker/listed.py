"""The splits of a graph that is being imported, which each step of the import filters before they are stored."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.spill import Spill, Times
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
    times: dict[str, Times] = field(default_factory=dict)  # of each split's edges, if the graph has times

    @classmethod
    def of(cls, spills: dict[str, Spill]) -> "ListedSplits":
        sources: dict[str, EdgeSource] = {split: spills[split].blocks for split in SPLITS if split in spills}
        times = {split: spill.times for split, spill in spills.items() if spill.times}
        return cls(sources, {split: spill.size for split, spill in spills.items()}, times=times)

    def keep(self, split: str, is_kept: np.ndarray) -> None:
        """Keep only some edges of a split. `is_kept` has an entry for each."""
        if not is_kept.all():
            self.sources[split] = partial(chosen_edges, self.sources[split], is_kept)
            self.sizes[split] = int(np.count_nonzero(is_kept))
            if split in self.times:
                self.times[split] = self.times[split].chosen(is_kept)

    def move(self, split: str, new_split: str, is_moved: np.ndarray) -> None:
        """Make a new split of some edges of one that has times. `is_moved` has an entry for each of its edges."""
        self.sources[new_split], self.sizes[new_split] = self.sources[split], self.sizes[split]
        self.times[new_split] = self.times[split]
        self.keep(new_split, is_moved)
        self.keep(split, ~is_moved)
        self.sources = {name: self.sources[name] for name in SPLITS if name in self.sources}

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
            self.keep(split, np.concatenate([edges.weight > 0 for edges in source()]))
            self.notes.append(f"Left out {counted(zeros, f'{split} row')} of weight 0, which means no edge.")


def chosen_edges(source: EdgeSource, is_chosen: np.ndarray) -> Iterator[Edges]:
    """Yield the chosen edges of a source, block by block. `is_chosen` has an entry for each of its edges."""
    start = 0
    for edges in source():
        yield edges.take(is_chosen[start : start + edges.size])
        start += edges.size
