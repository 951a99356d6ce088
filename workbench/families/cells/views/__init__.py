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
MEANING = (
    "The share of a cell's neighbours that are of another batch, over that share in its cluster. 1 is fully mixed."
)


class CellExplorer(Explorer):
    def __init__(self, model: CellModel) -> None:
        if column := model.data.batch:
            self._batches = _mixing_card(model.mixing(), column)
        else:
            self._batches = markup.alert(advice, is_note=True) if (advice := model.advice) else Markup()
        super().__init__(model)
        place = self.children.index(self._scores)  # type: ignore[has-type]
        self.children = (*self.children[:place], w.HTML(self._batches), *self.children[place:])  # type: ignore[has-type]

    def _draw_still(self) -> Markup:
        return markup.join(self._batches, super()._draw_still())


model_view = CellExplorer


def _mixing_card(table: pd.DataFrame, column: str) -> Markup:
    shared, parts = table.dropna(subset="mixing"), [tag("h4", f"How well the batches mix, by {column}")]
    if len(shared):
        overall = (shared["mixing"] * shared["cells"]).sum() / shared["cells"].sum()
        parts.append(tag("p", tag("b", f"Mixing {overall:.2f}. "), markup.faint(MEANING)))
    rows = (
        [title, f"{cells:,}", _mixing_cell(mixing), f"{share:.0%} {batch}"]
        for title, cells, mixing, batch, share in table.itertuples()
    )
    header = ["cluster", "cells", "mixing", "largest batch"]
    parts.append(tag("div", markup.table(header, rows), style="max-height:420px;overflow:auto"))
    if apart := len(table) - len(shared) + int((shared["mixing"] < POOR_MIXING).sum()):
        words = (
            f"The batches stay apart in {counted(apart, 'cluster')}. That is either a cell type that only some "
            "batches have, or an effect of the batch that remains. model.markers(model.clusters()) helps to tell."
        )
        parts.append(markup.alert(words, is_note=True))
    return markup.join(*parts)


def _mixing_cell(mixing: float) -> Markup:
    if pd.isna(mixing):
        return markup.faint("one batch")
    look = f"display:inline-block;height:9px;margin-left:8px;border-radius:2px;width:{100 * min(mixing, 1):.0f}px"
    return markup.join(f"{mixing:.2f}", tag("span", style=f"{look};background:#0072b2"))
