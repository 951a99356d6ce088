"""Comparators other than the dot product, as corrections around the same three matrix multiplications.

Q holds the queries and C the candidates. Each comparator's scores follow from the dot products Q Cᵀ and the norms of
the rows. Its gradients have the form dQ = W C − a∘Q and dC = Wᵀ Q − b∘C, where a and b hold one factor for each row.
The scores, their gradient `d_scores` and W are [queries, candidates]. `chosen` is an index into COMPARATORS.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    cases(x, xs)     a compiled switch: the body is compiled once for each of xs, and the one that equals x runs
    span(n)          a compiled `range(n)`
    padded_lanes(n)  a loop over whole SIMD vectors, which may run past n into padding
    across(v)        reduces a SIMD vector to one number, by default its sum
    @kernel          compiles a function on its own, where others are inlined
"""

from workbench.families.embedding.settings import COMPARATORS
from workbench.families.embedding.worker.train.fused.tables import squared_norm
from workbench.jit.arrays import Array
from workbench.jit.control import cases, kernel, padded_lanes, span
from workbench.jit.functions import inverse_sqrt, sqrt
from workbench.jit.values import Value, Variable, across, vector, where

DOT, COS, L2, SQUARED_L2 = (COMPARATORS.index(name) for name in ("dot", "cos", "l2", "squared_l2"))
TINY = 1e-12
SHORTEST_DISTANCE = 1.5e-6  # a little above sqrt(TINY), where the distance is clamped and so has no gradient
# The rows of the array `terms`, which each have a number for each query or candidate. The factors are a and b.
QUERY_NORMS, CANDIDATE_NORMS, QUERY_FACTORS, CANDIDATE_FACTORS = range(4)


@kernel
def _norms(comparator: Value, x: Array, out: Array) -> None:
    """Write each row's squared norm or, for the cosine, its inverse norm."""
    for i in span(x.rows):
        squared = squared_norm(x[i])
        out[i] = where(comparator == COS, inverse_sqrt(squared + TINY), squared)


@kernel
def forward(chosen: Value, scores: Array, queries: Array, candidates: Array, terms: Array) -> None:
    """Turn dot products into the chosen comparator's scores, in place, and keep the norms in `terms`."""
    query_norms, candidate_norms = terms[QUERY_NORMS], terms[CANDIDATE_NORMS]
    _norms(chosen, queries, query_norms)
    _norms(chosen, candidates, candidate_norms)
    for comparator in cases(chosen, (COS, L2, SQUARED_L2)):
        for i in span(scores.rows):
            query_norm = query_norms[i]
            for j in padded_lanes(scores.width):
                if comparator == COS:
                    scores[i, j] *= query_norm * candidate_norms[j]
                else:
                    squared = query_norm + candidate_norms[j] - 2.0 * scores[i, j]
                    scores[i, j] = -sqrt(where(squared < TINY, TINY, squared)) if comparator == L2 else -squared


@kernel
def backward(chosen: Value, scores: Array, d_scores: Array, terms: Array) -> None:
    """Turn the gradient of the scores into W, in place, and write the factors a and b to `terms`."""
    query_norms, candidate_norms = terms[QUERY_NORMS], terms[CANDIDATE_NORMS]
    query_factors, candidate_factors = terms[QUERY_FACTORS], terms[CANDIDATE_FACTORS]
    for j in padded_lanes(scores.width):
        candidate_factors[j] = 0.0
    for comparator in cases(chosen, (COS, L2, SQUARED_L2)):
        for i in span(scores.rows):
            query_norm = query_norms[i]
            query_factor = Variable(vector(0.0))
            for j in padded_lanes(scores.width):
                score, d_score = scores[i, j], d_scores[i, j]
                if comparator == COS:
                    query_factor += d_score * score * query_norm * query_norm
                    candidate_factors[j] += d_score * score * candidate_norms[j] * candidate_norms[j]
                    d_scores[i, j] = d_score * query_norm * candidate_norms[j]
                else:
                    slope = where(score < -SHORTEST_DISTANCE, -1.0 / score, 0.0) if comparator == L2 else 2.0
                    weight = d_score * slope
                    query_factor += weight
                    candidate_factors[j] += weight
                    d_scores[i, j] = weight
            query_factors[i] = across(query_factor)


@kernel
def subtract_scaled(d_x: Array, factors: Array, x: Array) -> None:
    """Subtract each row of `x`, times its factor, from that of `d_x`."""
    for i in span(x.rows):
        factor = factors[i]
        for k in padded_lanes(x.width):
            d_x[i, k] -= factor * x[i, k]
