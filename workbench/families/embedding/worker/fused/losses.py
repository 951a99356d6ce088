"""Each loss takes [B, N] scores, writes their gradient, and returns the weighted sum over the edges.

Edge i's answer is candidate i. Candidate j is one of its negatives if `ids[j]` is another entity's, and not -1.
"""

import numpy as np

from workbench.families.embedding.worker.fused import simd
from workbench.families.embedding.worker.fused.compiling import F, kernel
from workbench.families.embedding.worker.fused.simd import LANES

LOWEST = F(-1e30)


@kernel
def raise_own(scores: np.ndarray, given: np.ndarray, ids: np.ndarray, margin: np.float32) -> None:
    """Raise the scores of the negatives that are an edge's given end. In a loop, that end is the answer instead."""
    for i in range(scores.shape[0]):
        own = np.int32(given[i])
        for j in range(scores.shape[1]):
            scores[i, j] += margin if ids[j] == own and j != i else F(0)


@kernel
def softmax(
    scores: np.ndarray,
    gradient: np.ndarray,
    answers: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Whole vectors run past each row's end, where `ids` is -1, so every array needs a vector's room to spare."""
    loss, count = 0.0, scores.shape[1]
    lowest, zero = simd.splat(LOWEST), simd.splat(0)
    for i in range(scores.shape[0]):
        answer, positive, row = answers[i], scores[i, i] + offsets[i], i * count
        tops = simd.splat(positive)
        for j in range(0, count, LANES):
            logits = simd.load(scores, row + j) + simd.load(offsets, j)
            tops = simd.maximum(tops, simd.where_negative(ids, j, answer, logits, lowest))
        top, sums = simd.largest(tops), zero
        for j in range(0, count, LANES):
            logits = simd.load(scores, row + j) + simd.load(offsets, j)
            shares = simd.where_negative(ids, j, answer, simd.exp_negative(logits - simd.splat(top)), zero)
            simd.store(gradient, row + j, shares)
            sums = sums + shares
        others = simd.total(sums)
        total = others + exp_negative(positive - top)
        scale = weights[i] / total
        for j in range(0, count, LANES):
            simd.store(gradient, row + j, simd.load(gradient, row + j) * simd.splat(scale))
        gradient[i, i] = -others * scale
        loss += weights[i] * (np.log(total) + top - positive)
    return loss


@kernel
def exp_negative(x: np.float32) -> np.float32:
    """`simd.exp_negative` for one number, in a form that the compiler can vectorise."""
    power = max(x, F(-40)) * F(1.4426950408889634)
    whole = np.int32(power - F(0.5))
    fraction, series = power - F(whole), F(0)
    for coefficient in simd.EXP2_SERIES:
        series = series * fraction + F(coefficient)
    return series * np.int32((whole + np.int32(127)) << np.int32(23)).view(np.float32)


@kernel
def log1p_unit(x: np.float32) -> np.float32:
    """log(1 + x) for x in [0, 1], from the series of artanh."""
    s = x / (F(2) + x)
    q = s * s
    return F(2) * s * (F(1) + q * (F(1 / 3) + q * (F(1 / 5) + q * (F(1 / 7) + q * (F(1 / 9) + q * F(1 / 11))))))


@kernel
def softplus_and_slope(x: np.float32) -> tuple[np.float32, np.float32]:
    small = exp_negative(-abs(x))
    return max(x, F(0)) + log1p_unit(small), (F(1) if x >= 0 else small) / (F(1) + small)


@kernel
def logistic(
    scores: np.ndarray, gradient: np.ndarray, answers: np.ndarray, ids: np.ndarray, weights: np.ndarray
) -> float:
    loss, count = 0.0, scores.shape[1]
    for i in range(scores.shape[0]):
        answer, negatives, total = answers[i], F(0), F(0)
        for j in range(count):
            counts = F((ids[j] != answer) & (ids[j] >= 0))
            value, slope = softplus_and_slope(scores[i, j])
            negatives += counts
            total += counts * value
            gradient[i, j] = counts * slope
        scale = weights[i] / max(negatives, F(1))
        for j in range(count):
            gradient[i, j] *= scale
        value, slope = softplus_and_slope(-scores[i, i])
        gradient[i, i] = -weights[i] * slope
        loss += weights[i] * value + scale * total
    return loss


@kernel
def ranking(
    scores: np.ndarray,
    gradient: np.ndarray,
    answers: np.ndarray,
    ids: np.ndarray,
    margin: np.float32,
    weights: np.ndarray,
) -> float:
    loss = 0.0
    for i in range(scores.shape[0]):
        answer, weight, bar = answers[i], weights[i], scores[i, i] - margin
        pulls, total = F(0), F(0)
        for j in range(scores.shape[1]):
            pull = weight if (ids[j] != answer) & (ids[j] >= 0) & (scores[i, j] > bar) else F(0)
            gradient[i, j] = pull
            pulls += pull
            total += pull * (scores[i, j] - bar)
        gradient[i, i] = -pulls
        loss += float(total)
    return loss
