"""What cells add to the views of any embedding: how well the batches mix."""

import ipywidgets as w
import pandas as pd

from workbench.families.cells.model import CellModel
from workbench.families.embedding.views import data_view, report_section, run_inset, run_tabs
from workbench.families.embedding.views.explorer import Explorer
from workbench.units import counted
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag

__all__ = ["data_view", "model_view", "report_section", "run_inset", "run_tabs"]

POOR_MIXING = 0.6
MIXING_EXPLAINED = (
    "The share of a cell's neighbours that are of another batch, over that share in its cluster. 1 is fully mixed."
)


class CellExplorer(Explorer):
    """An embedding's Explorer with a section on batches above its metrics."""

    def __init__(self, model: CellModel) -> None:
        if batch_column := model.data.batch:
            self._batch_section = _mixing_section(model.mixing(), batch_column)
        elif advice := model.advice:
            self._batch_section = markup.alert(advice, is_note=True)
        else:
            self._batch_section = Markup()
        super().__init__(model)
        children = list(self.children)  # type: ignore[has-type]
        children.insert(children.index(self._scores), w.HTML(self._batch_section))
        self.children = children

    def _draw_snapshot(self) -> Markup:
        return markup.join(self._batch_section, super()._draw_snapshot())


model_view = CellExplorer


def _mixing_section(clusters: pd.DataFrame, batch_column: str) -> Markup:
    """Return the overall mixing, a table by cluster and any warning. `clusters` is what `model.mixing()` returns."""
    multi_batch = clusters.dropna(subset="mixing")  # a cluster that is nearly all of one batch has no score
    parts = [tag("h4", f"How well the batches mix, by {batch_column}")]
    if len(multi_batch):
        overall = (multi_batch["mixing"] * multi_batch["cells"]).sum() / multi_batch["cells"].sum()
        parts.append(tag("p", tag("b", f"Mixing {overall:.2f}. "), markup.faint(MIXING_EXPLAINED)))

    header = ["cluster", "cells", "mixing", "largest batch"]
    rows = (
        [cluster, f"{num_cells:,}", _mixing_bar(mixing), f"{share:.0%} {largest_batch}"]
        for cluster, num_cells, mixing, largest_batch, share in clusters.itertuples()
    )
    parts.append(tag("div", markup.table(header, rows), style="max-height:420px;overflow:auto"))

    num_single_batch = len(clusters) - len(multi_batch)
    num_unmixed = num_single_batch + int((multi_batch["mixing"] < POOR_MIXING).sum())
    if num_unmixed:
        warning = (
            f"The batches stay apart in {counted(num_unmixed, 'cluster')}. That is either a cell type that only some "
            "batches have, or an effect of the batch that remains. model.markers(model.clusters()) helps to tell."
        )
        parts.append(markup.alert(warning, is_note=True))
    return markup.join(*parts)


def _mixing_bar(mixing: float) -> Markup:
    if pd.isna(mixing):
        return markup.faint("one batch")
    style = f"display:inline-block;height:9px;margin-left:8px;border-radius:2px;width:{100 * min(mixing, 1):.0f}px"
    return markup.join(f"{mixing:.2f}", tag("span", style=f"{style};background:#0072b2"))
