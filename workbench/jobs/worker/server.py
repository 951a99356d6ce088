"""The query job: answer one kernel's questions until it goes away or falls silent."""

import os
import select
import traceback
from contextlib import suppress
from contextvars import ContextVar
from pkgutil import resolve_name
from typing import Any

from workbench.errors import InputError, WorkbenchError
from workbench.files import Json
from workbench.jobs import calls
from workbench.jobs.calls import Matrix
from workbench.jobs.channel import Channel
from workbench.jobs.remote import decode
from workbench.units import show_bytes

IDLE_SECONDS = float(os.environ.get("WORKBENCH_QUERY_IDLE", 120))
room: ContextVar[float] = ContextVar("room", default=float("inf"))


def check_room(size: float, what: str, remedy: str) -> None:
    """Refuse an answer that would not fit in the kernel that asked for it."""
    if size > room.get():
        raise InputError(
            f"{what} would take {show_bytes(size)}, and the kernel can safely hold {show_bytes(room.get())} more. "
            f"{remedy}."
        )


@calls.serve.implementation
def serve(address: Json) -> None:
    channel = Channel.connect(address)
    with suppress(ConnectionError):
        while select.select([channel.socket], [], [], IDLE_SECONDS)[0]:
            channel.send(*answer(channel.receive()[0]))


def answer(message: Json) -> tuple[Json, Any]:
    room.set(message["room"])
    try:
        call = decode(message["call"])
        return _packed(resolve_name(call.function)(*call.args, **call.kwargs))
    except WorkbenchError as error:
        return {"error": type(error).__name__, "message": str(error)}, b""
    except FileNotFoundError as error:
        return {"error": "InputError", "message": f"{error.filename or error} is gone: it was deleted or moved."}, b""
    except Exception as error:
        return {"error": "WorkbenchError", "message": f"The query raised {error!r}.\n\n{traceback.format_exc()}"}, b""


def _packed(found: Any) -> tuple[Json, Any]:
    if isinstance(found, Matrix):
        return {"matrix": [found.rows, found.columns]}, found.values.reshape(-1).data
    if not hasattr(found, "schema"):
        return ({}, found) if isinstance(found, memoryview) else ({"value": found}, b"")
    import pyarrow as pa

    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), found.schema) as writer:
        writer.write_table(found)
    return {"table": True}, sink.getvalue()
