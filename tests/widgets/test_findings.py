"""Findings come and go on a dashboard, as text, and its usage has a chart for each thing that was measured."""

from types import SimpleNamespace

import pandas as pd

from workbench.jobs.health.finding import Finding
from workbench.jobs.health.usage import COLUMNS
from workbench.units import GB
from workbench_widgets.runs.findings import Findings, findings_boxes
from workbench_widgets.runs.usage import Usage, charts_of


def test_a_finding_is_shown_as_text_and_its_remedy_stays_put(closing, finished):
    found = [Finding("dead_units", "In <img src=x>, 5.\n    run.stop()")]
    run = SimpleNamespace(findings=found, state=finished.state)
    view = closing(Findings(run))
    view.show(finished.state, finished.progress)
    heading, text, remedy = view.children[1].children
    assert "Dead units" in heading.value
    assert "<img" not in text.value + findings_boxes(run)
    assert remedy.value == "<pre>run.stop()</pre>"

    found[0] = Finding("dead_units", "Now 6.\n    run.stop()")
    view.show(finished.state, finished.progress)
    assert "Now 6." in text.value
    assert view.children[1].children[2] is remedy

    found.clear()
    view.show(finished.state, finished.progress)
    assert len(view.children) == 1
    assert not findings_boxes(run)


def test_only_what_was_measured_gets_a_chart_and_only_a_near_cap_is_drawn(closing, finished):
    usage = pd.DataFrame({"seconds": [1, 2], "cpu": [90, 99], "memory": [GB, 2 * GB]}, columns=COLUMNS, dtype=float)
    cpu, memory = charts_of(usage, cap=4 * GB)
    assert (cpu.title, memory.unit, memory.baseline.value) == ("CPU", "GB", 4)
    assert charts_of(usage, cap=64 * GB)[1].baseline is None

    view = closing(Usage(finished))
    view.show(finished.state, finished.progress)
    assert "no record of its usage" in view._note.value
