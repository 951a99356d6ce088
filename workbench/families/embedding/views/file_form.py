"""The launcher's fields for an edge list file.

Where a file is ambiguous, `read_edges` raises a Question, which offers sets of arguments as answers. The form shows it
with a button for each answer.
"""

import ast
import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w

from workbench.errors import InputError, suggest
from workbench.graphs.edge_lists import read_edges
from workbench.graphs.graph import Graph
from workbench.io.options import table
from workbench.io.questions import Offer, Question, as_python
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import button, close_all

EXAMPLE = 'header=True, delimiter=";"'


class Unanswered(Exception):
    """The file cannot be read until the question on show is answered."""


class FileForm:
    """The widgets `path`, `options` and `question`. Every answer goes into `options`, where the user can edit it.

    `on_change` is called when a field changes. `field_style` returns the style and layout of a field, as arguments.
    """

    def __init__(self, on_change: Callable[..., None], field_style: Callable[[], dict[str, Any]]) -> None:
        self.path = w.Text(description="file", placeholder="edges.tsv", continuous_update=False, **field_style())
        self.options = w.Text(
            description="read with",
            placeholder="as detected",
            tooltip=f"Arguments of wb.read_edges, such as {EXAMPLE}",
            continuous_update=False,
            **field_style(),
        )
        self.question = w.VBox()
        self._on_change = on_change
        self._shown: Question | None = None
        self.path.observe(self._on_path_change, "value")
        self.options.observe(on_change, "value")

    def read(self) -> tuple[str, Graph]:
        """Read the file as it is now, which is quick if it is unchanged. Return the Python call and the graph."""
        question = None
        try:
            path = self.path.value.strip()
            if not path:
                raise InputError("Type the path of an edge list, and press Enter.")
            options = _parse_options(self.options.value)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # the launcher shows them
                graph = read_edges(path, **options)
        except Question as asked:
            question = asked
            raise Unanswered from None
        finally:
            self._show(question)
        arguments = f"{path!r}, {as_python(options)}" if options else repr(path)
        return f"wb.read_edges({arguments})", graph

    def _on_path_change(self, change: Any) -> None:
        """Clear the options, since the answers for one file do not hold for the next."""
        if change.old.strip() and self.options.value:
            self.options.value = ""  # this calls `on_change` too
        else:
            self._on_change()

    def _show(self, question: Question | None) -> None:
        # A click on a button also leaves a field, which reads the file. If that replaced the buttons, the click
        # would be lost.
        if str(question) == str(self._shown):
            return
        self._shown = question
        old_rows = self.question.children
        self.question.children = self._rows_of(question) if question else []
        for old_row in old_rows:
            close_all(old_row)

    def _rows_of(self, question: Question) -> list[w.Widget]:
        problem = markup.message("\n".join([question.problem, *question.aligned_rows()]))
        return [w.HTML(problem), *map(self._offer_row, question.offers)]

    def _offer_row(self, offer: Offer) -> w.HBox:
        meaning = markup.join(offer.meaning, markup.tag("pre", as_python(offer.arguments)))
        return w.HBox([button("Choose", partial(self._choose, offer)), w.HTML(meaning)]).add_class("offer")

    def _choose(self, offer: Offer, _button: w.Button) -> None:
        self.options.value = as_python(_parse_options(self.options.value) | offer.arguments)


def _parse_options(text: str) -> dict[str, Any]:
    """Parse keyword arguments of `read_edges`: literals, or `wb.table` of literals. Nothing in the text is run."""
    try:
        match ast.parse(f"f({text}\n)", mode="eval").body:
            case ast.Call(ast.Name(), [], keywords) if all(keyword.arg for keyword in keywords):
                options = {str(keyword.arg): _value_of(keyword.value) for keyword in keywords}
            case _:
                raise ValueError(text)
    except InputError:
        raise
    except (SyntaxError, TypeError, ValueError):
        raise InputError(f"“read with” takes arguments with plain values, such as {EXAMPLE}.") from None
    _path, *known_options = inspect.signature(read_edges).parameters
    for name in options:
        if name not in known_options:
            raise InputError(f"{name}= is no option of wb.read_edges. {suggest(name, known_options)}")
    return options


def _value_of(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Attribute(ast.Name("wb"), "table"), [source], keywords):
            options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            return table(ast.literal_eval(source), **options)
    return ast.literal_eval(node)
