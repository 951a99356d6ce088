"""Skip-gram on walks. A stretch of a walk shares its negatives, so all its pairs are one small matrix multiplication.

The table has each node's vector as a centre and then, in its second half, each node's vector as a context.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    span(n)          a compiled `range(n)`
    padded_lanes(n)  a loop over whole SIMD vectors, which may run past n into padding
    across(v)        reduces a SIMD vector to one number, by default its sum
"""

from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.train.fused import losses, matmul, tables
from workbench.families.embedding.worker.train.fused.buffers import padded
from workbench.jit.arrays import Array
from workbench.jit.compiling import Compiled, Traced
from workbench.jit.control import padded_lanes, span
from workbench.jit.values import Value, Variable, across, divide_unsigned, maximum, minimum, vector, where

STRETCH = 24  # the most nodes of a walk that are trained at once
PRECISION = "float32"  # the matrices are too small to gain from bfloat16


class Scratch(NamedTuple):
    """The buffers of one call."""

    rows: np.ndarray  # a stretch's centres, then the contexts within their reach, then the negatives
    vectors: np.ndarray  # of those rows
    gradient: np.ndarray
    scores: np.ndarray  # [centres, contexts and negatives]
    d_scores: np.ndarray
    repeats: tables.Repeats
    workspace: matmul.Workspace
    fetched: np.ndarray  # holds how many of the next walk's rows have been prefetched


def train_walks(
    table: np.ndarray, sums: np.ndarray, walks: np.ndarray, negatives: np.ndarray, window: int, lr: float, decay: float
) -> float:
    """Update the table and its Adagrad sums, and return the loss, summed over the nodes of the walks.

    `table` is [2 * nodes, dim], and `sums` has a number for each of its rows. `walks` is [walks, length] nodes,
    `negatives` is [walks, stretches, count] nodes, and `decay` is the weight decay.
    """
    dim = table.shape[1]
    candidates = min(walks.shape[1], STRETCH + 2 * window) + negatives.shape[2]
    vectors, gradient = padded(2, STRETCH + candidates, dim)
    scores, d_scores = padded(2, STRETCH, candidates)
    scratch = Scratch(
        rows=padded(STRETCH + candidates, dtype=np.int64),
        vectors=vectors,
        gradient=gradient,
        scores=scores,
        d_scores=d_scores,
        repeats=tables.Repeats.among(STRETCH + candidates),
        workspace=matmul.Workspace.for_sizes(STRETCH, candidates, dim, PRECISION),
        fetched=padded(1, dtype=np.int64),
    )
    return _train(table, sums, walks, negatives, window, float(lr), float(decay), scratch)


def _logistic_loss(scores: Array, d_scores: Array, contexts: Value, first_centre: Value, window: Value) -> Value:
    """Write the gradient of the scores, and return the loss.

    The first `contexts` columns are nodes of the walk, and the others are negatives. Row i is the node at column
    `first_centre + i`. A pair is weighted by how many of the windows from 1 to `window` hold it, and all of a node's
    negatives together weigh as much as its pairs.
    """
    loss = Variable(vector(0.0))
    count = scores.width
    scale = 1.0 / (window * (window + 1))
    for i in span(scores.rows):
        pair_weights = Variable(vector(0.0))
        for j in padded_lanes(count):
            gap = abs(j.positions - (first_centre + i))
            is_pair = (gap > 0) & (j.positions < contexts)
            weight = where(is_pair, maximum(window + 1 - gap, 0), 0) * scale
            d_scores[i, j] = weight  # kept there for the next loop
            pair_weights += weight
        negative_weight = across(pair_weights) / (count - contexts)
        for j in padded_lanes(count):
            is_context = j.positions < contexts
            sign = where(is_context, -1.0, 1.0)
            weight = where(is_context, d_scores[i, j], where(j.positions < count, negative_weight, 0.0))
            value, slope = losses.softplus_and_slope(sign * scores[i, j])
            loss += weight * value
            d_scores[i, j] = sign * weight * slope
    return across(loss)


def _train_stretches(
    table: Array, sums: Array, walks: Array, negatives: Array, window: Value, lr: Value, decay: Value, scratch: Traced
) -> Value:
    length = walks.width
    first_context_row = divide_unsigned(table.rows, 2)
    _, stretches, num_negatives = negatives.shape
    rows, vectors, gradient = scratch.rows, scratch.vectors, scratch.gradient
    loss = Variable(0.0)
    for walk in span(walks.rows):
        prefetcher = tables.Prefetcher(table, walks[minimum(walk + 1, walks.rows - 1)], scratch.fetched)
        scratch.fetched[0] = 0
        for stretch in span(stretches):
            # The centres are the walk's nodes from `start` to `stop`, and their contexts those from `low` to `high`.
            start = divide_unsigned(length * stretch, stretches)
            stop = divide_unsigned(length * (stretch + 1), stretches)
            low, high = maximum(start - window, 0), minimum(stop + window, length)
            num_centres, num_contexts = stop - start, high - low
            num_rows = num_centres + num_contexts + num_negatives

            for i in span(num_centres):
                rows[i] = walks[walk, start + i]
            for j in span(num_contexts):
                rows[num_centres + j] = first_context_row + walks[walk, low + j]
            for j in span(num_negatives):
                rows[num_centres + num_contexts + j] = first_context_row + negatives[walk, stretch, j]
            for i in span(num_rows):
                tables.prefetch_row(table, rows[i])
            tables.gather(table, rows[:num_rows], vectors)

            centres, candidates = vectors[:num_centres], vectors[num_centres:num_rows]
            d_centres, d_candidates = gradient[:num_centres], gradient[num_centres:num_rows]
            scores = scratch.scores[:num_centres, : num_contexts + num_negatives]
            d_scores = scratch.d_scores[:num_centres, : num_contexts + num_negatives]
            matmul.forward(PRECISION, centres, candidates, scores, scratch.workspace, prefetcher)
            loss += _logistic_loss(scores, d_scores, num_contexts, start - low, window)
            matmul.backward(
                PRECISION, d_scores, centres, candidates, d_centres, d_candidates, scratch.workspace, prefetcher
            )

            # Both vectors of each centre decay.
            tables.add_rows(centres, decay, d_centres)
            tables.add_rows(candidates[start - low : stop - low], decay, d_candidates[start - low :])
            tables.update_by_row(table, sums, rows[:num_rows], gradient, lr, scratch.repeats)
    return loss


_train = Compiled(_train_stretches, "the training step")
