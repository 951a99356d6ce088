"""Turn what a user gives as a table (paths, a glob, a DataFrame, a NetworkX graph, a matrix) into files."""

import glob
import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError, suggest
from workbench.io.options import SideTable, TableOptions
from workbench.io.options import checked_encoding as checked_encoding
from workbench.io.source import Source
from workbench.store import home
from workbench.store.files import Json, read_json, stamp_of, user_path, write_json

if TYPE_CHECKING:
    import pandas as pd

SPLITS = ("train", "valid", "test")
ROWS_AT_ONCE = 500_000
REMEMBERED_BYTES = 2**25


def gather(given: Any, argument: str, inputs: Path, options: TableOptions | None = None) -> list[Source]:
    """Return a record for each file. Whatever is in memory is written into `inputs` first.

    A reader passes its `options`, even if empty, for its main source. A side table has none, or those of `wb.table`.
    """
    own_options: TableOptions = {}
    if isinstance(given, SideTable):
        given, own_options = given.source, given.options
    files = _files_of(given, argument, inputs)
    for file in files:
        file["options"] = (options or {}) | own_options
        if options is None:
            file["argument"] = argument
            if isinstance(given, str | os.PathLike):
                file["given"] = str(given)
    return files


def _files_of(given: Any, argument: str, inputs: Path) -> list[Source]:
    if isinstance(given, str | os.PathLike):
        return [describe(path, path.name) for path in _paths(given, argument)]
    if isinstance(given, list | tuple) and given and all(isinstance(one, str | os.PathLike) for one in given):
        return [source for one in given for source in _files_of(one, argument, inputs)]
    frame, form = _as_frame(given, argument)
    inputs.mkdir(exist_ok=True)
    path = inputs / f"{argument}.parquet"
    _write_frame(frame, path)
    source: Source = {**describe(path, f"the {argument} {form}"), "form": form}
    if argument not in SPLITS:  # dates and categories are written as text
        from workbench.io.column_types import types_of_frame

        source["column_types"] = types_of_frame(frame)
    return [source]


def gather_one(given: Any, argument: str, inputs: Path, options: TableOptions | None = None) -> Source:
    files = gather(given, argument, inputs, options)
    if len(files) > 1:
        raise InputError(f"{argument}= takes one file, and {len(files)} match.")
    return files[0]


def gather_matrix(given: Any, argument: str, inputs: Path, options: TableOptions | None = None) -> Source:
    """As `gather_one`, for numbers that may also come as an array, a tensor or a sparse matrix."""
    if isinstance(given, str | os.PathLike | SideTable) or hasattr(given, "columns"):
        return gather_one(given, argument, inputs, options)
    import numpy as np

    from workbench.slicing import as_numpy

    inputs.mkdir(exist_ok=True)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(given):
        sparse.save_npz(path := inputs / f"{argument}.npz", given.tocsr(), compressed=False)
    elif (array := as_numpy(given)).dtype.kind in "biuf":
        np.save(path := inputs / f"{argument}.npy", array)
    else:
        raise InputError(f"{argument}= must be a file, an array of numbers, a sparse matrix or a DataFrame.")
    return {**describe(path, f"the {argument} array"), "form": "array"}


def name_of(source: Source) -> str:
    """What to call the data that starts with this file."""
    if "form" in source:
        return source["form"]
    path = Path(source["path"])
    stem = path.name.partition(".")[0] or path.name
    return path.parent.name if stem.lower() in ("train", "edges", "graph") and path.parent.name else stem


