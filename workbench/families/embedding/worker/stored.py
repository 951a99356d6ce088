"""A model on disk, and its scores in NumPy. Vectors are read as they are needed."""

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
    """x: [n, dim]; theta: one relation's parameters or, unless they are a matrix, a row of them for each."""
    dim = x.shape[1]
    if operator == "none":
        return x
    if operator == "diagonal":
        return x * theta
    if operator == "translation":
        return x + theta
    if operator in COMPLEX_OPERATORS:
        (real, imag), (cos, sin) = (
            np.hsplit(x, 2),
            np.hsplit(unit_moduli(theta) if operator == "rotation" else theta, 2),
        )
        return np.hstack([real * cos - imag * sin, real * sin + imag * cos])
    product = x @ theta[: dim * dim].reshape(dim, dim).T
    return product + theta[dim * dim :] if operator == "affine" else product


def unit_moduli(theta: np.ndarray) -> np.ndarray:
    cos, sin = np.split(theta, 2, axis=-1)
    return theta / np.tile(np.sqrt(cos**2 + sin**2 + TINY), 2)


def reverse(operator: str, theta: np.ndarray, dim: int) -> np.ndarray:
    """The parameters that give an edge the same score when they are applied to its other end."""
    if operator in COMPLEX_OPERATORS:
        return np.concatenate([theta[: dim // 2], -theta[dim // 2 :]])
    if operator == "linear":
        return theta.reshape(dim, dim).T.ravel()
    return -theta if operator == "translation" else theta


class StoredModel(StoredVectors):
    local_types: tuple[str, ...] = ()  # whose names mean something else in another graph

    def __init__(self, graph: StoredGraph, folder: Path) -> None:
        self.settings = read_settings(folder)
        super().__init__(graph, folder)
        self.relations, self.globals = read_table(folder, "relations"), read_table(folder, "globals")
        self.operators = self.settings.operators(graph.relation_names)
        self.metric = "euclidean" if self.settings.comparator.endswith("l2") else "cosine"
        if not graph.directed and not self.settings.bias:
            for relation, operator in enumerate(self.operators):
                if operator in REVERSIBLE[self.settings.comparator]:
                    self._merge_directions(relation, operator, bool(graph.is_mirrored[relation]))

    def complete(self, threads: int) -> None:
        """Add to a checkpoint whatever a family derives from its tables, before that is sealed."""

    @cached_property
    def inherited(self) -> Inherited:
        return Inherited.read(self.folder)

    @cached_property
    def untrained(self) -> np.ndarray:
        """Those without a training edge, unless their vectors come from features or from an earlier model."""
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
        if not self.graph.num_edges["train"]:
            return np.zeros(0, np.int64)
        edges = np.array([relation["edges"] for relation in self.graph.manifest["relations"]])
        return np.setdiff1d(np.flatnonzero(edges == 0), self.inherited.relations)

    def _merge_directions(self, relation: int, operator: str, is_mirrored: bool) -> None:
        """Give an undirected edge one score, from the mean of the operators that training has for its directions."""
        settings, turned = self.settings, partial(reverse, operator, dim=self.settings.dim)
        forms = {"tail": self.theta("tail", relation), "head": turned(self.theta("head", relation))}
        mean = np.mean([forms[side] for side in (settings.sides if settings.dynamic else ["head"])], axis=0)
        mean = (mean + turned(mean)) / 2 if is_mirrored else mean
        self.theta("tail", relation)[:], self.theta("head", relation)[:] = mean, turned(mean)

    def vectors(self, entities: range | np.ndarray) -> np.ndarray:
        """As the operators see them: shrunk to the longest length allowed, with the global embedding added."""
        vectors = self.table[entities]
        if self.settings.max_norm:
            vectors = vectors * np.minimum(1, self.settings.max_norm / np.sqrt(squares(vectors) + TINY))[:, None]
        if self.settings.global_embedding:
            vectors = vectors + self.globals[self.graph.types_of(np.asarray(entities))]
        return vectors

    def theta(self, side: str, relation: int) -> np.ndarray:
        width = operator_width(self.operators[relation], self.settings.dim)
        return self.relations[SIDES.index(side), relation, :width]

    def moves_candidates(self, side: str) -> bool:
        """A static operator belongs to the tail, whichever side is being ranked."""
        return side == "tail" and not self.settings.dynamic

    def as_queries(self, side: str, given: np.ndarray, relations: np.ndarray) -> np.ndarray:
        vectors = self.vectors(given)
        return vectors if self.moves_candidates(side) else self._apply(side, vectors, relations)

    def as_candidates(self, side: str, vectors: np.ndarray, relations: np.ndarray | int) -> np.ndarray:
        return self._apply("head", vectors, relations) if self.moves_candidates(side) else vectors

    def _apply(self, side: str, vectors: np.ndarray, relations: np.ndarray | int) -> np.ndarray:
        if not isinstance(relations, np.ndarray):
            return apply_operator(self.operators[relations], vectors, self.theta(side, relations))
        if len(set(self.operators)) == 1 and (operator := self.operators[0]) not in MATRIX_OPERATORS:
            return apply_operator(operator, vectors, self.relations[SIDES.index(side), relations])
        out = np.empty_like(vectors)
        for relation, members in groups_of(relations):
            out[members] = self._apply(side, vectors[members], relation)
        return out

    def compare(self, queries: np.ndarray, candidates: np.ndarray, *, paired: bool = False) -> np.ndarray:
        """Scores of every query against every candidate or, if `paired`, of each against its own."""
        column = np.s_[:] if paired else np.s_[:, None]
        bias, comparator = self.settings.bias, self.settings.comparator
        left, right = (queries[:, 1:], candidates[:, 1:]) if bias else (queries, candidates)
        scores = np.einsum("ij,ij->i", left, right) if paired else left @ right.T
        if comparator == "cos":
            scores /= np.sqrt(squares(left) + TINY)[column]
            scores /= np.sqrt(squares(right) + TINY)
        elif comparator != "dot":
            scores *= 2
            scores -= squares(left)[column]
            scores -= squares(right)
            if comparator == "l2":
                scores = -np.sqrt(np.maximum(-scores, 0))
        if bias:
            scores += queries[:, 0][column] + candidates[:, 0]
        return scores

    def scores(self, edges: Edges, side: str) -> np.ndarray:
        given, asked = edges.ends(side)
        queries = self.as_queries(side, given, edges.relation).astype(np.float64)
        answers = self.as_candidates(side, self.vectors(asked), edges.relation).astype(np.float64)
        return self.compare(queries, answers, paired=True)

    def rounding_bound(self, queries: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """How far a float32 score of each pair can lie from its true value, in whatever order it is summed."""
        error, comparator = (self.settings.dim + 4) * 2.0**-24, self.settings.comparator
        left, right = np.sqrt(squares(queries)), np.sqrt(squares(answers))
        bound = error * {"dot": left * right, "cos": 2 * np.ones_like(left)}.get(comparator, (left + right) ** 2)
        if comparator == "l2":
            bound /= np.maximum(np.sqrt(np.maximum(squares(queries - answers), bound)), 1e-30)
        return bound + error * (left + right) * self.settings.bias
