"""The views of DNA data, runs and models. `workbench_widgets.core.family_views` finds the functions by name."""

from pathlib import Path

import ipywidgets as w
import pandas as pd

from workbench.families.dna.data import Sequences
from workbench.families.dna.model import SequenceModel
from workbench.families.dna.views.panel import motifs_panel
from workbench.jobs.run import Run
from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.figures import Picture
from workbench_widgets.core.folder_watch import folders_of
from workbench_widgets.core.live_view import FixedView, View
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.core.network_results import result_view
from workbench_widgets.core.table_figures import MAX_BARS, bars_figure
from workbench_widgets.data.view import data_snapshot, heading, import_report
from workbench_widgets.runs.baselines import BASELINE_COLOR
from workbench_widgets.runs.summary import reasons_list


class Motifs(View):
    """The dashboard's tab with each target's validation metric and the first layer's filters."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._content = w.HTML()
        super().__init__(self._content)
        self.follow()

    def refresh(self) -> bool:
        if not self._run.path.exists():
            return False
        self._content.value = motifs_panel(self._run.progress.panel)
        return not self._run.state.is_over

    def _watched_folders(self) -> list[Path]:
        return folders_of([self._run])


def run_tabs(run: Run) -> dict[str, View]:
    return {"Motifs": Motifs(run)}


def report_section(run: Run) -> Markup | None:
    reported = run.progress.panel
    return motifs_panel(reported) if reported else None


def data_view(data: Sequences) -> View:
    sizes = {"bases": data.length, "targets": len(data.targets), **data.num_sequences}
    targets = tag("p", markup.faint("Targets: "), ", ".join(data.targets)) if data.targets else ""
    content = w.HTML(markup.join(heading(data, sizes), import_report(data), targets))
    panels = {"Sequences by split": list(data.num_sequences.items())}
    return FixedView(content, snapshot=lambda: data_snapshot(data, panels))


def model_view(model: SequenceModel) -> View:
    """Show the metrics of each target beside those of the baselines, and why the run chose its settings."""
    metric = "auc" if model.settings["target_type"] == "binary" else "r"
    titles = {f"linear_{metric}": f"{metric} of a linear model", f"gc_{metric}": f"{metric} of GC content"}

    def metrics_by_target(split: str) -> pd.DataFrame:
        table = model.baselines(split).rename(columns=titles).join(model.metrics(split).drop(columns=metric))
        return table.sort_values(metric, ascending=False) if len(table) > MAX_BARS else table

    def mean_baselines(table: pd.DataFrame) -> dict[str, float]:
        return {title: float(table[title].mean()) for title in titles.values()}

    def details(table: pd.DataFrame) -> Markup:
        return markup.join(_targets_table(table), reasons_list(model.settings))

    return result_view(model, metrics_by_target, mean_baselines, details, _targets_figure)


def _targets_table(table: pd.DataFrame) -> Markup:
    rows = ([target, *map(markup.number, values)] for target, *values in table.itertuples())
    return tag("div", markup.table(["target", *table.columns], rows), style="max-height:640px;overflow:auto")


def _targets_figure(table: pd.DataFrame) -> Picture:
    """Draw each target's metric and the linear model's: as bars or, for many targets, as a scatter plot."""
    metric, baseline = table.columns[:2]
    if len(table) <= MAX_BARS:
        return bars_figure({f"valid {metric}": list(table[metric].items()), baseline: list(table[baseline].items())})
    figure = Picture(5.5, 4.5)
    axes = figure.add_subplot(xlabel=baseline, ylabel=f"valid {metric}")
    axes.axline((0.5, 0.5), slope=1, color=BASELINE_COLOR, linestyle="--", linewidth=1)
    axes.scatter(table[baseline], table[metric], s=14, color=CATEGORIES[0])
    axes.set_title(f"{len(table):,} targets; those above the line beat the linear model", fontsize=10, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
