"""Whether the heads and the tails of an edge list are numbered apart, so that user 5 is not item 5."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from workbench.data.layout import DEFAULT_TYPE
from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.evidence import ENOUGH_ROWS, Column
from workbench.io.questions import Offer

ID_NUMBER = re.compile(r"[-+]?[0-9]+(\.0+)?")  # pandas writes 7.0 once a column has had a gap
TELLING = 4  # so many events, expected by chance, are all absent about once in fifty times


class Ends(NamedTuple):
    """How the entities, in order of their numbers, are used."""

    numbers: np.ndarray
    as_head: np.ndarray
    as_tail: np.ndarray
    signs: np.ndarray  # how many edges lead to a lower, the same and a higher number
    are_rated: bool = False  # whether each edge has a rating and a time

    @classmethod
    def of(cls, numbers: np.ndarray, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Ends":
        uses, signs = np.zeros((2, len(numbers)), np.int64), np.zeros(3, np.int64)
        for heads, tails in blocks:
            np.add.at(uses[0], heads, 1)
            np.add.at(uses[1], tails, 1)
            signs += np.bincount(np.sign(numbers[tails] - numbers[heads]).astype(np.int8) + 1, minlength=3)
        order = np.argsort(numbers)
        return cls(numbers[order], uses[0, order], uses[1, order], signs)

    @classmethod
    def of_columns(cls, head: Column, tail: Column) -> "Ends | None":
        """None unless both hold whole numbers."""
        if not all(map(ID_NUMBER.fullmatch, head.values | tail.values)):
            return None
        pairs = np.array([pair for pair in zip(head.cells, tail.cells, strict=True) if all(pair)], float)
        numbers, codes = np.unique(pairs.ravel(), return_inverse=True)
        return cls.of(numbers, [(codes[::2], codes[1::2])])

    @property
    def shared(self) -> np.ndarray:
        return self.numbers[(self.as_head > 0) & (self.as_tail > 0)]

    def seem_apart(self, head_title: str, tail_title: str) -> bool:
        if not len(self.shared):
            return False
        if column_names.are_two_kinds(head_title, tail_title):
            return True
        if self.signs.sum() < ENOUGH_ROWS or self._obey_a_rule():
            return False
        have_own_parts = self.are_rated or nouns_of(head_title, tail_title) is not None
        return self._differ_in_range() or (self.signs[1] > 0 and have_own_parts)

    def _obey_a_rule(self) -> bool:
        """Numbers that are unrelated cannot avoid being equal, or always be in order."""
        heads, edges = self.as_head / self.signs.sum(), self.signs.sum()
        equal, lower = heads @ self.as_tail, heads @ (np.cumsum(self.as_tail) - self.as_tail)
        return bool(((self.signs == 0) & (np.array([lower, equal, edges - lower - equal]) >= TELLING)).any())

    def _differ_in_range(self) -> bool:
        narrow, wide = sorted((self.numbers[uses > 0] for uses in (self.as_head, self.as_tail)), key=np.ptp)
        outside = np.count_nonzero((wide < narrow[0]) | (wide > narrow[-1]))
        is_dense = len(narrow) >= 0.7 * (np.ptp(narrow) + 1)
        return bool(outside >= max(4, len(wide) * (0.1 if is_dense else 0.5)))


def nouns_of(head_title: str, tail_title: str) -> tuple[str, str] | None:
    """What the titles call the two ends, if they call them different things."""
    nouns = column_names.noun_of(head_title), column_names.noun_of(tail_title)
    are_roles = {"head", "tail"} <= column_names.named_roles([head_title, tail_title]).keys()
    is_pair = (
        are_roles or column_names.are_twins(head_title, tail_title) or column_names.are_peers(head_title, tail_title)
    )
    return nouns if all(nouns) and nouns[0] != nouns[1] and not is_pair else None


def offers(ends: Ends, head_title: str, tail_title: str) -> list[Offer]:
    """Both answers, the likelier first."""
    head, tail = types = nouns_of(head_title, tail_title) or ("left", "right")
    number = f"{ends.shared[0]:.0f}"
    apart = Offer(f"{head} {number} and {tail} {number} are two things", {"types": types})
    same = f"{number} is the same thing at either end"
    if ends.seem_apart(head_title, tail_title):
        return [apart, Offer(same, {"types": (DEFAULT_TYPE, DEFAULT_TYPE)})]
    return [Offer(same, {}), *[apart] * (not column_names.are_twins(head_title, tail_title))]
