"""A run as static HTML: the snapshot that stays in a saved notebook, and the one-page report."""

from contextlib import suppress

import pandas as pd

from workbench.errors import Damaged
from workbench.jobs.folder import JobFolder
from workbench.jobs.progress import Progress
from workbench.jobs.redaction import redactor_for
from workbench.jobs.run import Run
from workbench.maps.run_map import RunMap
from workbench.runs.sweeps.sweep import Sweep
from workbench_widgets.core import markup
from workbench_widgets.core.family_views import contribution
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.core.private_paths import without_private_paths
from workbench_widgets.map import front_end
from workbench_widgets.map.frames import MapFrames
from workbench_widgets.map.scene import Scene
from workbench_widgets.runs import figures, layers, summary, user_code
from workbench_widgets.runs.findings import findings_boxes

MAX_HISTORY_ROWS = 200
MAX_HISTORY_COLUMNS = 100
MAX_CELL_LENGTH = 300
MAX_OUTPUTS = 50
MAX_LOG_LENGTH = 100_000


def run_snapshot(run: Run, color: str | None = None, scene: Scene | None = None, *, in_cell: bool = False) -> Markup:
    """Return the snapshot of a run's dashboard.

    A `%%worker` cell shows the run's outputs and traceback itself, so `in_cell` leaves them out.
    """
    figure = figures.run_figure(run, color, scene)
    leaderboard = summary.leaderboard(run) if isinstance(run, Sweep) else ""
    image = figure.as_html("The run's map and curves") if figure else ""
    outputs = "" if in_cell else user_code.gallery(user_code.outputs_of(run)[-2:])
    post_mortem = user_code.post_mortem(run.state)
    reasons = summary.reasons_list(run.settings)
    description = repr(run).partition("\n")[0] if in_cell else repr(run)
    return markup.join(markup.text(description), post_mortem, leaderboard, image, outputs, reasons)


def page(run: Run) -> str:
    """Return the HTML document that `run.to_html` writes."""
    state, progress, history = run.state, run.progress, run.history
    sections = [
        summary.heading(run, state, progress),
        summary.status_line(state, progress),
        markup.text(run.notes) if run.notes else Markup(),
        summary.diagnosis_box(run.diagnosis),
        findings_boxes(run),
        user_code.post_mortem(state),
        summary.warning_box(run),
        summary.advice_box(state, progress),
        *_map_and_curves(run, progress),
        user_code.gallery(user_code.outputs_of(run)[-MAX_OUTPUTS:]),
        contribution("report_section", run) or Markup(),
        summary.leaderboard(run) if isinstance(run, Sweep) else Markup(),
        _layers_section(run),
        tag("h4", "Settings"),
        summary.settings_table({"id": run.id, **run.settings}),
        summary.reasons_list(run.settings),
        _history_section(run, history),
        tag("h4", "Log"),
        summary.log_box(run.log()[-MAX_LOG_LENGTH:]),
    ]
    html = front_end.document(run.name, *sections, style="margin:24px auto;padding:0 16px;max-width:1000px")
    return without_private_paths(html, run)


def _map_and_curves(run: Run, progress: Progress) -> list[Markup]:
    """Return the run's interactive map, if it has one, and an image of its curves."""
    scene = Scene()
    frames = MapFrames(RunMap(run), scene)
    with suppress(Damaged):  # a damaged map must not prevent the rest of the report
        frames.update()
    if not scene.tracks:
        figure = figures.run_figure(run)
        return [figure.as_html("The run's curves")] if figure else []
    parts = [front_end.fragment(scene.for_a_page(None, has_umap=not frames.lags))]
    if progress.curves:
        parts.append(figures.curves_figure([progress], []).as_html("The run's curves"))
    return parts


def _layers_section(run: Run) -> Markup:
    folder = JobFolder(run.path)
    content = markup.join(layers.heat_maps(folder), layers.time_by_line(folder))
    return markup.join(tag("style", Markup(layers.CSS)), content) if content else Markup()


def _history_section(run: Run, history: pd.DataFrame) -> Markup:
    """Return the last rows of the history as a table, with any secrets in it hidden."""
    title = "History" if len(history) <= MAX_HISTORY_ROWS else f"History (the last {MAX_HISTORY_ROWS} rows)"
    parts = [tag("h4", title)]
    if len(history.columns) > MAX_HISTORY_COLUMNS:
        parts.append(markup.faint(f"The first {MAX_HISTORY_COLUMNS} of {len(history.columns):,} columns."))
    shown = history.iloc[-MAX_HISTORY_ROWS:, :MAX_HISTORY_COLUMNS]
    redact = redactor_for(JobFolder(run.path)).values
    rows = ([redact(markup.number(cell))[:MAX_CELL_LENGTH] for cell in row] for row in shown.itertuples(index=False))
    parts.append(tag("div", markup.table(list(shown.columns), rows), style="overflow:auto"))
    return markup.join(*parts)
