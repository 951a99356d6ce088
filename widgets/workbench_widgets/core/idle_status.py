"""Keep every widget's controls alive while a cell awaits.

From 7.4 on, ipykernel handles a widget's message during an `await`, but publishes no idle status for it. ipywidgets
sends a widget's next change only once the last has had that status, so each control would work once. This publishes
what is missing. It relies on two methods of the kernel that are not public, which
tests/widgets/test_kernel.py checks.
"""

import inspect
from typing import Any


def publish_during_await() -> None:
    """Patch the running kernel, if it needs the patch and does not have it yet."""
    from IPython import get_ipython

    kernel = getattr(get_ipython(), "kernel", None)
    if not (hasattr(kernel, "dispatch_shell") and hasattr(kernel, "_publish_status")):
        return
    if "concurrent" in inspect.signature(kernel.dispatch_shell).parameters:  # type: ignore[union-attr]
        _KernelPatch(kernel)  # its `dispatch` has no such parameter, so this happens once


class _KernelPatch:
    """Wraps the kernel's methods that dispatch a shell message and that publish a status."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._original_dispatch = kernel.dispatch_shell
        self._original_publish = kernel._publish_status
        self._busy_requests: dict[str, Any] = {}  # by id, those that have had the status "busy" and not yet "idle"
        self._last_idle_id: str | None = None
        request = kernel.get_parent("shell")
        if request.get("msg_type") == "execute_request":
            self._busy_requests[_message_id(request)] = request
        kernel.dispatch_shell = self.dispatch
        kernel._publish_status = self.publish

    def publish(self, status: str, channel: str, parent: Any = None) -> None:
        """Publish a status, and keep track of the requests that the kernel is busy with."""
        self._original_publish(status, channel, parent)
        request = parent or self._kernel.get_parent(channel)
        if channel == "shell" and status == "busy":
            self._busy_requests[_message_id(request)] = request
        elif channel == "shell" and status == "idle":
            self._busy_requests.pop(_message_id(request), None)
            self._last_idle_id = _message_id(request)

    async def dispatch(self, *arguments: Any, **options: Any) -> None:
        """Dispatch a message. If it is a widget's, and the kernel published no idle status for it, publish one."""
        await self._original_dispatch(*arguments, **options)
        message = self._kernel.get_parent("shell")
        lacks_idle_status = options.get("concurrent") and _message_id(message) != self._last_idle_id
        if lacks_idle_status and message.get("msg_type", "").startswith("comm_"):
            self._original_publish("idle", "shell", message)
            busy_requests = list(self._busy_requests.values())
            if busy_requests:  # without this, the notebook would show the kernel as idle
                self._original_publish("busy", "shell", busy_requests[-1])


def _message_id(message: Any) -> str:
    return message.get("header", {}).get("msg_id", "")
