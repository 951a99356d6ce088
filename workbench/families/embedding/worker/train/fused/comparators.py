"""Comparators other than the dot product, as corrections around the same three matrix products.

With P = Q Cᵀ, each has gradients of the form dQ = W C − a∘Q and dC = Wᵀ Q − b∘C, where a and b hold one number
for each row. `notes` has four rows: a measure of each query and of each candidate, then a and b.
"""

from workbench.families.embedding.settings import COMPARATORS
from workbench.families.embedding.worker.train.fused.tables import squared_length
from workbench.jit.arrays import Array
from workbench.jit.control import cases, kernel, padded_lanes, span
from workbench.jit.functions import inverse_sqrt, sqrt
from workbench.jit.values import Value, Variable, across, vector, where

DOT, COS, L2, SQUARED_L2 = (COMPARATORS.index(name) for name in ("dot", "cos", "l2", "squared_l2"))
TINY = 1e-12


@kernel
def _measure(comparator: Value, x: Array, out: Array) -> None:
    """Each row's squared length or, for the cosine, its inverse length."""
    for i in span(x.rows):
        total = squared_length(x[i])
        out[i] = where(comparator == COS, inverse_sqrt(total + TINY), total)


@kernel
def products_to_scores(chosen: Value, scores: Array, queries: Array, candidates: Array, notes: Array) -> None:
    left, right = notes[0], notes[1]
    _measure(chosen, queries, left)
    _measure(chosen, candidates, right)
    for comparator in cases(chosen, (COS, L2, SQUARED_L2)):
        for i in span(scores.rows):
            own = left[i]
            for j in padded_lanes(scores.width):
                if comparator == COS:
                    scores[i, j] *= own * right[j]
                else:
                    squared = own + right[j] - 2.0 * scores[i, j]
                    scores[i, j] = -sqrt(where(squared < TINY, TINY, squared)) if comparator == L2 else -squared


@kernel
def scores_to_products(chosen: Value, scores: Array, gradient: Array, notes: Array) -> None:
    """Turn the gradient of the scores into W, in place, and note a and b."""
    left, right, a, b = (notes[row] for row in range(4))
    for j in padded_lanes(scores.width):
        b[j] = 0.0
    for comparator in cases(chosen, (COS, L2, SQUARED_L2)):
        for i in span(scores.rows):
            own, total = left[i], Variable(vector(0.0))
            for j in padded_lanes(scores.width):
                score, slope = scores[i, j], gradient[i, j]
                if comparator == COS:
                    total += slope * score * own * own
                    b[j] += slope * score * right[j] * right[j]
                    gradient[i, j] = slope * own * right[j]
                else:
                    weight = slope * (where(score < -1.5e-6, -1.0 / score, 0.0) if comparator == L2 else 2.0)
                    total += weight
                    b[j] += weight
                    gradient[i, j] = weight
            a[i] = across(total)


@kernel
def subtract_scaled(d_x: Array, factors: Array, x: Array) -> None:
    for i in span(x.rows):
        factor = factors[i]
        for k in padded_lanes(x.width):
            d_x[i, k] -= factor * x[i, k]
