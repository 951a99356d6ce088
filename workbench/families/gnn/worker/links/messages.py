"""Which edges carry messages. An edge that is judged never does, and neither does any other between its two nodes.

That holds for validation and test edges throughout, and for the edges in the loss during their step.
"""

import math
from collections.abc import Iterator

import numpy as np

from workbench.families.embedding.worker.splits import Splits, occur
from workbench.graphs.worker.edges import Edges, groups_of


class TrainingEdges:
    """A run's distinct training `edges`, and the mask of those that `may_carry` messages."""

    def __init__(self, splits: Splits) -> None:
        listed = Edges.join(block.without_zero_weights() for block in splits.trained())
        self._num_listed = listed.size
        self.edges = listed.take(np.unique(listed.hashes(), return_index=True)[1])
        judged = (block for split in ("valid", "test") for block in splits.blocks(split))
        self.may_carry = ~occur(self.edges, judged, Edges.pair_hashes) & (self.edges.head != self.edges.tail)
        _, self._pair_of_edge = np.unique(self.edges.pair_hashes(), return_inverse=True)

    def steps(self, batch_size: int, rng: np.random.Generator) -> Iterator[tuple[Edges, np.ndarray]]:
        """Yield the edges in the loss of each step of an epoch, and the mask of those that then carry messages."""
        num_steps = math.ceil(self._num_listed / batch_size)
        step_of_edge = (rng.permutation(self._pair_of_edge.max() + 1) % num_steps)[self._pair_of_edge]
        for step, members in groups_of(step_of_edge):
            yield self.edges.take(members), self.may_carry & (step_of_edge != step)
