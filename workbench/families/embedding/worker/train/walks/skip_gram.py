"""Train on walks. A stretch of a walk shares its negatives, so that all its pairs are one small matrix product.

The table has each node's own vector and then, in its second half, each node's vector as a context.
"""

from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.train.fused import losses, matmul, tables
from workbench.families.embedding.worker.train.fused.buffers import padded
from workbench.jit.arrays import Array
from workbench.jit.compiling import Compiled, Traced
from workbench.jit.control import padded_lanes, span
from workbench.jit.values import Value, Variable, across, maximum, minimum, vector, where

STRETCH = 24  # the most nodes of a walk that are trained at once
PRECISION = "float32"  # the products are too small to gain by another


class Scratch(NamedTuple):
    rows: np.ndarray
    vectors: np.ndarray
    gradient: np.ndarray
    scores: np.ndarray
    d_scores: np.ndarray
    repeats: tables.Repeats
    room: matmul.Room
    fetched: np.ndarray


def train_walks(
    table: np.ndarray, sums: np.ndarray, walks: np.ndarray, negatives: np.ndarray, window: int, lr: float, decay: float
) -> float:
    """`negatives` is [walks, stretches, count]. Returns the loss, summed over the nodes of the walks."""
    most = min(walks.shape[1], STRETCH + 2 * window) + negatives.shape[2]
    vectors, gradient = padded(2, STRETCH + most, table.shape[1])
    scores, d_scores = padded(2, STRETCH, most)
    scratch = Scratch(
        padded(STRETCH + most, dtype=np.int64),
        vectors, gradient, scores, d_scores,
        tables.Repeats.among(STRETCH + most),
        matmul.Room.for_sizes(STRETCH, most, table.shape[1], PRECISION),
        padded(1, dtype=np.int64),
    )  # fmt: skip
    return _train(table, sums, walks, negatives, window, float(lr), float(decay), scratch)


def _contrast(scores: Array, gradient: Array, near: Value, first: Value, window: Value) -> Value:
    """Row i is the node at column `first + i`. The first `near` columns are the walk's, and the others negatives.

    A pair counts by how many of the windows from 1 to `window` hold it, and all of a node's negatives as much as
    its pairs.
    """
    loss, count, scale = Variable(vector(0.0)), scores.width, 1.0 / (window * (window + 1))
    for i in span(scores.rows):
        pairs = Variable(vector(0.0))
        for j in padded_lanes(count):
            gap = abs(j.positions - (first + i))
            gradient[i, j] = weight = where((gap > 0) & (j.positions < near), maximum(window + 1 - gap, 0), 0) * scale
            pairs += weight
        share = across(pairs) / (count - near)
        for j in padded_lanes(count):
            sign = where(j.positions < near, -1.0, 1.0)
            weight = where(j.positions < near, gradient[i, j], where(j.positions < count, share, 0.0))
            value, slope = losses.softplus_and_slope(sign * scores[i, j])
            loss += weight * value
            gradient[i, j] = sign * weight * slope
    return across(loss)


def _train_stretches(
    table: Array, sums: Array, walks: Array, negatives: Array, window: Value, lr: Value, decay: Value, scratch: Traced
) -> Value:
    length, contexts, (_, stretches, drawn) = walks.width, table.rows // 2, negatives.shape
    rows, vectors, gradient, loss = scratch.rows, scratch.vectors, scratch.gradient, Variable(0.0)
    for number in span(walks.rows):
        coming = tables.Coming(table, walks[minimum(number + 1, walks.rows - 1)], scratch.fetched)
        scratch.fetched[0] = 0
        for stretch in span(stretches):
            start, stop = length * stretch // stretches, length * (stretch + 1) // stretches
            low, high = maximum(start - window, 0), minimum(stop + window, length)
            size, near = stop - start, high - low
            end = size + near + drawn
            for i in span(size):
                rows[i] = walks[number, start + i]
            for j in span(near):
                rows[size + j] = contexts + walks[number, low + j]
            for j in span(drawn):
                rows[size + near + j] = contexts + negatives[number, stretch, j]
            for i in span(end):
                tables.prefetch_row(table, rows[i])
            tables.gather(table, rows[:end], vectors)
            own, others, d_own, d_others = vectors[:size], vectors[size:end], gradient[:size], gradient[size:end]
            scores, d_scores = scratch.scores[:size, : near + drawn], scratch.d_scores[:size, : near + drawn]
            matmul.forward(PRECISION, own, others, scores, scratch.room, coming)
            loss += _contrast(scores, d_scores, near, start - low, window)
            matmul.backward(PRECISION, d_scores, own, others, d_own, d_others, scratch.room, coming)
            tables.add_rows(own, decay, d_own)
            tables.add_rows(others[start - low : stop - low], decay, d_others[start - low :])
            tables.update_by_row(table, sums, rows[:end], gradient, lr, scratch.repeats)
    return loss


_train = Compiled(_train_stretches, "the training step")
