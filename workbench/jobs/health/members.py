"""The members of a run that look inside it."""

from typing import TYPE_CHECKING

from workbench.jobs.health import collect, layers, usage
from workbench.jobs.health.finding import Finding
from workbench.jobs.job import Job

if TYPE_CHECKING:
    import pandas as pd


class Health:
    _job: Job
    _last_findings: tuple[object, list[Finding]] = (None, [])  # with the version of the files that they are from

    @property
    def findings(self) -> list[Finding]:
        """A list of what looks wrong, each with a `kind`, and a `message` with the evidence and what to try.

        Causes come before their symptoms. A finding goes away when it stops being true, and never ends the run.

        >>> run.findings
        []
        """
        state = self._job.state()
        version = collect.version_of(state)
        if version != self._last_findings[0]:
            self._last_findings = version, collect.findings(self._job, state)
        return list(self._last_findings[1])

    @property
    def usage(self) -> "pd.DataFrame":
        """A DataFrame over time of the `cpu`, `memory` and `gpu` that it uses, and of the pace of a torch loop.

        `cpu` is in percent of one core, and `gpu` of its cards. `memory` and `gpu_memory` are bytes. These count the
        worker's children too. `waiting_for_data` is a share from 0 to 1. What was not measured is NaN.

        >>> list(run.usage)
        ['seconds', 'attempt', 'cpu', 'memory', 'gpu', 'gpu_memory', 'steps_per_second', 'waiting_for_data']
        """
        return usage.table(self._job.folder)

    @property
    def layers(self) -> "pd.DataFrame":
        """A DataFrame over time of each torch layer's `gradient_norm`, `update_ratio` and `dead_share`.

        >>> list(run.layers)
        ['step', 'seconds', 'layer', 'gradient_norm', 'update_ratio', 'dead_share']
        """
        return layers.table(self._job.folder)
