"""The members of a run that look inside it."""

from typing import TYPE_CHECKING

from workbench.jobs.health.finding import Finding
from workbench.jobs.job import Job

if TYPE_CHECKING:
    import pandas as pd


class Health:
    _job: Job

    @property
    def findings(self) -> list[Finding]:
        """What looks wrong with the run, live or ended. Each has a `kind`, and a `message` with evidence and a remedy."""
        return []

    @property
    def usage(self) -> "pd.DataFrame":
        """A DataFrame of what the worker and its children have used over time."""
        import pandas as pd

        return pd.DataFrame(columns=["seconds", "cpu", "memory"])
