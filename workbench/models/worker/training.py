"""`Training`: what a family's trainer is given. Built-in and outside trainers use the same public members.

A simple trainer needs only `epochs` and `checkpoint`, which takes its vectors and does the rest. One that writes its
checkpoints itself takes the same steps one by one:

    stage -> write its files, and write_manifest -> draw -> record -> commit

CONTRIBUTING.md lists every public member, and a test holds it to that.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from workbench.arrays.worker.rows import write_table
from workbench.data.worker.store import StoredData
from workbench.errors import InputError, WorkbenchError, handle_of, suggest
from workbench.jobs.context import Context, Diverged, this_job
from workbench.jobs.progress import Progress
from workbench.jobs.remote import load
from workbench.models import calls
from workbench.models.checkpoints import Checkpoints, is_better
from workbench.models.convergence import advice_on
from workbench.models.family import OUR_PACKAGE, Family
from workbench.models.model import write_model_manifest
from workbench.models.plans import Plan
from workbench.models.recovery import find_start
from workbench.models.run_params import RunParams
from workbench.models.worker.devices import choose_device
from workbench.models.worker.live_map import Moment, record_sample
from workbench.models.worker.steering import TrainerSteering
from workbench.slicing import as_numpy
from workbench.store.files import Json, remove

NO_CHECKPOINT = "The trainer must end each of training.epochs() with a training.checkpoint(vectors)"


@calls.train.implementation
def train(family: str) -> None:
    """Run the trainer of a family, which is named as in its entry point: "module:FAMILY"."""
    this_job().phase("preparing")
    loaded = resolve_name(family)
    trainer = load(loaded.trainer)
    training = Training(this_job(), loaded)
    with closing(training._steering):
        trainer(training)
    training._finish()


@dataclass(frozen=True)
class Init:
    """The earlier model that the user gave as `init=`."""

    data: Path  # the folder of the data that it was trained on
    model: Path  # the folder of its checkpoint
    freeze: bool


@dataclass(frozen=True)
class TaskCluster:
    """The Dask cluster on which a distributed trainer runs its tasks."""

    address: str  # of the scheduler
    share: float  # the fraction of a worker that each task takes


class Training:
    def __init__(self, context: Context, family: Family) -> None:
        self._context = context
        self._family = family
        self._params = RunParams.from_json(context.params)
        self._checkpoints = Checkpoints(context.folder.checkpoints)
        self.settings: Json = {"epochs": 1, **self._params.settings}
        self.data = family.data(context.folder.resolve(self._params.data))
        self._steering = TrainerSteering(context, self.settings, re.split(r"[.:]", family.trainer or "")[0])

        pointer = self._recover()
        self.epoch: int = pointer.get("latest", 0)  # the last that was recorded
        self._best_row: Json = pointer.get("state", {}).get("best", {})
        self._best_checkpoint: int = pointer.get("best", 0)
        self._criterion = ""
        self._has_drawn_best_again = False
        context.emit("rewind", epoch=self.epoch + 1)

    def _recover(self) -> Json:
        """Clear away what a kill left unfinished, and return the record of the latest and best intact checkpoints."""
        start = find_start(self._checkpoints, self._family)
        for path in self._checkpoints.folder.glob(".*.partial"):
            remove(path)
        for epoch in start.damage:
            self._checkpoints.set_aside(epoch)
        if start.damage:
            self.note(warning=start.warning)
        if start.pointer.get("recovered") == "by guess":
            for epoch in self._checkpoints.epochs():
                self._checkpoints.pin(epoch)  # any of them may be the best
        if start.pointer:
            self._checkpoints.point_at(start.pointer)
        return start.pointer

    # What the run was given

    @cached_property
    def device(self) -> str:
        return choose_device(self.plan["device"])

    @property
    def threads(self) -> int:
        return self._context.threads

    @property
    def names(self) -> list[str]:
        """The names of the data's rows, in the order that vectors must have. It may differ from the source's order."""
        from workbench.data.worker.named import NamedData

        return NamedData(self.data.path).names.to_pylist()

    @property
    def plan(self) -> Plan:
        """The family's plan for this attempt, with any keys of its own."""
        return self._params.plan

    @property
    def init(self) -> Init | None:
        stored = self._params.init
        if not stored:
            return None
        resolve = self._context.folder.resolve
        return Init(resolve(stored["graph"]), resolve(stored["model"]), stored["freeze"])

    @property
    def cluster(self) -> TaskCluster | None:
        """The cluster, if the run is on one and its plan says "is_distributed"."""
        if not self._params.scheduler or self._params.share is None:
            return None
        return TaskCluster(self._params.scheduler, self._params.share)

    @property
    def folder(self) -> Path:
        """The run's folder, for files that all epochs share."""
        return self._context.folder.path

    @property
    def inputs(self) -> Path:
        """The folder that has any code of the user's own from the spec. It may not exist yet."""
        return self._context.folder.inputs

    # Epochs and checkpoints

    @property
    def last_checkpoint(self) -> Path | None:
        return self.checkpoint_of(self.epoch) if self.epoch else None

    @property
    def best_checkpoint(self) -> Path:
        """The folder that the run's model is read from, once an epoch is committed."""
        return self.checkpoint_of(self._checkpoints.pointer()["best"])

    def checkpoint_of(self, epoch: int) -> Path:
        """Return the folder that an epoch's checkpoint has once it is committed, and for as long as it is kept."""
        return self._checkpoints.path(epoch)

    @property
    def best_epoch(self) -> int:
        return self._best_row.get("epoch", self.epoch)

    @property
    def is_done(self) -> bool:
        return self.epoch >= self.settings["epochs"] or self._is_out_of_patience

    @property
    def _is_out_of_patience(self) -> bool:
        patience = self.settings.get("patience")
        return bool(patience and self.epoch - self.best_epoch >= patience)

    def judge_by(self, criterion: str) -> None:
        """Name the history column whose highest value picks the best epoch. Until a row has it, the latest is best."""
        self._criterion = criterion
        self._context.emit("best", row=self._best_row, criterion=criterion)

    def epochs(self, criterion: str = "") -> Iterator[int]:
        """Yield the numbers of the epochs that are left. Each must be recorded before the next is asked for."""
        self.judge_by(criterion)
        self.phase("training")
        while not self.is_done:
            self._steering.between_steps()
            epoch = self.epoch + 1
            yield epoch
            if self.epoch < epoch:
                raise WorkbenchError(NO_CHECKPOINT)

    @contextmanager
    def checkpoint(self, vectors: Any, **metrics: float) -> Iterator[Path]:
        """End an epoch with a vector for each of `names`. Yield a folder for whatever resuming needs."""
        values = as_numpy(vectors)
        row = {name: float(value) for name, value in metrics.items()}
        self._check_epoch(values, row)
        staged = self.stage()
        yield staged
        for name in self._family.files:
            if not (staged / name).is_file():
                raise InputError(
                    f"The family lists {name!r} under files=, so the trainer must write it into each checkpoint"
                )
        write_table(staged, "vectors", values)
        self.write_manifest(staged, self.settings, metrics=row)
        self.draw(self.epoch + 1, values[self.sample])
        self.record(row)
        self.commit(staged)
        self.advance(self.epoch, self.settings["epochs"], "epochs", epoch=self.epoch)

    def _check_epoch(self, vectors: np.ndarray, metrics: Json) -> None:
        rows = self._stored_data.num_entities
        if vectors.ndim != 2 or len(vectors) != rows:
            raise InputError(f"The vectors have shape {vectors.shape}, and the data has {rows:,} rows.")
        if not (np.isfinite(metrics.get("loss", 0)) and np.isfinite(vectors).all()):
            raise Diverged(f"the loss or some vectors became infinite or not a number in epoch {self.epoch + 1}")
        if self._criterion and self._criterion not in metrics:
            raise InputError(
                f"The criterion {self._criterion!r} is not among the metrics. {suggest(self._criterion, metrics)}"
            )

    def stage(self) -> Path:
        """Make an empty folder to write the next checkpoint into."""
        return self._checkpoints.stage()

    def write_manifest(self, staged: Path, settings: Json, **details: object) -> None:
        """Write the file that makes a checkpoint a model of this family, with these as `model.settings`."""
        package = self._context.folder.read_manifest()["package"]
        if package not in (None, OUR_PACKAGE):  # so that someone who lacks the family is told what to install
            details["package"] = package
        write_model_manifest(staged, self._family._stored_as.model, settings, **details)

    def record(self, metrics: Json) -> bool:
        """Add the next epoch to the history, and say whether it is the best so far.

        Call this before `commit`. A kill between the two leaves an extra row in the history, which resuming drops.
        """
        self.epoch += 1
        row = {"epoch": self.epoch, "seconds": self._context.seconds(), **metrics}
        with self.step():  # so that a thread that validates in the background adds no row to a paused run
            self._context.emit("row", row=row)
        is_best = is_better(row, self._best_row, self._criterion)
        if is_best:
            self._best_row = row
            self._best_checkpoint = self.epoch
        return is_best

    def commit(self, staged: Path, *, holds_best: bool = False) -> None:
        """Make a staged folder the checkpoint of the epoch that was recorded last.

        `holds_best` says that it has the best epoch's model in it too, so that no earlier checkpoint is needed.
        """
        best = self.epoch if holds_best else self._best_checkpoint
        self._checkpoints.commit(staged, self.epoch, best, {"best": self._best_row, "criterion": self._criterion})
        self._context.emit("best", row=self._best_row, criterion=self._criterion)
        if self.epoch < self.settings["epochs"] and self._is_out_of_patience:
            self.note(ending=f"stopped early: {self._criterion} had not risen for {self.settings['patience']} epochs")
        elif self.epoch == self.settings["epochs"]:
            curve = self.progress.curves.get(self._criterion, [])
            if advice := advice_on(curve, self._criterion, handle_of(self.folder.name)):
                self.note(advice=advice)

    # Pausing

    def steer(self, set_lr: Callable[[float], Json | None], variables: Callable[[], Json]) -> None:
        """Say how to set the rate of a paused run, and what `run.eval` sees. A trainer with a torch optimizer need not.

        The run is then held only within `advance` and between `epochs`. `set_lr` may return other settings that it has
        changed along with the rate.
        """
        self._steering.take_over(set_lr, variables)

    def step(self) -> AbstractContextManager[None]:
        """Mark an update that another thread makes. A pause waits for those under way, and lets no other begin."""
        return self._steering.step()

    # What the dashboard shows

    @property
    def progress(self) -> Progress:
        """All that this and earlier attempts have reported, as `run.progress` has it."""
        return self._context.progress

    def phase(self, text: str) -> None:
        """Say in a few words what the trainer is doing."""
        self._context.phase(text)

    def advance(self, done: float, total: float, unit: str, *, epoch: int) -> None:
        """Move the progress bar. `done` and `total` count over all epochs. The run may be paused here."""
        epochs = max(epoch, self.settings["epochs"])  # a family may add one of its own at the end
        self._context.advance(done, total, unit, epoch=epoch, epochs=epochs)
        self._steering.between_steps()

    def note(self, **facts: object) -> None:
        """Add to `run.settings`. The dashboard gives a `warning`, an `advice` and a `baseline` places of their own."""
        self._context.emit("facts", facts=facts)

    def set_panel(self, panel: Json) -> None:
        """Replace `run.progress.panel`, which is for the family's own views."""
        self._context.emit("panel", panel=panel)

    def update_panel(self, **update: Json) -> None:
        """Change parts of the panel: `put` replaces values, `merge` updates nested dicts, and `add` adds to numbers."""
        self._context.emit("panel_update", **update)

    def set_active(self, **active: object) -> None:
        """Replace `run.progress.active`. It is like the panel, but is emptied whenever the run is resumed."""
        self._context.emit("active", **active)

    @cached_property
    def _stored_data(self) -> StoredData:
        return StoredData(self.data.path)

    @property
    def sample(self) -> np.ndarray:
        """The numbers of the rows that the live map shows."""
        return self._stored_data.sample

    def draw(self, epoch: int, vectors: np.ndarray, metric: str = "cosine", predicted: list[str] | None = None) -> None:
        """Add a frame to the live map, from the vectors of `sample` and any class that is predicted for each.

        A frame is the map at one moment. `metric` is the distance by which vectors are compared. An epoch before the
        last recorded one is taken for the best, to which the map returns in a final frame.
        """
        step = epoch
        if epoch < self.epoch:
            step = self.epoch + 1
            self._has_drawn_best_again = True
        record_sample(self._context, self._stored_data, Moment(step, epoch), vectors, metric, predicted)

    def _finish(self) -> None:
        """Check that the trainer trained, and see that the map ends with the epoch that is kept."""
        if not self.epoch:
            raise WorkbenchError(NO_CHECKPOINT)
        if self._family.has_vectors and self.best_epoch < self.epoch and not self._has_drawn_best_again:
            model = resolve_name(self._family.reader)(self._stored_data, self.checkpoint_of(self.best_epoch))
            self.draw(self.best_epoch, model.for_map(self.sample), model.metric)
