"""Runs as rows, each with its settings and the metrics of one epoch."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

from workbench.errors import WorkbenchError
from workbench.functions.final_metrics import Metrics, figures_of
from workbench.functions.metric_names import is_metric, plainly
from workbench.jobs.captured import PLACES
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.run import Run
from workbench.models.run import ModelRun
from workbench.runs.sweeps.sweep import Sweep
from workbench.store.files import Json, size_of

if TYPE_CHECKING:
    import pandas as pd

FIRST_COLUMNS = ("name", "status", "started", "seconds", "disk", "notes", "commit")
NO_SETTINGS = ("validation", "ending", "warning", "advice", "baseline", "lower_baseline", "reasons")
MOST_METRICS = 50  # of one run
ROUNDING = 0.01  # by which a printed figure may differ from the same one returned


def metrics_of(run: Run) -> Metrics:
    """The figures that stand for a run. They are all of one epoch, and test data has no say in which."""
    if isinstance(run, Sweep):
        return run.trials[0].figure
    metrics = _of_kept_model(run) if isinstance(run, ModelRun) else _of_own_code(run)
    return dict(list(metrics.items())[:MOST_METRICS])


def _of_kept_model(run: ModelRun) -> Metrics:
    state = run._checkpoints.pointer().get("state", {})
    row = {state.get("criterion", ""): None, **state.get("best", {})}  # the criterion comes first
    return {name: value for name, value in row.items() if name not in PLACES and isinstance(value, float)}


def _of_own_code(run: Run) -> Metrics:
    """What it returned, with the epoch that is best by its first validation metric, or else with the last."""
    progress, figures = run.progress, figures_of(run.path)
    names = [name for name in progress.curves if name not in figures.of_folds]
    best_epochs = [figures.best_epochs[name] for name in names if name in figures.best_epochs]
    # If it returned one of its curves' metrics, that tells which epoch's model it kept.
    epoch = min([*best_epochs, figures.last_epoch], key=lambda epoch: _mismatch(epoch, progress.returned))
    if _mismatch(epoch, progress.returned) > ROUNDING:
        epoch = {}
    shown = epoch | figures.after_training
    return progress.returned | {name: shown[name] for name in names if name in shown and name not in progress.returned}


def _mismatch(epoch: Metrics, returned: Metrics) -> float:
    """The largest difference in a metric that both have, which is relative for values above 1."""
    by_plain_name = {plainly(name): value for name, value in epoch.items()}
    differences = [0.0]
    for name, value in returned.items():
        if (printed := by_plain_name.get(plainly(name))) is not None and is_metric(name):
            difference = abs(printed - value) / max(1.0, abs(value))
            differences.append(math.inf if math.isnan(difference) else difference)
    return max(differences)


def settings_shown(run: Run) -> Json:
    """Its settings, without what the worker found or advised. A function's argument of such a name is a setting."""
    arguments = run.origin.get("arguments", {})
    return {name: value for name, value in run.settings.items() if name not in NO_SETTINGS or name in arguments}


def table_of(runs: list[Run]) -> "pd.DataFrame":
    import pandas as pd

    facts, metrics, settings = dict[str, Json](), dict[str, Json](), dict[str, Json]()
    for run in runs:
        with suppress(WorkbenchError):  # a damaged run has what can be read, and a deleted one nothing
            row: Json = {"name": run.name, "status": status_in_words(run.state), "notes": run.notes}
            facts[run.id] = row
            row |= {"started": pd.Timestamp.fromtimestamp(round(run.created)), "disk": size_of(run.path)}
            report = run.state.report
            row |= {"seconds": round(report["time"] - report["started"], 1)} if "started" in report else {}
            row["seconds"], row["commit"] = max(row.get("seconds", 0), run.progress.seconds), run.origin.get("commit")
            metrics[run.id] = metrics_of(run)
            settings[run.id] = {**settings_shown(run), "memory": run.resources["memory"]}
            settings[run.id] = ({"data": run.data.name} if run.data else {}) | settings[run.id]
    metric_titles, setting_titles = _column_titles(list(metrics.values()), list(settings.values()))
    for id_, row in facts.items():
        row |= {metric_titles[name]: value for name, value in metrics.get(id_, {}).items()}
        row |= {setting_titles[name]: value for name, value in settings.get(id_, {}).items() if name in setting_titles}
    columns = [*FIRST_COLUMNS, *metric_titles.values(), *setting_titles.values()]
    return pd.DataFrame(list(facts.values()), pd.Index(list(facts), name="id"), columns)


def _column_titles(metrics: list[Json], settings: list[Json]) -> tuple[dict[str, str], dict[str, str]]:
    """Where a metric and a setting share a name, one like `loss` stays the metric's and one like `lr` the setting's."""
    metric_titles = {name: name for row in metrics for name in row}
    setting_titles = {name: name for row in settings for name, value in row.items() if value is not None}
    for name in metric_titles:
        if name in FIRST_COLUMNS or (name in setting_titles and not is_metric(name)):
            metric_titles[name] = f"{name} (metric)"
    for name in setting_titles:
        if name in FIRST_COLUMNS or metric_titles.get(name) == name:
            setting_titles[name] = f"{name} (setting)"
    return metric_titles, setting_titles
