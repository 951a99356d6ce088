"""The reference step: the mathematics of training, in torch, with gradients by autograd.

It covers every option, and is also the step that runs on a GPU.
"""

from functools import partial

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


def apply_operator(operator: str, x: Tensor, theta: Tensor) -> Tensor:
    """x: [..., dim]; theta: [..., width], broadcast against it, or one matrix's [width]."""
    dim = x.shape[-1]
    if operator == "none":
        return x
    if operator == "diagonal":
        return x * theta
    if operator == "translation":
        return x + theta
    if operator in COMPLEX_OPERATORS:
        (real, imag), (cos, sin) = x.chunk(2, -1), theta.chunk(2, -1)
        if operator == "rotation":
            modulus = (cos**2 + sin**2 + TINY).sqrt()
            cos, sin = cos / modulus, sin / modulus
        return torch.cat([real * cos - imag * sin, real * sin + imag * cos], -1)
    product = x @ theta[: dim * dim].view(dim, dim).T
    return product + theta[dim * dim :] if operator == "affine" else product


def apply_each(operator: str, x: Tensor, thetas: Tensor, slots: Tensor) -> Tensor:
    """x: [G, N, dim]; thetas: [relations, width]; slots: [G, N or 1]. A matrix is not copied for each of its edges."""
    if operator not in MATRIX_OPERATORS:
        return apply_operator(operator, x, thetas[slots])
    slots = slots.expand(x.shape[:2]).flatten()
    order, sizes = slots.argsort(stable=True), slots.bincount(minlength=len(thetas)).tolist()
    parts = zip(x.flatten(0, 1)[order].split(sizes), thetas.unbind(), strict=True)
    return torch.cat([apply_operator(operator, *part) for part in parts])[order.argsort()].view_as(x)


def compare(comparator: str, bias: bool, queries: Tensor, candidates: Tensor, precision: torch.dtype) -> Tensor:
    """[G, B, dim] against [G, N, dim] gives [G, B, N] scores."""
    if bias:
        scores = compare(comparator, False, queries[..., 1:], candidates[..., 1:], precision)
        return scores + queries[..., :1] + candidates[..., :1].mT
    products = (queries.to(precision) @ candidates.to(precision).mT).float()
    if comparator == "dot":
        return products
    left, right = (queries**2).sum(-1, keepdim=True), (candidates**2).sum(-1, keepdim=True).mT
    if comparator == "cos":
        return products * (left + TINY).rsqrt() * (right + TINY).rsqrt()
    squared = left + right - 2 * products
    return -squared if comparator == "squared_l2" else -squared.clamp(min=TINY).sqrt()


def edge_losses(settings: Settings, scores: Tensor, rows: Tensor, offsets: Tensor, first_negative: int) -> Tensor:
    """[G, B] losses. Edge i's answer is candidate i, and no copy of that answer counts as a negative."""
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


def cubes(operator: str, x: Tensor) -> Tensor:
    """The N3 penalty: the sum of cubed magnitudes, which are moduli under a complex operator."""
    if operator in COMPLEX_OPERATORS:
        real, imag = x.chunk(2, -1)
        return ((real**2 + imag**2) ** 1.5).sum()
    return (x.abs() ** 3).sum()


def batch_loss(
    settings: Settings, chunk: Chunk, heads: Tensor, tails: Tensor, thetas: Tensor, slots: Tensor
) -> tuple[Tensor, Tensor]:
    """The loss and the penalty. heads, tails: [G, N, dim]; thetas: [2, relations, width]; slots: [G, B or 1]."""
    operator, size = OPERATORS[chunk.operator], chunk.relations.shape[1]
    loss = penalty = heads.new_zeros(())
    placed = partial(torch.as_tensor, device=heads.device)

    def n3(query: Tensor, answer: Tensor, theta: Tensor) -> Tensor:
        if not settings.regularization:
            return heads.new_zeros(())
        of_ends = cubes(operator, query) + cubes(operator, answer)
        if operator in MATRIX_OPERATORS:  # summed for each relation first, so that no matrix is copied for each edge
            return of_ends + (theta.abs() ** 3).sum(-1)[slots].sum()
        return of_ends + (0 if operator == "rotation" else cubes(operator, theta[slots]))

    if not settings.dynamic:
        tails = apply_each(operator, tails, thetas[1], slots)
        penalty = n3(heads[:, :size], tails[:, :size], thetas[1])
    for side in settings.sides:
        anchors, candidates = (heads, tails) if side == "tail" else (tails, heads)
        rows, offsets = (chunk.tails, chunk.tail_offsets) if side == "tail" else (chunk.heads, chunk.head_offsets)
        queries = anchors[:, :size]
        if settings.dynamic:
            queries = apply_each(operator, queries, thetas[SIDES.index(side)], slots)
            penalty = penalty + n3(queries, candidates[:, :size], thetas[SIDES.index(side)])
        precision = torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
        scores = compare(settings.comparator, settings.bias, queries, candidates, precision)
        if settings.self_margin and settings.comparator == "dot":
            given = (chunk.heads if side == "tail" else chunk.tails)[:, :size, None]
            is_own = (rows[:, None, :] == given) & (rows[:, :size, None] != given)
            scores = scores + settings.self_margin * placed(is_own)
        losses = edge_losses(settings, scores, placed(rows), placed(offsets), chunk.first_negative)
        loss = loss + (losses * placed(chunk.weights)).sum()
    return loss, settings.regularization * penalty


