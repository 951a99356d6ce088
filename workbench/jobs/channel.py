"""A private connection between a kernel and one worker, for queries and for streaming arrays.

The kernel listens on the loopback interface until the worker proves itself with a token from the job's
folder. A message is JSON and, optionally, raw bytes. Nothing is pickled.
"""

import json
import secrets
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from workbench.store.files import Json

_SIZES = struct.Struct("<QQ")  # a message's header: the bytes of its JSON, and of its payload


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection

    @classmethod
    def connect(cls, address: Json) -> Self:
        """In a worker, connect to the kernel that is waiting in `open_channel`."""
        connection = socket.create_connection(("127.0.0.1", address["port"]))
        connection.sendall(address["token"].encode())
        return cls(connection)

    def send(self, message: Json, *parts: Any) -> None:
        """Send a message. Each part is a contiguous buffer, and together they arrive as one payload."""
        text = json.dumps(message).encode()
        views = [memoryview(part) for part in parts]
        self.socket.sendall(_SIZES.pack(len(text), sum(view.nbytes for view in views)) + text)
        for view in views:
            if view.nbytes:
                self.socket.sendall(view)

    def wait(self, seconds: float) -> bool:
        """Return whether a message arrives, or the channel closes, within this time.

        This peeks at the socket, since `select` fails with over 1,024 files open.
        """
        self.socket.settimeout(seconds)
        try:
            self.socket.recv(1, socket.MSG_PEEK)
        except (TimeoutError, BlockingIOError):
            return False
        finally:
            self.socket.settimeout(None)
        return True

    def receive(self, reuse: bytearray | None = None) -> tuple[Json, memoryview]:
        """Return the next message and its payload. The payload is read into `reuse` if it fits there."""
        header = self._fill(memoryview(bytearray(_SIZES.size)))
        text_size, payload_size = _SIZES.unpack(header)
        message = json.loads(bytes(self._fill(memoryview(bytearray(text_size)))))
        buffer = reuse if reuse is not None and len(reuse) >= payload_size else bytearray(payload_size)
        return message, self._fill(memoryview(buffer)[:payload_size])

    def close(self) -> None:
        self.socket.close()

    def _fill(self, view: memoryview) -> memoryview:
        filled = 0
        while filled < len(view):
            count = self.socket.recv_into(view[filled:])
            if not count:
                raise ConnectionResetError("The other end closed the channel.")
            filled += count
        return view


def open_channel(start: Callable[[Json], object], gave_up: Callable[[], bool]) -> Channel:
    """Call `start` with an address for the worker, and wait until it connects or `gave_up` returns True."""
    token = secrets.token_hex(16)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.1)
        start({"port": listener.getsockname()[1], "token": token})
        while not gave_up():
            with suppress(TimeoutError):
                connection, _ = listener.accept()
                connection.settimeout(5)
                with suppress(OSError):
                    if secrets.compare_digest(connection.recv(len(token)), token.encode()):
                        return Channel(connection)
                connection.close()
    raise ConnectionResetError("The worker ended before it connected.")
