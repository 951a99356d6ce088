"""What a trained network shows: its figures on the validation data, which leaves the test data unseen."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from workbench.errors import InputError
from workbench.models.model import Model
from workbench_widgets.core import markup
from workbench_widgets.core.figures import Picture
from workbench_widgets.core.live_view import FixedView, View
from workbench_widgets.core.markup import Markup, tag


def result_view(
    model: Model,
    details: Callable[[str], Any],
    beside: Callable[[Any], dict[str, float]],
    table: Callable[[Any], Markup],
    figure: Callable[[Any], Picture],
) -> View:
    """`details` gives a split's table. `table` shows that live, and `figure` draws it for the saved notebook.

    `beside` gives the figures of trivial methods, which follow the model's own.
    """
    title = tag("span", repr(model), cls="title")
    try:
        figures = {f"valid {name}": markup.number(value) for name, value in model.evaluate("valid").items()}
    except InputError as error:
        note = tag("p", markup.faint(error))
        return FixedView(w.HTML(markup.join(title, note)), picture=lambda: markup.join(markup.text(repr(model)), note))
    count, frame = figures.pop("valid count"), details("valid")
    figures |= {name: markup.number(value) for name, value in beside(frame).items()} | {"valid count": count}
    line = ", ".join(f"{name} {value}" for name, value in figures.items())

    def picture() -> Markup:
        drawn = figure(frame).as_html("The figures on the validation data")
        return markup.join(markup.text(f"{model!r}\n{line}"), drawn)

    return FixedView(w.HTML(markup.join(title, markup.facts(figures), table(frame))), picture=picture)
