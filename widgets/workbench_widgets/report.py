"""A run without widgets: the picture that stays in a saved notebook, and the one-page report."""

from html import escape

from workbench.jobs.folder import JobFolder
from workbench.jobs.run import Run
from workbench.models.sweeps import Sweep
from workbench_widgets import figures, markup, summary
from workbench_widgets.family_views import contribution
from workbench_widgets.markup import Markup, tag

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 200, 100, 300


def still(run: Run, color: str | None = None) -> Markup:
    figure = figures.run_figure(run, color)
    board = summary.leaderboard(run) if isinstance(run, Sweep) else ""
    return markup.join(markup.text(repr(run)), board, figure.as_html("The run's map and curves") if figure else "")


def page(run: Run) -> str:
    state, progress, history = run.state, run.progress, run.history
    parts = [summary.heading(run, state, progress), summary.status_line(state, progress)]
    parts += [summary.diagnosis_box(run.diagnosis), summary.warning_box(run)]
    if figure := figures.run_figure(run):
        parts.append(figure.as_html("The run's map and curves"))
    if len(progress.curves) > 2 and JobFolder(run.path).map.exists():
        others = dict(list(progress.curves.items())[2:])
        parts.append(figures.curves_figure([others], []).as_html("The other curves"))
    parts.append(contribution("report_section", run) or Markup())
    if isinstance(run, Sweep):
        parts.append(summary.leaderboard(run))
    shown = history.iloc[-MOST_ROWS:, :MOST_COLUMNS]
    rows = ([markup.number(cell)[:LONGEST_CELL] for cell in cells] for cells in shown.itertuples(index=False))
    parts += [tag("h4", "Settings"), summary.settings_table({"id": run.id, **run.settings})]
    parts += [tag("h4", "History" if len(history) <= MOST_ROWS else f"History (the last {MOST_ROWS} rows)")]
    if len(history.columns) > MOST_COLUMNS:
        parts.append(markup.faint(f"The first {MOST_COLUMNS} of {len(history.columns):,} columns."))
    parts += [tag("div", markup.table(list(shown.columns), rows), style="overflow:auto")]
    parts += [tag("h4", "Log"), summary.log_box(run.log()[-100_000:])]
    return (
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{escape(run.name)}</title><style>{markup.CSS}</style>"
        f"{tag('body', *parts, cls='wb', style='margin:24px auto;padding:0 16px;max-width:1000px')}</html>"
    )
