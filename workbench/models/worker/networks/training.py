"""The training loop of any network. A checkpoint has the best weights, and the latest with the optimizer's state.

Epochs may take milliseconds, so checkpoints and map frames are made only as often as keeps their cost small.
Every random choice of an epoch follows from the seed and the epoch's number.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from workbench.jobs.context import Diverged
from workbench.models.worker.training import Training
from workbench.store.checksums import checked
from workbench.store.files import Json

WORK_PER_PAUSE = 12  # after saving or updating the views, train for this many times as long as that took
LONGEST_UNSAVED_SECONDS = 3

Arrays = dict[str, np.ndarray]


class LoopSettings(Protocol):
    """What the loop needs of a network's settings."""

    @property
    def epochs(self) -> int: ...
    @property
    def lr_decay(self) -> bool: ...
    @property
    def seed(self) -> int: ...


class Task(ABC):
    """A network with its data. A family subclasses it, and hands one to `train_network`."""

    settings: LoopSettings
    criterion: str  # the column of the history that picks the best epoch
    unit: str  # what the progress bar counts, such as "nodes"
    size: int  # of an epoch, in those units
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    description: Json  # for the model's manifest: the settings, with all else that building the network again takes

    @abstractmethod
    def train_epoch(self, epoch: int, advance: Callable[[int], None]) -> float:
        """Train for one epoch, calling `advance` with the size of each batch, and return the mean loss."""

    @abstractmethod
    def validate(self) -> Json:
        """Return the validation metrics, as columns for the history."""

    @abstractmethod
    def show(self, epoch: int) -> None:
        """Bring the live views up to date with the network, which has just been validated with this epoch's weights."""

    def complete(self, best_weights: Arrays, folder: Path) -> None:  # noqa: B027
        """Add to a checkpoint any files that follow from the best weights."""


class Throttle:
    """Paces work beside training: it is due again after many times as long as it took, or after `longest` seconds."""

    def __init__(self, longest: float) -> None:
        self._longest = longest
        self._started = 0.0
        self._next = 0.0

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
    """Run the epochs that are left, from the last checkpoint if there is one."""
    settings = task.settings
    best_weights = _restore(task, training.last_checkpoint) if training.last_checkpoint else {}
    saving, showing = Throttle(LONGEST_UNSAVED_SECONDS), Throttle(math.inf)
    done = training.epoch * task.size

    def advance(count: int) -> None:
        nonlocal done
        done += count
        training.advance(done, settings.epochs * task.size, task.unit, epoch=training.epoch + 1)

    def set_lr(lr: float) -> None:
        _set_rate(task, lr, training.epoch + 1)
        task.description["lr"] = lr

    def variables() -> Json:
        parts = {"network": task.network, "optimizer": task.optimizer, "torch": torch, "np": np}
        return parts | {"settings": dict(training.settings), "epoch": training.epoch + 1}

    training.steer(set_lr, variables)
    for epoch in training.epochs(task.criterion):
        _set_rate(task, training.settings["lr"], epoch)
        loss = _train_epoch(task, epoch, advance)
        task.network.eval()
        with torch.no_grad():
            is_best = training.record({"loss": loss, **task.validate()})
            if is_best:
                best_weights = weights_of(task.network)
            if training.is_done or showing.is_due:
                with showing:
                    task.show(epoch)
        if training.is_done or saving.is_due:
            with saving:
                staged = training.stage()
                _save(task, best_weights, staged)
                task.complete(best_weights, staged)
                training.write_manifest(staged, task.description, device=training.device)
                training.commit(staged, holds_best=True)
    if training.best_epoch < training.epoch:  # the views end with the epoch that is kept
        load_weights(task.network.eval(), best_weights)
        with torch.no_grad():
            task.validate()
            task.show(training.best_epoch)


def _set_rate(task: Task, lr: float, epoch: int) -> None:
    factor = 1 - (epoch - 1) / task.settings.epochs if task.settings.lr_decay else 1.0
    for group in task.optimizer.param_groups:
        group["lr"] = lr * factor


def _train_epoch(task: Task, epoch: int, advance: Callable[[int], None]) -> float:
    """Set the epoch's seed, train, and return the mean loss."""
    torch.manual_seed(task.settings.seed * 1_000_003 + epoch - 1)
    task.network.train()
    loss = task.train_epoch(epoch, advance)
    if not math.isfinite(loss):
        raise Diverged(f"the loss became {loss} in epoch {epoch}")
    return loss


def _save(task: Task, best_weights: Arrays, folder: Path) -> None:
    latest = weights_of(task.network)
    if not all(np.isfinite(array).all() for array in latest.values()):
        raise Diverged("some weights became infinite or not a number")
    moments = {}
    for number, state in task.optimizer.state_dict()["state"].items():
        for name, tensor in state.items():
            moments[f"{number}/{name}"] = tensor.cpu().numpy()
    for name, arrays in (("weights", best_weights), ("latest", latest), ("optimizer", moments)):
        np.savez(folder / name, allow_pickle=False, **arrays)


def _restore(task: Task, folder: Path) -> Arrays:
    """Load a checkpoint's latest weights and the optimizer's state into the task, and return its best weights."""
    load_weights(task.network, read_arrays(folder / "latest.npz"))
    states: dict[int, Json] = {}
    for key, array in read_arrays(folder / "optimizer.npz").items():
        number, _, name = key.partition("/")
        states.setdefault(int(number), {})[name] = torch.from_numpy(array)
    task.optimizer.load_state_dict({**task.optimizer.state_dict(), "state": states})
    # A fused optimizer needs its moments to be laid out in memory as their weights are.
    for parameter, state in task.optimizer.state.items():
        for name, tensor in list(state.items()):
            if tensor.shape == parameter.shape:
                state[name] = torch.empty_like(parameter).copy_(tensor)
    return read_arrays(folder / "weights.npz")
