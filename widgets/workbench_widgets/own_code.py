"""What a run of the user's own code adds to its dashboard and its report: its outputs and its post-mortem."""

import re
from pathlib import Path

import ipywidgets as w

from workbench.files import Json
from workbench.functions import displays, variables
from workbench.jobs.folder import JobFolder
from workbench.jobs.job import State
from workbench.jobs.run import Run
from workbench_widgets import markup
from workbench_widgets.live import View, row, show_if
from workbench_widgets.markup import Markup, tag

PICTURES = ("image/png", "image/jpeg")
NAME_OF_AN_OBJECT = re.compile(r"<[\w.]+ object( at \w+)?>|")
LONGEST_TEXT, OUTPUTS_AT_ONCE = 20_000, 6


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
    frames = (_frame(frame, is_open=number < 2) for number, frame in enumerate(reversed(index["frames"])))
    left_out = index["left_out"] and markup.faint(f"Left out of variables(): {variables.in_words(index['left_out'])}.")
    return tag("div", *frames, left_out or "", cls="post-mortem")


def _frame(frame: Json, *, is_open: bool) -> Markup:
    file = "the notebook" if re.search(r"ipykernel_\d+|ipython-input", frame["file"]) else Path(frame["file"]).name
    place = f"line {frame['line']} of {file.strip('<>')}"
    title = f"Variables at {place}" if frame["function"] == "<module>" else f"Variables in {frame['function']}, {place}"
    rows = [(tag("b", name), _brief(words)) for name, words in frame["variables"].items()]
    listing = tag("div", markup.table([], rows), cls="listing") if rows else markup.faint("It has none.")
    heading = tag("summary", f"{title}: ", tag("code", frame["code"][:200]))
    return tag("details", heading, listing, **{"open": ""} if is_open else {})


def _brief(words: str) -> object:
    is_bad = "not finite in" in words or words in ("nan", "inf", "-inf")
    return tag("span", words, cls="not-finite") if is_bad else words
