"""The view of a trained neural network. It shows validation metrics only, which leaves the test data unseen."""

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
    details_of_split: Callable[[str], Any],
    baseline_metrics: Callable[[Any], dict[str, float]],
    as_table: Callable[[Any], Markup],
    as_figure: Callable[[Any], Picture],
) -> View:
    """Return a view of the model's metrics and those of its baselines, above a table of details.

    `details_of_split` returns a DataFrame, such as a confusion matrix, and the other functions are called with that.
    `as_table` shows it in the live view, and `as_figure` draws it for the saved notebook.
    """
    title = tag("span", repr(model), cls="title")
    try:
        metrics = {f"valid {name}": markup.number(value) for name, value in model.evaluate("valid").items()}
    except InputError as error:
        note = tag("p", markup.faint(error))
        return FixedView(w.HTML(markup.join(title, note)), snapshot=lambda: markup.join(markup.text(repr(model)), note))
    count = metrics.pop("valid count")
    caveat = ""
    if fitted_on := metrics.pop("valid fitted_on", None):
        caveat = f"Optimistic: the model was partly fitted to {fitted_on} of these. evaluate() gives the test figures."
    details = details_of_split("valid")
    metrics |= {name: markup.number(value) for name, value in baseline_metrics(details).items()}
    metrics["valid count"] = count  # it comes last
    metrics_line = ", ".join(f"{name} {value}" for name, value in metrics.items())

    def snapshot() -> Markup:
        image = as_figure(details).as_html("The figures on the validation data")
        return markup.join(markup.text(f"{model!r}\n{metrics_line}\n{caveat}".strip()), image)

    notes = [tag("p", markup.faint(caveat))] if caveat else []
    return FixedView(w.HTML(markup.join(title, markup.facts(metrics), *notes, as_table(details))), snapshot=snapshot)
