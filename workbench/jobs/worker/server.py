"""The query job: answer one kernel's queries until it disconnects, or has asked nothing for a while."""

import os
import traceback
from contextlib import suppress
from contextvars import ContextVar
from pkgutil import resolve_name
from typing import Any

from workbench.errors import InputError, WorkbenchError
from workbench.jobs import answers, calls
from workbench.jobs.channel import Channel
from workbench.jobs.remote import decode
from workbench.jobs.worker.errors import fields_of
from workbench.store.files import Json
from workbench.units import MB, show_bytes

IDLE_SECONDS = float(os.environ.get("WORKBENCH_QUERY_IDLE", 120))
ALWAYS_SENT = MB  # an answer this small is never refused, so a kernel short of memory still gets its metrics
room: ContextVar[float] = ContextVar("room", default=float("inf"))  # the bytes that the asking kernel can hold


def check_room(size: float, what: str, remedy: str) -> None:
    """Refuse an answer that would not fit in the kernel that asked for it.

    Every answer is measured before it is sent. A query calls this with an estimate, to fail before it does the work.
    """
    if size > room.get():
        raise InputError(
            f"{what} would take {show_bytes(size)}, and the kernel can safely hold {show_bytes(room.get())} more. "
            f"{remedy}."
        )


@calls.serve.implementation
def serve(address: Json) -> None:
    channel = Channel.connect(address)
    with suppress(ConnectionError):
        while channel.wait(IDLE_SECONDS):
            query, _ = channel.receive()
            channel.send(*answer(query))


def answer(message: Json) -> tuple[Json, *tuple[Any, ...]]:
    """Make the call in a query. Return the reply, followed by the parts of its payload."""
    room.set(message["room"])
    try:
        call = decode(message["call"])
        packed = answers.pack(resolve_name(call.function)(*call.args, **call.kwargs), message.get("text_storage"))
        if packed.kernel_bytes > ALWAYS_SENT:
            check_room(packed.kernel_bytes, "This answer", "Ask for less at a time, or export it to a file")
        return packed.message, *packed.parts
    except WorkbenchError as error:
        return {"error": type(error).__name__, "message": str(error), **fields_of(error)}, b""
    except FileNotFoundError as error:
        return {"error": "InputError", "message": f"{error.filename or error} is gone: it was deleted or moved."}, b""
    except Exception as error:
        return {"error": "WorkbenchError", "message": f"The query raised {error!r}.\n\n{traceback.format_exc()}"}, b""
