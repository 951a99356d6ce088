"""What DNA adds to the shared views: see `workbench_widgets.core.family_views`."""

from pathlib import Path

import ipywidgets as w
import pandas as pd

from workbench.families.dna.data import Sequences
from workbench.families.dna.model import SequenceModel
from workbench.families.dna.views.panel import panel
from workbench.jobs.run import Run
from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.figures import Picture
from workbench_widgets.core.folder_watch import folders_of
from workbench_widgets.core.live_view import FixedView, View
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.core.network_results import result_view
from workbench_widgets.core.table_figures import MOST_BARS, bars_figure
from workbench_widgets.data.view import heading, reading, still
from workbench_widgets.runs.baselines import BASELINE_COLOR


class Motifs(View):
    def __init__(self, run: Run) -> None:
        self._run, self._content = run, w.HTML()
        super().__init__(self._content)
        self.follow()

    def refresh(self) -> bool:
        if not self._run.path.exists():
            return False
        self._content.value = panel(self._run.progress.panel)
        return not self._run.state.is_over

    def _watched_folders(self) -> list[Path]:
        return folders_of([self._run])


def run_tabs(run: Run) -> dict[str, View]:
    return {"Motifs": Motifs(run)}


def report_section(run: Run) -> Markup | None:
    return panel(facts) if (facts := run.progress.panel) else None


def data_view(data: Sequences) -> View:
    sizes = {"bases": data.length, "targets": len(data.targets), **data.num_sequences}
    targets = tag("p", markup.faint("Targets: "), ", ".join(data.targets)) if data.targets else ""
    content = w.HTML(markup.join(heading(data, sizes), reading(data), targets))
    return FixedView(content, picture=lambda: still(data, {"Sequences by split": list(data.num_sequences.items())}))


def model_view(model: SequenceModel) -> View:
    measure = "auc" if model.settings["target_type"] == "binary" else "r"
    gc = f"{measure} of GC content"

    def details(split: str) -> pd.DataFrame:
        table = model.metrics(split)
        table.insert(1, gc, model.baselines(split)[f"gc_{measure}"])
        return table.sort_values(measure, ascending=False) if len(table) > MOST_BARS else table

    return result_view(model, details, lambda table: {gc: float(table[gc].mean())}, _table, _figure)


def _table(frame: pd.DataFrame) -> Markup:
    rows = ([name, *map(markup.number, row)] for name, *row in frame.itertuples())
    return tag("div", markup.table(["target", *frame.columns], rows), style="max-height:640px;overflow:auto")


def _figure(frame: pd.DataFrame) -> Picture:
    own, gc = frame.columns[:2]
    if len(frame) <= MOST_BARS:
        return bars_figure({f"valid {own}": [*frame[own].items()], gc: [*frame[gc].items()]})
    axes = (figure := Picture(5.5, 4.5)).add_subplot(xlabel=gc, ylabel=f"valid {own}")
    axes.axline((0.5, 0.5), slope=1, color=BASELINE_COLOR, linestyle="--", linewidth=1)
    axes.scatter(frame[gc], frame[own], s=14, color=CATEGORIES[0])
    axes.set_title(f"{len(frame):,} targets; those above the line beat GC content", fontsize=10, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
