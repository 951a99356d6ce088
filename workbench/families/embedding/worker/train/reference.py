"""The reference step: the mathematics of training, in torch, with gradients by autograd.

It covers every option, and is also the step that runs on a GPU. In shapes, a chunk has G groups of B edges, and a group
has N candidates. `theta` is the parameters of a relation's operator.

The candidates of a group are the entities of its own B edges, and then sampled negatives. With `settings.dynamic`, a
relation has an operator for each side, which transforms the query. Without it, one operator transforms the tails.

An entity of a featurized type has no vector of its own. It is a bag of features, and takes the mean of their vectors.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, softplus

from workbench.families.embedding.settings import (
    COMPLEX_OPERATORS,
    MATRIX_OPERATORS,
    OPERATORS,
    Settings,
    operator_width,
)
from workbench.families.embedding.sizing import EDGES_PER_UPDATE, SCORES_PER_UPDATE
from workbench.families.embedding.worker.chunks import SIDES, Chunk, Parameters

TINY = 1e-12  # keeps square roots differentiable at zero
EPSILON = 1e-10  # Adagrad's


def apply_operator(operator: str, x: Tensor, theta: Tensor) -> Tensor:
    """Transform [..., dim] vectors. `theta` is [..., width] and is broadcast against them, or one matrix's [width]."""
    dim = x.shape[-1]
    if operator == "none":
        return x
    if operator == "diagonal":
        return x * theta
    if operator == "translation":
        return x + theta
    if operator in COMPLEX_OPERATORS:
        real, imag = x.chunk(2, -1)
        cos, sin = theta.chunk(2, -1)
        if operator == "rotation":
            modulus = (cos**2 + sin**2 + TINY).sqrt()
            cos, sin = cos / modulus, sin / modulus
        return torch.cat([real * cos - imag * sin, real * sin + imag * cos], -1)
    product = x @ theta[: dim * dim].view(dim, dim).T
    return product + theta[dim * dim :] if operator == "affine" else product


def apply_each(operator: str, x: Tensor, thetas: Tensor, relations: Tensor) -> Tensor:
    """Transform each of [G, N, dim] vectors by its own relation. `relations` is [G, N or 1] rows of `thetas`."""
    if operator not in MATRIX_OPERATORS:
        return apply_operator(operator, x, thetas[relations])
    # The vectors are sorted by relation, so that a matrix is not copied for each of its edges.
    relations = relations.expand(x.shape[:2]).flatten()
    order = relations.argsort(stable=True)
    sizes = relations.bincount(minlength=len(thetas)).tolist()
    by_relation = zip(x.flatten(0, 1)[order].split(sizes), thetas.unbind(), strict=True)
    transformed = torch.cat([apply_operator(operator, vectors, theta) for vectors, theta in by_relation])
    return transformed[order.argsort()].view_as(x)


def compare(comparator: str, bias: bool, queries: Tensor, candidates: Tensor, precision: torch.dtype) -> Tensor:
    """Return the [G, B, N] scores of [G, B, dim] queries against [G, N, dim] candidates.

    With `bias`, each vector's first dimension is added to its scores, and only the others are compared.
    """
    if bias:
        scores = compare(comparator, False, queries[..., 1:], candidates[..., 1:], precision)
        return scores + queries[..., :1] + candidates[..., :1].mT
    products = (queries.to(precision) @ candidates.to(precision).mT).float()
    if comparator == "dot":
        return products
    query_squares = (queries**2).sum(-1, keepdim=True)
    candidate_squares = (candidates**2).sum(-1, keepdim=True).mT
    if comparator == "cos":
        return products * (query_squares + TINY).rsqrt() * (candidate_squares + TINY).rsqrt()
    squared = query_squares + candidate_squares - 2 * products
    return -squared if comparator == "squared_l2" else -squared.clamp(min=TINY).sqrt()


def edge_losses(settings: Settings, scores: Tensor, rows: Tensor, offsets: Tensor, first_negative: int) -> Tensor:
    """Return the [G, B] losses. Edge i's answer is candidate i, and no copy of that answer counts as a negative.

    scores: [G, B, N].
    rows: [G, N], the entity of each candidate.
    offsets: [G, N], added to the logits of the softmax.
    first_negative: 0 if the edges of a group are negatives for each other, or else B.
    """
    size = scores.shape[1]
    is_negative = rows[:, None, :] != rows[:, :size, None]
    is_negative[..., :first_negative] = False
    if settings.loss == "softmax":
        logits = scores + offsets[:, None, :]
        positive = logits.diagonal(dim1=1, dim2=2)
        candidates = torch.cat([positive[..., None], logits.masked_fill(~is_negative, -torch.inf)], -1)
        return candidates.logsumexp(-1) - positive
    positive = scores.diagonal(dim1=1, dim2=2)
    if settings.loss == "logistic":
        return softplus(-positive) + (softplus(scores) * is_negative).sum(-1) / is_negative.sum(-1).clamp(min=1)
    return ((scores - positive[..., None] + (settings.margin or 0)).relu() * is_negative).sum(-1)


