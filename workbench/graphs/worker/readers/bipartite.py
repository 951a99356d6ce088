"""Whether the heads and the tails of a plain table are one type of entity or two, so that user 5 is not item 5.

Column names such as `user_id` and `item_id` settle it. Otherwise the names that occur at both ends are the evidence.
"""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.layout import DEFAULT_TYPE
from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.columns import ENOUGH_ROWS, Column

TELLING = 4  # so many events, expected by chance, are all absent about once in fifty times
WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+(\.0+)?")  # pandas writes 7.0 once a column has had a missing value
ONE_TYPE = (DEFAULT_TYPE, DEFAULT_TYPE)
UNNAMED_TYPES = ("user", "item")

Types = tuple[str, str]  # of the heads and of the tails


def as_numbers(names: pa.Array) -> np.ndarray | None:
    """Return the names as numbers, if all are whole numbers."""
    others = names.filter(pc.invert(pc.ascii_is_decimal(names)))
    are_whole = all(WHOLE_NUMBER.fullmatch(name.as_py()) for name in others)
    return names.cast(pa.float64()).to_numpy() if are_whole else None


class Usage:
    """How often each entity is a head and a tail, in blocks of those. `numbers` has their names, if all are numbers."""

    def __init__(self, size: int, numbers: np.ndarray | None, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        self.numbers, self.counts = numbers, np.zeros((2, size), np.int64)
        self.signs = np.zeros(3, np.int64)  # how many edges lead to a lower, the same and a higher number
        for heads, tails in blocks:
            np.add.at(self.counts[0], heads, 1)
            np.add.at(self.counts[1], tails, 1)
            if numbers is not None:
                self.signs += np.bincount(np.sign(numbers[tails] - numbers[heads]).astype(np.int8) + 1, minlength=3)
        self.num_shared = int(np.count_nonzero(self.counts.all(axis=0)))

    def possible_types(self, head_name: str, tail_name: str, weights: Column | None, is_asking: bool) -> list[Types]:
        """Return the types that the ends may have, the likelier first.

        is_asking: the roles are asked about, so two types are also offered for unnamed numbers that merely allow them.
        """
        nouns = column_names.nouns_of(head_name, tail_name)
        if nouns and (column_names.are_two_kinds(head_name, tail_name) or not self.num_shared):
            return [nouns]
        if self.numbers is None:
            is_overlap_small = self.num_shared < np.count_nonzero(self.counts, axis=1).min() / 5
            return [nouns, ONE_TYPE] if nouns and is_overlap_small else [ONE_TYPE]
        if not self.num_shared or column_names.are_peers(head_name, tail_name) or self._obeys_a_rule(2 * TELLING):
            return [ONE_TYPE]
        has_loops, differs = self.signs[1] > 0, self._differs_in_range()
        if nouns:
            is_many_to_many = self.counts.max(axis=1).min() > 1
            if differs and has_loops and is_many_to_many and not column_names.are_one_kind(head_name, tail_name):
                return [nouns]
            return [nouns, ONE_TYPE] if has_loops or differs else [ONE_TYPE, nouns]
        are_rated = has_loops and weights and not weights.name and weights.holds_ratings
        if (differs or are_rated) and self.signs.sum() >= ENOUGH_ROWS and not self._obeys_a_rule(TELLING):
            return [UNNAMED_TYPES, ONE_TYPE]
        return [ONE_TYPE, UNNAMED_TYPES] if is_asking and not head_name else [ONE_TYPE]

    def _obeys_a_rule(self, telling: int) -> bool:
        """Return whether the numbers never meet, or are always in order, which unrelated numbers could not be."""
        assert self.numbers is not None
        edges, (as_head, as_tail) = self.signs.sum(), self.counts[:, np.argsort(self.numbers)]
        equal, lower = as_head / edges @ as_tail, as_head / edges @ (np.cumsum(as_tail) - as_tail)
        expected = np.array([lower, equal, edges - lower - equal])
        return bool(((self.signs == 0) & (expected >= telling)).any())

    def _differs_in_range(self) -> bool:
        """Return whether many numbers at one end lie outside the range of the other."""
        assert self.numbers is not None
        narrow, wide = sorted((self.numbers[uses > 0] for uses in self.counts), key=np.ptp)
        outside = np.count_nonzero((wide < narrow.min()) | (wide > narrow.max()))
        is_dense = len(narrow) >= 0.7 * (np.ptp(narrow) + 1)
        return bool(outside >= max(4, len(wide) * (0.1 if is_dense else 0.5)))
