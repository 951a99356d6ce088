"""Take a snapshot whenever one is due, and replace the last one with it."""

import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from workbench.functions import snapshots
from workbench.functions.notebook import memory, parcels
from workbench.functions.worker import post_mortem
from workbench.functions.worker.cell import CellSession
from workbench.functions.worker.snapshots import selection, writing
from workbench.functions.worker.steps import Step
from workbench.jobs.context import Context
from workbench.jobs.redaction import Redactor
from workbench.store.checksums import seal
from workbench.store.files import Json, remove, replacing, write_json
from workbench.units import MB

SHARE_OF_TIME = 0.01  # the promise is 2%, which also has to cover the hooks, and the caches that a snapshot empties
LATEST_FIRST_SECONDS = 15.0  # from the worker's start. The first snapshot follows the step that is under way then
SECONDS_PER_WEIGHT_BYTE = 4 / (200 * MB)  # an estimate for the first: a weight, its gradient and Adam's two moments


class Snapshots:
    """A listener for `steps.watch`. `session` is that of a notebook's cell, if the code is one."""

    def __init__(self, context: Context, session: CellSession | None) -> None:
        self._context = context
        self._session = session
        self._started = self._due = time.monotonic()
        self._has_first_time = False

    def is_due(self) -> bool:
        return time.monotonic() >= self._due and not self._context.attempt.storing.exists()

    def between_steps(self, step: Step) -> None:
        started = time.monotonic()
        try:
            if not self._has_first_time:
                self._has_first_time = True
                self._due = self._started + min(_estimate_seconds(step) / SHARE_OF_TIME, LATEST_FIRST_SECONDS)
                if started < self._due:
                    return
            self._take(step)
        except Exception as error:
            self._note_failure(error)
        self._due = started + (time.monotonic() - started) / SHARE_OF_TIME

    def _take(self, step: Step) -> None:
        attempt = self._context.attempt
        attempt.snapshots.mkdir(exist_ok=True)
        folder = attempt.snapshots / str(step.number)
        with replacing(folder, durable=True) as staged:
            self._write(staged, step)
            seal(staged)
        for older in attempt.snapshots.iterdir():
            if older != folder:
                remove(older)
        for earlier in attempt.job.attempts()[:-1]:
            snapshots.discard(earlier)

    def _write(self, folder: Path, step: Step) -> None:
        session = self._session
        room = writing.Room(self._context.attempt)
        room.check_memory(session.bytes_to_find_changes() if session else 0)
        make_writer = partial(writing.SnapshotWriter, room)

        chosen = selection.select(step, session.namespace if session else None, session.input_ids if session else ())
        index: Json = {"step": step.number, "models": chosen.models, "left_out": chosen.left_out}
        if session:
            session.write_snapshot(folder, chosen.values, index, make_writer)
        else:
            post_mortem.pickle_local_modules_by_value()
            contents = parcels.Contents(chosen.values, {}, {})
            parcels.write(folder, contents, {}, step.frame.f_code, index=index | {"path": []}, make_writer=make_writer)
        memory.forget_written()

    def _note_failure(self, error: Exception) -> None:
        """Keep the reason for the diagnosis, in case there never is a snapshot."""
        with suppress(Exception):
            reason = str(error) if type(error) in (MemoryError, OSError) else f"saving it raised {error!r}"
            reason = Redactor(self._context.secrets).output(reason)[:200]
            write_json(snapshots.failure_file(self._context.attempt), {"reason": reason})


def _estimate_seconds(step: Step) -> float:
    groups = [group for optimizer in step.optimizers for group in optimizer.param_groups]
    weights = [weight for group in groups for weight in group["params"]]
    is_lazy = sys.modules["torch"].nn.parameter.is_lazy
    size = sum(weight.numel() * weight.element_size() for weight in weights if not is_lazy(weight))
    return size * SECONDS_PER_WEIGHT_BYTE
