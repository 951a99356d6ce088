"""The files that a training run has beyond those of any job."""

from workbench.jobs.folder import JobFolder


class TrainingFolder:
    def __init__(self, job: JobFolder) -> None:
        self.holdout = job.path / "holdout.h5"  # validation edges taken from the training edges
        self.own_edges = job.path / "train.h5"  # the others, in the run's partitions; it lasts for one attempt
        self.warm_start = job.path / "warm-start"  # a checkpoint of epoch 0, until there is one of epoch 1
        self.rounds = job.path / "rounds"  # on a cluster, what the tasks of the current epoch have written
