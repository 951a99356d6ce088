"""Pack a query's answer in the worker, and unpack it in the kernel.

Packing also counts the bytes that unpacking will take at its peak, so the two halves must change together. A matrix is
used where it arrives, with no copy. Where pandas keeps strings as Python objects, a column of strings is
dictionary-encoded, so that each distinct string is sent once.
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
    kernel_bytes: int  # the most memory that the kernel will need to unpack it


def text_storage() -> TextStorage:
    """Return whether this process's pandas keeps strings in Arrow arrays or as Python objects."""
    import pandas as pd

    return "arrow" if pd.get_option("future.infer_string") else "objects"


def pack(answer: Any, storage: TextStorage | None) -> Packed:
    """Pack a Matrix, an Arrow table, raw bytes or a JSON value.

    `storage` is None unless the kernel will make a DataFrame of the answer.
    """
    if isinstance(answer, Matrix):
        return _pack_matrix(answer, storage)
    if hasattr(answer, "schema"):
        return _pack_table(answer, storage)
    if isinstance(answer, memoryview):
        return Packed({}, [answer], answer.nbytes)
    return Packed({"value": answer}, [], _bytes_through_json(answer))


def _pack_matrix(matrix: Matrix, storage: TextStorage | None) -> Packed:
    if isinstance(matrix.rows, list):
        rows = Packed({"rows": matrix.rows}, [], _bytes_through_json(matrix.rows))
    else:
        rows = _pack_table(matrix.rows, storage)
    levels = getattr(matrix.rows, "num_columns", 1)
    index_bytes = rows.kernel_bytes
    if levels > 1:
        index_bytes += levels * LEVEL_BYTES_PER_ROW * len(matrix.rows)
    message = {**rows.message, "matrix": matrix.values.shape, "columns": matrix.columns}
    return Packed(message, [*rows.parts, matrix.values.reshape(-1).data], index_bytes + matrix.values.nbytes)


def _pack_table(table: "pa.Table", storage: TextStorage | None) -> Packed:
    import pyarrow as pa

    encoded = []  # the positions of the columns that are dictionary-encoded here
    converted_bytes = 0  # what conversion to pandas adds
    columns_to_convert = table.columns if storage else []
    for position, column in enumerate(columns_to_convert):
        if column.type not in (pa.string(), pa.large_string()):
            converted_bytes += column.nbytes
        elif storage == "arrow":  # it stays in the payload, with offsets of its own
            converted_bytes += POINTER_BYTES * len(column)
        else:
            codes = column.cast(pa.large_string()).dictionary_encode(null_encoding="encode").combine_chunks()
            table = table.set_column(position, table.column_names[position], codes)
            encoded.append(position)
            converted_bytes += _bytes_as_objects(codes.dictionary) + 2 * POINTER_BYTES * len(column)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    stream = sink.getvalue()
    return Packed({"table": stream.size, "encoded": encoded}, [stream], stream.size + converted_bytes)


def _bytes_as_objects(texts: "pa.Array") -> int:
    """Estimate the size of these strings as Python objects. Outside ASCII, a character takes up to four bytes."""
    import pyarrow.compute as pc

    lengths = pc.utf8_length(texts)
    wide = pc.add(pc.multiply(lengths, 4), UNICODE_OBJECT_BYTES)
    sizes = pc.if_else(pc.string_is_ascii(texts), pc.add(lengths, ASCII_OBJECT_BYTES), wide)
    return (pc.sum(sizes).as_py() or 0) + POINTER_BYTES * len(texts)


def _bytes_through_json(value: object) -> int:
    """Estimate what a list takes: each item is held as the bytes that arrive, as their text, and as an object."""
    return sum(3 * sys.getsizeof(item) for item in value) if isinstance(value, list) else 0


def unpack(message: Json, payload: memoryview) -> Any:
    """Rebuild the answer that `pack` was given."""
    if "matrix" in message:
        import numpy as np

        values = np.frombuffer(payload[message.get("table", 0) :], np.float32).reshape(message["matrix"])
        rows = _read_table(message, payload) if "table" in message else message["rows"]
        return Matrix(values, rows, message["columns"])
    if "table" in message:
        return _read_table(message, payload)
    return message.get("value", payload)


def _read_table(message: Json, payload: memoryview) -> "pa.Table":
    import pyarrow as pa

    return pa.ipc.open_stream(payload[: message["table"]]).read_all()


def unpack_frame(message: Json, payload: memoryview) -> "pd.DataFrame":
    """Rebuild a table or a Matrix as a DataFrame."""
    import pandas as pd

    answer = unpack(message, payload)
    if not isinstance(answer, Matrix):
        return _as_frame(answer, message["encoded"])
    index: Any = answer.rows
    if not isinstance(index, list):
        levels = _as_frame(index, message["encoded"])
        index = pd.MultiIndex.from_frame(levels) if levels.shape[1] > 1 else pd.Index(levels.iloc[:, 0])
    return pd.DataFrame(answer.values, index, answer.columns, copy=False)


def _as_frame(table: "pa.Table", encoded: list[int]) -> "pd.DataFrame":
    """Convert a table to pandas. In the `encoded` columns, equal strings share one Python object."""
    import pandas as pd

    frame = table.select([position for position in range(table.num_columns) if position not in encoded]).to_pandas()
    for position in encoded:
        column = table.column(position).combine_chunks()
        distinct = column.dictionary.to_pandas(deduplicate_objects=False).to_numpy()
        texts = pd.Series(distinct[column.indices.to_numpy()], dtype=object, copy=False)
        frame.insert(position, table.column_names[position], texts)
    return frame
