"""A run without widgets: the picture that stays in a saved notebook, and the one-page report."""

import base64
from html import escape

from workbench.embedding.training import TrainingRun
from workbench.run import Run
from workbench.sweeps import Sweep
from workbench_widgets import figures, grid, markup, sequence_panel, summary
from workbench_widgets.markup import Markup, tag

MOST_ROWS = 200


def _image(png: bytes, description: str) -> Markup:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return Markup(f'<img src="{source}" alt="{description}" style="max-width:100%">')


def still(run: Run) -> dict[str, str]:
    """A display bundle. The dashboard's style hides it while the live view is on the page."""
    figure = figures.run_figure(run)
    picture = _image(figure._repr_png_(), "The run's map and curves") if figure else ""
    return {"text/html": tag("div", tag("pre", repr(run)), picture, cls="wb-still"), "text/plain": repr(run)}


def page(run: Run) -> str:
    standing, progress, history = run._job.standing(), run._job.progress(), run.history
    parts = [
        summary.heading(run, standing, progress),
        summary.status_line(standing, progress),
        summary.diagnosis_box(run.diagnosis),
    ]
    if figure := figures.run_figure(run):
        parts.append(_image(figure._repr_png_(), "The run's map and curves"))
    if len(progress.curves) > 2 and run._job.folder.map.exists():
        others = dict(list(progress.curves.items())[2:])
        parts.append(_image(figures.curves_figure([others], [])._repr_png_(), "The other curves"))
    if isinstance(run, TrainingRun):
        buckets = grid.Grid.of_run(run)
        halves = tag("div", grid.picture(buckets, "edges")), tag("div", grid.statistics(buckets))
        parts += [tag("h4", "Partitions"), tag("div", *halves, cls="side-by-side")]
    if isinstance(run, Sweep):
        parts.append(summary.leaderboard(run))
    if progress.panel:
        parts.append(sequence_panel.panel(progress.panel))
    rows = ([markup.number(cell) for cell in cells] for cells in history.tail(MOST_ROWS).itertuples(index=False))
    parts += [tag("h4", "Settings"), summary.settings_table({"id": run.id, **run.settings})]
    parts += [tag("h4", "History" if len(history) <= MOST_ROWS else f"History (the last {MOST_ROWS} rows)")]
    parts += [markup.table(list(history.columns), rows), tag("h4", "Log"), summary.log_box(run.log()[-100_000:])]
    return (
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{escape(run.name)}</title><style>{markup.CSS}</style>"
        f"{tag('body', *parts, cls='wb', style='margin:24px auto;padding:0 16px;max-width:1000px')}</html>"
    )
