"""Hold the work between two steps for as long as a kernel wants: for a pause, an eval or a new learning rate."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from workbench.errors import SpecError
from workbench.jobs import commands, pauses
from workbench.jobs.context import Context
from workbench.jobs.worker import watchdog
from workbench.jobs.worker.scope import Scope
from workbench.store.files import Json, read_json, remove, write_json

LOOK_SECONDS = 0.05
LEAST_PATIENCE = 30.0  # seconds for which a kernel waits for the end of a step, once there have been steps

# Sets the rate. It returns the rate that there was and the settings that have changed, or raises SpecError.
SetRate = Callable[[float], tuple[float, Json]]


class Holder:
    """The work asks `is_due` between its steps, and then calls `hold`. Only a stop makes that raise."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._attempt = context.attempt
        self._pause = context.attempt.commands / commands.PAUSE
        self._lock = threading.RLock()
        self._kept: Json = {}  # the names that evals have made
        self._last_look = 0.0  # by the clock that leaves holds out
        self._next_look = 0.0
        self._patience = 0.0
        self.has_steps = False

    def expect_steps(self, seconds: float, why: str = "") -> None:
        """Tell kernels for how long to wait for the end of a step, and why none may come."""
        self._patience = seconds
        with suppress(OSError):  # a job in its caller's process has no such folder
            write_json(self._attempt.commands / commands.PATIENCE, {"seconds": seconds, "why": why})

    def is_due(self) -> bool:
        if time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + LOOK_SECONDS
        self._learn_rhythm()
        return not watchdog.interrupt_sent.is_set() and (self._pause.exists() or bool(self._commands()))

    def _learn_rhythm(self) -> None:
        now = self._context.seconds()
        patience = max(LEAST_PATIENCE, 3 * (now - self._last_look)) if self.has_steps else LEAST_PATIENCE
        if self._patience != math.inf and (not self.has_steps or patience > self._patience):
            self.expect_steps(patience, "It may be stuck, or in a long phase without steps: try again after that.")
        self.has_steps, self._last_look = True, now

    def _commands(self) -> list[commands.Command]:
        try:
            return [commands.Command(file) for file in sorted(self._attempt.commands.glob("*.ask"))]
        except OSError:
            return []

    def hold(self, scope: Scope, set_rate: SetRate | None) -> None:
        with self._lock:
            if self._context.is_held:  # an eval has come to the end of a step of its own
                return
            try:
                with self._context.held():
                    pauses.record(self._attempt, "held")
                    self._serve(scope, set_rate)
            finally:
                pauses.record(self._attempt, "released")
                remove(self._attempt.paused)

    def _serve(self, scope: Scope, set_rate: SetRate | None) -> None:
        while not watchdog.interrupt_sent.is_set():
            for command in self._commands():
                with suppress(OSError):  # it was withdrawn, or the disk is full
                    self._carry_out(command, scope, set_rate)
            if not self._pause.exists():
                return
            with suppress(OSError):
                if not self._attempt.paused.exists():
                    self._attempt.paused.touch()
            time.sleep(LOOK_SECONDS)

    def _carry_out(self, command: commands.Command, scope: Scope, set_rate: SetRate | None) -> None:
        from workbench.jobs.worker.evaluating import evaluate

        command.ask.rename(command.taken)
        content = read_json(command.taken)
        reply = {}
        if "lr" in content and set_rate:
            reply = self._change_rate(content["lr"], set_rate)
        elif "code" in content:
            reply = evaluate(self._context, command, content, scope, self._kept)
        if not command.taken.exists():
            command.remove()
            return
        try:
            write_json(command.reply, {"printed": ""} | reply)
        finally:
            remove(command.taken)

    def _change_rate(self, lr: float, set_rate: SetRate) -> Json:
        """Set the rate, mark that on the curves, and record it with the run."""
        try:
            before, settings = set_rate(lr)
        except Exception as error:
            return {"refused": str(error) if isinstance(error, SpecError) else f"Setting the rate raised {error!r}."}
        context, change = self._context, f"{before:.4g} → {lr:.4g}"
        context.emit("mark", text=f"lr {change}", seconds=context.seconds())
        changes = [*context.progress.facts.get("lr_changes", []), f"{change} at {context.seconds():.0f} s"]
        context.emit("facts", facts={"lr_changes": changes})
        write_json(self._attempt.steered, settings)
        return {}
