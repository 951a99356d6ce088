"""A worker's life: `python -m workbench.worker ATTEMPT` does one job and records its outcome."""

import faulthandler
import json
import os
import re
import sys
import traceback
from pathlib import Path

from workbench import locking
from workbench.errors import Damaged
from workbench.files import Json
from workbench.jobs.context import Context, Diverged, Exited, Verdict
from workbench.jobs.folder import Attempt
from workbench.jobs.redaction import Redactor
from workbench.jobs.remote import decode, load
from workbench.jobs.worker import watchdog

MOST_CHARACTERS = 4000  # of a message, and of a traceback; as JSON, both fit the room kept for the outcome
TORCH_WORDS = "can't allocate memory|DefaultCPUAllocator: not enough memory"
GPU_WORDS = "(CUDA|HIP|MPS backend).*out of memory|(CU|HIP)BLAS_STATUS_ALLOC_FAILED"
LOCK_SECONDS = 45  # for a predecessor that is still dying to finish writing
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
            interrupted = watchdog.interrupt_when(attempt.stop.exists)
            _lock = locking.take(attempt.job.lock, LOCK_SECONDS, STILL_LOCKED)  # held until we exit
            kind = attempt.job.read_manifest()["kind"]
            with Context(attempt) as context:
                call = decode(attempt.read_request()["call"])
                result = load(call.function)(*call.args, **call.kwargs)
            outcome.write(json.dumps({"result": result, "interrupted": interrupted.is_set()}).encode())
        except BaseException as error:
            watchdog.disarm_signal_handlers()
            redactor = Redactor(context.secrets if context else ())
            # The failure is on record first, so nothing that goes wrong in a post-mortem can hide it.
            post_mortem = None if attempt.stop.exists() else context and context.post_mortem
            facts = describe(error, redactor) | ({"post_mortem": True} if post_mortem else {})
            outcome.write(json.dumps(facts).encode())
            try:
                if not isinstance(error, KeyboardInterrupt | Exited):
                    print(redactor.output("".join(traceback.format_exception(error))), end="", file=sys.stderr)
                if post_mortem:
                    post_mortem()
            finally:
                os._exit(1)  # HDF5 crashes in its exit handler after a failed write
    if kind != "function":
        os._exit(0)  # only a user's code can have open files and finalizers worth the wait


def describe(error: BaseException, redactor: Redactor | None = None) -> Json:
    redactor, trace = redactor or Redactor(), error.__traceback__
    while trace and re.match(r"workbench\.(.*worker|functions)", trace.tb_frame.f_globals.get("__package__") or ""):
        trace = trace.tb_next  # start at the user's code, where there is some
    text = redactor.output("".join(traceback.format_exception(type(error), error, trace or error.__traceback__)))
    if len(text) > MOST_CHARACTERS:
        text = f"{text[: MOST_CHARACTERS // 2]}\n[...]\n{text[-MOST_CHARACTERS // 2 :]}"
    message = redactor.output(_message_of(error))
    facts: Json = {"error": type(error).__name__, "message": message[:MOST_CHARACTERS], "traceback": text}
    if isinstance(error, OSError):
        facts.update(errno=error.errno, filename=error.filename and str(error.filename))
    if isinstance(error, Diverged):
        facts["cause"] = "diverged"
    elif isinstance(error, Exited):
        facts["exit_code"] = error.args[0]
    elif isinstance(error, Damaged):
        facts["cause"] = "damaged"
    elif isinstance(error, Verdict):
        facts.update(error.facts)
    elif re.search(GPU_WORDS, message):
        facts.update(cause="out_of_memory", limit="device")
    elif isinstance(error, MemoryError) or re.search(TORCH_WORDS, message):
        facts["cause"] = "out_of_memory"
    return facts


def _message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # its class has a broken __str__
        return ""


if __name__ == "__main__":
    main(Attempt(Path(sys.argv[1])))
