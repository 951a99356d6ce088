"""The worker process: `python -m workbench.worker ATTEMPT` runs one job and records its outcome."""

import faulthandler
import json
import os
import sys
import time
import traceback
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from workbench.jobs import commands
from workbench.jobs.context import Context, Exited
from workbench.jobs.folder import Attempt
from workbench.jobs.redaction import Redactor
from workbench.jobs.remote import decode, load
from workbench.jobs.worker import responder, watchdog
from workbench.jobs.worker.errors import describe
from workbench.store import locking

LOCK_SECONDS = 45  # how long to wait for an earlier worker that is dying, and may still be writing
STACK_SECONDS = 1.0  # the longest that a stop waits for its stack to be taken
STILL_LOCKED = (
    "An earlier worker of this run still holds its lock. It may be frozen, or on a host that was cut off. End it there "
    "(its host and process are in the earlier attempt's status.json), and resume."
)


def main(attempt: Attempt) -> None:
    watchdog.tie_to_supervisor()
    watchdog.volunteer_for_oom_killer()
    context = None
    with attempt.outcome.open("r+b", buffering=0) as outcome:
        try:
            faulthandler.enable(os.open(attempt.fault, os.O_WRONLY | os.O_CREAT))
            kind = attempt.job.read_manifest()["kind"]
            if kind != "task":
                _answer_with_stacks(attempt)
            interrupted = watchdog.interrupt_when(lambda: _is_to_stop(attempt, keeps_stack=kind != "task"))
            _lock = locking.take(attempt.job.lock, LOCK_SECONDS, STILL_LOCKED)  # held until we exit
            with Context(attempt) as context, _watching(context, kind):
                call = decode(attempt.read_request()["call"])
                result = load(call.function)(*call.args, **call.kwargs)
            outcome.write(json.dumps({"result": result, "interrupted": interrupted.is_set()}).encode())
        except BaseException as error:
            watchdog.disarm_signal_handlers()
            redactor = Redactor(context.secrets if context else ())
            # A post-mortem stores the failed code's variables. The failure is recorded first, so that nothing that
            # goes wrong there can hide it.
            post_mortem = context.post_mortem if context else None
            failure = describe(error, redactor)
            if post_mortem:
                failure["post_mortem"] = True
                failure["interrupted"] = attempt.stop.exists()
                with suppress(OSError):
                    attempt.storing.touch()
            outcome.write(json.dumps(failure).encode())
            try:
                if not isinstance(error, KeyboardInterrupt | Exited):
                    print(redactor.output("".join(traceback.format_exception(error))), end="", file=sys.stderr)
                if post_mortem:
                    post_mortem()
            finally:
                os._exit(1)  # HDF5 crashes in its exit handler after a failed write
    if kind != "function":
        os._exit(0)  # only a user's code can have open files and finalizers worth the wait


def _watching(context: Context, kind: str) -> AbstractContextManager[None]:
    """Watch a family's network, if it has one. The user's own code is watched where it is called."""
    if not kind.startswith("train"):
        return nullcontext()
    from workbench.functions.worker.watching import watcher

    return watcher.watching(context, profiles=False)


def _answer_with_stacks(attempt: Attempt) -> None:
    commands.make_folder(attempt)
    os.environ[responder.FOLDER_VARIABLE] = str(attempt.commands)
    responder.install()


def _is_to_stop(attempt: Attempt, *, keeps_stack: bool) -> bool:
    """Return whether a stop is wanted. If so, first give the supervisor a moment to see where the work stands."""
    if not attempt.stop.exists():
        return False
    deadline = time.monotonic() + STACK_SECONDS
    while keeps_stack and not attempt.stack.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return True


if __name__ == "__main__":
    main(Attempt(Path(sys.argv[1])))
