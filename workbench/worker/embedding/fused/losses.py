"""Each loss takes [B, N] scores, writes their gradient, and returns the weighted sum over the edges.

Edge i's answer is candidate i. Candidate j is one of its negatives if `ids[j]` is another entity's, and not -1.
"""

import numpy as np

from workbench.worker.embedding.fused.compiling import F, exp_negative, kernel, log1p_unit

LOWEST = F(-1e30)


@kernel
def softmax(
    scores: np.ndarray, gradient: np.ndarray, answers: np.ndarray, ids: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> float:
    loss, count = 0.0, scores.shape[1]
    for i in range(scores.shape[0]):
        answer, positive = answers[i], scores[i, i] + offsets[i]
        top = positive
        for j in range(count):
            logit = scores[i, j] + offsets[j] if (ids[j] != answer) & (ids[j] >= 0) else LOWEST
            gradient[i, j] = logit
            top = max(top, logit)
        others = F(0)
        for j in range(count):
            share = exp_negative(gradient[i, j] - top)
            gradient[i, j] = share if gradient[i, j] > LOWEST else F(0)
            others += gradient[i, j]
        total = others + exp_negative(positive - top)
        scale = weights[i] / total
        for j in range(count):
            gradient[i, j] *= scale
        gradient[i, i] = -others * scale
        loss += weights[i] * (np.log(total) + top - positive)
    return loss


@kernel
def softplus_and_slope(x: np.float32) -> tuple[np.float32, np.float32]:
    small = exp_negative(-abs(x))
    return max(x, F(0)) + log1p_unit(small), (F(1) if x >= 0 else small) / (F(1) + small)


@kernel
def logistic(scores: np.ndarray, gradient: np.ndarray, answers: np.ndarray, ids: np.ndarray, weights: np.ndarray) -> float:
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
    scores: np.ndarray, gradient: np.ndarray, answers: np.ndarray, ids: np.ndarray, margin: np.float32, weights: np.ndarray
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
        loss += total
    return loss
