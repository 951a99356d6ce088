"""The view of one run: its status, why it failed, and tabs for everything else."""

from pathlib import Path

import ipywidgets as w
import pandas as pd

from workbench.errors import InputError, handle_of
from workbench.jobs.folder import JobFolder
from workbench.jobs.run import Run
from workbench.models.run import ModelRun
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.sweeps.trials import leading
from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.family_views import contribution
from workbench_widgets.core.folder_watch import folders_of
from workbench_widgets.core.live_view import View, button, row, show_if
from workbench_widgets.core.markup import Markup
from workbench_widgets.map.view import EmbeddingMap
from workbench_widgets.runs import summary, user_code
from workbench_widgets.runs.console import Console
from workbench_widgets.runs.curves import Curves
from workbench_widgets.runs.differences import origin_section
from workbench_widgets.runs.findings import Findings
from workbench_widgets.runs.layers import Layers
from workbench_widgets.runs.usage import Usage

LOG_BYTES = 16_000


class Dashboard(View):
    """A run's progress, findings, curves, map, layers, usage, log and settings, with Pause, Stop and a console.

    run: any run or sweep.

    >>> view = wb.widgets.Dashboard(run)
    """

    def __init__(self, run: Run) -> None:
        if not isinstance(run, Run):
            raise InputError("Dashboard takes a run, from wb.train, wb.submit or wb.attach.")
        self._run = run
        # The attempt whose figures and traceback a %%worker cell shows below this view, which then leaves them out.
        self._echoed_attempt: int | None = None
        self._heading = w.HTML(layout={"flex": "1 1 auto"})
        self._stop = button("Stop", self.act(lambda: run.stop(wait=False)))
        self._resume = button("Resume", self.act(lambda: run.resume(**(run.remedy or {}))), "primary")
        self._status = w.HTML()
        self._diagnosis = w.HTML()
        self._findings = Findings(run)

        self._leaderboard = w.HTML()
        self._map = EmbeddingMap(run).add_class("wide")
        self._curves = Curves([] if isinstance(run, Sweep) else run)  # for a sweep, `refresh` adds the best trials
        self._outputs = user_code.Outputs(self)
        self._reasons = w.HTML()  # why each default setting was chosen
        self._layers = Layers(run)
        self._usage = Usage(run)
        self._console = Console(run)
        self._log = w.HTML()
        self._settings = w.HTML()
        map_and_curves = row(self._map, self._curves, cls="side-by-side")
        pages = {
            "Overview": w.VBox([self._leaderboard, map_and_curves, self._outputs, self._reasons]),
            **(contribution("run_tabs", run) or {}),
            "Layers": self._layers,
            "Usage": self._usage,
            "Console": self._console,
            "Log": self._log,
            "Settings": self._settings,
            "Code": w.HTML(origin_section(run.origin)),
        }
        self._tabs = w.Tab(list(pages.values()), titles=list(pages))
        head = w.HBox([self._heading, self._console.buttons, self._stop, self._resume])
        super().__init__(head, self._console.notice, self._status, self._diagnosis, self._findings, self._tabs)
        self.follow()

    @property
    def selection(self) -> pd.DataFrame:
        """The points that are selected on the map."""
        return self._map.selection

    def refresh(self) -> bool:
        run = self._run
        if not run.path.exists():
            self._show_deleted()
            return False
        state, progress = run.state, run.progress
        self._heading.value = summary.heading(run, state, progress)
        self._status.value = summary.status_line(state, progress)
        is_echoed = state.attempt.number == self._echoed_attempt
        self._diagnosis.value = markup.join(
            summary.diagnosis_box(None if is_echoed else run.diagnosis),
            user_code.post_mortem(state),
            summary.warning_box(run),
            summary.advice_box(state, progress),
        )
        for part in (self._findings, self._layers, self._usage, self._console):
            part.show(state, progress)
        self._outputs.show([] if is_echoed else user_code.outputs_of(run))

        remedy = run.remedy
        self._resume.description = summary.resume_label(remedy)
        show_if(self._resume, remedy is not None)
        show_if(self._stop, not state.is_over)
        show_if(self._map, isinstance(run, ModelRun) or JobFolder(run.path).map.exists())

        self._log.value = summary.log_box(run.log(LOG_BYTES)[-2 * LOG_BYTES :])
        if isinstance(run, Sweep):
            self._leaderboard.value = summary.leaderboard(run)
            best_trials = leading(run.trials, len(CATEGORIES))
            self._curves._overlay(list(best_trials.values()), labels=list(best_trials))
        settings = {"id": run.id, **run.settings}
        self._settings.value = summary.settings_table(settings)
        self._reasons.value = summary.reasons_list(settings)
        return not state.is_over

    def _show_deleted(self) -> None:
        self._heading.value = markup.join(markup.tag("span", self._run.name, cls="title"), markup.badge("deleted"))
        controls = (self._console.buttons, self._stop, self._resume)
        for widget in (*controls, self._status, self._diagnosis, self._findings, self._tabs):
            show_if(widget, False)

    def _watched_folders(self) -> list[Path]:
        trials = self._run.trials if isinstance(self._run, Sweep) and self._run.path.exists() else []
        return folders_of([self._run, *(trial.run for trial in trials if trial.run)])

    def _snapshot_hint(self) -> str:
        handle = handle_of(self._run.id)
        return (
            f"A run outlives its kernel. For its present state and its controls, run: import workbench as wb; {handle}"
        )

    def _draw_snapshot(self) -> Markup:
        from workbench_widgets.runs.report import run_snapshot

        is_echoed = self._run.state.attempt.number == self._echoed_attempt
        return run_snapshot(self._run, self._map._plot.color, self._map._plot.scene, in_cell=is_echoed)

    def _snapshot_state(self) -> tuple[object, bool]:
        state = self._run.state
        frames = self._map._source.folder
        shown = (
            state.attempt.number,
            state.status,
            self._run.progress.last_row,
            [finding.kind for finding in self._run.findings],
            self._leaderboard.value,
            self._run.name,
            self._echoed_attempt,
            frames.steps("pca")[-1:],
            frames.steps("umap")[-1:],
            self._map._plot.color,
        )
        return shown, not state.is_over


# A run displayed again shows the same widgets, so displaying costs no more threads, processes or memory.
_dashboards: dict[Run, Dashboard] = {}


def dashboard_of(run: Run) -> Dashboard:
    """Return the run's shared dashboard, and create it if there is none or it was closed."""
    if run not in _dashboards or not _dashboards[run].comm:
        _dashboards[run] = Dashboard(run)
    return _dashboards[run]
