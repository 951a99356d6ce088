"""Each loss takes [B, N] scores, writes their gradient, and returns the weighted sum over the edges.

Edge i's answer is candidate i. Candidate j is one of its negatives if `ids[j]` is another entity's, and not -1,
which it is in the padding too.
"""

from workbench.jit.arrays import Array, Lanes
from workbench.jit.control import kernel, padded_lanes, span
from workbench.jit.functions import exp_negative, log, log1p_unit
from workbench.jit.values import Value, Variable, across, maximum, vector, where

LOWEST = -1e30


def _is_negative(ids: Array, j: Lanes, answer: Value) -> Value:
    return (ids[j] != answer) & (ids[j] >= 0)


def _scale(row: Array, factor: Value) -> None:
    for j in padded_lanes(row.width):
        row[j] *= factor


@kernel
def raise_own(scores: Array, given: Array, ids: Array, margin: Value) -> None:
    """Raise the scores of the negatives that are an edge's given end. In a loop, that end is the answer instead."""
    for i in span(scores.rows):
        own = given[i]
        for j in padded_lanes(scores.width):
            scores[i, j] += where((ids[j] == own) & (j.positions != i), margin, 0.0)


@kernel
def softmax(scores: Array, gradient: Array, answers: Array, ids: Array, offsets: Array, weights: Array) -> Value:
    loss = Variable(0.0)
    for i in span(scores.rows):
        answer, positive, shares = answers[i], scores[i, i] + offsets[i], gradient[i]
        tops, sums = Variable(vector(positive)), Variable(vector(0.0))
        for j in padded_lanes(scores.width):
            shares[j] = logits = where(_is_negative(ids, j, answer), scores[i, j] + offsets[j], LOWEST)
            tops.set(maximum(tops, logits))
        top = across(tops, maximum)
        for j in padded_lanes(scores.width):
            shares[j] = share = where(shares[j] > LOWEST, exp_negative(shares[j] - top), 0.0)
            sums += share
        others = across(sums)
        total = others + exp_negative(positive - top)
        _scale(shares, scale := weights[i] / total)
        shares[i] = -others * scale
        loss += weights[i] * (log(total) + (top - positive))
    return loss


def softplus_and_slope(x: Value) -> tuple[Value, Value]:
    small = exp_negative(-abs(x))
    return where(x < 0.0, 0.0, x) + log1p_unit(small), where(x >= 0.0, 1.0, small) / (1.0 + small)


@kernel
def logistic(scores: Array, gradient: Array, answers: Array, ids: Array, weights: Array) -> Value:
    loss = Variable(0.0)
    for i in span(scores.rows):
        answer, negatives, total = answers[i], Variable(vector(0.0)), Variable(vector(0.0))
        for j in padded_lanes(scores.width):
            counts, (value, slope) = _is_negative(ids, j, answer), softplus_and_slope(scores[i, j])
            negatives += where(counts, 1.0, 0.0)
            total += where(counts, value, 0.0)
            gradient[i, j] = where(counts, slope, 0.0)
        _scale(gradient[i], scale := weights[i] / maximum(across(negatives), 1.0))
        value, slope = softplus_and_slope(-scores[i, i])
        gradient[i, i] = -weights[i] * slope
        loss += weights[i] * value + scale * across(total)
    return loss


@kernel
def ranking(scores: Array, gradient: Array, answers: Array, ids: Array, margin: Value, weights: Array) -> Value:
    loss = Variable(0.0)
    for i in span(scores.rows):
        answer, weight, bar = answers[i], weights[i], scores[i, i] - margin
        pulls, total = Variable(vector(0.0)), Variable(vector(0.0))
        for j in padded_lanes(scores.width):
            gradient[i, j] = pull = where(_is_negative(ids, j, answer) & (scores[i, j] > bar), weight, 0.0)
            pulls += pull
            total += pull * (scores[i, j] - bar)
        gradient[i, i] = -across(pulls)
        loss += across(total)
    return loss
