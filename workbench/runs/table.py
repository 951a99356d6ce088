"""Build the table of runs: a row for each, with its settings and the metrics of one epoch."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

from workbench.errors import WorkbenchError
from workbench.functions.final_metrics import Metrics, final_metrics_of
from workbench.jobs.captured import PLACES
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.metric_names import is_metric, normalized
from workbench.jobs.run import Run
from workbench.models.run import ModelRun
from workbench.runs.sweeps.sweep import Sweep
from workbench.store.files import Json, size_of

if TYPE_CHECKING:
    import pandas as pd

FIRST_COLUMNS = ("name", "status", "findings", "started", "seconds", "disk", "notes", "commit")
# A worker adds these to a run's settings, but they are what it measured or advised.
NO_SETTINGS = ("validation", "ending", "warning", "advice", "baseline", "lower_baseline", "reasons")
MOST_METRICS = 50  # of one run
ROUNDING = 0.01  # by which a printed value may differ from the same one returned


def metrics_of(run: Run) -> Metrics:
    """Return the metrics that stand for a run. They are all of one epoch, which is never chosen by test data."""
    if isinstance(run, Sweep):
        return run.trials[0].figure  # the metric by which the best trial was ranked
    metrics = _metrics_of_best_checkpoint(run) if isinstance(run, ModelRun) else _metrics_of_users_code(run)
    return dict(list(metrics.items())[:MOST_METRICS])


def _metrics_of_best_checkpoint(run: ModelRun) -> Metrics:
    state = run._checkpoints.pointer().get("state", {})
    row = {state.get("criterion", ""): None, **state.get("best", {})}  # the criterion comes first
    return {name: value for name, value in row.items() if name not in PLACES and isinstance(value, float)}


def _metrics_of_users_code(run: Run) -> Metrics:
    """Return the numbers that it returned, and the metrics of one epoch.

    That is the best epoch by its first validation metric, or else the last. But if it returned one of its curves'
    metrics, that tells which epoch's model it kept.
    """
    progress = run.progress
    returned = progress.returned
    final = final_metrics_of(run.path)  # its metrics at the last epoch, at the best epochs, and after training
    names = [name for name in progress.curves if name not in final.in_several_folds]
    best_epochs = [final.best_epochs[name] for name in names if name in final.best_epochs]
    epoch = min([*best_epochs, final.last_epoch], key=lambda candidate: _mismatch(candidate, returned))
    if _mismatch(epoch, returned) > ROUNDING:
        epoch = {}
    shown = epoch | final.after_training
    returned_names = set(map(normalized, returned))
    printed_once = [name for name in final.after_training if name not in {*progress.curves, *final.in_several_folds}]
    names += [name for name in printed_once if normalized(name) not in returned_names]
    return returned | {name: shown[name] for name in names if name in shown and name not in returned}


def _mismatch(epoch: Metrics, returned: Metrics) -> float:
    """Return the largest difference in a metric that both have. For values above 1 it is relative."""
    printed_values = {normalized(name): value for name, value in epoch.items()}
    differences = [0.0]
    for name, value in returned.items():
        printed = printed_values.get(normalized(name))
        if printed is not None and is_metric(name):
            difference = abs(printed - value) / max(1.0, abs(value))
            differences.append(math.inf if math.isnan(difference) else difference)
    return max(differences)


def settings_shown(run: Run) -> Json:
    """Return a run's settings, without what the worker added. A function's argument of such a name is a setting."""
    arguments = run.origin.get("arguments", {})
    return {name: value for name, value in run.settings.items() if name not in NO_SETTINGS or name in arguments}


def setting_columns_of(run: Run) -> Json:
    """Return a run's settings as the table has them: after its data, and with the memory cap that was given."""
    data = {"data": run.data.name} if run.data else {}
    return data | settings_shown(run) | {"memory": run.resources["memory"]}


def table_of(runs: list[Run]) -> "pd.DataFrame":
    import pandas as pd

    # Each of these is by the run's id.
    rows: dict[str, Json] = {}
    metrics: dict[str, Json] = {}
    settings: dict[str, Json] = {}
    for run in runs:
        # A damaged run keeps what was read before the error, and a deleted one gets no row.
        with suppress(WorkbenchError):
            row: Json = {"name": run.name, "status": status_in_words(run.state), "notes": run.notes}
            rows[run.id] = row
            row |= {"started": pd.Timestamp.fromtimestamp(round(run.created)), "disk": size_of(run.path)}
            report = run.state.report
            if "started" in report:
                row["seconds"] = round(report["time"] - report["started"], 1)
            row |= {"seconds": max(row.get("seconds", 0), run.progress.seconds), "commit": run.origin.get("commit")}
            metrics[run.id] = metrics_of(run)
            settings[run.id] = setting_columns_of(run)
            row["findings"] = ", ".join(dict.fromkeys(finding.kind for finding in run.findings))

    metric_columns, setting_columns = column_names(list(metrics.values()), list(settings.values()))
    for run_id, row in rows.items():
        for name, value in metrics.get(run_id, {}).items():
            row[metric_columns[name]] = value
        for name, value in settings.get(run_id, {}).items():
            if name in setting_columns:
                row[setting_columns[name]] = value
    columns = [*FIRST_COLUMNS, *metric_columns.values(), *setting_columns.values()]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="id"), columns)


def column_names(metrics: list[Json], settings: list[Json]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the column name of each metric, and of each setting that has a value in some run.

    Where a metric and a setting share a name, one like `loss` stays the metric's, and one like `lr` the setting's.
    """
    metric_columns = {name: name for row in metrics for name in row}
    setting_columns = {name: name for row in settings for name, value in row.items() if value is not None}
    for name in metric_columns:
        if name in FIRST_COLUMNS or (name in setting_columns and not is_metric(name)):
            metric_columns[name] = f"{name} (metric)"
    for name in setting_columns:
        if name in FIRST_COLUMNS or metric_columns.get(name) == name:
            setting_columns[name] = f"{name} (setting)"
    return metric_columns, setting_columns
