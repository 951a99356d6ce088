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

PICTURES = ("image/png", "image/jpeg")
NAME_OF_AN_OBJECT = re.compile(r"<[\w.]+ object( at \w+)?>|")
LONGEST_TEXT, OUTPUTS_AT_ONCE, VARIABLES_AT_ONCE = 20_000, 6, 12


class Outputs(w.VBox):
    """The latest of a run's figures and displayed objects, with a list of the earlier ones."""

    def __init__(self, view: View) -> None:
        self._all: list[displays.Output] = []
        self._shown: list[displays.Output] = []
        self._page, self._gallery = w.Dropdown(description="Outputs", options=[("the latest", 0)]), w.HTML()
        self._page.observe(view.act(lambda: self.show(self._all)), "value")
        super().__init__([row(self._page), self._gallery])

    def show(self, outputs: list[displays.Output]) -> None:
        self._all, starts = outputs, range(1, len(outputs) - OUTPUTS_AT_ONCE + 1, OUTPUTS_AT_ONCE)
        if len(self._page.options) != 1 + len(starts):
            chosen, pages = self._page.value, ((f"{n} to {n + OUTPUTS_AT_ONCE - 1}", n) for n in starts)
            self._page.options = [("the latest", 0), *pages]
            self._page.value = chosen
        show_if(self._page, starts)
        wanted = outputs[self._page.value - 1 if self._page.value else -OUTPUTS_AT_ONCE :][:OUTPUTS_AT_ONCE]
        if wanted != self._shown:
            self._shown, self._gallery.value = wanted, gallery(wanted)


def outputs_of(run: Run) -> list[displays.Output]:
    return displays.outputs_of(*JobFolder(run.path).attempts())


def gallery(outputs: list[displays.Output]) -> Markup:
    return tag("div", *(tag("div", _as_html(output.read()["data"])) for output in outputs), cls="outputs")


def _as_html(data: Json) -> Markup:
    """HTML goes into a frame that runs no script, since a run may be someone else's."""
    text = str(data.get("text/plain", ""))
    for kind in (kind for kind in PICTURES if kind in data):
        return tag("img", src=f"data:{kind};base64,{data[kind]}", alt=text[:200])
    page = data.get("image/svg+xml") or data.get("text/html")
    if page and ("text/html" not in data or NAME_OF_AN_OBJECT.fullmatch(text)):
        return tag("iframe", sandbox="", srcdoc=page, title="A displayed object")
    text = str(data.get("text/markdown") or data.get("text/latex") or text)
    return tag("pre", text[:LONGEST_TEXT] or f"Only a cell can show this: {', '.join(data)}.", cls="aligned")


def post_mortem(state: State) -> Markup:
    """The user's frames, the innermost first, with their variables in brief."""
    index = variables.index_of(state.attempt) if state.status == "failed" else {}
    if not index.get("frames"):
        return Markup()
    redactor, parts = redactor_for(state.attempt.job), []
    for number, frame in enumerate(reversed(index["frames"])):
        parts.append(_frame(frame, redactor, is_open=number < 2))
        if skipped := frame.get("calls_left_out"):
            parts.append(tag("div", markup.faint(f"The variables of {counted(skipped, 'more call')} were not kept.")))
    if index["left_out"]:
        reasons = redactor.output(variables.in_words(index["left_out"]))
        parts.append(markup.faint(f"Left out of variables(): {reasons}."))
    return tag("div", *parts, cls="post-mortem")


def _frame(frame: Json, redactor: Redactor, *, is_open: bool) -> Markup:
    file = "the notebook" if re.search(r"ipykernel_\d+|ipython-input", frame["file"]) else Path(frame["file"]).name
    place = f"line {frame['line']} of {file.strip('<>')}"
    title = f"Variables at {place}" if frame["function"] == "<module>" else f"Variables in {frame['function']}, {place}"
    shown = {name: redactor.values(summaries.without_text(words)) for name, words in frame["variables"].items()}
    heading = tag("summary", f"{title}: ", tag("code", redactor.source(frame["code"])[:200]))
    listing = _listing(shown) if shown else markup.faint("It has none.")
    return tag("details", heading, listing, **{"open": ""} if is_open else {})


def _listing(shown: dict[str, str]) -> Markup:
    """The first variables and all that are not finite, and then the others, folded."""
    first, others = list[tuple[Markup, str]](), list[tuple[Markup, str]]()
    for number, (name, words) in enumerate(shown.items()):
        if "not finite in" in words or words in ("nan", "inf", "-inf"):
            first.append((tag("b", name), tag("span", words, cls="not-finite")))
        else:
            (first if number < VARIABLES_AT_ONCE else others).append((tag("b", name), words))
    more = tag("details", tag("summary", counted(len(others), "more variable")), markup.table([], others))
    return tag("div", markup.table([], first), more if others else "", cls="listing")
