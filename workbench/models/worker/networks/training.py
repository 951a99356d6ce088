"""The epochs of any network. A checkpoint has the best weights so far, and the latest with the optimizer's state.

Epochs may take milliseconds, so checkpoints and map frames are made only as often as keeps their cost small.
Every random choice of an epoch follows from the seed and the epoch's number.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from workbench.jobs.context import Diverged
from workbench.models.model import write_model_manifest
from workbench.models.worker.live_map import Moment
from workbench.models.worker.training import Training
from workbench.store.checksums import checked
from workbench.store.files import Json

WORK_PER_PAUSE = 12
LONGEST_UNSAVED_SECONDS = 3

Arrays = dict[str, np.ndarray]


class Task(ABC):
    """A network with its data."""

    criterion: str
    unit: str
    size: int  # of an epoch, in those units
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    description: Json  # the settings, with all else that building the network again takes

    @abstractmethod
    def train_epoch(self, epoch: int, advance: Callable[[int], None]) -> float:
        """Returns the mean loss."""

    @abstractmethod
    def validate(self) -> Json:
        """Columns for the history."""

    @abstractmethod
    def show(self, moment: Moment | int) -> None:
        """Bring the live views up to date with the network, as it was last validated."""


class Pace:
    """Work beside training, which is due again after many times as long as it took, or after `longest` seconds."""

    def __init__(self, longest: float) -> None:
        self._longest, self._started, self._next = longest, 0.0, 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def __enter__(self) -> None:
        self._started = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._next = time.monotonic() + min(WORK_PER_PAUSE * (time.monotonic() - self._started), self._longest)


def weights_of(network: torch.nn.Module) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def read_arrays(path: Path) -> Arrays:
    with np.load(checked(path)) as file:
        return dict(file)


def load_weights(network: torch.nn.Module, weights: Arrays) -> None:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})


def train_network(training: Training, task: Task) -> None:
    context, settings = training.context, training.settings
    best = _restore(task, training.last_checkpoint) if training.last_checkpoint else {}
    done, saving, showing = training.epoch * task.size, Pace(LONGEST_UNSAVED_SECONDS), Pace(math.inf)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        epochs = settings["epochs"]
        context.advance(done, epochs * task.size, task.unit, epoch=training.epoch + 1, epochs=epochs)

    for epoch in training.epochs(task.criterion):
        torch.manual_seed(settings["seed"] * 1_000_003 + training.epoch)
        for group in task.optimizer.param_groups:
            group["lr"] = settings["lr"] * (1 - settings["lr_decay"] * training.epoch / settings["epochs"])
        task.network.train()
        if not math.isfinite(loss := task.train_epoch(epoch, advance)):
            raise Diverged(f"the loss became {loss} in epoch {epoch}")
        task.network.eval()
        with torch.no_grad():
            if training.record({"loss": loss, **task.validate()}):
                best = weights_of(task.network)
            if training.is_done or showing.is_due:
                with showing:
                    task.show(training.epoch)
        if training.is_done or saving.is_due:
            with saving:
                _save(task, best, staged := training.checkpoints.stage())
                write_model_manifest(staged, training.family._stored_as.model, task.description, device=training.device)
                training.commit(staged, holds_best=True)
    if moment := training.return_to_the_best:
        load_weights(task.network.eval(), best)
        with torch.no_grad():
            task.validate()
            task.show(moment)


def _save(task: Task, best: Arrays, folder: Path) -> None:
    latest = weights_of(task.network)
    if not all(np.isfinite(array).all() for array in latest.values()):
        raise Diverged("some weights became infinite or not a number")
    state = task.optimizer.state_dict()["state"]
    moments = {f"{number}/{name}": value.cpu().numpy() for number, own in state.items() for name, value in own.items()}
    for name, arrays in (("weights", best), ("latest", latest), ("optimizer", moments)):
        np.savez(folder / name, allow_pickle=False, **arrays)


def _restore(task: Task, folder: Path) -> Arrays:
    load_weights(task.network, read_arrays(folder / "latest.npz"))
    state: dict[int, Json] = {}
    for key, array in read_arrays(folder / "optimizer.npz").items():
        number, _, name = key.partition("/")
        state.setdefault(int(number), {})[name] = torch.from_numpy(array)
    task.optimizer.load_state_dict({**task.optimizer.state_dict(), "state": state})
    for parameter, own in task.optimizer.state.items():  # a fused optimizer needs moments laid out as their weights
        own.update({n: torch.empty_like(parameter).copy_(v) for n, v in own.items() if v.shape == parameter.shape})
    return read_arrays(folder / "weights.npz")
