"""Describe the exception that ended a job, as the outcome: the JSON record that a worker writes when it ends."""

import re
import traceback
from dataclasses import is_dataclass

from workbench.errors import Damaged, WorkbenchError
from workbench.jobs.context import Diverged, Exited, Verdict
from workbench.jobs.redaction import Redactor
from workbench.jobs.remote import encode
from workbench.store.files import Json

MOST_CHARACTERS = 4000  # of a message, and of a traceback; as JSON, both fit the space reserved for the outcome
# What torch says when it runs out of memory, on the CPU and on a GPU.
TORCH_WORDS = "can't allocate memory|DefaultCPUAllocator: not enough memory"
GPU_WORDS = "(CUDA|HIP|MPS backend).*out of memory|(CU|HIP)BLAS_STATUS_ALLOC_FAILED"


def describe(error: BaseException, redactor: Redactor | None = None) -> Json:
    """Return the error's type, message and traceback, with secrets hidden, and its cause if that is known."""
    redactor = redactor or Redactor()
    traceback_text = _shorten(redactor.output(_format_from_user_code(error)))
    message = redactor.output(_message_of(error))
    outcome: Json = {"error": type(error).__name__, "message": message[:MOST_CHARACTERS], "traceback": traceback_text}
    if message == _message_of(error):  # it has no secrets
        outcome.update(fields_of(error))
    if isinstance(error, OSError):
        outcome.update(errno=error.errno, filename=str(error.filename) if error.filename else error.filename)
    if isinstance(error, Diverged):
        outcome["cause"] = "diverged"
    elif isinstance(error, Exited):
        outcome["exit_code"] = error.args[0]
    elif isinstance(error, Damaged):
        outcome["cause"] = "damaged"
    elif isinstance(error, Verdict):
        outcome.update(error.facts)
    elif re.search(GPU_WORDS, message):
        outcome.update(cause="out_of_memory", limit="device")
    elif isinstance(error, MemoryError) or re.search(TORCH_WORDS, message):
        outcome["cause"] = "out_of_memory"
    return outcome


def fields_of(error: BaseException) -> Json:
    """Return what the kernel needs to raise one of our errors that has fields, such as a reader's question."""
    if isinstance(error, WorkbenchError) and is_dataclass(error):
        return {"whole_error": encode(error, keep_tuples=True)}
    return {}


def _format_from_user_code(error: BaseException) -> str:
    """Format the traceback, starting at the user's code if there is some."""
    trace = error.__traceback__
    while trace and re.match(r"workbench\.(.*worker|functions)", trace.tb_frame.f_globals.get("__package__") or ""):
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace or error.__traceback__))


def _shorten(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    return f"{text[: MOST_CHARACTERS // 2]}\n[...]\n{text[-MOST_CHARACTERS // 2 :]}"


def _message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # its class has a broken __str__
        return ""
