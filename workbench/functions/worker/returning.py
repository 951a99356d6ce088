"""Store what a function has returned. If that fails, the run fails, and keeps the parts as its variables."""

import gc
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import psutil

from workbench.functions.notebook import code
from workbench.functions.worker import post_mortem
from workbench.jobs import pickling, processes
from workbench.jobs.context import Context
from workbench.jobs.own_code import is_user_code
from workbench.jobs.pickling_guard import TooLarge
from workbench.store.checksums import seal
from workbench.store.files import Json, read_json, remove, replacing

MOST_PARTS = 99  # of one container, that are stored one by one
DEEPEST_PARTS = 3


def write_result(context: Context, value: Any) -> None:
    attempt = context.attempt
    attempt.returned.touch()
    remove(context.folder.result)
    try:
        _pack_within_the_cap(context, value)
    except Exception as error:
        if not attempt.variables.exists():
            context.post_mortem = partial(_store_parts, context, value, is_too_large=isinstance(error, MemoryError))
        raise
    attempt.returned.unlink()


def _pack_within_the_cap(context: Context, value: Any) -> None:
    """Store the result. If the memory cap may end the worker on the way, store the parts that fit first."""
    if value is None:
        _pack(context, value, None)
        return
    cap = read_json(context.attempt.status).get("cap") or sys.maxsize
    room = cap - processes.memory_of([psutil.Process()]) - post_mortem.SPARE_MEMORY
    with suppress(TooLarge):
        _pack(context, value, room)
        return
    gc.collect()
    _store_parts(context, value, is_too_large=True)
    _pack(context, value, None)  # the estimate is cautious, so it may yet fit
    remove(context.attempt.variables)


def _pack(context: Context, value: Any, room: int | None) -> None:
    with replacing(context.folder.result, durable=True) as staged:
        pickling.pack(staged, {"the result": value}, lazily=True, room=room)
        seal(staged)


def _store_parts(context: Context, value: Any, *, is_too_large: bool) -> None:
    parts = _parts_of(value, "result")
    if isinstance(value, Mapping) and len(parts) == len(set(map(str, value))):
        parts = {str(key): part for key, part in value.items()}
    if not is_too_large:
        parts = _split(parts, DEEPEST_PARTS) if 0 < len(parts) <= MOST_PARTS else _split({"result": value}, 1)
    if 0 < len(parts) <= MOST_PARTS or not is_too_large:
        post_mortem.store(context, parts, [])


def _split(values: Json, depth: int) -> Json:
    """Replace each container that cannot be pickled by its parts, or by a copy with stand-ins if it has many."""
    found: Json = {}
    for name, value in values.items():
        parts = _parts_of(value, name) if depth and not pickling.can_travel(value) else {}
        if not parts:
            found[name] = value
        elif len(parts) <= MOST_PARTS:
            found |= _split(parts, depth - 1)
        else:
            kept = [part if pickling.can_travel(part) else code.Lost(code.describe(part)) for part in parts.values()]
            keys = value if isinstance(value, Mapping) else parts
            found[name] = kept if isinstance(value, list | tuple) else dict(zip(keys, kept, strict=True))
    return found


def _parts_of(value: Any, name: str) -> Json:
    """Return the items or attributes of a container, each under the expression that gives it."""
    if isinstance(value, Mapping):
        return {f"{name}[{key!r}]": part for key, part in value.items()}
    if isinstance(value, list | tuple):
        return {f"{name}[{index}]": part for index, part in enumerate(value)}
    if is_dataclass(value):
        return {f"{name}.{field.name}": getattr(value, field.name, None) for field in fields(value)}
    if is_user_code(type(value)) or type(value).__name__ in ("SimpleNamespace", "Namespace"):
        return {f"{name}.{key}": part for key, part in getattr(value, "__dict__", {}).items()}
    return {}
