"""What an embedding says of cells and genes, computed in blocks. A score s is a cell's vector times a gene's."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from workbench.arrays.worker.rows import RowFile, write_table
from workbench.families.cells.calls import INTEGRATED, REFERENCE
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.strata import Strata
from workbench.graphs.worker.store import StoredGraph
from workbench.store.checksums import checked

SCORES_AT_ONCE = 2_000_000
PLACING_TEMPERATURE = 0.5
MOST_ANCHORS = 10_000  # cells that genes are placed among
TOP_CELLS = 50


def softmax(scores: np.ndarray) -> np.ndarray:
    shares = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
    return shares / shares.sum(axis=1, keepdims=True)


class StoredCells(StoredModel):
    local_types = ("cell",)  # a barcode recurs in other samples, on another cell

    def __init__(self, graph: StoredGraph, folder: Path) -> None:
        super().__init__(graph, folder)
        self.cells, self.genes = graph.span(0), graph.span(1)
        self.batches = Strata.of(graph)

    def trained(self, entities: range | np.ndarray) -> np.ndarray:
        """The vectors that scores are made of, which are not integrated."""
        return super().vectors(entities)

    def integrated(self, entities: range | np.ndarray) -> np.ndarray:
        if not self.batches:
            return self.trained(entities)
        vectors, entities = np.array(self.trained(entities)), np.asarray(entities)
        if (is_cell := entities < self.genes.start).any():
            checked(self.folder / INTEGRATED)
            # Closed at once: training renames this folder, which Windows refuses while a file in it is open.
            with RowFile(self.folder, Path(INTEGRATED).stem) as file:
                vectors[is_cell] = file[entities[is_cell]]
        return vectors

    def reference(self) -> dict[str, np.ndarray]:
        """The `centre` of the cells' trained vectors. For cells placed by `embed`, their model's, and its `cells`."""
        if REFERENCE not in self.graph.manifest["cells"].get("files", ()):
            return {"centre": self.trained(self.cells).mean(axis=0)}
        with np.load(checked(self.graph.path / REFERENCE)) as file:
            return dict(file)

    def complete(self, threads: int) -> None:
        if self.batches:
            from workbench.families.cells.worker.integration import integrate

            reference, vectors = self.reference(), self.trained(self.cells)
            if len(reference["centre"]) != self.dim:  # cells for `embed`, trained as a study of their own
                reference = {"centre": vectors.mean(axis=0)}
            found = integrate(vectors - reference["centre"], self.batches.of_heads, threads, reference.get("cells"))
            write_table(self.folder, Path(INTEGRATED).stem, found)

    def shares(self, cells: range | np.ndarray, with_offsets: bool = True) -> Iterator[tuple[slice, np.ndarray]]:
        """Each cell's softmax over the genes, a few cells at a time. The offsets are those of its batch."""
        for part, scores in self.scores_against(cells, self.genes):
            if with_offsets and self.batches and self.settings.loss == "softmax":
                scores += self.batches.offsets[self.batches.of_heads[np.asarray(cells[part])]]
            yield part, softmax(scores)

    def scores_against(self, these: range | np.ndarray, others: range) -> Iterator[tuple[slice, np.ndarray]]:
        """Rows of `these`, a few at a time, against all `others`."""
        theirs, rows = self.trained(others), max(1, SCORES_AT_ONCE // len(others))
        for start in range(0, len(these), rows):
            yield slice(start, start + rows), self.trained(these[start : start + rows]) @ theirs.T

    def placed(self, genes: range | np.ndarray) -> np.ndarray:
        """SIMBA's co-embedding: a gene lies at the mean of the cells, weighted by a softmax of its scores."""
        anchors, places = self.cells[:MOST_ANCHORS], np.empty((len(genes), self.dim), np.float32)
        vectors = self.integrated(anchors)
        for part, scores in self.scores_against(genes, anchors):
            places[part] = softmax(scores / PLACING_TEMPERATURE) @ vectors
        return places

    def for_map(self, entities: range | np.ndarray) -> np.ndarray:
        entities = np.asarray(entities)
        vectors, is_gene = np.array(self.integrated(entities)), entities >= self.genes.start
        vectors[is_gene] = self.placed(entities[is_gene])
        return vectors

    @property
    def clustered(self) -> range:
        return self.cells

    def markers(self, entities: np.ndarray, groups: np.ndarray, count: int) -> list[list[str]]:
        """The genes that `model.markers` would rank first, leaving out what they owe to their batches."""
        sizes = np.bincount(groups)[:, None]
        own = self.mean_shares(groups, entities, with_offsets=False)[:-1]
        others = ((sizes * own).sum(axis=0) - sizes * own) / (len(groups) - sizes).clip(1)
        best = np.argsort(-own * np.log(own / np.maximum(others, 1e-12)), axis=1)[:, :count]
        return [self.graph.names.take(self.genes.start + genes).to_pylist() for genes in best]

    @cached_property
    def gene_metrics(self) -> dict[str, np.ndarray]:
        """SIMBA's measures of how specific each gene is to some cells."""
        count, found = len(self.cells), np.empty((4, len(self.genes)))
        for part, scores in self.scores_against(self.genes, self.cells):
            shares = np.sort(softmax(scores), axis=1)
            logs, rising = np.log(shares), shares + 1e-7
            found[:, part] = (
                np.maximum(logs[:, -TOP_CELLS:] + np.log(count), 0).mean(axis=1),
                scores.std(axis=1, ddof=int(count > 1)),
                rising @ (2 * np.arange(1, count + 1) - count - 1) / (count * rising.sum(axis=1)),
                -(shares * logs).sum(axis=1),
            )
        return dict(zip(("max", "std", "gini", "entropy"), found, strict=True))

    def mean_shares(self, groups: np.ndarray, cells: np.ndarray | None = None, with_offsets: bool = True) -> np.ndarray:
        """[groups, genes]: the softmax over genes, averaged over each group's cells. Cells of group -1 go last."""
        totals, numbers = np.zeros((groups.max() + 2, len(self.genes))), np.arange(groups.max() + 2)
        groups = groups % len(numbers)
        for part, shares in self.shares(self.cells if cells is None else cells, with_offsets):
            totals += (numbers[:, None] == groups[part]).astype(np.float32) @ shares
        return totals / np.maximum(np.bincount(groups, minlength=len(numbers)), 1)[:, None]


class IntegratedCells(StoredCells):
    """For neighbours, clusters, maps and exports of a study."""

    def vectors(self, entities: range | np.ndarray) -> np.ndarray:
        return self.integrated(entities)
