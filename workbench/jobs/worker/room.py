"""Refuse an answer that would not fit in the kernel that asked for it."""

from contextvars import ContextVar

from workbench.errors import InputError
from workbench.units import show_bytes

room: ContextVar[float] = ContextVar("room", default=float("inf"))


def check_room(size: float, what: str, remedy: str) -> None:
    if size > room.get():
        raise InputError(
            f"{what} would take {show_bytes(size)}, and the kernel can safely hold {show_bytes(room.get())} more. "
            f"{remedy}."
        )
