"""A run's findings, on its dashboard as they come, and in its picture and report."""

from pathlib import Path

import ipywidgets as w

from workbench.jobs.health.collect import beside_diagnosis
from workbench.jobs.health.finding import Finding
from workbench.jobs.job import State
from workbench.jobs.progress import Progress
from workbench.jobs.run import Run
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag

STYLE = tag("style", Markup(Path(__file__).with_suffix(".css").read_text(encoding="utf-8")))


class Findings(w.VBox):
    """Each line of a message is a widget, so that a remedy stays selected while the figures above it change."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run
        self._style = w.HTML(STYLE).add_class("wb-style")
        self._boxes: dict[str, w.VBox] = {}  # by kind

    def show(self, state: State, progress: Progress) -> None:
        findings = beside_diagnosis(self._run.findings, state)
        for finding in findings:
            if finding.kind not in self._boxes:
                self._boxes[finding.kind] = w.VBox().add_class("finding")
            _fill(self._boxes[finding.kind], _lines(finding))
        self.children = [self._style, *(self._boxes[finding.kind] for finding in findings)]

    def close(self) -> None:
        for box in self._boxes.values():
            _fill(box, [])
            box.close()
        self._style.close()
        super().close()


def findings_boxes(run: Run) -> Markup:
    """Return the same as plain HTML."""
    boxes = [tag("div", *_lines(finding), cls="finding") for finding in beside_diagnosis(run.findings, run.state)]
    return markup.join(STYLE, *boxes) if boxes else Markup()


def _fill(box: w.VBox, lines: list[Markup]) -> None:
    spare = box.children[len(lines) :]
    box.children = [*box.children[: len(lines)], *(w.HTML() for _ in lines[len(box.children) :])]
    for widget, line in zip(box.children, lines, strict=True):
        widget.value = line
    for widget in spare:
        widget.close()


def _lines(finding: Finding) -> list[Markup]:
    """Return a heading, and the lines of the message. Those that are indented are code."""
    heading = tag("div", finding.kind.replace("_", " ").capitalize(), cls="kind", role="alert")
    lines = finding.message.splitlines()
    return [heading, *(tag("pre", line.strip()) if line.startswith(" ") else tag("div", line) for line in lines)]
