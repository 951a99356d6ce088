"""The files that a training run has beyond those of any job."""

import os
from pathlib import Path

from workbench.jobs.folder import JobFolder


class TrainingFolder:
    def __init__(self, job: JobFolder) -> None:
        self._home = job.path.parent.parent
        self.holdout = job.path / "holdout.h5"  # validation edges taken from the training edges
        self.own_edges = job.path / "train.h5"  # the others, in the run's partitions; it lasts for one attempt
        self.warm_start = job.path / "warm-start"  # a checkpoint of epoch 0, until there is one of epoch 1

    def refer_to(self, graph: Path) -> str:
        """A graph in the same home is named relative to it, so that the home can be moved."""
        return graph.relative_to(self._home).as_posix() if graph.is_relative_to(self._home) else os.fspath(graph)

    def resolve(self, reference: str) -> Path:
        return self._home / reference
