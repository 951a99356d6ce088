"""What a run of the user's own code adds to its dashboard and its report: its outputs and its post-mortem."""

import re
from pathlib import Path

import ipywidgets as w

from workbench.functions import displays, summaries, variables
from workbench.jobs.folder import JobFolder
from workbench.jobs.job import State
from workbench.jobs.redaction import Redactor, redactor_for
from workbench.jobs.run import Run
from workbench.store.files import Json
from workbench.units import counted
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, row, show_if
from workbench_widgets.core.markup import Markup, tag

IMAGE_TYPES = ("image/png", "image/jpeg")
UNINFORMATIVE_REPR = re.compile(r"<[\w.]+ object( at \w+)?>|")  # only the class's name, or nothing at all
MAX_TEXT_LENGTH = 20_000
OUTPUTS_PER_PAGE = 6
UNFOLDED_VARIABLES = 12
LATEST_PAGE = ("the latest", 0)  # the value of any other page is the number of its first output, counted from 1


class Outputs(w.VBox):
    """The latest of a run's figures and displayed objects, with a dropdown for pages of earlier ones."""

    def __init__(self, view: View) -> None:
        self._all: list[displays.Output] = []
        self._shown: list[displays.Output] = []
        self._page = w.Dropdown(description="Outputs", options=[LATEST_PAGE])
        self._gallery = w.HTML()
        self._page.observe(view.act(lambda: self.show(self._all)), "value")
        super().__init__([row(self._page), self._gallery])

    def show(self, outputs: list[displays.Output]) -> None:
        self._all = outputs
        starts = range(1, len(outputs) - OUTPUTS_PER_PAGE + 1, OUTPUTS_PER_PAGE)
        if len(self._page.options) != 1 + len(starts):
            chosen = self._page.value
            earlier_pages = [(f"{start} to {start + OUTPUTS_PER_PAGE - 1}", start) for start in starts]
            self._page.options = [LATEST_PAGE, *earlier_pages]
            self._page.value = chosen
        show_if(self._page, starts)
        if start := self._page.value:
            page = outputs[start - 1 : start - 1 + OUTPUTS_PER_PAGE]
        else:
            page = outputs[-OUTPUTS_PER_PAGE:]
        if page != self._shown:
            self._gallery.value = gallery(page)
            self._shown = page


def outputs_of(run: Run) -> list[displays.Output]:
    """Return what the run's code has displayed, over all its attempts."""
    return displays.outputs_of(*JobFolder(run.path).attempts())


def gallery(outputs: list[displays.Output]) -> Markup:
    return tag("div", *(tag("div", _as_html(output.read()["data"])) for output in outputs), cls="outputs")


def _as_html(bundle: Json) -> Markup:
    """Render a MIME bundle. HTML and SVG go into an iframe that runs no script, since a run may be someone else's."""
    text = str(bundle.get("text/plain", ""))
    for mime_type in IMAGE_TYPES:
        if mime_type in bundle:
            return tag("img", src=f"data:{mime_type};base64,{bundle[mime_type]}", alt=text[:200])
    document = bundle.get("image/svg+xml") or bundle.get("text/html")
    if document and ("text/html" not in bundle or UNINFORMATIVE_REPR.fullmatch(text)):
        return tag("iframe", sandbox="", srcdoc=document, title="A displayed object")
    text = str(bundle.get("text/markdown") or bundle.get("text/latex") or text)
    return tag("pre", text[:MAX_TEXT_LENGTH] or f"Only a cell can show this: {', '.join(bundle)}.", cls="aligned")


def post_mortem(state: State) -> Markup:
    """Return the stack frames of a failed run's user code, innermost first, each with a summary of its variables."""
    if state.status != "failed":
        return Markup()
    index = variables.index_of(state.attempt)
    if not index.get("frames"):
        return Markup()
    redactor = redactor_for(state.attempt.job)
    parts = []
    for depth, frame in enumerate(reversed(index["frames"])):
        parts.append(_frame_section(frame, redactor, is_open=depth < 2))
        if skipped := frame.get("calls_left_out"):
            parts.append(tag("div", markup.faint(f"The variables of {counted(skipped, 'more call')} were not kept.")))
    if index["left_out"]:
        reasons = redactor.output(variables.in_words(index["left_out"]))
        parts.append(markup.faint(f"Left out of variables(): {reasons}."))
    return tag("div", *parts, cls="post-mortem")


def _frame_section(frame: Json, redactor: Redactor, *, is_open: bool) -> Markup:
    """Return a collapsible section with a stack frame's location, line of code and variables."""
    is_in_notebook = re.search(r"ipykernel_\d+|ipython-input", frame["file"])
    file = "the notebook" if is_in_notebook else Path(frame["file"]).name
    location = f"line {frame['line']} of {file.strip('<>')}"
    if frame["function"] == "<module>":
        title = f"Variables at {location}"
    else:
        title = f"Variables in {frame['function']}, {location}"
    descriptions = {name: redactor.values(summaries.without_text(text)) for name, text in frame["variables"].items()}
    heading = tag("summary", f"{title}: ", tag("code", redactor.source(frame["code"])[:200]))
    listing = _variables_table(descriptions) if descriptions else markup.faint("It has none.")
    if is_open:
        return tag("details", heading, listing, open="")
    return tag("details", heading, listing)


def _variables_table(descriptions: dict[str, str]) -> Markup:
    """Return a table of the first variables and all that are not finite. The others are folded away under it."""
    unfolded: list[tuple[Markup, str]] = []
    folded: list[tuple[Markup, str]] = []
    for index, (name, description) in enumerate(descriptions.items()):
        if "not finite in" in description or description in ("nan", "inf", "-inf"):
            unfolded.append((tag("b", name), tag("span", description, cls="not-finite")))
        elif index < UNFOLDED_VARIABLES:
            unfolded.append((tag("b", name), description))
        else:
            folded.append((tag("b", name), description))
    parts = [markup.table([], unfolded)]
    if folded:
        parts.append(tag("details", tag("summary", counted(len(folded), "more variable")), markup.table([], folded)))
    return tag("div", *parts, cls="listing")