def sum_of_cubes(operator: str, x: Tensor) -> Tensor:
    """Return the sum of cubed magnitudes, which are moduli under a complex operator."""
    if operator in COMPLEX_OPERATORS:
        real, imag = x.chunk(2, -1)
        return ((real**2 + imag**2) ** 1.5).sum()
    return (x.abs() ** 3).sum()


def n3_penalty(operator: str, queries: Tensor, answers: Tensor, thetas: Tensor, relations: Tensor) -> Tensor:
    """Return the N3 penalty on some edges' vectors and on their relations' parameters."""
    on_vectors = sum_of_cubes(operator, queries) + sum_of_cubes(operator, answers)
    if operator == "rotation":  # the modulus of its parameters has no effect
        return on_vectors
    if operator in MATRIX_OPERATORS:  # summed for each relation first, so that no matrix is copied for each edge
        return on_vectors + (thetas.abs() ** 3).sum(-1)[relations].sum()
    return on_vectors + sum_of_cubes(operator, thetas[relations])


def batch_loss(
    settings: Settings, chunk: Chunk, heads: Tensor, tails: Tensor, thetas: Tensor, relations: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the loss and the penalty.

    `heads` and `tails` are [G, N, dim], `thetas` is [2, relations, width], and `relations` is [G, B or 1] of its rows.
    """
    operator, size = OPERATORS[chunk.operator], chunk.relations.shape[1]
    precision = torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
    on_device = partial(torch.as_tensor, device=heads.device)
    loss = penalty = heads.new_zeros(())
    if not settings.dynamic:
        tails = apply_each(operator, tails, thetas[1], relations)
        if settings.regularization:
            penalty = n3_penalty(operator, heads[:, :size], tails[:, :size], thetas[1], relations)
    for side in settings.sides:
        if side == "tail":
            given, candidates = heads, tails
            given_rows, rows, offsets = chunk.heads, chunk.tails, chunk.tail_offsets
        else:
            given, candidates = tails, heads
            given_rows, rows, offsets = chunk.tails, chunk.heads, chunk.head_offsets
        queries = given[:, :size]
        if settings.dynamic:
            index = SIDES.index(side)
            queries = apply_each(operator, queries, thetas[index], relations)
            if settings.regularization:
                penalty = penalty + n3_penalty(operator, queries, candidates[:, :size], thetas[index], relations)
        scores = compare(settings.comparator, settings.bias, queries, candidates, precision)
        if settings.self_margin and settings.comparator == "dot":
            is_given = rows[:, None, :] == given_rows[:, :size, None]
            is_self_loop = rows[:, :size, None] == given_rows[:, :size, None]
            scores = scores + settings.self_margin * on_device(is_given & ~is_self_loop)
        losses = edge_losses(settings, scores, on_device(rows), on_device(offsets), chunk.first_negative)
        loss = loss + (losses * on_device(chunk.weights)).sum()
    return loss, settings.regularization * penalty


class ReferenceStep:
    """Trains on chunks with torch, and keeps the parameters on `device`. It follows the protocol `chunks.Step`.

    For each featurized type, `bags` gives the offsets of its bags, and their features' rows in memory. `edges` is the
    number of edges in an epoch.
    """

    threads = 1  # torch has its own

    def __init__(
        self,
        settings: Settings,
        parameters: Parameters,
        bags: dict[int, tuple[np.ndarray, np.ndarray]],
        device: str = "cpu",
        edges: int = 10**9,
    ) -> None:
        device_type = device[:4]  # "cuda" for "cuda:1"
        self.facts = {"step": "torch", "precision": "float32" if settings.precision == "auto" else settings.precision}
        # An epoch of fewer than fifty updates learns too little.
        self.batch_size = settings.batch_size or min(EDGES_PER_UPDATE[device_type], max(1000, edges // 50))
        self._settings = settings
        self._bags = bags
        self._lr_factor = 1.0
        self._most_scores = SCORES_PER_UPDATE[device_type]
        self._on_device = partial(torch.as_tensor, device=device)
        self._host = {name: torch.from_numpy(table) for name, table in parameters._asdict().items()}
        self._tables = {name: self._on_device(table) for name, table in self._host.items()}  # on the CPU, the same

    def scale_rates(self, factor: float) -> None:
        self._lr_factor = factor

    def table(self, name: str) -> Tensor:
        return self._tables[name]

    def sync(self, table: str, rows: slice, *, to_device: bool) -> None:
        target, source = (self._tables, self._host) if to_device else (self._host, self._tables)
        target[table][rows].copy_(source[table][rows])

    def __call__(self, chunk: Chunk) -> float:
        num_groups, size = chunk.relations.shape
        scores_per_group = size * chunk.tails.shape[1]
        groups_per_update = max(1, min(self.batch_size // size, self._most_scores // scores_per_group))
        losses = []
        for start in range(0, num_groups, groups_per_update):
            groups = slice(start, start + groups_per_update)
            batch = Chunk._make(field[groups] if isinstance(field, np.ndarray) else field for field in chunk)
            losses.append(self._update(batch))
        return sum(losses)

    def _update(self, chunk: Chunk) -> float:
        """Make one Adagrad update from all groups of the chunk, and return their loss."""
        settings, tables = self._settings, self._tables
        head_rows, head_bag_starts = self._rows_of(chunk.heads.ravel(), chunk.head_type)
        tail_rows, tail_bag_starts = self._rows_of(chunk.tails.ravel(), chunk.tail_type)
        rows, positions = torch.unique(torch.cat([head_rows, tail_rows]), return_inverse=True)
        head_positions, tail_positions = positions.split([len(head_rows), len(tail_rows)])
        if settings.max_norm:
            tables["vectors"][rows] = tables["vectors"][rows].renorm(2, 0, settings.max_norm)
        vectors = tables["vectors"][rows].requires_grad_()
        globals_ = tables["globals"].clone().requires_grad_(settings.global_embedding)

        def look_up(shape: tuple[int, ...], type_: int, positions: Tensor, bag_starts: Tensor | None) -> Tensor:
            if bag_starts is None:
                flat = vectors.index_select(0, positions)
            else:
                flat = embedding_bag(positions, vectors, bag_starts)
            by_group = flat.view(*shape, -1)
            return by_group + globals_[type_] if settings.global_embedding else by_group

        heads = look_up(chunk.heads.shape, chunk.head_type, head_positions, head_bag_starts)
        tails = look_up(chunk.tails.shape, chunk.tail_type, tail_positions, tail_bag_starts)
        edge_relations = chunk.relations if settings.dynamic else chunk.relations[:, :1]  # else a group has just one
        relations, relation_positions = torch.unique(self._on_device(edge_relations), return_inverse=True)
        width = operator_width(OPERATORS[chunk.operator], settings.dim)
        thetas = tables["relations"][:, relations, :width].requires_grad_()

        loss, penalty = batch_loss(settings, chunk, heads, tails, thetas, relation_positions)
        (loss + penalty).backward()

        assert vectors.grad is not None
        self._update_by_row(rows, vectors.grad)
        self._update_by_element("relations", "relation_sums", (slice(None), relations, slice(width)), thetas.grad)
        self._update_by_element("globals", "global_sums", slice(None), globals_.grad)
        return loss.item()

    def _update_by_row(self, rows: Tensor, gradient: Tensor) -> None:
        """Apply Adagrad to the entities' vectors, with one sum of squares for each row."""
        vectors, sums = self._tables["vectors"], self._tables["vector_sums"]
        lr = self._lr_factor * self._settings.lr
        sums[rows] += (gradient**2).mean(1)
        vectors[rows] -= lr * gradient / (sums[rows, None].sqrt() + EPSILON)

    def _update_by_element(self, table_name: str, sums_name: str, index: Any, gradient: Tensor | None) -> None:
        """Apply Adagrad with a sum of squares for each element, unless the table had no part in the loss."""
        if gradient is None:
            return
        table, sums = self._tables[table_name], self._tables[sums_name]
        lr = self._lr_factor * self._settings.relation_lr
        sums[index] += gradient**2
        table[index] -= lr * gradient / (sums[index].sqrt() + EPSILON)

    def _rows_of(self, entities: np.ndarray, type_: int) -> tuple[Tensor, Tensor | None]:
        """Return the rows behind these entities and, if they are bags, where each bag starts among those rows."""
        if type_ not in self._bags:
            return self._on_device(entities), None
        offsets, feature_rows = self._bags[type_]
        lengths = offsets[entities + 1] - offsets[entities]
        starts = np.cumsum(lengths) - lengths
        positions = np.repeat(offsets[entities] - starts, lengths) + np.arange(lengths.sum())
        return self._on_device(feature_rows[positions]), self._on_device(starts)
