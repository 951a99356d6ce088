"""What every trainer keeps track of: the epochs done, the best of them, and the checkpoints."""

from pathlib import Path

from workbench.files import Json
from workbench.jobs.checkpoints import Checkpoints
from workbench.jobs.context import Context


class Ledger:
    """`criterion` is the history column that picks the best epoch. Where a row lacks it, the latest is best."""

    def __init__(self, context: Context, criterion: str) -> None:
        self._context, self._criterion = context, criterion
        self._epochs, self._patience = (context.params["settings"][name] for name in ("epochs", "patience"))
        self.checkpoints = Checkpoints(context.folder.checkpoints)
        self.checkpoints.prune()
        pointer = self.checkpoints.pointer()
        self.epoch: int = pointer.get("latest", 0)  # the last that was recorded
        self.best: Json = pointer.get("state", {}).get("best", {})
        context.emit("rewind", epoch=self.epoch + 1)
        context.emit("best", row=self.best, criterion=criterion)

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
        if self._criterion not in row or row[self._criterion] > self.best.get(self._criterion, float("-inf")):
            self.best = row
        return self.best is row

    def commit(self, staged: Path, *, holds_best: bool = False) -> None:
        """`holds_best` says that this checkpoint has the best epoch's model in it too."""
        self.checkpoints.commit(
            staged, self.epoch, self.epoch if holds_best else self.best["epoch"], {"best": self.best}
        )
        self._context.emit("best", row=self.best, criterion=self._criterion)
        if self.epoch < self._epochs and self.is_out_of_patience:
            ending = f"stopped early: {self._criterion} had not risen for {self._patience} epochs"
            self._context.emit("facts", facts={"ending": ending})
