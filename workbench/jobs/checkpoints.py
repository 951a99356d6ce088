"""Checkpoints: immutable folders behind one atomically replaced pointer.

A kill at any moment leaves the pointer naming whole checkpoints. Only the latest, the best and those that a
kernel has opened as a model are kept.
"""

from contextlib import suppress
from pathlib import Path

from workbench.files import Json, partial_name, publish, read_json, remove, write_json


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pointer = folder / "pointer.json"

    def pointer(self) -> Json:
        """`latest` and `best` epochs and the trainer's `state`; empty before the first commit."""
        return read_json(self._pointer)

    def path(self, epoch: int) -> Path:
        return self.folder / f"epoch-{epoch:06d}"

    def stage(self) -> Path:
        self.folder.mkdir(exist_ok=True)
        staged = partial_name(self.folder / "next")
        staged.mkdir()
        return staged

    def commit(self, staged: Path, epoch: int, best: int, state: Json) -> None:
        publish(staged, self.path(epoch))
        write_json(self._pointer, {"latest": epoch, "best": best, "state": state}, durable=True)
        self.prune()

    def pin(self, epoch: int) -> None:
        """Keep a checkpoint that a model handle refers to, even if the run is resumed and improves on it."""
        with suppress(OSError):  # a run in a read-only folder cannot be resumed either
            self.path(epoch).with_suffix(".pin").touch()

    def prune(self) -> None:
        """Remove what is out of date, and what a kill left unfinished."""
        pointer = self.pointer()
        wanted = {self.path(pointer[key]) for key in ("latest", "best") if pointer}
        for path in [*self.folder.glob(".*.partial"), *self.folder.glob("epoch-*")]:
            if path not in wanted and not path.with_suffix(".pin").exists():
                remove(path)
