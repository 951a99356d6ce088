"""What a family's trainer is given: its data and settings, the epochs done, the best of them, and the checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from workbench.arrays.worker.rows import write_table
from workbench.data.worker.store import StoredData
from workbench.errors import InputError, WorkbenchError, handle_of, suggest
from workbench.graphs.graph import Graph
from workbench.graphs.worker.store import StoredGraph
from workbench.jobs.context import Context, Diverged, this_job
from workbench.jobs.remote import load
from workbench.models import calls
from workbench.models.checkpoints import Checkpoints, is_better
from workbench.models.convergence import advice_on
from workbench.models.family import Family
from workbench.models.model import write_model_manifest
from workbench.models.recovery import find_start
from workbench.models.worker.devices import choose_device
from workbench.models.worker.live_map import Moment, record_sample
from workbench.slicing import as_numpy
from workbench.store.files import Json, remove

NO_CHECKPOINT = "The trainer must end each of training.epochs() with a training.checkpoint(vectors)"


@calls.train.implementation
def train(family: str) -> None:
    this_job().phase("preparing")
    load(resolve_name(family).trainer)(training := Training(this_job(), resolve_name(family)))
    if not training.epoch:
        raise WorkbenchError(NO_CHECKPOINT)
    if training.family.has_vectors and (moment := training.return_to_the_best):
        data = StoredGraph(training.data.path) if isinstance(training.data, Graph) else StoredData(training.data.path)
        model = resolve_name(training.family.reader)(data, training.checkpoints.path(moment.epoch))
        record_sample(training.context, data, moment, model.for_map(data.sample), model.metric)


class Training:
    """An outside family uses `data`, `names`, `settings`, `device`, `last_checkpoint`, `epochs` and `checkpoint`."""

    def __init__(self, context: Context, family: Family) -> None:
        self.context, self.family, self.criterion = context, family, ""
        self.settings: Json = {"epochs": 1, **context.params["settings"]}
        self.data = family.data(context.folder.resolve(context.params["graph"]))
        self.checkpoints = Checkpoints(context.folder.checkpoints)
        pointer = self._recover()
        self.epoch: int = pointer.get("latest", 0)  # the last that was recorded
        self.best: Json = pointer.get("state", {}).get("best", {})
        self._best_checkpoint: int = pointer.get("best", 0)
        context.emit("rewind", epoch=self.epoch + 1)

    @cached_property
    def device(self) -> str:
        return choose_device(self.context.params["device"])

    @property
    def names(self) -> list[str]:
        """In the order that vectors must have. A graph's is not that of its source."""
        from workbench.data.worker.named import NamedData

        return NamedData(self.data.path).names.to_pylist()

    @property
    def last_checkpoint(self) -> Path | None:
        return self.checkpoints.path(self.epoch) if self.epoch else None

    def earlier(self, part: str) -> Path:
        """The "graph" or "model" folder of `init`."""
        return self.context.folder.resolve(self.context.params["init"][part])

    def judge_by(self, criterion: str) -> None:
        """Name the history column whose highest value picks the best epoch. Until a row has it, the latest is best."""
        self.criterion = criterion
        self.context.emit("best", row=self.best, criterion=criterion)

    def epochs(self, criterion: str = "") -> Iterator[int]:
        """The epochs that are left, each of which must be recorded before the next."""
        self.judge_by(criterion)
        self.context.phase("training")
        while not self.is_done:
            yield (epoch := self.epoch + 1)
            if self.epoch < epoch:
                raise WorkbenchError(NO_CHECKPOINT)

    @contextmanager
    def checkpoint(self, vectors: Any, **metrics: float) -> Iterator[Path]:
        """End an epoch with a vector for each of `names`. Yields a folder for whatever resuming needs."""
        data, total = StoredData(self.data.path), self.settings["epochs"]
        values, row = as_numpy(vectors), {name: float(value) for name, value in metrics.items()}
        if values.ndim != 2 or len(values) != data.num_entities:
            raise InputError(f"The vectors have shape {values.shape}, and the data has {data.num_entities:,} rows.")
        if not (np.isfinite(row.get("loss", 0)) and np.isfinite(values).all()):
            raise Diverged(f"the loss or some vectors became infinite or not a number in epoch {self.epoch + 1}")
        if self.criterion and self.criterion not in row:
            raise InputError(
                f"The criterion {self.criterion!r} is not among the metrics. {suggest(self.criterion, row)}"
            )
        yield (staged := self.checkpoints.stage())
        for name in (name for name in self.family.files if not (staged / name).is_file()):
            raise InputError(
                f"The family lists {name!r} under files=, so the trainer must write it into each checkpoint"
            )
        write_table(staged, "vectors", values)
        package = self.context.folder.read_manifest()["package"]
        write_model_manifest(staged, self.family.name, self.settings, metrics=row, package=package)
        record_sample(self.context, data, self.epoch + 1, values[data.sample], "cosine")
        self.record(row)
        self.commit(staged)
        self.context.advance(self.epoch, total, "epochs", epoch=self.epoch, epochs=total)

    def _recover(self) -> Json:
        """Clear away what a kill left unfinished, and point at whole checkpoints."""
        start = find_start(self.checkpoints, self.family)
        for path in self.checkpoints.folder.glob(".*.partial"):
            remove(path)
        for epoch in start.damage:
            self.checkpoints.set_aside(epoch)
        if start.damage:
            self.context.emit("facts", facts={"warning": start.warning})
        for epoch in self.checkpoints.epochs() if start.pointer.get("recovered") == "by guess" else ():
            self.checkpoints.pin(epoch)  # any of them may be the best
        if start.pointer:
            self.checkpoints.point_at(start.pointer)
        return start.pointer

    @property
    def is_out_of_patience(self) -> bool:
        patience = self.settings.get("patience")
        return bool(patience and self.best and self.epoch - self.best["epoch"] >= patience)

    @property
    def is_done(self) -> bool:
        return self.epoch >= self.settings["epochs"] or self.is_out_of_patience

    @property
    def return_to_the_best(self) -> Moment | None:
        """For one more frame of the map, if the last epoch is not the one that is kept."""
        return Moment(self.epoch + 1, best) if (best := self.best.get("epoch", self.epoch)) < self.epoch else None

    def record(self, measures: Json) -> bool:
        """Add the next epoch to the history, and say whether it is the best so far.

        The row comes before the commit: a kill in between leaves one too many, which resuming takes back.
        """
        self.epoch += 1
        row = {"epoch": self.epoch, "seconds": self.context.seconds(), **measures}
        self.context.emit("row", row=row)
        if is_better(row, self.best, self.criterion):
            self.best, self._best_checkpoint = row, self.epoch
        return self.best is row

    def commit(self, staged: Path, *, holds_best: bool = False) -> None:
        """`holds_best` says that this checkpoint has the best epoch's model in it too."""
        state = {"best": self.best, "criterion": self.criterion}
        self.checkpoints.commit(staged, self.epoch, self.epoch if holds_best else self._best_checkpoint, state)
        self.context.emit("best", row=self.best, criterion=self.criterion)
        if self.epoch < self.settings["epochs"] and self.is_out_of_patience:
            ending = f"stopped early: {self.criterion} had not risen for {self.settings['patience']} epochs"
            self.context.emit("facts", facts={"ending": ending})
        elif self.epoch == self.settings["epochs"] and "epochs" in self.family.changeable:
            curve = self.context.progress.curves.get(self.criterion, [])
            if advice := advice_on(curve, self.criterion, handle_of(self.context.folder.path.name)):
                self.context.emit("facts", facts={"advice": advice})
