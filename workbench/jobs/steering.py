"""The members of a run that look at it and steer it while it lives, through `workbench.jobs.commands`."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any, Self

from workbench.errors import InputError, SpecError, WorkbenchError, handle_of
from workbench.jobs import commands, queries
from workbench.jobs.bars import waiting
from workbench.jobs.folder import Attempt
from workbench.jobs.job import Job
from workbench.jobs.redaction import Redactor, redactor_for
from workbench.jobs.stack_text import users_line
from workbench.store.files import Json, read_json, remove, size_of, tail
from workbench.units import MB, show_bytes, show_seconds

LOOK_SECONDS = 0.01
STACK_PATIENCE = {"seconds": 20, "why": "Its supervisor is frozen, or is that of an earlier release."}
START_SECONDS = 120.0  # for a worker to get as far as its work


class Steering:
    _job: Job

    def stack(self) -> str:
        """Return where each thread and child of the worker is, as text in which `>` marks your own lines.

        It works also while native code holds the GIL. For a run that was stopped, it is where that was at the stop.

        >>> import time
        >>> sleeper = wb.submit(time.sleep, 600)
        >>> sleeper.stack().startswith("Worker, process")
        True
        >>> sleeper.stop().status
        'stopped'
        """
        state = self._job.state()
        if not state.is_over:
            with suppress(Ended), commands.sending(state.attempt, None) as command:
                self._wait(state.attempt, command.reply.exists, "taking its stack", lambda _: STACK_PATIENCE)
                return self._redactor.output(read_json(command.reply)["text"])
            state = self._job.state()
        if text := tail(state.attempt.stack, MB):
            return self._redactor.output(text)
        why = f"failed, and {self._handle}.diagnosis says where" if state.status == "failed" else f"is {state.status}"
        raise WorkbenchError(f"Only a live run, or one that was stopped as it worked, has a stack. This one {why}.")

    def pause(self) -> Self:
        """Hold the run between two steps, and return it once it is held. `resume()` goes on in the same process.

        A step ends with `optimizer.step()` or, in other code, with `wb.report`. A paused run keeps its memory.

        >>> live = wb.submit(lambda: [wb.report(loss=1.0) for _ in range(10**9)])
        >>> live.pause().status
        'paused'
        >>> live.stop().status
        'stopped'
        """
        attempt = self._live_attempt("paused")
        request = attempt.commands / commands.PAUSE
        with commands.as_the_owner(attempt):
            is_ours = not request.exists()
        try:
            self._ask_to_pause()
            self._wait(attempt, lambda: attempt.paused.exists() or not request.exists(), "pausing")
        except BaseException:
            if is_ours:
                remove(request)
            raise
        if not request.exists():
            raise WorkbenchError("The run is not paused, since it was told from elsewhere to go on.")
        return self

    def eval(self, code: str) -> Any:
        """Run code between two steps, among the run's own variables, and return the value of its last expression.

        What it prints is printed here, and what it raises is raised here. An assignment changes the run's variable.
        Random generators are put back afterwards, so looking changes no result. To end it, interrupt the kernel.

        code: an expression, or statements.

        >>> def count():
        ...     best = 0.25
        ...     while True:
        ...         wb.report(loss=best)
        >>> live = wb.submit(count)
        >>> live.eval("best * 2")
        0.5
        >>> live.stop().status
        'stopped'
        """
        with commands.sending(attempt := self._attempt_to_evaluate(code), {"code": code}) as command:
            reply = self._reply_to(attempt, command)
            print(reply["printed"], end="")
            outcome = _load(command.value, reply)
        if "raised" in reply:
            outcome.add_note(f"\nIn the run:\n{reply['raised']}")
            raise outcome
        return outcome

    def _ask_to_pause(self) -> None:
        attempt = self._job.state().attempt
        commands.write(attempt, attempt.commands / commands.PAUSE, {})

    def _go_on(self, changes: Json) -> None:
        """Do what `resume` does for a run that has not ended."""
        state = self._job.state()
        attempt = state.attempt
        if refused := [name for name in changes if name != "lr" or state.status != "paused"]:
            remedy = f"Call {self._handle}.pause() first" if list(changes) == ["lr"] else "Stop it first"
            raise SpecError(f"The run is {state.status}, so {', '.join(refused)} cannot change. {remedy}.")
        self._job.wake()
        if changes:
            with commands.sending(attempt, {"lr": _checked_rate(changes["lr"])}) as command:
                if refusal := self._reply_to(attempt, command).get("refused"):
                    raise SpecError(f"{refusal} The run is still paused.")
        request = attempt.commands / commands.PAUSE
        with commands.as_the_owner(attempt):
            request.unlink(missing_ok=True)
        with suppress(Ended):
            self._wait(attempt, lambda: not attempt.paused.exists() or request.exists(), "going on after an eval")

    @property
    def _redactor(self) -> Redactor:
        return redactor_for(self._job.folder)

    @property
    def _handle(self) -> str:
        """The code by which messages tell the user to reach this run."""
        return handle_of(self._job.folder.path.name)

    def _attempt_to_evaluate(self, code: object) -> Attempt:
        if not isinstance(code, str):
            raise InputError(f'eval takes code as text, as in run.eval("loss.item()"), and got {type(code).__name__}.')
        return self._live_attempt("asked to evaluate code")

    def _live_attempt(self, participle: str) -> Attempt:
        state = self._job.state()
        if state.is_over:
            raise Ended(f"Only a live run can be {participle}, and this one has ended: it is {state.status}.")
        return state.attempt

    def _reply_to(self, attempt: Attempt, command: commands.Command) -> Json:
        self._wait(attempt, lambda: not command.ask.exists(), "waiting for the end of a step")
        self._wait(attempt, lambda: not command.taken.exists(), "evaluating", lambda _: {"seconds": math.inf})
        if not command.reply.exists():
            raise WorkbenchError("The run has given no reply: it is being stopped, or its disk is full.")
        return {name: self._redactor.output(text) for name, text in read_json(command.reply).items()}

    def _wait(
        self,
        attempt: Attempt,
        is_done: Callable[[], bool],
        doing: str,
        patience: Callable[[Attempt], Json] | None = None,
    ) -> None:
        """Wait for the worker, or raise if the attempt ends, stays queued, or tries the `patience`."""
        started, allowed = time.monotonic(), None
        with waiting(self._job) as show:
            while not is_done():
                state = self._job.state()
                if state.is_over or state.attempt.path != attempt.path:
                    if is_done():
                        return
                    raise Ended(f"The run has ended meanwhile: it is {state.status}.")
                if state.waits_for and time.monotonic() > started + 1:
                    raise WorkbenchError(f"The run is queued, and {state.waits_for}. Try again once it has started.")
                latest = (patience or _step_patience)(attempt)
                if latest != allowed:
                    started, allowed = time.monotonic(), latest
                if time.monotonic() > started + latest["seconds"]:
                    raise self._gave_up(latest, is_about_a_step=patience is None)
                show(None, state.frozen or doing)
                time.sleep(LOOK_SECONDS)

    def _gave_up(self, patience: Json, *, is_about_a_step: bool) -> WorkbenchError:
        waited = show_seconds(patience["seconds"])
        if not is_about_a_step:
            return WorkbenchError(f"The run has not answered in {waited}. {patience['why']}")
        place = ""
        with suppress(WorkbenchError):
            place = users_line(self.stack())
        return WorkbenchError(
            f"The run has not come to the end of a step in {waited}, so it goes on as before. {patience['why']} "
            + (f"It is at {place}" if place else f"To see where it is, call print({self._handle}.stack()).")
        )


def eval_as_text(run: Steering, code: str) -> Json:
    """Return what the code `printed`, and its value's `repr` or what it `raised`. Nothing is unpickled."""
    attempt = run._attempt_to_evaluate(code)
    with commands.sending(attempt, {"code": code, "as_text": True}) as command:
        return run._reply_to(attempt, command)


