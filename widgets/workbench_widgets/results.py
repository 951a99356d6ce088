"""What a trained network shows: its figures on the validation data, which leaves the test data unseen."""

import ipywidgets as w
import pandas as pd

from workbench.errors import InputError
from workbench.gnn.model import NodeModel
from workbench.sequences.model import SequenceModel
from workbench_widgets import markup
from workbench_widgets.live import View
from workbench_widgets.markup import Markup, tag

MOST_ROWS = 40


def result_view(model: NodeModel | SequenceModel) -> View:
    title = tag("span", repr(model), cls="title")
    try:
        facts = markup.facts({f"valid {name}": markup.number(value) for name, value in model.evaluate("valid").items()})
    except InputError as error:
        return View(w.HTML(markup.join(title, tag("p", markup.faint(error)))))
    if isinstance(model, NodeModel):
        table = _table(model.confusion("valid"), "true ↓, predicted →", shaded=True)
    else:
        table = _table(model.metrics("valid"), "target", shaded=False)
    return View(w.HTML(markup.join(title, facts, tag("div", table, style="overflow:auto"))))


def _table(frame: pd.DataFrame, corner: str, *, shaded: bool) -> Markup:
    shown = frame.iloc[:MOST_ROWS, :MOST_ROWS]

    def cell(value: float, row: list[float]) -> Markup:
        shade = (
            f"background:rgba(0,114,178,{0.6 * value / max(1, sum(row)):.2f});padding:0 8px;display:block"
            if shaded
            else ""
        )
        return tag("span", markup.number(value), style=shade)

    rows = ([name, *(cell(value, row) for value in row)] for name, *row in shown.itertuples())
    more = markup.faint(f"The first {MOST_ROWS} of {len(frame):,} rows.") if len(frame) > MOST_ROWS else ""
    return markup.join(markup.table([corner, *shown.columns], rows), more)
