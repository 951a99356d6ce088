"""What every trainer keeps track of: the epochs done, the best of them, and the checkpoints."""

from pathlib import Path

from workbench.files import Json, remove
from workbench.jobs.checkpoints import Checkpoints, is_better
from workbench.jobs.context import Context
from workbench.recovery import find_start


class Ledger:
    """`criterion` is the history column that picks the best epoch. Until a row has it, the latest is best."""

    def __init__(self, context: Context, criterion: str) -> None:
        self._context, self._criterion = context, criterion
        self._epochs, self._patience = (context.params["settings"][name] for name in ("epochs", "patience"))
        self.checkpoints = Checkpoints(context.folder.checkpoints)
        pointer = self._recover()
        self.epoch: int = pointer.get("latest", 0)  # the last that was recorded
        self.best: Json = pointer.get("state", {}).get("best", {})
        self._best_checkpoint: int = pointer.get("best", 0)
        context.emit("rewind", epoch=self.epoch + 1)
        context.emit("best", row=self.best, criterion=criterion)

    def _recover(self) -> Json:
        """Clear away what a kill left unfinished, and point at whole checkpoints."""
        start = find_start(self.checkpoints)
        for path in self.checkpoints.folder.glob(".*.partial"):
            remove(path)
        for epoch in start.damage:
            self.checkpoints.set_aside(epoch)
        if start.damage:
            self._context.emit("facts", facts={"warning": start.warning})
        for epoch in self.checkpoints.epochs() if start.pointer.get("recovered") == "by guess" else ():
            self.checkpoints.pin(epoch)  # any of them may be the best
        if start.pointer:
            self.checkpoints.point_at(start.pointer)
        return start.pointer

    @property
    def is_out_of_patience(self) -> bool:
        return bool(self._patience and self.best and self.epoch - self.best["epoch"] >= self._patience)

    @property
    def is_done(self) -> bool:
        return self.epoch >= self._epochs or self.is_out_of_patience

    def record(self, measures: Json) -> bool:
        """Add the next epoch to the history, and say whether it is the best so far.

        The row comes before the commit: a kill in between leaves one too many, which resuming takes back.
        """
        self.epoch += 1
        row = {"epoch": self.epoch, "seconds": self._context.seconds(), **measures}
        self._context.emit("row", row=row)
        if is_better(row, self.best, self._criterion):
            self.best, self._best_checkpoint = row, self.epoch
        return self.best is row

    def commit(self, staged: Path, *, holds_best: bool = False) -> None:
        """`holds_best` says that this checkpoint has the best epoch's model in it too."""
        state = {"best": self.best, "criterion": self._criterion}
        self.checkpoints.commit(staged, self.epoch, self.epoch if holds_best else self._best_checkpoint, state)
        self._context.emit("best", row=self.best, criterion=self._criterion)
        if self.epoch < self._epochs and self.is_out_of_patience:
            ending = f"stopped early: {self._criterion} had not risen for {self._patience} epochs"
            self._context.emit("facts", facts={"ending": ending})