def go_on(run: Steering, changes: Json) -> None:
    """End a pause. Unlike `resume`, this never starts a run again that has just ended."""
    run._go_on(changes)


class Ended(WorkbenchError):
    """The attempt is over."""


def _step_patience(attempt: Attempt) -> Json:
    if attempt.paused.exists() or any(attempt.commands.glob("*.taken")):
        return {"seconds": math.inf}
    unknown = {"seconds": START_SECONDS, "why": "It is still starting, or an earlier release has started it."}
    return read_json(attempt.commands / commands.PATIENCE) or unknown


def _checked_rate(lr: object) -> float:
    if isinstance(lr, bool) or not isinstance(lr, Real) or not 0 < float(lr) < math.inf:
        raise SpecError(f"lr={lr!r} must be a number above 0. The run is still paused.")
    return float(lr)


def _load(folder: Path, reply: Json) -> Any:
    """Unpickle an eval's value or exception. If that cannot be done, raise an error that shows it as text."""
    from workbench.jobs import pickling

    problem = reply.get("unsent")
    if not problem and (size := size_of(folder)) > queries.room():
        problem = f"it takes {show_bytes(size)}, which this kernel cannot safely hold"
    if not problem:
        try:
            return pickling.unpack(folder, mapped=False, lazy=Path)["outcome"]
        except Exception as error:
            problem = f"unpickling it raised {type(error).__name__}: {error}"
    if "raised" in reply:
        raise WorkbenchError(f"The code raised an exception in the run:\n{reply['raised']}")
    raise WorkbenchError(
        f"The code has run, but its value cannot come to this kernel: {problem.rstrip('.')}. Ask for a part of it, or "
        f"for its repr(...), which is:\n{reply['repr']}"
    )
