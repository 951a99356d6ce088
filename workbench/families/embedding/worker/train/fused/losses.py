"""Each loss takes [edges, candidates] scores, writes their gradient, and returns the weighted sum over the edges.

Edge i's answer is candidate i, which is the entity `answers[i]`. `ids[j]` is candidate j's entity, or -1 if it may not
be a negative, as in the padding. An edge's negatives are the candidates whose id is neither -1 nor its answer.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    span(n)          a compiled `range(n)`
    padded_lanes(n)  a loop over whole SIMD vectors, which may run past n into padding
    across(v)        reduces a SIMD vector to one number, by default its sum
    @kernel          compiles a function on its own, where others are inlined
"""

from workbench.jit.arrays import Array, Lanes
from workbench.jit.control import kernel, padded_lanes, span
from workbench.jit.functions import exp_negative, log, log1p_unit
from workbench.jit.values import Value, Variable, across, maximum, vector, where

MASKED = -1e30  # the logit of a candidate that is not a negative


def _is_negative(ids: Array, j: Lanes, answer: Value) -> Value:
    return (ids[j] != answer) & (ids[j] >= 0)


def _scale(row: Array, factor: Value) -> None:
    for j in padded_lanes(row.width):
        row[j] *= factor


@kernel
def add_self_margin(scores: Array, given: Array, ids: Array, margin: Value) -> None:
    """Add the margin to the score of an entity against itself as a negative. `given[i]` is edge i's query entity.

    The answer of a self-loop gets no margin.
    """
    for i in span(scores.rows):
        entity = given[i]
        for j in padded_lanes(scores.width):
            scores[i, j] += where((ids[j] == entity) & (j.positions != i), margin, 0.0)


@kernel
def softmax(scores: Array, d_scores: Array, answers: Array, ids: Array, offsets: Array, weights: Array) -> Value:
    """Cross-entropy of the answer among its negatives. `offsets` are added to the candidates' logits."""
    loss = Variable(0.0)
    for i in span(scores.rows):
        answer = answers[i]
        positive = scores[i, i] + offsets[i]
        row = d_scores[i]  # holds the logits, then their exponentials, and at last the gradient
        maxima = Variable(vector(positive))
        sums = Variable(vector(0.0))
        for j in padded_lanes(scores.width):
            logits = where(_is_negative(ids, j, answer), scores[i, j] + offsets[j], MASKED)
            row[j] = logits
            maxima.set(maximum(maxima, logits))
        largest = across(maxima, maximum)
        for j in padded_lanes(scores.width):
            exponentials = where(row[j] > MASKED, exp_negative(row[j] - largest), 0.0)
            row[j] = exponentials
            sums += exponentials
        of_negatives = across(sums)
        total = of_negatives + exp_negative(positive - largest)
        scale = weights[i] / total
        _scale(row, scale)
        row[i] = -of_negatives * scale
        loss += weights[i] * (log(total) + (largest - positive))
    return loss


def softplus_and_slope(x: Value) -> tuple[Value, Value]:
    """Return log(1 + exp(x)) and its derivative, the sigmoid, without overflow."""
    small = exp_negative(-abs(x))
    softplus = where(x < 0.0, 0.0, x) + log1p_unit(small)
    sigmoid = where(x >= 0.0, 1.0, small) / (1.0 + small)
    return softplus, sigmoid


@kernel
def logistic(scores: Array, d_scores: Array, answers: Array, ids: Array, weights: Array) -> Value:
    """Binary cross-entropy of the answer, plus the mean of that of its negatives."""
    loss = Variable(0.0)
    for i in span(scores.rows):
        answer = answers[i]
        counts = Variable(vector(0.0))
        totals = Variable(vector(0.0))
        for j in padded_lanes(scores.width):
            is_negative = _is_negative(ids, j, answer)
            value, slope = softplus_and_slope(scores[i, j])
            counts += where(is_negative, 1.0, 0.0)
            totals += where(is_negative, value, 0.0)
            d_scores[i, j] = where(is_negative, slope, 0.0)
        row = d_scores[i]
        scale = weights[i] / maximum(across(counts), 1.0)
        _scale(row, scale)
        value, slope = softplus_and_slope(-scores[i, i])
        d_scores[i, i] = -weights[i] * slope
        loss += weights[i] * value + scale * across(totals)
    return loss


@kernel
def ranking(scores: Array, d_scores: Array, answers: Array, ids: Array, margin: Value, weights: Array) -> Value:
    """The hinge loss: by how much each negative scores above the answer's score less the margin."""
    loss = Variable(0.0)
    for i in span(scores.rows):
        answer, weight = answers[i], weights[i]
        threshold = scores[i, i] - margin
        slope_sums = Variable(vector(0.0))
        totals = Variable(vector(0.0))
        for j in padded_lanes(scores.width):
            slope = where(_is_negative(ids, j, answer) & (scores[i, j] > threshold), weight, 0.0)
            d_scores[i, j] = slope
            slope_sums += slope
            totals += slope * (scores[i, j] - threshold)
        d_scores[i, i] = -across(slope_sums)
        loss += across(totals)
    return loss
