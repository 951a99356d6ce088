"""A model on disk, and its scores in NumPy. Vectors are read as they are needed.

An edge's score is a comparator of two vectors, one of which the relation's operator has transformed. `theta` is an
operator's parameters, and a side is what is ranked, "tail" or "head". A dynamic relation has an operator for each side,
and a static one has a single operator. The mathematics is that of `train/reference.py`, against which it is tested.
"""

from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from workbench.arrays.worker.rows import read_table
from workbench.families.embedding.settings import COMPLEX_OPERATORS, MATRIX_OPERATORS, operator_width, read_settings
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.inherited import Inherited
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.store import StoredGraph
from workbench.models.worker.vectors import StoredVectors, squares

TINY = np.float32(1e-12)
REVERSIBLE = {  # under each comparator, the operators that have a `reverse`
    "dot": ("diagonal", "complex_diagonal", "rotation", "linear"),
    "cos": ("rotation",),
    "l2": ("translation", "rotation"),
    "squared_l2": ("translation", "rotation"),
}


def apply_operator(operator: str, x: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Transform [n, dim] vectors. `theta` is one relation's or, unless it is a matrix, has a row for each vector."""
    dim = x.shape[1]
    if operator == "none":
        return x
    if operator == "diagonal":
        return x * theta
    if operator == "translation":
        return x + theta
    if operator in COMPLEX_OPERATORS:
        if operator == "rotation":
            theta = unit_moduli(theta)
        real, imag = np.hsplit(x, 2)
        cos, sin = np.hsplit(theta, 2)
        return np.hstack([real * cos - imag * sin, real * sin + imag * cos])
    product = x @ theta[: dim * dim].reshape(dim, dim).T
    return product + theta[dim * dim :] if operator == "affine" else product


def unit_moduli(theta: np.ndarray) -> np.ndarray:
    """Scale complex numbers to modulus 1. The first half of a row has their real parts."""
    cos, sin = np.split(theta, 2, axis=-1)
    return theta / np.tile(np.sqrt(cos**2 + sin**2 + TINY), 2)


def reverse(operator: str, theta: np.ndarray, dim: int) -> np.ndarray:
    """Return the parameters that give an edge the same score when applied to the tail instead of the head."""
    if operator in COMPLEX_OPERATORS:
        return np.concatenate([theta[: dim // 2], -theta[dim // 2 :]])
    if operator == "linear":
        return theta.reshape(dim, dim).T.ravel()
    return -theta if operator == "translation" else theta


def transposed(operator: str, x: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Apply the transpose of an operator's linear part, so that `x · operator(y)` is `result · y` plus a constant."""
    dim = x.shape[1]
    if operator in MATRIX_OPERATORS:
        return x @ theta[: dim * dim].reshape(dim, dim)
    return x if operator == "translation" else apply_operator(operator, x, reverse(operator, theta, dim))


class StoredModel(StoredVectors):
    """A checkpoint of a graph embedding, which can score edges."""

    local_types: tuple[str, ...] = ()  # entity types whose names mean something else in another graph
    ranks_by_rows = False  # see `evaluate/rows.py`

    def __init__(self, graph: StoredGraph, folder: Path) -> None:
        self.settings = read_settings(folder)
        super().__init__(graph, folder)
        self.relations = read_table(folder, "relations")  # [side, relation, width]
        self.globals = read_table(folder, "globals")  # [entity type, dim]
        self.operators = self.settings.operators(graph.relation_names)
        self.metric = "euclidean" if self.settings.comparator.endswith("l2") else "cosine"
        if not graph.directed and not self.settings.bias:
            for relation, operator in enumerate(self.operators):
                if operator in REVERSIBLE[self.settings.comparator]:
                    self._merge_directions(relation, operator, bool(graph.is_mirrored[relation]))

    def complete(self, threads: int) -> None:
        """Add derived files to a checkpoint before its checksums are written. Subclasses override this."""

    def for_judging(self, blocks: Iterable[Edges]) -> "StoredModel":
        """Return the model to rank these held-out edges with. One that was fitted on them gives another."""
        return self

    @cached_property
    def inherited(self) -> Inherited:
        return Inherited.read(self.folder)

    @cached_property
    def untrained(self) -> np.ndarray:
        """The entities without a training edge, unless their vectors come from features or from an earlier model."""
        graph = self.graph
        if not graph.num_edges["train"]:  # another tool's checkpoint, which came without its edges
            return np.zeros(0, np.int64)
        is_untrained = graph.degrees == 0
        is_untrained[self.inherited.entities] = False
        for type_ in range(len(graph.type_names)):
            if graph.feature_span(type_):
                is_untrained[graph.starts[type_] : graph.starts[type_ + 1]] = False
        return np.flatnonzero(is_untrained)

    @cached_property
    def untrained_relations(self) -> np.ndarray:
        """The relations without a training edge, unless their parameters come from an earlier model."""
        if not self.graph.num_edges["train"]:
            return np.zeros(0, np.int64)
        edge_counts = np.array([relation["edges"] for relation in self.graph.manifest["relations"]])
        return np.setdiff1d(np.flatnonzero(edge_counts == 0), self.inherited.relations)

    def _merge_directions(self, relation: int, operator: str, is_mirrored: bool) -> None:
        """Give an undirected edge one score, from the mean of the operators that were trained for its two directions.

        `is_mirrored` says that the relation is within one type, so that an edge also stands for its reverse.
        """
        reversed_ = partial(reverse, operator, dim=self.settings.dim)
        applied_to_head = {"tail": self.theta("tail", relation), "head": reversed_(self.theta("head", relation))}
        trained_sides = self.settings.sides if self.settings.dynamic else ["head"]
        mean = np.mean([applied_to_head[side] for side in trained_sides], axis=0)
        if is_mirrored:  # head and tail can change places, so the operator must be its own reverse
            mean = (mean + reversed_(mean)) / 2
        self.theta("tail", relation)[:] = mean
        self.theta("head", relation)[:] = reversed_(mean)

    def vectors(self, entities: range | np.ndarray) -> np.ndarray:
        """Return the vectors as the operators see them: clipped to `max_norm`, with the global embedding added."""
        vectors = self.table[entities]
        if self.settings.max_norm:
            vectors = vectors * np.minimum(1, self.settings.max_norm / np.sqrt(squares(vectors) + TINY))[:, None]
        if self.settings.global_embedding:
            vectors = vectors + self.globals[self.graph.types_of(np.asarray(entities))]
        return vectors

    def theta(self, side: str, relation: int) -> np.ndarray:
        """Return a view of a relation's parameters for ranking this side. A static one is stored under "head"."""
        width = operator_width(self.operators[relation], self.settings.dim)
        return self.relations[SIDES.index(side), relation, :width]

    def moves_candidates(self, side: str) -> bool:
        """Say whether the operator applies to the candidates, and not to the query.

        A static operator applies to the tail, whichever side is ranked. A dynamic one applies to the given entity.
        """
        return side == "tail" and not self.settings.dynamic

    def as_queries(self, side: str, given: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """Return the vectors of the given entities, ready for `compare`."""
        vectors = self.vectors(given)
        return vectors if self.moves_candidates(side) else self._apply(side, vectors, relations)

    def as_candidates(self, side: str, vectors: np.ndarray, relations: np.ndarray | int) -> np.ndarray:
        """Return the candidates' vectors, ready for `compare`."""
        return self._apply("head", vectors, relations) if self.moves_candidates(side) else vectors

    def _apply(self, side: str, vectors: np.ndarray, relations: np.ndarray | int) -> np.ndarray:
        """Apply one relation's operator to all vectors, or to each vector that of its own relation."""
        if not isinstance(relations, np.ndarray):
            return apply_operator(self.operators[relations], vectors, self.theta(side, relations))
        if len(set(self.operators)) == 1 and self.operators[0] not in MATRIX_OPERATORS:
            return apply_operator(self.operators[0], vectors, self.relations[SIDES.index(side), relations])
        out = np.empty_like(vectors)
        for relation, members in groups_of(relations):
            out[members] = self._apply(side, vectors[members], relation)
        return out

    def compare(self, queries: np.ndarray, candidates: np.ndarray, *, paired: bool = False) -> np.ndarray:
        """Score every query against every candidate or, if `paired`, query i against candidate i.

        With `bias`, the first dimension of each vector is added to the score, and the others are compared.
        """
        by_query = np.s_[:] if paired else np.s_[:, None]  # broadcasts one number for each query over its scores
        bias, comparator = self.settings.bias, self.settings.comparator
        left, right = (queries[:, 1:], candidates[:, 1:]) if bias else (queries, candidates)
        scores = np.einsum("ij,ij->i", left, right) if paired else left @ right.T
        if comparator == "cos":
            scores /= np.sqrt(squares(left) + TINY)[by_query]
            scores /= np.sqrt(squares(right) + TINY)
        elif comparator != "dot":
            scores *= 2
            scores -= squares(left)[by_query]
            scores -= squares(right)
            if comparator == "l2":
                scores = -np.sqrt(np.maximum(-scores, 0))
        if bias:
            scores += queries[:, 0][by_query] + candidates[:, 0]
        return scores

    def scores_of_vectors(self, side: str, given: np.ndarray, relation: int, candidates: np.ndarray) -> np.ndarray:
        """Return the [given, candidate] scores of vectors that no operator has moved yet."""
        queries = given if self.moves_candidates(side) else self._apply(side, given, relation)
        return self.compare(queries, self.as_candidates(side, candidates, relation))

    def scores(self, edges: Edges, side: str) -> np.ndarray:
        """Return each edge's score when this side is ranked, in float64."""
        given, asked = edges.ends(side)
        queries = self.as_queries(side, given, edges.relation).astype(np.float64)
        answers = self.as_candidates(side, self.vectors(asked), edges.relation).astype(np.float64)
        return self.compare(queries, answers, paired=True)

    def rounding_bound(self, queries: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Return how far a float32 score of each pair can lie from its true value, in whatever order it is summed."""
        comparator = self.settings.comparator
        relative_error = (self.settings.dim + 4) * 2.0**-24
        query_norms, answer_norms = np.sqrt(squares(queries)), np.sqrt(squares(answers))
        if comparator == "dot":
            magnitude = query_norms * answer_norms
        elif comparator == "cos":
            magnitude = 2 * np.ones_like(query_norms)
        else:
            magnitude = (query_norms + answer_norms) ** 2
        bound = relative_error * magnitude
        if comparator == "l2":  # so far, the bound is on the square of the distance
            bound /= np.maximum(np.sqrt(np.maximum(squares(queries - answers), bound)), 1e-30)
        if self.settings.bias:
            bound = bound + relative_error * (query_norms + answer_norms)
        return bound
