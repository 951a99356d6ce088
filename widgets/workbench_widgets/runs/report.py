"""A run without widgets: the picture that stays in a saved notebook, and the one-page report."""

from contextlib import suppress

from workbench.errors import Damaged
from workbench.jobs.folder import JobFolder
from workbench.jobs.redaction import redactor_for
from workbench.jobs.run import Run
from workbench.maps.sources import RunMap
from workbench.runs.sweeps.sweep import Sweep
from workbench_widgets.core import markup
from workbench_widgets.core.family_views import contribution
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.core.private_paths import without_private_paths
from workbench_widgets.map import front_end
from workbench_widgets.map.frames import MapFrames
from workbench_widgets.map.scene import Scene
from workbench_widgets.runs import figures, summary, user_code

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL, MOST_OUTPUTS = 200, 100, 300, 50


def still(run: Run, color: str | None = None, scene: Scene | None = None, *, in_cell: bool = False) -> Markup:
    """A `%%worker` cell has its outputs and its traceback already, so `in_cell` leaves them out."""
    figure = figures.run_figure(run, color, scene)
    board = summary.leaderboard(run) if isinstance(run, Sweep) else ""
    picture = figure.as_html("The run's map and curves") if figure else ""
    outputs = "" if in_cell else user_code.gallery(user_code.outputs_of(run)[-2:])
    parts = user_code.post_mortem(run.state), board, picture, outputs, summary.reasons_list(run.settings)
    return markup.join(markup.text(repr(run).partition("\n")[0] if in_cell else repr(run)), *parts)


def page(run: Run) -> str:
    state, progress, history = run.state, run.progress, run.history
    parts = [summary.heading(run, state, progress), summary.status_line(state, progress)]
    parts += [markup.text(run.notes)] * bool(run.notes)
    parts += [summary.diagnosis_box(run.diagnosis), user_code.post_mortem(state)]
    parts += [summary.warning_box(run), summary.advice_box(state, progress)]
    frames = MapFrames(RunMap(run), scene := Scene())
    with suppress(Damaged):  # the rest of the report is all the more wanted
        frames.update()
    if scene.tracks:
        parts.append(front_end.fragment(scene.for_a_page(None, has_umap=not frames.lags)))
        if progress.curves:
            parts.append(figures.curves_figure([progress], []).as_html("The run's curves"))
    elif figure := figures.run_figure(run):
        parts.append(figure.as_html("The run's curves"))
    parts.append(user_code.gallery(user_code.outputs_of(run)[-MOST_OUTPUTS:]))
    parts.append(contribution("report_section", run) or Markup())
    if isinstance(run, Sweep):
        parts.append(summary.leaderboard(run))
    shown = history.iloc[-MOST_ROWS:, :MOST_COLUMNS]
    hide = redactor_for(JobFolder(run.path)).values
    rows = ([hide(markup.number(cell))[:LONGEST_CELL] for cell in cells] for cells in shown.itertuples(index=False))
    parts += [tag("h4", "Settings"), summary.settings_table({"id": run.id, **run.settings})]
    parts.append(summary.reasons_list(run.settings))
    parts += [tag("h4", "History" if len(history) <= MOST_ROWS else f"History (the last {MOST_ROWS} rows)")]
    if len(history.columns) > MOST_COLUMNS:
        parts.append(markup.faint(f"The first {MOST_COLUMNS} of {len(history.columns):,} columns."))
    parts += [tag("div", markup.table(list(shown.columns), rows), style="overflow:auto")]
    parts += [tag("h4", "Log"), summary.log_box(run.log()[-100_000:])]
    html = front_end.document(run.name, *parts, style="margin:24px auto;padding:0 16px;max-width:1000px")
    return without_private_paths(html, run)
