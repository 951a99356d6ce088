"""Keep every widget's controls alive while a cell awaits.

From 7.4 on, ipykernel handles a widget's message during an `await`, but publishes no idle status for it. ipywidgets
sends a widget's next change only once the last has had that status, so each control would work once. This publishes
what is missing. It relies on two methods of the kernel that are not public, and tests/test_kernel.py guards them.
"""

import inspect
from typing import Any


def publish_during_await() -> None:
    from IPython import get_ipython

    kernel = getattr(get_ipython(), "kernel", None)
    if not (hasattr(kernel, "dispatch_shell") and hasattr(kernel, "_publish_status")):
        return
    if "concurrent" in inspect.signature(kernel.dispatch_shell).parameters:  # type: ignore[union-attr]
        _Statuses(kernel)  # its `dispatch` has no such parameter, so this happens once


class _Statuses:
    def __init__(self, kernel: Any) -> None:
        self._kernel, self._dispatch, self._publish = kernel, kernel.dispatch_shell, kernel._publish_status
        request = kernel.get_parent("shell")
        self._busy_with = {_id(request): request} if request.get("msg_type") == "execute_request" else {}
        self._last_answered: str | None = None
        kernel.dispatch_shell, kernel._publish_status = self.dispatch, self.publish

    def publish(self, status: str, channel: str, parent: Any = None) -> None:
        self._publish(status, channel, parent)
        request = parent or self._kernel.get_parent(channel)
        if channel == "shell" and status == "busy":
            self._busy_with[_id(request)] = request
        elif channel == "shell" and status == "idle":
            self._busy_with.pop(_id(request), None)
            self._last_answered = _id(request)

    async def dispatch(self, *arguments: Any, **options: Any) -> None:
        await self._dispatch(*arguments, **options)
        message = self._kernel.get_parent("shell")
        is_owed = options.get("concurrent") and _id(message) != self._last_answered
        if is_owed and message.get("msg_type", "").startswith("comm_"):
            self._publish("idle", "shell", message)
            for request in list(self._busy_with.values())[-1:]:  # or the notebook would show the kernel as idle
                self._publish("busy", "shell", request)


def _id(message: Any) -> str:
    return message.get("header", {}).get("msg_id", "")
