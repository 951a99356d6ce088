"""The controls that steer a live run, and a console that looks inside it.

Each request waits in a thread of its own, so the kernel stays free. Values come as text, and nothing is unpickled.
"""

import threading
from collections.abc import Callable
from pathlib import Path

import ipywidgets as w

from workbench.errors import SpecError, WorkbenchError
from workbench.jobs.bars import in_background
from workbench.jobs.folder import JobFolder
from workbench.jobs.job import State
from workbench.jobs.progress import Progress
from workbench.jobs.redaction import redactor_for
from workbench.jobs.run import Run
from workbench.jobs.stack_text import MARK
from workbench.jobs.steering import eval_as_text, go_on
from workbench.runs.sweeps.sweep import Sweep
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import button, row, show_if
from workbench_widgets.core.markup import Markup, tag

CSS = Path(__file__).with_name("console.css").read_text(encoding="utf-8")
MOST_ENTRIES = 30
HINT = "Code runs between two steps, among the run's own variables. An assignment changes them."


class Console(w.VBox):
    """The console, for a tab. `buttons` goes beside the run's title, and `notice` below that."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._entries: list[Markup] = []
        self._lock = threading.Lock()
        self._cancelled = threading.Event()  # of the console's present request
        self._closing = threading.Event()
        self._is_over = False
        self._shown_stop = 0  # the number of the last attempt whose stack at the stop is in the console

        self._pause = button("Pause", lambda _: self._steer(self._pause, run.pause))
        self._go_on = button("Go on", lambda _: self._steer(self._go_on, self._resume), "primary")
        self._rate = _field("New learning rate", self._go_on.click, width="140px")
        self.buttons = row(self._pause, self._rate, self._go_on, cls="steering")
        self.notice = w.HTML()

        self._transcript = w.HTML(markup.faint(HINT))
        self._evaluate = button("Run", lambda _: self._evaluate_code())
        self._code = _field("An expression, such as loss.item()", self._evaluate.click, flex="1 1 auto").add_class(
            "code"
        )
        self._cancel = button("Cancel", lambda _: self._cancelled.set())
        self._stack = button("Stack", lambda _: self._ask("run.stack()", lambda: _stack(run.stack())))
        self._stack.tooltip = "Where each thread and child process is"
        self._controls = row(self._code, self._evaluate, self._cancel, self._stack, cls="prompt")
        style = w.HTML(f"<style>{CSS}</style>").add_class("wb-style")
        self.buttons.children += (style,)
        super().__init__([self._transcript, self._controls])
        self.add_class("console")
        self._show_busy(False)
        for widget in (self._code, self._evaluate):
            show_if(widget, not isinstance(run, Sweep))

    def show(self, state: State, progress: Progress) -> None:
        is_paused = state.status == "paused"
        show_if(self._pause, state.status == "running")
        show_if(self._go_on, is_paused)
        show_if(self._rate, is_paused and not isinstance(self._run, Sweep))
        show_if(self._controls, not state.is_over)
        if state.is_over != self._is_over:
            self._is_over = state.is_over
            self.notice.value = ""
            self._draw()
        if state.status == "stopped" and self._shown_stop != state.attempt.number and state.attempt.stack.exists():
            self._shown_stop = state.attempt.number
            self._add(tag("div", markup.faint("Where it was stopped"), _stack(self._run.stack()), cls="entry"))

    def close(self) -> None:
        if hasattr(self, "_closing"):
            self._closing.set()
            self._cancelled.set()
        super().close()

    def _steer(self, pressed: w.Button, action: Callable[[], object]) -> None:
        """Pause or go on in a thread, with the button disabled meanwhile."""
        label = pressed.description

        def work() -> None:
            try:
                with in_background(self._closing):
                    action()
            except Exception as error:
                self.notice.value = "" if self._is_over else markup.alert(_in_words(error))
            pressed.description, pressed.disabled = label, False

        if not pressed.disabled:
            self.notice.value = ""
            pressed.description, pressed.disabled = f"{label}…", True
            threading.Thread(target=work, name="workbench-console", daemon=True).start()

    def _resume(self) -> None:
        text = self._rate.value.strip()
        try:
            changes = {"lr": float(text)} if text else {}
        except ValueError:
            raise SpecError(f"{text!r} is no learning rate. Give a number such as 0.001, or leave it empty.") from None
        go_on(self._run, changes)
        self._rate.value = ""

    def _evaluate_code(self) -> None:
        code = self._code.value.strip()
        if code and not self._evaluate.disabled:
            self._code.value = ""
            self._ask(code, lambda: _outcome(eval_as_text(self._run, code)))

    def _ask(self, question: str, answer: Callable[[], Markup]) -> None:
        """Show the question at once, and its answer when a thread has got that."""
        asked = tag("pre", redactor_for(JobFolder(self._run.path)).source(question), cls="asked")
        cancelled = self._cancelled = threading.Event()

        def work() -> None:
            try:
                with in_background(cancelled):
                    shown = answer()
            except Exception as error:
                shown = tag("pre", "Cancelled." if cancelled.is_set() else _in_words(error), cls="raised")
            self._add(tag("div", asked, shown, cls="entry"))
            self._show_busy(False)

        self._show_busy(True)
        self._draw(tag("div", asked, markup.faint("Waiting for the run…"), cls="entry"))
        threading.Thread(target=work, name="workbench-console", daemon=True).start()

    def _show_busy(self, is_busy: bool) -> None:
        self._evaluate.disabled = self._stack.disabled = is_busy
        show_if(self._cancel, is_busy)

    def _add(self, entry: Markup) -> None:
        with self._lock:
            self._entries = [*self._entries, entry][-MOST_ENTRIES:]
        self._draw()

    def _draw(self, *pending: Markup) -> None:
        with self._lock:
            entries = [*self._entries, *pending]
            empty = markup.faint("The console is for a live run." if self._is_over else HINT)
            self._transcript.value = tag("div", tag("div", *entries), cls="scroll") if entries else empty


def _field(placeholder: str, on_enter: Callable[[], None], **layout: str) -> w.Text:
    field = w.Text(placeholder=placeholder, layout=layout)
    field.on_msg(lambda _, content, __: on_enter() if content.get("event") == "submit" else None)
    return field


def _in_words(error: Exception) -> str:
    return str(error) if isinstance(error, WorkbenchError) else repr(error)


def _outcome(reply: dict[str, str]) -> Markup:
    parts = {"printed": "faint", "repr": "value", "raised": "raised"}
    return markup.join(*(tag("pre", reply[part].rstrip(), cls=cls) for part, cls in parts.items() if reply.get(part)))


def _stack(text: str) -> Markup:
    """Show a stack with the user's own frames, and the source under each, in bold."""
    lines, is_users = [], False
    for line in text.splitlines():
        is_users = line.startswith(f" {MARK} ") or (is_users and line.startswith(" " * 7))
        is_heading = not line.startswith(" ")
        lines.append(tag("span", f"{line}\n", cls="own" if is_users else "heading" if is_heading else "faint"))
    return tag("pre", *lines)
