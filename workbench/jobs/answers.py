"""A query's answer on its way to the kernel: how the worker packs it, how the kernel unpacks it, and what that takes.

Packing counts the bytes that unpacking will take at its peak, so the two halves must change together. A matrix is used
where it arrives, with no copy. Where pandas keeps text as Python objects, each distinct text of a column travels once.
"""

import sys
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from workbench.jobs.calls import Matrix
from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

TextStorage = Literal["objects", "arrow"]  # how the kernel's pandas keeps text
POINTER_BYTES = 8
ASCII_OBJECT_BYTES, UNICODE_OBJECT_BYTES = 64, 96  # of a Python string, beside its characters
LEVEL_BYTES_PER_ROW = 50  # for the hash table and the sorting that a level of a MultiIndex needs


class Packed(NamedTuple):
    message: Json
    parts: list[Any]  # buffers, which arrive as one payload
    kernel_bytes: int


def text_storage() -> TextStorage:
    import pandas as pd

    return "arrow" if pd.get_option("future.infer_string") else "objects"


def pack(found: Any, storage: TextStorage | None) -> Packed:
    """`storage` is None unless the kernel will make a DataFrame of it."""
    if isinstance(found, Matrix):
        return _pack_matrix(found, storage)
    if hasattr(found, "schema"):
        return _pack_table(found, storage)
    if isinstance(found, memoryview):
        return Packed({}, [found], found.nbytes)
    return Packed({"value": found}, [], _bytes_through_json(found))


def _pack_matrix(matrix: Matrix, storage: TextStorage | None) -> Packed:
    if isinstance(matrix.rows, list):
        rows = Packed({"rows": matrix.rows}, [], _bytes_through_json(matrix.rows))
    else:
        rows = _pack_table(matrix.rows, storage)
    levels = getattr(matrix.rows, "num_columns", 1)
    index_bytes = rows.kernel_bytes + (levels * LEVEL_BYTES_PER_ROW * len(matrix.rows) if levels > 1 else 0)
    message = {**rows.message, "matrix": matrix.values.shape, "columns": matrix.columns}
    return Packed(message, [*rows.parts, matrix.values.reshape(-1).data], index_bytes + matrix.values.nbytes)


def _pack_table(table: "pa.Table", storage: TextStorage | None) -> Packed:
    import pyarrow as pa

    encoded, converted_bytes = [], 0
    for place, column in enumerate(table.columns if storage else ()):
        if column.type not in (pa.string(), pa.large_string()):
            converted_bytes += column.nbytes
        elif storage == "arrow":  # it stays in the payload, with offsets of its own
            converted_bytes += POINTER_BYTES * len(column)
        else:
            codes = column.cast(pa.large_string()).dictionary_encode(null_encoding="encode").combine_chunks()
            table = table.set_column(place, table.column_names[place], codes)
            encoded.append(place)
            converted_bytes += _bytes_as_objects(codes.dictionary) + 2 * POINTER_BYTES * len(column)
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    stream = sink.getvalue()
    return Packed({"table": stream.size, "encoded": encoded}, [stream], stream.size + converted_bytes)


def _bytes_as_objects(texts: "pa.Array") -> int:
    """Outside ASCII, a character takes up to four bytes."""
    import pyarrow.compute as pc

    lengths = pc.utf8_length(texts)
    wide = pc.add(pc.multiply(lengths, 4), UNICODE_OBJECT_BYTES)
    sizes = pc.if_else(pc.string_is_ascii(texts), pc.add(lengths, ASCII_OBJECT_BYTES), wide)
    return (pc.sum(sizes).as_py() or 0) + POINTER_BYTES * len(texts)


def _bytes_through_json(value: object) -> int:
    """Of a list, whose items are held as the bytes that arrive, as their text, and as objects."""
    return sum(3 * sys.getsizeof(item) for item in value) if isinstance(value, list) else 0


def unpack(message: Json, payload: memoryview) -> Any:
    if "matrix" in message:
        import numpy as np

        values = np.frombuffer(payload[message.get("table", 0) :], np.float32).reshape(message["matrix"])
        return Matrix(values, _table(message, payload) if "table" in message else message["rows"], message["columns"])
    return _table(message, payload) if "table" in message else message.get("value", payload)


def _table(message: Json, payload: memoryview) -> "pa.Table":
    import pyarrow as pa

    return pa.ipc.open_stream(payload[: message["table"]]).read_all()


def unpack_frame(message: Json, payload: memoryview) -> "pd.DataFrame":
    import pandas as pd

    found = unpack(message, payload)
    if not isinstance(found, Matrix):
        return _as_frame(found, message["encoded"])
    index: Any = found.rows
    if not isinstance(index, list):
        levels = _as_frame(index, message["encoded"])
        index = pd.MultiIndex.from_frame(levels) if levels.shape[1] > 1 else pd.Index(levels.iloc[:, 0])
    return pd.DataFrame(found.values, index, found.columns, copy=False)


def _as_frame(table: "pa.Table", encoded: list[int]) -> "pd.DataFrame":
    import pandas as pd

    frame = table.select([place for place in range(table.num_columns) if place not in encoded]).to_pandas()
    for place in encoded:
        column = table.column(place).combine_chunks()
        distinct = column.dictionary.to_pandas(deduplicate_objects=False).to_numpy()
        texts = pd.Series(distinct[column.indices.to_numpy()], dtype=object, copy=False)
        frame.insert(place, table.column_names[place], texts)
    return frame
