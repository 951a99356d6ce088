"""What a trained network shows: its figures on the validation data, which leaves the test data unseen."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from workbench.errors import InputError
from workbench.models.model import Model
from workbench_widgets import markup
from workbench_widgets.figures import Picture
from workbench_widgets.live import FixedView, View
from workbench_widgets.markup import Markup, tag

MOST_ROWS = 100


def result_view(
    model: Model, details: Callable[[str], Any], table: Callable[[Any], Markup], figure: Callable[[Any], Picture]
) -> View:
    """`details` gives a split's table, which `table` shows live and `figure` draws for the saved notebook."""
    title = tag("span", repr(model), cls="title")
    try:
        figures = {f"valid {name}": markup.number(value) for name, value in model.evaluate("valid").items()}
    except InputError as error:
        note = tag("p", markup.faint(error))
        return FixedView(w.HTML(markup.join(title, note)), picture=lambda: markup.join(markup.text(repr(model)), note))
    frame, line = details("valid"), ", ".join(f"{name} {value}" for name, value in figures.items())

    def picture() -> Markup:
        drawn = figure(frame).as_html("The figures on the validation data")
        return markup.join(markup.text(f"{model!r}\n{line}"), drawn)

    more = markup.faint(f"The first {MOST_ROWS} of {len(frame):,} rows.") if len(frame) > MOST_ROWS else ""
    shown = table(frame.iloc[:MOST_ROWS, :MOST_ROWS])
    return FixedView(w.HTML(markup.join(title, markup.facts(figures), shown, more)), picture=picture)
