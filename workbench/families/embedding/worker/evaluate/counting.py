"""The compiled part of ranking: how many candidates in a tile of scores beat each answer."""

import math
from typing import NamedTuple

import numpy as np

from workbench.jit.arrays import Array
from workbench.jit.compiling import Compiled, Traced
from workbench.jit.control import as_long_as, lanes, span, when
from workbench.jit.values import Value, Variable, across, vector, where


class Known(NamedTuple):
    """Query i's known answers are `positions[starts[i] : stops[i]]`: sorted places among the candidates."""

    starts: np.ndarray
    stops: np.ndarray
    positions: np.ndarray


def _first_at_least(ascending: Array, value: Value) -> Value:
    low, high = Variable(0), Variable(ascending.width)
    for _ in as_long_as(lambda: low < high):
        middle = (low + high) // 2
        is_below = ascending[middle] < value
        low.set(where(is_below, middle + 1, low))
        high.set(where(is_below, high, middle))
    return low.get()


def _count_better(
    scores: Array, first: Value, bounds: Array, low: Array, high: Array, known: Traced, out: Array
) -> Value:
    """Add 2 to an edge's `out` for each unknown candidate above its answer and 1 for each tie.

    Row i of `scores` is the query of the edges from `bounds[i]` to `bounds[i + 1]`. It is overwritten.
    Returns 0, unless a score is not finite.
    """
    broken = Variable(vector(0.0))
    for i in span(scores.rows):
        for j in lanes(scores.width):
            broken.set(where(abs(scores[i, j]) < math.inf, broken, 1.0))
        answers = known.positions[known.starts[i] : known.stops[i]]
        with when(answers.width > 0):
            for place in span(_first_at_least(answers, first + scores.width), start=_first_at_least(answers, first)):
                scores[i, answers[place] - first] = -math.inf
        for edge in span(bounds[i + 1], start=bounds[i]):
            floor, ceiling, count = low[edge], high[edge], Variable(vector(0))
            for j in lanes(scores.width):
                score = scores[i, j] if j.mask is None else where(j.mask, scores[i, j], -math.inf)
                count += where(score >= floor, 1, 0) + where(score > ceiling, 1, 0)
            out[edge] += across(count)
    return across(broken)


count_better = Compiled(_count_better, "the ranking")