class ReferenceStep:
    """Keeps the parameters on `device`. `bags` gives each featurized type's offsets and resident feature rows."""

    threads = 1  # torch has its own

    def __init__(
        self, settings: Settings, parameters: Parameters, bags: dict[int, tuple[np.ndarray, np.ndarray]],
        device: str = "cpu", edges: int = 10**9,
    ) -> None:  # fmt: skip
        self._settings, self._bags, self._rate_factor = settings, bags, 1.0
        self.facts = {"step": "torch", "precision": "float32" if settings.precision == "auto" else settings.precision}
        self._placed, self._most_scores = partial(torch.as_tensor, device=device), SCORES_PER_UPDATE[device[:4]]
        self._host = {name: torch.from_numpy(table) for name, table in parameters._asdict().items()}
        self._tables = {name: self._placed(table) for name, table in self._host.items()}  # on the CPU, the same
        # An epoch of fewer than fifty updates learns too little.
        self.batch_size = settings.batch_size or min(EDGES_PER_UPDATE[device[:4]], max(1000, edges // 50))

    def scale_rates(self, factor: float) -> None:
        self._rate_factor = factor

    def sync(self, table: str, rows: slice, *, to_device: bool) -> None:
        target, source = (self._tables, self._host) if to_device else (self._host, self._tables)
        target[table][rows].copy_(source[table][rows])

    def __call__(self, chunk: Chunk) -> float:
        count, size = chunk.relations.shape
        at_once = max(1, min(self.batch_size // size, self._most_scores // (size * chunk.tails.shape[1])))
        cuts = (slice(start, start + at_once) for start in range(0, count, at_once))
        parts = ([a[cut] if isinstance(a, np.ndarray) else a for a in chunk] for cut in cuts)
        return sum(self._update(Chunk._make(part)) for part in parts)

    def _update(self, chunk: Chunk) -> float:
        settings, tables = self._settings, self._tables
        ends = ((chunk.heads, chunk.head_type), (chunk.tails, chunk.tail_type))
        members = [self._members(numbers.ravel(), type_) for numbers, type_ in ends]
        rows, slots = torch.unique(torch.cat([member_rows for member_rows, _ in members]), return_inverse=True)
        if settings.max_norm:
            tables["vectors"][rows] = tables["vectors"][rows].renorm(2, 0, settings.max_norm)
        vectors = tables["vectors"][rows].requires_grad_()
        globals_ = tables["globals"].clone().requires_grad_(settings.global_embedding)
        looked_up = []
        rows_of_ends = slots.split([len(m[0]) for m in members])
        for (numbers, type_), (_, starts), own in zip(ends, members, rows_of_ends, strict=True):
            found = vectors.index_select(0, own) if starts is None else embedding_bag(own, vectors, starts)
            looked_up.append(found.view(*numbers.shape, -1) + globals_[type_] * settings.global_embedding)
        of_group = chunk.relations if settings.dynamic else chunk.relations[:, :1]
        relations, relation_slots = torch.unique(self._placed(of_group), return_inverse=True)
        width = operator_width(OPERATORS[chunk.operator], settings.dim)
        thetas = tables["relations"][:, relations, :width].requires_grad_()

        loss, penalty = batch_loss(settings, chunk, looked_up[0], looked_up[1], thetas, relation_slots)
        (loss + penalty).backward()

        assert vectors.grad is not None
        lr, relation_lr = self._rate_factor * settings.lr, self._rate_factor * settings.relation_lr
        tables["vector_sums"][rows] += (vectors.grad**2).mean(1)
        tables["vectors"][rows] -= lr * vectors.grad / (tables["vector_sums"][rows, None].sqrt() + 1e-10)
        for name, where, gradient in (
            ("relation", (slice(None), relations, slice(width)), thetas.grad),
            ("global", slice(None), globals_.grad),
        ):
            if gradient is not None:
                tables[f"{name}_sums"][where] += gradient**2
                tables[f"{name}s"][where] -= relation_lr * gradient / (tables[f"{name}_sums"][where].sqrt() + 1e-10)
        return loss.item()

    def _members(self, numbers: np.ndarray, type_: int) -> tuple[Tensor, Tensor | None]:
        """The rows behind these entities and, if they are bags, where each bag starts among them."""
        if type_ not in self._bags:
            return self._placed(numbers), None
        offsets, rows = self._bags[type_]
        lengths = offsets[numbers + 1] - offsets[numbers]
        starts = np.cumsum(lengths) - lengths
        positions = np.repeat(offsets[numbers] - starts, lengths) + np.arange(lengths.sum())
        return self._placed(rows[positions]), self._placed(starts)
