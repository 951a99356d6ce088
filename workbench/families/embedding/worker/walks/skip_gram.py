"""Train on walks. A stretch of a walk shares its negatives, so that all its pairs are one small matrix product.

The table has each node's own vector and then, in its second half, each node's vector as a context.
"""

from collections.abc import Callable

import numba
import numpy as np

from workbench.families.embedding.worker.fused import losses, products, tables
from workbench.families.embedding.worker.fused.compiling import OPTIONS, F, inlined, kernel, sources_digest

STRETCH = 24  # the most nodes of a walk that are trained at once


@kernel
def _contrast(scores: np.ndarray, gradient: np.ndarray, near: int, first: int, window: int) -> float:
    """Row i is the node at column `first + i`. The first `near` columns are the walk's, and the others negatives.

    A pair counts by how many of the windows from 1 to `window` hold it, and all of a node's negatives as much as
    its pairs.
    """
    loss, count, scale = F(0), scores.shape[1], F(1 / (window * (window + 1)))
    for i in range(len(scores)):
        pairs = F(0)
        for j in range(near):
            gap = abs(j - first - i)
            gradient[i, j] = -F(max(window + 1 - gap, 0) * (gap > 0)) * scale
            pairs -= gradient[i, j]
        for j in range(near, count):
            gradient[i, j] = pairs / F(count - near)
    flat, weights = scores.reshape(scores.size), gradient.reshape(scores.size)
    for k in range(len(flat)):
        value, slope = losses.softplus_and_slope(flat[k] if weights[k] > 0 else -flat[k])
        loss += abs(weights[k]) * value
        weights[k] *= slope
    return float(loss)


@inlined
def _train(
    table: np.ndarray, sums: np.ndarray, walks: np.ndarray, negatives: np.ndarray, window: int, lr: np.float32,
    decay: np.float32,
) -> float:  # fmt: skip
    (length, dim), contexts, drawn = (walks.shape[1], table.shape[1]), len(table) // 2, negatives.shape[2]
    most, stretches, loss = min(length, STRETCH + 2 * window) + drawn, negatives.shape[1], 0.0
    rows = np.empty(STRETCH + most, np.int64)
    vectors, gradient = np.empty((len(rows), dim), np.float32), np.empty((len(rows), dim), np.float32)
    flat, d_flat = np.empty(STRETCH * most, np.float32), np.empty(STRETCH * most, np.float32)
    spare = np.empty(most * dim, np.float32)
    for number in range(len(walks)):
        for stretch in range(stretches):
            start, stop = length * stretch // stretches, length * (stretch + 1) // stretches
            low, high = max(0, start - window), min(length, stop + window)
            size, near = stop - start, high - low
            end = size + near + drawn
            for i in range(size):
                rows[i] = walks[number, start + i]
            for j in range(near + drawn):
                rows[size + j] = contexts + (
                    walks[number, low + j] if j < near else negatives[number, stretch, j - near]
                )
            tables.gather(table, rows[:end], vectors)
            own, others, shape = vectors[:size], vectors[size:end], (size, near + drawn)
            scores, d_scores = flat[: size * shape[1]].reshape(shape), d_flat[: size * shape[1]].reshape(shape)
            products.forward(own, others, scores, spare, table, rows[:0])
            loss += _contrast(scores, d_scores, near, start - low, window)
            products.backward(d_scores, own, others, gradient[:size], gradient[size:end], table, rows[:0])
            for i in range(size):
                context = size + start - low + i
                for k in range(dim):
                    gradient[i, k] += decay * vectors[i, k]
                for k in range(dim):
                    gradient[context, k] += decay * vectors[context, k]
            tables.update_by_row(table, sums, rows[:end], gradient, lr)
    return loss


def _entry_point(digest: str) -> Callable[..., float]:
    @numba.njit(**OPTIONS, cache=True)
    def train_walks(
        table: np.ndarray, sums: np.ndarray, walks: np.ndarray, negatives: np.ndarray, window: int, lr: np.float32,
        decay: np.float32,
    ) -> float:  # fmt: skip
        """`negatives` is [walks, stretches, count]. Returns the loss, summed over the nodes of the walks."""
        return _train(table, sums, walks, negatives, window, lr, decay) if len(digest) else 0.0

    return train_walks


train_walks = _entry_point(sources_digest())
