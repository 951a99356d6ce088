"""The launcher's fields for an edge list file.

Where a file is ambiguous, `read_edges` asks a question, as an error or a warning, and offers sets of arguments as
answers. The form shows each question with a button for each answer.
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
from workbench.io.questions import Offer, as_python, offers_in, question
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import button, close_all
from workbench_widgets.data.view import warnings_of

EXAMPLE = 'header=True, delimiter=";"'


class Unanswered(Exception):
    """The file cannot be read until the question on show is answered."""


class FileForm:
    """The widgets `path`, `options` and `questions`. Every answer goes into `options`, where the user can edit it.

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
        self.questions = w.VBox()
        self._on_change = on_change
        self._shown: tuple[list[str], bool] = ([], False)  # the questions, and whether they are only warnings
        self.path.observe(self._on_path_change, "value")
        self.options.observe(on_change, "value")

    def read(self) -> tuple[str, Graph]:
        """Read the file as it is now, which is quick if it is unchanged. Return the Python call and the graph."""
        questions = []
        graph = None
        try:
            path = self.path.value.strip()
            if not path:
                raise InputError("Type the path of an edge list, and press Enter.")
            options = _parse_options(self.options.value)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # the form shows them
                graph = read_edges(path, **options)
            questions = warnings_of(graph)
        except InputError as error:
            if not offers_in(str(error)):
                raise
            questions = [str(error)]
            raise Unanswered from None
        finally:
            self._show_questions(questions, is_warning=graph is not None)
        arguments = f"{path!r}, {as_python(options)}" if options else repr(path)
        return f"wb.read_edges({arguments})", graph

    def _on_path_change(self, change: Any) -> None:
        """Clear the options, since the answers for one file do not hold for the next."""
        if change.old.strip() and self.options.value:
            self.options.value = ""  # this calls `on_change` too
        else:
            self._on_change()

    def _show_questions(self, questions: list[str], is_warning: bool) -> None:
        # A click on a button also leaves a field, which reads the file. If that replaced the buttons, the click
        # would be lost.
        if (questions, is_warning) == self._shown:
            return
        self._shown = (questions, is_warning)
        old_boxes = self.questions.children
        self.questions.children = [self._question_box(text, is_warning) for text in questions]
        for box in old_boxes:
            close_all(box)

    def _question_box(self, text: str, is_warning: bool) -> w.VBox:
        offers = offers_in(text)
        offers_as_text = question("", [], offers)  # buttons take the place of this part of the message
        problem = w.HTML(markup.message(text.replace(offers_as_text, ""), is_note=is_warning))
        return w.VBox([problem, *map(self._offer_row, offers)])

    def _offer_row(self, offer: Offer) -> w.HBox:
        meaning = markup.join(offer.meaning, markup.tag("pre", as_python(offer.arguments)))
        return w.HBox([button("Choose", partial(self._choose, offer)), w.HTML(meaning)]).add_class("offer")

    def _choose(self, offer: Offer, _button: w.Button) -> None:
        self.options.value = as_python(_parse_options(self.options.value) | offer.arguments)


def _parse_options(text: str) -> dict[str, Any]:
    """Parse keyword arguments of `read_edges` whose values are literals. Nothing in the text is run."""
    try:
        match ast.parse(f"f({text}\n)", mode="eval").body:
            case ast.Call(ast.Name(), [], keywords) if all(keyword.arg for keyword in keywords):
                options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            case _:
                raise ValueError(text)
    except (SyntaxError, TypeError, ValueError):
        raise InputError(f"“read with” takes arguments with plain values, such as {EXAMPLE}.") from None
    _path, *known_options = inspect.signature(read_edges).parameters
    for name in options:
        if name not in known_options:
            raise InputError(f"{name}= is no option of wb.read_edges. {suggest(name, known_options)}")
    return options
