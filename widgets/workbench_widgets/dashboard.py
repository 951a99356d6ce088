"""The view of one run: its status, why it failed, and tabs for everything else."""

import ipywidgets as w
import pandas as pd

from workbench.embedding.training import TrainingRun
from workbench.errors import InputError
from workbench.files import tail
from workbench.model_run import ModelRun
from workbench.run import Run
from workbench.sweeps import Sweep
from workbench_widgets import markup, sequence_panel, summary
from workbench_widgets.colors import CATEGORIES
from workbench_widgets.curves import Curves
from workbench_widgets.live import View, button, row, show_if
from workbench_widgets.map_view import EmbeddingMap
from workbench_widgets.markup import Markup
from workbench_widgets.partitions import PartitionGrid

LOG_BYTES = 16_000


class Dashboard(View):
    """A run's progress, curves, map, partitions, log and settings, with Stop and Resume."""

    def __init__(self, run: Run) -> None:
        if not isinstance(run, Run):
            raise InputError("Dashboard takes a run, from wb.train, wb.submit or wb.attach.")
        self._run = run
        self._heading, self._status, self._diagnosis, self._log, self._settings = (w.HTML() for _ in range(5))
        self._heading.layout.flex = "1 1 auto"
        self._stop = button("Stop", self.act(run._job.ask_to_stop))
        self._resume = button("Resume", self.act(run._resume_as_advised), "primary")
        self._map = EmbeddingMap(run).add_class("wide")
        self._curves, self._leaderboard = Curves([] if isinstance(run, Sweep) else run), w.HTML()
        pages = {"Overview": w.VBox([self._leaderboard, row(self._map, self._curves, cls="side-by-side")])}
        if isinstance(run, TrainingRun):
            pages["Partitions"] = PartitionGrid(run)
        self._panel = w.HTML()
        if run._job.manifest["kind"] == "train_cnn":
            pages["Motifs"] = self._panel
        pages |= {"Log": self._log, "Settings": self._settings}
        self._tabs = w.Tab(list(pages.values()), titles=list(pages))
        super().__init__(w.HBox([self._heading, self._stop, self._resume]), self._status, self._diagnosis, self._tabs)
        self.follow()

    @property
    def selection(self) -> pd.DataFrame:
        """The points that are selected on the map."""
        return self._map.selection

    def refresh(self) -> bool:
        run = self._run
        if not run.path.exists():
            self._heading.value = markup.join(markup.tag("span", run.name, cls="title"), markup.badge("deleted"))
            for part in (self._stop, self._resume, self._status, self._diagnosis, self._tabs):
                show_if(part, False)
            return False
        standing, progress = run._job.standing(), run._job.progress()
        self._heading.value = summary.heading(run, standing, progress)
        self._status.value = summary.status_line(standing, progress)
        self._diagnosis.value = summary.diagnosis_box(run._diagnose(standing)) + summary.warning_box(progress)
        remedy = run._remedy(standing)
        self._resume.description = summary.resume_label(remedy)
        show_if(self._resume, remedy is not None)
        show_if(self._stop, not standing.is_over)
        show_if(self._map, isinstance(run, ModelRun) or run._job.folder.map.exists())
        self._log.value = summary.log_box("".join(tail(a.log, LOG_BYTES) for a in run._job.folder.attempts()[-2:]))
        self._panel.value = sequence_panel.panel(progress.panel)
        if isinstance(run, Sweep):
            self._leaderboard.value = summary.leaderboard(run)
            leading = {trial.title: trial.run for trial in run._leading(len(CATEGORIES)) if trial.run}
            self._curves._overlay(list(leading.values()), list(leading))
        self._settings.value = summary.settings_table({"id": run.id, **run.settings})
        return not standing.is_over

    def _draw_still(self) -> Markup:
        from workbench_widgets.report import still

        return still(self._run, self._map._color.value)

    def _still_state(self) -> tuple[object, bool]:
        standing, frames = self._run._job.standing(), self._map._source.folder
        newest = frames.steps("pca")[-1:], frames.steps("umap")[-1:]
        progress = self._run._job.progress().last_row, self._leaderboard.value
        return (standing.attempt, standing.status, progress, newest, self._map._color.value), not standing.is_over
