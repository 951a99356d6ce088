"""Checkpoints: immutable, sealed folders behind one atomically replaced pointer.

A kill at any moment leaves the pointer naming complete checkpoints. Only the latest, the best and those that a
kernel has opened as a model are kept. Nothing is removed because a file could not be read: a lost pointer is worked
out again from the folders and the history, and a damaged checkpoint is set aside.
"""

import re
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from workbench.errors import Damaged
from workbench.jobs.events import Follower, read_history
from workbench.jobs.folder import JobFolder
from workbench.store.checksums import seal
from workbench.store.files import Json, partial_name, publish, read_record, remove, sync, write_record


def is_better(row: Json, best: Json, criterion: str) -> bool:
    """Say whether a row of the history has a higher value of the metric `criterion` than the best row so far.

    Until some row has that metric, the latest is best.
    """
    value, best_value = _value_of(row, criterion), _value_of(best, criterion)
    if best_value is None:
        return True
    return value is not None and value > best_value


def _value_of(row: Json, criterion: str) -> float | None:
    """Return the row's value of the criterion, or None if that is missing or NaN."""
    value = row.get(criterion)
    is_nan = value != value
    return None if is_nan else value


class Checkpoints:
    """The folder of a run's checkpoints."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pointer_file = folder / "pointer.json"

    def pointer(self) -> Json:
        """Return the `latest` and `best` epochs and the trainer's `state`, or an empty dict before the first commit.

        The state has the `best` row of the history, and the `criterion`: the name of the metric that picked it.
        A pointer that had to be rebuilt also has `recovered`: "surely", or "by guess" if the history is damaged too.
        """
        epochs = self.epochs()
        with suppress(Damaged):
            pointer = read_record(self.pointer_file, "latest", "best", "state")
            if pointer["latest"] in epochs or pointer["latest"] > max(epochs, default=0):
                return pointer
        return self._rebuilt_pointer(epochs) if epochs else {}

    def _rebuilt_pointer(self, epochs: list[int]) -> Json:
        rows = self.rows_until(epochs[-1])
        state = self.state_after(rows, epochs[-1])
        best = state["best"]["epoch"] if state["best"]["epoch"] in epochs else epochs[-1]
        is_sure = len(rows) == epochs[-1] or len(epochs) == 1
        return {"latest": epochs[-1], "best": best, "state": state, "recovered": "surely" if is_sure else "by guess"}

    def rows_until(self, epoch: int) -> list[Json]:
        return [row for row in read_history(JobFolder(self.folder.parent)) if row["epoch"] <= epoch]

    def state_after(self, rows: list[Json], latest: int) -> Json:
        """Return the state that the trainer would have if these rows were its whole history."""
        criterion = Follower(JobFolder(self.folder.parent)).catch_up().criterion
        best = {"epoch": latest}
        for row in rows:
            if is_better(row, best, criterion):
                best = row
        return {"best": best, "criterion": criterion}

    def epochs(self) -> list[int]:
        """Return the epochs that have a checkpoint, in order."""
        matches = (re.fullmatch(r"epoch-(\d{6,})", path.name) for path in self.folder.glob("epoch-*"))
        return sorted(int(match[1]) for match in matches if match)

    def path(self, epoch: int) -> Path:
        return self.folder / f"epoch-{epoch:06d}"

    def stage(self) -> Path:
        """Make an empty folder to write the next checkpoint into."""
        self.folder.mkdir(exist_ok=True)
        staged = partial_name(self.folder / "next")
        staged.mkdir()
        return staged

    def commit(self, staged: Path, epoch: int, best: int, state: Json) -> None:
        """Make a staged folder the checkpoint of `epoch`: add its checksums, flush it to disk, and point at it."""
        files = list(staged.iterdir())
        with ThreadPoolExecutor(1) as background:  # the hashing costs nothing while the disk is waited for
            sealing = background.submit(seal, staged)
            for file in files:
                sync(file)
            sealing.result()
        publish(staged, self.path(epoch), durable=False)
        for folder in (self.path(epoch), self.folder):
            sync(folder)
        self.point_at({"latest": epoch, "best": best, "state": state})

    def point_at(self, pointer: Json) -> None:
        """Replace the pointer, and remove the checkpoints that are then out of date."""
        write_record(self.pointer_file, {key: pointer[key] for key in ("latest", "best", "state")})
        for epoch in set(self.epochs()) - {pointer["latest"], pointer["best"]}:
            if not self.path(epoch).with_suffix(".pin").exists():
                remove(self.path(epoch))

    def pin(self, epoch: int) -> None:
        """Keep a checkpoint that a model handle refers to, even if the run is resumed and improves on it."""
        with suppress(OSError):  # a run in a read-only folder cannot be resumed either
            self.path(epoch).with_suffix(".pin").touch()

    def set_aside(self, epoch: int) -> None:
        """Keep what is left of a damaged checkpoint, under a name that nothing reads or removes."""
        with suppress(FileNotFoundError):
            self.path(epoch).rename(self.folder / f"damaged-{self.path(epoch).name}-{secrets.token_hex(2)}")
