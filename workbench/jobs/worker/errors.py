"""Describe the exception that ended a job, for its outcome."""

import re
import traceback

from workbench.errors import Damaged
from workbench.jobs.context import Diverged, Exited, Verdict
from workbench.jobs.redaction import Redactor
from workbench.store.files import Json

MOST_CHARACTERS = 4000  # of a message, and of a traceback; as JSON, both fit the room kept for the outcome
TORCH_WORDS = "can't allocate memory|DefaultCPUAllocator: not enough memory"
GPU_WORDS = "(CUDA|HIP|MPS backend).*out of memory|(CU|HIP)BLAS_STATUS_ALLOC_FAILED"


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
