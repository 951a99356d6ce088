"""The sizes that an Arrow file declares, read without unpacking it.

pyarrow allocates whatever a compressed batch declares, and has no call that tells how much that is. So this reads the
few fields that say so from each message's header, which is a FlatBuffers table (see Message.fbs in Arrow's format).
"""

import struct
from pathlib import Path

import pyarrow as pa

FILE_START = b"ARROW1"
CONTINUATION = b"\xff\xff\xff\xff"  # starts each message
MESSAGE_HEADER, DICTIONARY_DATA = 2, 1  # the numbers of fields
BATCH_LENGTH, BATCH_BUFFERS, BATCH_COMPRESSION = 0, 2, 3


def declared_sizes(path: Path) -> tuple[int, int]:
    """Return the number of rows in an Arrow file or stream, and the number of bytes that it unpacks to."""
    num_rows = num_bytes = 0
    with pa.memory_map(str(path)) as file:
        start = file.read(2**20)  # a file has its name and some padding before the messages
        file.seek(start.index(CONTINUATION) if start.startswith(FILE_START) else 0)
        for message in pa.ipc.MessageReader.open_stream(file):
            if message.type == "schema":
                continue
            header = message.metadata.to_pybytes()
            batch = _child(header, _target(header, 0), MESSAGE_HEADER)
            if message.type == "dictionary":
                batch = _child(header, batch, DICTIONARY_DATA)
            elif length := _field(header, batch, BATCH_LENGTH):
                num_rows += struct.unpack_from("<q", header, length)[0]
            num_bytes += _unpacked_size(header, batch, message.body)
    return num_rows, num_bytes


def _unpacked_size(header: bytes, batch: int, body: pa.Buffer) -> int:
    """Return the size of a batch's buffers. If they are compressed, each starts with its own size."""
    if not _field(header, batch, BATCH_COMPRESSION):
        return body.size
    start = _child(header, batch, BATCH_BUFFERS)
    (count,) = struct.unpack_from("<I", header, start)
    buffers = struct.iter_unpack("<qq", header[start + 4 : start + 4 + 16 * count])
    return sum(max(length, struct.unpack_from("<q", body, offset)[0]) for offset, length in buffers if length)


def _field(header: bytes, table: int, number: int) -> int:
    """Return the position of a table's field, or 0 if it is absent."""
    offsets = table - struct.unpack_from("<i", header, table)[0]
    (size,) = struct.unpack_from("<H", header, offsets)
    place = 4 + 2 * number
    offset = struct.unpack_from("<H", header, offsets + place)[0] if place < size else 0
    return table + offset if offset else 0


def _child(header: bytes, table: int, number: int) -> int:
    """Return the position of the table or vector that a field points to."""
    return _target(header, _field(header, table, number))


def _target(header: bytes, pointer: int) -> int:
    return pointer + struct.unpack_from("<I", header, pointer)[0]
