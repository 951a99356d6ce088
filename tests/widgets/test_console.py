"""The console steers a real run from threads, and shows its values as text."""

import sys
import time

import pytest

import workbench as wb
from support import until
from workbench_widgets.runs.console import Console

pytestmark = pytest.mark.process


def test_it_pauses_evaluates_shows_the_stack_and_goes_on(closing):
    def loop():
        note = "<img src=x>"
        while note:
            wb.report(loss=1.0)
            time.sleep(0.01)

    run = wb.submit(loop)
    console = closing(Console(run))

    def ask(pressed, code, expected):
        until(lambda: not pressed.disabled)
        console._code.value = code
        pressed.click()
        until(lambda: expected in console._transcript.value)

    console._pause.click()
    until(lambda: run.status == "paused")
    console.show(run.state, run.progress)
    assert (console._pause.layout.display, console._go_on.layout.display) == ("none", None)

    ask(console._evaluate, "note", "&lt;img src=x&gt;")
    ask(console._evaluate, "import this_is_missing", "ModuleNotFoundError")
    ask(
        console._evaluate,
        "import tabnanny; tabnanny.NannyNag(1, '', '')",
        "NannyNag(1, &#x27;&#x27;, &#x27;&#x27;)</pre></div>",
    )
    assert "tabnanny" not in sys.modules
    ask(console._evaluate, "while True: pass", "Waiting")
    console._cancel.click()
    ask(console._stack, "", "wb.report(loss=1.0)")

    console._rate.value = "fast"
    console._go_on.click()
    until(lambda: "is no learning rate" in console.notice.value and not console._go_on.disabled)
    console._rate.value = ""
    console._go_on.click()
    until(lambda: run.status == "running")

    console.show(run.stop().state, run.progress)
    assert "Where it was stopped" in console._transcript.value
