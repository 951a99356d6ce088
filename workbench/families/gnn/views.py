"""What a trained network shows: its figures on the validation data, which leaves the test data unseen."""

import ipywidgets as w
import pandas as pd

from workbench.errors import InputError
from workbench.gnn.model import NodeModel
from workbench.sequences.model import SequenceModel
from workbench_widgets import markup
from workbench_widgets.live import FixedView, View
from workbench_widgets.markup import Markup, tag

MOST_ROWS = 100


def result_view(model: NodeModel | SequenceModel) -> View:
    title = tag("span", repr(model), cls="title")
    try:
        figures = {f"valid {name}": markup.number(value) for name, value in model.evaluate("valid").items()}
    except InputError as error:
        note = tag("p", markup.faint(error))
        return FixedView(w.HTML(markup.join(title, note)), picture=lambda: markup.join(markup.text(repr(model)), note))
    is_matrix = isinstance(model, NodeModel)
    frame = model.confusion("valid") if isinstance(model, NodeModel) else model.metrics("valid")

    def picture() -> Markup:
        from workbench_widgets.table_figures import bars_figure, confusion_figure

        measure = "auc" if "auc" in frame else "r"
        figure = confusion_figure(frame) if is_matrix else bars_figure({f"valid {measure}": [*frame[measure].items()]})
        line = ", ".join(f"{name} {value}" for name, value in figures.items())
        return markup.join(markup.text(f"{model!r}\n{line}"), figure.as_html("The figures on the validation data"))

    more = markup.faint(f"The first {MOST_ROWS} of {len(frame):,} rows.") if len(frame) > MOST_ROWS else ""
    table = (_matrix if is_matrix else _table)(frame.iloc[:MOST_ROWS, :MOST_ROWS])
    return FixedView(w.HTML(markup.join(title, markup.facts(figures), table, more)), picture=picture)


def _table(frame: pd.DataFrame) -> Markup:
    rows = ([name, *map(markup.number, row)] for name, *row in frame.itertuples())
    return tag("div", markup.table(["target", *frame.columns], rows), style="max-height:640px;overflow:auto")


def _matrix(counts: pd.DataFrame) -> Markup:
    def cell(count: int, total: int) -> Markup:
        shade = f"background:rgba(0,114,178,{0.6 * count / max(1, total):.2f})" if count else "opacity:0.35"
        return tag("span", markup.number(count), style=f"{shade};padding:0 {padding}px;display:block")

    is_wide = len(counts.columns) > 12
    padding = 2 if is_wide else 8
    rows = ([name, *(cell(count, sum(row)) for count in row)] for name, *row in counts.itertuples())
    header = ["true ↓, predicted →", *(tag("span", title) for title in counts.columns)]
    return tag("div", markup.table(header, rows), cls="matrix upright" if is_wide else "matrix")
