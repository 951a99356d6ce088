"""The columns of the table of runs: which there are, what each shows of a run, and how it sorts."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from workbench.errors import WorkbenchError
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.metric_names import direction, validation_direction
from workbench.jobs.run import Run
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.table import column_names, metrics_of, setting_columns_of
from workbench.store.files import Json, size_of
from workbench.units import show_bytes
from workbench_widgets.core import markup
from workbench_widgets.runs.summary import setting_text

MAX_COLUMNS = 60  # of metrics, and again of settings
MAX_CELL_LENGTH = 200


@dataclass
class RunInfo:
    """What the table shows of a run. It is too slow to read every second, so the table caches it."""

    status: str
    is_over: bool
    size: int  # bytes on disk
    trials: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    settings: Json = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # the message of its failure and of each kind of finding

    @classmethod
    def of(cls, run: Run) -> "RunInfo":
        state = run.state
        info = cls(state.status, state.is_over, size_of(run.path))
        try:
            if diagnosis := run.diagnosis:
                info.problems[diagnosis.cause] = diagnosis.message.partition("\n")[0]
            info.trials = len(run.trials) if isinstance(run, Sweep) else 0
            info.metrics = metrics_of(run)
            info.settings = setting_columns_of(run)
            info.problems |= {finding.kind: finding.message for finding in run.findings}
        except WorkbenchError as error:
            info.problems = {"damaged": str(error)}
        return info


@dataclass(frozen=True)
class Column:
    title: str
    value: Callable[[Run, RunInfo], Any]  # None if the run has none
    as_text: Callable[[Any], str] = str
    descends: bool = False  # whether the first click on its title puts the highest first

    def text(self, run: Run, info: RunInfo) -> str:
        value = self.value(run, info)
        return "" if value is None else self.as_text(value)[:MAX_CELL_LENGTH]

    def sorted(self, infos: dict[Run, RunInfo], *, descending: bool) -> list[Run]:
        """Return the runs in the order of their values. Those that have none come last."""
        keys = {run: _sort_key(self.value(run, info)) for run, info in infos.items()}
        known = {run: key for run, key in keys.items() if key}
        return sorted(known, key=known.__getitem__, reverse=descending) + [run for run in keys if run not in known]


def _sort_key(value: object) -> tuple[int, Any] | None:
    """Numbers come before text, since one setting may have both."""
    if isinstance(value, int | float):
        return None if math.isnan(value) else (0, value)
    return None if value is None else (1, str(value).casefold())


def _date_text(seconds: float) -> str:
    return time.strftime("%d %b %H:%M", time.localtime(seconds))


NAME = Column("name", lambda run, _: run.name)
STATUS = Column("status", lambda run, _: status_in_words(run.state))
STARTED = Column("started", lambda run, _: run.created, _date_text, descends=True)
DISK = Column("disk", lambda _, info: info.size, show_bytes, descends=True)


def columns_for(infos: list[RunInfo]) -> list[Column]:
    """Return the columns for these runs. Metrics of validation come first, and settings that differ."""
    metrics, settings = column_names([info.metrics for info in infos], [info.settings for info in infos])
    metric_names = sorted(metrics, key=lambda name: not (validation_direction(name) or name.startswith("valid_")))
    setting_names = sorted(settings, key=lambda name: not _differs(name, infos))
    return [
        NAME,
        STATUS,
        STARTED,
        *(_metric_column(name, metrics[name]) for name in metric_names[:MAX_COLUMNS]),
        *(_setting_column(name, settings[name]) for name in setting_names[:MAX_COLUMNS]),
        DISK,
    ]


def _differs(setting: str, infos: list[RunInfo]) -> bool:
    return len({str(info.settings[setting]) for info in infos if setting in info.settings}) > 1


def _metric_column(name: str, title: str) -> Column:
    return Column(title, lambda _, info: info.metrics.get(name), _metric_text, descends=direction(name) >= 0)


def _metric_text(value: float) -> str:
    return f"{value:.3f}" if 0.1 <= abs(value) < 1 else markup.number(value)


def _setting_column(name: str, title: str) -> Column:
    return Column(title, lambda _, info: info.settings.get(name), lambda value: setting_text(name, value))
