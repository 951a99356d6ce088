"""The launcher's fields for an edge list file, and the reader's questions with a button for each answer."""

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
    """Every answer goes into the field `options`, where it can be seen, changed and taken back."""

    def __init__(self, on_change: Callable[..., None], look: Callable[[], dict[str, Any]]) -> None:
        self.path = w.Text(description="file", placeholder="edges.tsv", continuous_update=False, **look())
        hint = f"Arguments of wb.read_edges, such as {EXAMPLE}"
        self.options = w.Text(description="read with", tooltip=hint, continuous_update=False, **look())
        self.options.placeholder = "as detected"
        self.questions = w.VBox()
        self._on_change, self._shown = on_change, (list[str](), False)
        self.path.observe(self._change_file, "value")
        self.options.observe(on_change, "value")

    def read(self) -> tuple[str, Graph]:
        """The Python that reads the file, and its graph. It is read as it is now, which is quick if unchanged."""
        questions, graph = [], None
        try:
            if not (path := self.path.value.strip()):
                raise InputError("Type the path of an edge list, and press Enter.")
            options = _parse(self.options.value)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # the form shows them
                graph = read_edges(path, **options)
            questions = warnings_of(graph)
        except InputError as error:
            if not offers_in(str(error)):
                raise
            questions = [str(error)]
            raise Unanswered from None
        finally:
            self._show(questions, is_warning=graph is not None)
        return f"wb.read_edges({path!r}{', ' * bool(options)}{as_python(options)})", graph

    def _change_file(self, change: Any) -> None:
        """What was said of one file does not hold for the next."""
        if change.old.strip() and self.options.value:
            self.options.value = ""
        else:
            self._on_change()

    def _show(self, questions: list[str], is_warning: bool) -> None:
        # Leaving any field reads the file. If that replaced the buttons, the click that leaves would be lost.
        if (questions, is_warning) != self._shown:
            old, self._shown = self.questions.children, (questions, is_warning)
            self.questions.children = [self._ask(text, is_warning) for text in questions]
            for box in old:
                close_all(box)

    def _ask(self, text: str, is_warning: bool) -> w.VBox:
        offers = offers_in(text)
        lines_to_paste = question("", [], offers)
        problem = w.HTML(markup.message(text.replace(lines_to_paste, ""), is_note=is_warning))
        return w.VBox([problem, *map(self._offer, offers)])

    def _offer(self, offer: Offer) -> w.HBox:
        meaning = markup.join(offer.meaning, markup.tag("pre", as_python(offer.arguments)))
        return w.HBox([button("Choose", partial(self._choose, offer)), w.HTML(meaning)]).add_class("offer")

    def _choose(self, offer: Offer, _button: w.Button) -> None:
        self.options.value = as_python(_parse(self.options.value) | offer.arguments)


def _parse(text: str) -> dict[str, Any]:
    """Keyword arguments whose values are literals. Nothing is run."""
    try:
        match ast.parse(f"f({text}\n)", mode="eval").body:
            case ast.Call(ast.Name(), [], keywords) if all(keyword.arg for keyword in keywords):
                options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            case _:
                raise ValueError(text)
    except (SyntaxError, TypeError, ValueError):
        raise InputError(f"“read with” takes arguments with plain values, such as {EXAMPLE}.") from None
    _, *known = inspect.signature(read_edges).parameters
    for name in (name for name in options if name not in known):
        raise InputError(f"{name}= is no option of wb.read_edges. {suggest(name, known)}")
    return options
