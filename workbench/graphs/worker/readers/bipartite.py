"""Whether the heads and the tails of a plain table are one type of entity or two, so that user 5 is not item 5.

Column names such as `user_id` and `item_id` settle it. Otherwise the names that occur at both ends are the evidence.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.columns import ENOUGH_ROWS, WHOLE_NUMBER, Column

TELLING = 4  # so many events, expected by chance, are all absent about once in fifty times

Verdict = Literal["one", "two", "probably one", "probably two"]


class Usage(NamedTuple):
    """How often each entity is a head and a tail. If the entities are numbers, they are in order."""

    as_head: np.ndarray
    as_tail: np.ndarray
    numbers: np.ndarray | None
    signs: np.ndarray  # how many edges lead to a lower, the same and a higher number

    @classmethod
    def of(cls, size: int, numbers: np.ndarray | None, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Usage":
        """Count the uses of `size` entities in blocks of heads and tails. `numbers` has their names, if all are."""
        uses, signs = np.zeros((2, size), np.int64), np.zeros(3, np.int64)
        for heads, tails in blocks:
            np.add.at(uses[0], heads, 1)
            np.add.at(uses[1], tails, 1)
            if numbers is not None:
                signs += np.bincount(np.sign(numbers[tails] - numbers[heads]).astype(np.int8) + 1, minlength=3)
        if numbers is None:
            return cls(uses[0], uses[1], None, signs)
        order = np.argsort(numbers)
        return cls(uses[0, order], uses[1, order], numbers[order], signs)

    @classmethod
    def of_sample(cls, head: Column, tail: Column) -> "Usage":
        are_numbers = all(map(WHOLE_NUMBER.fullmatch, head.values | tail.values))
        pairs = [pair for pair in zip(head.cells, tail.cells, strict=True) if all(pair)]
        names, codes = np.unique(np.array(pairs, float if are_numbers else object).ravel(), return_inverse=True)
        return cls.of(len(names), names if are_numbers else None, [(codes[::2], codes[1::2])])

    @property
    def num_shared(self) -> int:
        return int(np.count_nonzero((self.as_head > 0) & (self.as_tail > 0)))

    def obeys_a_rule(self, telling: float = TELLING) -> bool:
        """Return whether the numbers never meet, or are always in order, which unrelated numbers could not be."""
        edges = self.signs.sum()
        shares = self.as_head / edges
        equal, lower = shares @ self.as_tail, shares @ (np.cumsum(self.as_tail) - self.as_tail)
        expected = np.array([lower, equal, edges - lower - equal])
        return bool(((self.signs == 0) & (expected >= telling)).any())

    def differs_in_range(self) -> bool:
        """Return whether many numbers at one end lie outside the range of the other."""
        assert self.numbers is not None
        narrow, wide = sorted((self.numbers[uses > 0] for uses in (self.as_head, self.as_tail)), key=np.ptp)
        outside = np.count_nonzero((wide < narrow[0]) | (wide > narrow[-1]))
        is_dense = len(narrow) >= 0.7 * (np.ptp(narrow) + 1)
        return bool(outside >= max(4, len(wide) * (0.1 if is_dense else 0.5)))


def judge(usage: Usage, head_name: str, tail_name: str, are_rated: bool) -> Verdict:
    """Return how many types there are. `are_rated` says that an unnamed column of weights looks like ratings."""
    if column_names.are_two_kinds(head_name, tail_name):
        return "two"
    if column_names.are_peers(head_name, tail_name):
        return "one"
    has_nouns = column_names.nouns_of(head_name, tail_name) is not None
    if not usage.num_shared:
        return "two" if has_nouns else "one"
    if usage.numbers is None:
        smaller_side = min(np.count_nonzero(usage.as_head), np.count_nonzero(usage.as_tail))
        return "probably two" if has_nouns and usage.num_shared < smaller_side / 5 else "one"
    has_loops = usage.signs[1] > 0
    if has_nouns:
        if usage.obeys_a_rule(2 * TELLING):  # against the column names, it takes more
            return "one"
        is_many_to_many = min(usage.as_head.max(), usage.as_tail.max()) > 1
        if usage.differs_in_range() and has_loops and is_many_to_many:
            return "probably two" if column_names.are_one_kind(head_name, tail_name) else "two"
        return "probably two" if has_loops or usage.differs_in_range() else "probably one"
    if usage.signs.sum() < ENOUGH_ROWS or usage.obeys_a_rule():
        return "one"
    return "probably two" if usage.differs_in_range() or (are_rated and has_loops) else "one"
