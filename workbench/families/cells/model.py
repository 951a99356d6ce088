"""The handle of an embedding of cells and genes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from workbench.cells.reading import RULES, import_cells
from workbench.display import views
from workbench.embedding.model import EmbeddingModel
from workbench.embedding.spec import Embedding
from workbench.jobs import queries
from workbench.run import Run
from workbench.units import whole_number

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Names = Iterable[str] | str | None
CARRIED_OVER = ("epochs", "lr", "lr_decay", "loss", "batch_negatives", "uniform_negatives", "regularization", "seed")


class CellModel(EmbeddingModel):
    """An embedding whose types are `cell` and `gene`."""

    def markers(self, column_or_cells: Any, k: int = 10) -> "pd.DataFrame":
        """The `k` genes that most set each group apart from the other cells.

        Give a column of the metadata, a list of cells, or a map's `selection`.
        """
        chosen = column_or_cells
        if hasattr(chosen, "columns"):
            chosen = (chosen[chosen["type"] == "cell"] if "type" in chosen else chosen)["name"]
        column, cells = (chosen, None) if isinstance(chosen, str) else (None, _listed(chosen))
        return queries.ask_table("markers", **self._where, column=column, cells=cells, k=whole_number("k", k, 1))

    def gene_metrics(self) -> "pd.DataFrame":
        """SIMBA's `max`, `std`, `gini` and `entropy` of each gene. A specific gene is high in all but the last."""
        return queries.ask_table("gene_metrics", **self._where).set_index("gene")

    def cell_scores(self, cells: Names = None, genes: Names = None) -> "pd.DataFrame":
        """BiocPBG's scores: for each cell, the softmax over all genes."""
        return queries.ask_frame("cell_scores", **self._where, cells=_listed(cells), genes=_listed(genes))

    def barcode(self, genes: Iterable[str] | str, column: str | None = None) -> "Figure":
        """For each gene, its softmax over the cells, from the highest down, coloured by a metadata column."""
        column = column or next(iter(self._graph.manifest["labels"]), None)
        shares = {
            gene: queries.ask_table("barcode", **self._where, gene=gene, column=column) for gene in _listed(genes) or ()
        }
        return views("cell_figures").barcode_figure(shares)

    def map(self, points: int | str = 5000, *, genes: Names = None) -> Any:
        """Cells and genes on one map. The expression of `genes` can colour it."""
        values = (
            queries.ask_table("expression", graph=self._where["graph"], genes=_listed(genes))
            if genes is not None
            else None
        )
        return views().model_map(self, points, values)

    def embed(
        self,
        source: Any,
        *,
        metadata: Any = None,
        layer: str | None = None,
        cells_in: str | None = None,
        **resources: Any,
    ) -> Run:
        """Start a run that places new cells among this model's genes, which stay as they are.

        The cells are read as by `wb.read_cells`, with this model's genes and bins. `resources` go to `wb.train`.
        """
        from workbench.training import train

        fixed = {
            "genes": list(self.vectors(type="gene").index),
            "cuts": self._graph.manifest["cells"]["cuts"],
            "min_cells": 1,
        }
        options = {
            **dict.fromkeys(RULES),
            **fixed,
            "layer": layer,
            "cells_in": cells_in and RULES["cells_in"].check("cells_in", cells_in),
        }
        spec = Embedding(
            self._settings.model, holdout=0, **{name: getattr(self._settings, name) for name in CARRIED_OVER}
        )
        return train(
            import_cells(source, metadata, options, resources.get("memory")), spec, init=self, freeze=True, **resources
        )


def _listed(names: Names) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names)))
