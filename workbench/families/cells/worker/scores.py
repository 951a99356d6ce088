"""Read a trained model of cells and genes, and compute in blocks what follows from its vectors.

A score is the dot product of a cell's vector and a gene's. A cell's "shares" are the softmax of its scores over all
genes: the share of its expression that the model expects of each. Peaks and proteins are features as genes are, and
each modality has a softmax of its own.

A study is data whose cells come in batches, such as donors. Each batch has an offset for each gene, which training
adds to the scores before the softmax. Integration then removes the remaining batch effects from the cell vectors.
"""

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

CELL = 0  # the number of the entity type, which those of the modalities follow
SCORES_AT_ONCE = 2_000_000
PLACING_TEMPERATURE = 0.5  # of the softmax that places a gene among the cells
MAX_ANCHORS = 10_000  # cells that genes are placed among
TOP_CELLS = 50  # that a gene's `max` is averaged over


def softmax(scores: np.ndarray) -> np.ndarray:
    """Take the softmax of each row. No share is 0, so its logarithm is finite."""
    shares = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
    return shares / shares.sum(axis=1, keepdims=True)


class StoredCells(StoredModel):
    """A checkpoint's vectors. `cells`, `features` and each of `modalities` are ranges of entities.

    `batches` is None outside a study. `batches.of_heads` is each cell's batch, since cells are the heads of the
    edges. `batches.offsets` is [batches, features].
    """

    local_types = ("cell",)  # a barcode recurs in other samples, on another cell

    def __init__(self, graph: StoredGraph, folder: Path) -> None:
        super().__init__(graph, folder)
        self.cells = graph.span(CELL)
        self.features = range(self.cells.stop, graph.num_entities)
        self.modalities = {name: graph.span(number) for number, name in enumerate(graph.type_names) if number != CELL}
        self.batches = Strata.of(graph)

    def trained(self, entities: range | np.ndarray) -> np.ndarray:
        """Return the vectors as training left them, before integration. Scores are computed from these."""
        return super().vectors(entities)

    def integrated(self, entities: range | np.ndarray) -> np.ndarray:
        """Return the vectors with the cells' batch effects removed. Those of genes are the trained ones."""
        if not self.batches:
            return self.trained(entities)
        vectors = np.array(self.trained(entities))
        entities = np.asarray(entities)
        is_cell = entities < self.features.start
        if is_cell.any():
            checked(self.folder / INTEGRATED)
            # Closed at once: training renames this folder, which Windows refuses while a file in it is open.
            with RowFile(self.folder, Path(INTEGRATED).stem) as file:
                vectors[is_cell] = file[entities[is_cell]]
        return vectors

    def reference(self) -> dict[str, np.ndarray]:
        """Return what integration starts from: the `centre`, which is the mean of the cells' trained vectors.

        Cells that `embed` placed have the `centre` of the model that they joined, and some of its integrated `cells`.
        """
        if REFERENCE not in self.graph.manifest["cells"].get("files", ()):
            return {"centre": self.trained(self.cells).mean(axis=0)}
        with np.load(checked(self.graph.path / REFERENCE)) as file:
            return dict(file)

    def complete(self, threads: int) -> None:
        """Integrate the batches of a study, and add the result to the checkpoint."""
        if not self.batches:
            return
        from workbench.families.cells.worker.integration import integrate

        reference = self.reference()
        vectors = self.trained(self.cells)
        if len(reference["centre"]) != self.dim:  # cells that were read for `embed`, but trained as a separate study
            reference = {"centre": vectors.mean(axis=0)}
        integrated = integrate(vectors - reference["centre"], self.batches.of_heads, threads, reference.get("cells"))
        write_table(self.folder, Path(INTEGRATED).stem, integrated)

    def shares(self, cells: range | np.ndarray, with_offsets: bool = True) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of `cells`, each with its [cells, features] shares. The offsets are those of a cell's batch."""
        for rows, scores in self.scores_against(cells, self.features):
            if with_offsets and self.batches and self.settings.loss == "softmax":
                batches = self.batches.of_heads[np.asarray(cells[rows])]
                scores += self.batches.offsets[batches]
            yield rows, np.hstack([softmax(scores[:, self.columns(modality)]) for modality in self.modalities])

    def columns(self, modality: str) -> slice:
        """Return where a modality lies among all features."""
        span = self.modalities[modality]
        return slice(span.start - self.features.start, span.stop - self.features.start)

    def scores_against(self, entities: range | np.ndarray, others: range) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of `entities`, each with its scores against all `others`."""
        other_vectors = self.trained(others)
        step = max(1, SCORES_AT_ONCE // len(others))
        for start in range(0, len(entities), step):
            rows = slice(start, start + step)
            yield rows, self.trained(entities[rows]) @ other_vectors.T

    def placed(self, genes: range | np.ndarray) -> np.ndarray:
        """Co-embed genes as SIMBA does: each lies at the mean of the cells, weighted by a softmax of its scores."""
        anchors = self.cells[:MAX_ANCHORS]
        anchor_vectors = self.integrated(anchors)
        gene_vectors = np.empty((len(genes), self.dim), np.float32)
        for rows, scores in self.scores_against(genes, anchors):
            gene_vectors[rows] = softmax(scores / PLACING_TEMPERATURE) @ anchor_vectors
        return gene_vectors

    def for_map(self, entities: range | np.ndarray) -> np.ndarray:
        """Return the vectors to draw: the integrated ones for cells, and for genes their places among the cells."""
        entities = np.asarray(entities)
        vectors = np.array(self.integrated(entities))
        is_gene = entities >= self.features.start
        vectors[is_gene] = self.placed(entities[is_gene])
        return vectors

    @property
    def clustered(self) -> range:
        """Only cells form clusters. A gene joins the cluster of its nearest cell."""
        return self.cells

    def markers(self, entities: np.ndarray, groups: np.ndarray, count: int) -> list[list[str]]:
        """Return the names of each group's top markers in the lead modality. Batches' offsets do not count."""
        lead = self.graph.manifest["cells"].get("lead") or next(iter(self.modalities))
        sizes = np.bincount(groups)[:, None]
        inside = self.mean_shares(groups, entities, with_offsets=False)[:-1, self.columns(lead)]
        totals = sizes * inside
        outside = (totals.sum(axis=0) - totals) / (len(groups) - sizes).clip(1)
        scores = inside * np.log(inside / np.maximum(outside, 1e-12))
        top_k = np.argsort(-scores, axis=1)[:, :count]
        return [self.graph.names.take(self.modalities[lead].start + genes).to_pylist() for genes in top_k]

    @cached_property
    def gene_metrics(self) -> dict[str, np.ndarray]:
        return self.metrics_of(self.features)

    def metrics_of(self, features: range | np.ndarray) -> dict[str, np.ndarray]:
        """SIMBA's metrics of how specific each feature is to some cells, from its softmax over the cells."""
        num_cells = len(self.cells)
        metrics = {name: np.empty(len(features)) for name in ("max", "std", "gini", "entropy")}
        for rows, scores in self.scores_against(features, self.cells):
            shares = np.sort(softmax(scores), axis=1)
            log_shares = np.log(shares)
            metrics["max"][rows] = np.maximum(log_shares[:, -TOP_CELLS:] + np.log(num_cells), 0).mean(axis=1)
            metrics["std"][rows] = scores.std(axis=1, ddof=1 if num_cells > 1 else 0)
            metrics["gini"][rows] = _gini(shares + 1e-7)
            metrics["entropy"][rows] = -(shares * log_shares).sum(axis=1)
        return metrics

    def mean_shares(self, groups: np.ndarray, cells: np.ndarray | None = None, with_offsets: bool = True) -> np.ndarray:
        """Return [groups + 1, features]: the mean shares of each group's cells, and last those of group -1."""
        num_rows = groups.max() + 2
        groups = groups % num_rows  # -1 becomes the last row
        totals = np.zeros((num_rows, len(self.features)))
        for rows, shares in self.shares(self.cells if cells is None else cells, with_offsets):
            membership = np.arange(num_rows)[:, None] == groups[rows]
            totals += membership.astype(np.float32) @ shares
        sizes = np.bincount(groups, minlength=num_rows)
        return totals / np.maximum(sizes, 1)[:, None]


class IntegratedCells(StoredCells):
    """A reader whose `vectors` are the integrated ones, for the neighbours, clusters, maps and exports of a study."""

    def vectors(self, entities: range | np.ndarray) -> np.ndarray:
        return self.integrated(entities)


def _gini(ascending: np.ndarray) -> np.ndarray:
    """Return the Gini coefficient of each sorted row."""
    count = ascending.shape[1]
    return ascending @ (2 * np.arange(1, count + 1) - count - 1) / (count * ascending.sum(axis=1))