def describe(path: Path, label: str, options: TableOptions | None = None) -> Source:
    try:
        stamp = stamp_of(path)
        digest = _digest(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return {
        "path": str(path),
        "label": label,
        "size": stamp[1],
        "stamp": stamp,
        "digest": digest,
        "options": options or {},
    }


def _digest(path: Path) -> str:
    """That of a large file is remembered for as long as the system reports no change to the file."""
    stat, memo = path.stat(), None
    if stat.st_size > REMEMBERED_BYTES:
        memo = home.cached("digest", path, stamp_of(path), stat.st_ctime_ns)
        if known := read_json(memo).get("digest"):
            return known
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if memo:
        write_json(memo, {"digest": digest})
    return digest


def has_changed(source: Source) -> bool:
    return stamp_of(Path(source["path"])) != source["stamp"]


def _paths(given: str | os.PathLike[str], argument: str) -> list[Path]:
    if "://" in str(given):
        raise InputError(f"{argument}={given!r} is an address. Download the file, and give its path.")
    path = user_path(given)
    if path.is_file():
        return [path]
    if path.is_dir():
        raise InputError(
            f'{path} is a folder. Give its files, as in "{path / "*.tsv"}". '
            "If PyTorch-BigGraph wrote it, use wb.read_pbg."
        )
    if path.exists():
        raise InputError(f"{path} is a pipe or a device. Save its content to a file, and give that.")
    matches = sorted(glob.glob(os.path.expanduser(given), recursive=True))  # noqa: PTH111, PTH207
    if files := [Path(match).resolve() for match in matches if Path(match).is_file()]:
        return files
    beside = sorted(other.name for other in path.parent.iterdir()) if path.parent.is_dir() else []
    raise InputError(f"There is no file {path}. {suggest(path.name, beside) if beside else 'Check its folder.'}")


def _as_frame(given: Any, argument: str) -> tuple["pd.DataFrame", str]:
    import numpy as np
    import pandas as pd

    if isinstance(given, pd.Series) and argument not in SPLITS:
        return given.rename("label" if given.name is None else given.name).reset_index(), "Series"
    if isinstance(given, pd.DataFrame):
        has_named_index = any(name is not None for name in given.index.names)
        is_by_name = argument not in SPLITS and (has_named_index or not pd.api.types.is_integer_dtype(given.index))
        is_counted = isinstance(given.columns, pd.RangeIndex) and given.shape[1] <= 4
        if argument in SPLITS and len(given) > 1 and given.index.equals(given.columns) and not is_counted:
            return given.rename_axis("").reset_index(), "DataFrame"  # an adjacency matrix
        return (given.reset_index() if is_by_name else given), "DataFrame"
    if (networkx := sys.modules.get("networkx")) and isinstance(given, networkx.Graph):
        return _networkx_frame(given, argument), "NetworkX graph"
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(given):
        entries = given.tocoo(copy=True)
        entries.sum_duplicates()
        entries.eliminate_zeros()
        weights = {} if (entries.data == 1).all() else {"weight": entries.data}
        return pd.DataFrame({"head": entries.row, "tail": entries.col, **weights}), "matrix"
    if isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[1] <= 4:
        return pd.DataFrame(given), "array"
    if isinstance(given, list | tuple) and all(isinstance(row, list | tuple) for row in given):
        return pd.DataFrame(list(given), dtype=object), "list"
    raise InputError(
        f"{argument}= cannot be a {type(given).__name__}. Give a path, a list of paths, a DataFrame, a list of "
        "tuples, a NetworkX graph or a sparse matrix."
    )


def _networkx_frame(graph: Any, argument: str) -> "pd.DataFrame":
    import pandas as pd

    if len(set(map(str, graph))) < len(graph):
        raise InputError("Two nodes of the NetworkX graph have the same name as text, such as 1 and '1'. Rename one.")
    if argument == "nodes":
        labels = pd.DataFrame([data for _, data in graph.nodes(data=True)], dtype=object)
        return pd.concat([pd.DataFrame({"node": list(map(str, graph))}), labels], axis=1)
    edges = list(graph.edges(data=True))
    frame = pd.DataFrame([(str(head), str(tail)) for head, tail, _ in edges], columns=["head", "tail"])
    for key in dict.fromkeys(key for *_, data in edges for key in data):
        frame.insert(frame.shape[1], key, [data.get(key, 1 if key == "weight" else None) for *_, data in edges], True)
    return frame


def _write_frame(frame: "pd.DataFrame", path: Path) -> None:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    titles = [str(title) for title in frame.columns]
    titles = [f"{title} ({i + 1})" if title in titles[:i] else title for i, title in enumerate(titles)]
    if not titles:
        frame, titles = pd.DataFrame(columns=["head", "tail"]), ["head", "tail"]

    def as_arrow(column: "pd.Series") -> "pa.Array":
        if pd.api.types.is_numeric_dtype(column) or isinstance(column.dtype, pd.StringDtype):
            return pa.array(column)
        return pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)

    writer = None
    for start in range(0, max(1, len(frame)), ROWS_AT_ONCE):
        part = frame.iloc[start : start + ROWS_AT_ONCE]
        table = pa.table([as_arrow(part.iloc[:, index]) for index in range(len(titles))], names=titles)
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    assert writer
    writer.close()


def checked_types(types: object) -> Json | None:
    if types is None:
        return None
    pairs = types.values() if isinstance(types, Mapping) else [None]
    if not isinstance(types, Mapping) or not all(isinstance(p, list | tuple) and len(p) == 2 for p in pairs):
        raise InputError('types= must give each relation its head and tail types, as in {"buys": ("user", "item")}.')
    return {str(relation): [str(end) for end in ends] for relation, ends in types.items()} or None
