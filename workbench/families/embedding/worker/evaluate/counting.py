"""The compiled part of ranking: count the candidates in a tile of scores that beat each edge's answer.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    span(n)          a compiled `range(n)`
    lanes(n)         a loop over n elements, one SIMD vector at a time
    when(x)          a compiled `if`
    as_long_as(f)    a compiled `while`
    across(v)        reduces a SIMD vector to one number, by default its sum
    Variable(x)      a value that compiled code can assign to
    j.mask           the lanes of a SIMD index that are within bounds, or None if all are
"""

import math
from typing import NamedTuple

import numpy as np

from workbench.jit.arrays import Array
from workbench.jit.compiling import Compiled, Traced
from workbench.jit.control import as_long_as, lanes, span, when
from workbench.jit.values import Value, Variable, across, divide_unsigned, vector, where


class Known(NamedTuple):
    """Query i's known answers are `positions[starts[i] : stops[i]]`: sorted positions among the candidates."""

    starts: np.ndarray
    stops: np.ndarray
    positions: np.ndarray


def _first_at_least(ascending: Array, value: Value) -> Value:
    """Return the position of the first element that is not below the value, by binary search."""
    low, high = Variable(0), Variable(ascending.width)
    for _ in as_long_as(lambda: low < high):
        middle = divide_unsigned(low + high, 2)
        is_below = ascending[middle] < value
        low.set(where(is_below, middle + 1, low))
        high.set(where(is_below, high, middle))
    return low.get()


def _count_better(
    scores: Array, first_candidate: Value, bounds: Array, low: Array, high: Array, known: Traced, out: Array
) -> Value:
    """Add 2 to an edge's `out` for each candidate that beats its answer and 1 for each tie, leaving out known answers.

    Row i of `scores` is the query of the edges from `bounds[i]` to `bounds[i + 1]`, and column j is the candidate
    `first_candidate + j`. A score from an edge's `low` to its `high` is a tie. `scores` is overwritten.
    Return 0, unless a score is not finite.
    """
    not_finite = Variable(vector(0.0))
    for i in span(scores.rows):
        for j in lanes(scores.width):
            not_finite.set(where(abs(scores[i, j]) < math.inf, not_finite, 1.0))
        answers = known.positions[known.starts[i] : known.stops[i]]
        with when(answers.width > 0):
            stop = _first_at_least(answers, first_candidate + scores.width)
            start = _first_at_least(answers, first_candidate)
            for position in span(stop, start=start):
                scores[i, answers[position] - first_candidate] = -math.inf
        for edge in span(bounds[i + 1], start=bounds[i]):
            floor, ceiling = low[edge], high[edge]
            count = Variable(vector(0))
            for j in lanes(scores.width):
                score = scores[i, j] if j.mask is None else where(j.mask, scores[i, j], -math.inf)
                count += where(score >= floor, 1, 0) + where(score > ceiling, 1, 0)
            out[edge] += across(count)
    return across(not_finite)


count_better = Compiled(_count_better, "the ranking")
