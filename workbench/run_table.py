"""Runs as rows, each with its best metrics and its settings."""

from contextlib import suppress
from typing import TYPE_CHECKING

from workbench.errors import WorkbenchError
from workbench.files import Json, size_of
from workbench.functions.metric_names import direction
from workbench.jobs.captured import PLACES
from workbench.jobs.run import Run
from workbench.models.sweeps import Sweep

if TYPE_CHECKING:
    import pandas as pd

FIRST_COLUMNS = ("name", "status", "started", "seconds", "disk", "notes", "commit")
NO_SETTINGS = ("validation", "ending", "warning", "advice", "baseline", "reasons")
MOST_METRICS = 50  # of one run


def best_metrics(run: Run) -> dict[str, float]:
    """Training's are those of the kept epoch. A function's are what it returned, and the best point of each curve.

    Where a name does not say which way is better, it is the last point.
    """
    if isinstance(run, Sweep):
        return run.trials[0].figure
    progress = run.progress
    if progress.criterion in progress.best:
        kept = {progress.criterion: None, **progress.best}
        return {name: value for name, value in kept.items() if name not in PLACES and isinstance(value, float)}
    found = dict(progress.returned)
    for name, curve in progress.curves.items():
        if curve and name not in found:
            values = [value for _, value in curve]
            found[name] = {1: max(values), -1: min(values), 0: values[-1]}[direction(name)]
    return dict(list(found.items())[:MOST_METRICS])


def table_of(runs: list[Run]) -> "pd.DataFrame":
    import pandas as pd

    facts, metrics, settings = dict[str, Json](), dict[str, Json](), dict[str, Json]()
    for run in runs:
        with suppress(WorkbenchError):  # a damaged run has what can be read, and a deleted one nothing
            row: Json = {"name": run.name, "status": run.status, "notes": run.notes}
            facts[run.id] = row
            row |= {"started": pd.Timestamp.fromtimestamp(round(run.created)), "disk": size_of(run.path)}
            report = run.state.report
            row |= {"seconds": round(report["time"] - report["started"], 1)} if "started" in report else {}
            row["seconds"], row["commit"] = max(row.get("seconds", 0), run.progress.seconds), run.origin.get("commit")
            metrics[run.id] = best_metrics(run)
            own = {**run.settings, "memory": run.resources["memory"]}
            settings[run.id] = {name: value for name, value in own.items() if name not in NO_SETTINGS}
            settings[run.id] = ({"data": run.data.name} if run.data else {}) | settings[run.id]
    set_ = {name: None for own in settings.values() for name, value in own.items() if value is not None}
    titles = {name: f"{name} (setting)" if name in FIRST_COLUMNS else name for name in set_}
    measured = dict.fromkeys(name for own in metrics.values() for name in own)
    measures = {name: f"{name} (metric)" if name in (*FIRST_COLUMNS, *set_) else name for name in measured}
    for id_, row in facts.items():
        row |= {measures[name]: value for name, value in metrics.get(id_, {}).items()}
        row |= {titles[name]: value for name, value in settings.get(id_, {}).items() if name in titles}
    columns = [*FIRST_COLUMNS, *measures.values(), *titles.values()]
    return pd.DataFrame(list(facts.values()), pd.Index(list(facts), name="id"), columns)
