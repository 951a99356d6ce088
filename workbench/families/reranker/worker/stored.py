"""A reranker on disk, and its scores.

An edge's score is the logarithm of how often such an edge is expected among those that training lacks. On the
shortlist that comes from the ranker. The other entities divide what it leaves to them by the embedding's softmax.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from workbench.families.embedding.worker.evaluate.rows import RowModel, Rows
from workbench.families.embedding.worker.splits import Splits, occur
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.reranker.calls import RANKER
from workbench.families.reranker.worker.adjacency import NONE, arrange, labels_of
from workbench.families.reranker.worker.features import features_of
from workbench.families.reranker.worker.ranker import NEVER, Judgement, read_ranker
from workbench.families.reranker.worker.shortlists import LEFT_OUT, Shortlister, Shortlists, Tile
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.store import StoredGraph
from workbench.models.model import read_model_manifest

CERTAIN = 10.0  # the score of a training edge, which is above any other
IMPOSSIBLE = 10 * NEVER  # that of a loop which cannot be

T = TypeVar("T")


def open_checkpoint(graph: StoredGraph, folder: Path) -> StoredModel:
    """Open any checkpoint of a reranker's run. Those before the last are embeddings."""
    return (StoredReranker if "reranker" in read_model_manifest(folder) else StoredModel)(graph, folder)


def root_of(checkpoint: Path) -> Path:
    """Return the folder of the export or the run that a checkpoint belongs to."""
    return checkpoint if (checkpoint / "graph").is_dir() else checkpoint.parent.parent


class StoredReranker(RowModel):
    def __init__(self, graph: StoredGraph, folder: Path) -> None:
        super().__init__(graph, folder)
        self.own = read_model_manifest(folder)["reranker"]
        self.ranks_by_rows = self.own["reranks"]
        self.rules, self.ranker = read_ranker(folder / RANKER)
        self.splits = Splits.of(self, root_of(folder))
        self._cross_validates = False

    @cached_property
    def shortlister(self) -> Shortlister:
        graph = arrange(self.graph, self.splits.trained())
        paths = self.own["path_length"], self.own["path_budget"]
        return Shortlister(self, self.splits, graph, self.rules, paths, self.own["candidates"])

    def for_judging(self, blocks: Iterable[Edges]) -> "StoredReranker":
        """Return a model that cross-validates, if any of these edges are among those that the ranker was fitted on."""
        if not any(
            occur(edges, self.graph.both_ways(self.splits.blocks("valid")), Edges.hashes).any() for edges in blocks
        ):
            return self
        if self.ranks_by_rows:
            self.shortlister  # noqa: B018, so that the copy shares it
        judge = copy(self)
        judge._cross_validates = True
        return judge

    def judge(self, lists: Shortlists) -> Judgement:
        features, is_taken = features_of(lists, self.own["path_length"])
        return self.ranker.judge(features, is_taken, lists.queries, lists.answers, self._cross_validates)

    def listed_scores(self, judgement: Judgement) -> np.ndarray:
        """Return the [query, place] scores of the shortlists, and of the rest as a whole."""
        return (judgement.log_shares + judgement.log_expected[:, None]).clip(max=CERTAIN - 1)

    def unless_in_validation(self, chances: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """An edge that is held out goes to one split only. So one that validation lacks is likelier to be missing."""
        not_in_validation = np.exp(-np.exp(scores) / self.ranker.missing_per_fitted)
        return chances / (chances + (1 - chances) * not_in_validation)

    def queries_for(self, side: str, given: np.ndarray, relations: np.ndarray) -> np.ndarray:
        return np.column_stack([given, labels_of(self.graph, side, relations)]).astype(np.int64)

    def map_rows(
        self, side: str, given: np.ndarray, relations: np.ndarray, use: Callable[[Rows], T], threads: int
    ) -> Iterator[T]:
        queries = self.queries_for(side, given, relations)
        return self.shortlister.map_tiles(queries, lambda tile: use(self._rows(tile)), threads)

    def _rows(self, tile: Tile) -> Rows:
        """Turn the embedding's scores of a tile into the reranker's, in place."""
        lists, scores = tile.shortlists, tile.rows
        judgement = self.judge(lists)
        listed_scores = self.listed_scores(judgement)
        log_rest = np.where(lists.log_rest > LEFT_OUT / 2, lists.log_rest, 0)
        scores += (listed_scores[:, -1] - log_rest).astype(np.float32)[:, None]
        np.maximum(scores, IMPOSSIBLE, out=scores)
        rows, places = np.nonzero(lists.evidence.entity != NONE)
        scores[rows, lists.evidence.entity[rows, places] - tile.span.start] = listed_scores[rows, places]
        scores[tile.known] = CERTAIN

        def probabilities(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            """Each of the query's missing answers is drawn by the shares."""
            own = scores[rows, columns].astype(np.float64)
            drawn = 1 - (1 - np.exp(own - judgement.log_expected[rows]).clip(max=1)) ** judgement.missing[rows]
            return self.unless_in_validation(drawn, own)

        return Rows(tile.indices, tile.span, scores, probabilities)
