"""Turn what a user gives as a table (paths, a glob, a folder of shards, a table in memory) into records of files."""

import glob
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.errors import InputError, suggest
from workbench.io import staging
from workbench.io.options import SideTable, TableOptions
from workbench.io.shards import in_order, is_shard
from workbench.io.shards import shards_in as shards_in
from workbench.io.source import Source
from workbench.loaded import is_sparse
from workbench.store import home
from workbench.store.files import read_json, stamp_of, user_path, write_json

REMEMBERED_BYTES = 2**25
MOST_ARRAY_COLUMNS = 4  # a wider array is likelier to be a matrix than a table


def gather(
    given: Any, argument: str, inputs: Path, options: TableOptions | None = None, *, with_index: bool | None = None
) -> list[Source]:
    """Return a record for each file, or one for a folder of shards. What is in memory is written into `inputs` first.

    A reader passes its `options`, even if empty, for its main source. A side table has none, or those of `wb.table`.
    `with_index` is as in `stage`.
    """
    all_options: TableOptions = options or {}
    if isinstance(given, SideTable):
        given, all_options = given.source, all_options | given.options
    if isinstance(given, str | os.PathLike):
        files = _files_at(given, argument)
    elif is_paths(given):
        files = [file for path in given for file in _files_at(path, argument)]
    else:
        table, form = _as_table(given, argument)
        if form in ("list", "array") and all_options.get("header") and len(table):  # its first row names the columns
            table = table[1:].set_axis(list(table.iloc[0]), axis=1).reset_index(drop=True)
        staged = stage(table, inputs / f"{argument}.arrow", f"the {argument} {form}", with_index)
        files = [{**staged, "form": form}]
    for file in files:
        file["options"] = all_options.copy()
        if options is None:
            file["argument"] = argument
            if isinstance(given, str | os.PathLike):
                file["given"] = str(given)
    return files


def gather_one(
    given: Any, argument: str, inputs: Path, options: TableOptions | None = None, *, with_index: bool | None = None
) -> Source:
    """As `gather`, for an argument that takes one table. That may be in several Parquet or Arrow files."""
    files = merge_shards(gather(given, argument, inputs, options, with_index=with_index))
    if len(files) > 1:
        raise InputError(f"{argument}= takes one file, or the shards of a Parquet table, and {len(files)} files match.")
    return files[0]


def stage(table: Any, path: Path, label: str, with_index: bool | None = None) -> Source:
    """Write a table in memory to `path`, and return its record.

    A DataFrame's index becomes its first columns: by default, unless it has no name and counts the rows.
    """
    path.parent.mkdir(exist_ok=True)
    staging.write_table(table, path, with_index)
    source: Source = {**describe(path, label), "form": type(table).__name__}
    if staging.is_pandas(table):  # its dates and categories are written as text
        from workbench.io.column_types import types_of_frame

        source["column_types"] = types_of_frame(table)
    return source


def merge_shards(files: list[Source]) -> list[Source]:
    """Return one record for several Parquet or Arrow files. Return any other list as it is."""
    if len(files) < 2 or not all(is_shard(Path(file["path"])) for file in files):
        return files
    shards = [shard for file in files for shard in file.get("shards", [file])]
    return [files[0] | _as_one(shards, Path(os.path.commonpath([shard["path"] for shard in shards])).name)]


def _as_one(shards: list[Source], label: str) -> Source:
    """Return a record whose path is that of the first shard, and whose size and digest are those of all."""
    digest = hashlib.sha256("".join(shard["digest"] for shard in shards).encode()).hexdigest()
    size = sum(shard["size"] for shard in shards)
    return {**shards[0], "label": label, "size": size, "digest": digest, "shards": shards}


def gather_matrix(given: Any, argument: str, inputs: Path, options: TableOptions | None = None) -> Source:
    """As `gather_one`, for numbers that may also come as an array, a tensor or a sparse matrix."""
    side = given if isinstance(given, SideTable) else SideTable(given, {})
    is_named = isinstance(side.source, str | os.PathLike | Mapping) or staging.is_series(side.source)
    if is_named or is_paths(side.source) or staging.is_table(side.source):
        return gather_one(given, argument, inputs, options)
    import numpy as np

    from workbench.slicing import as_numpy

    if side.options.get("key", False) is not False:
        raise InputError(f"An array in {argument}= has no column of names. Leave out key=, or give a DataFrame.")
    inputs.mkdir(exist_ok=True)
    if is_sparse(side.source):
        from scipy import sparse

        path = inputs / f"{argument}.npz"
        sparse.save_npz(path, side.source.tocsr(), compressed=False)
    else:
        array, path = as_numpy(side.source), inputs / f"{argument}.npy"
        if array.dtype.kind not in "biuf":
            raise InputError(f"{argument}= must be a file, an array of numbers, a sparse matrix or a DataFrame.")
        np.save(path, array)
    return {**describe(path, f"the {argument} array", side.options), "form": "array", "argument": argument}


def name_of(source: Source) -> str:
    """Return what to call the data that starts with this source."""
    if "form" in source:
        return source["form"]
    path = Path(source["path"])
    if "shards" in source:
        return source["label"]
    stem = path.name.partition(".")[0] or path.name
    return path.parent.name if stem.lower() in ("train", "edges", "graph") and path.parent.name else stem


def describe(path: Path, label: str, options: TableOptions | None = None) -> Source:
    """Return the record of one file. `label` is how messages will name it."""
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
    """Return the file's SHA-256. That of a large file is remembered for as long as the system reports no change."""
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
    return any(stamp_of(Path(file["path"])) != file["stamp"] for file in source.get("shards", [source]))


def is_paths(given: Any) -> bool:
    """Return whether this is a list of paths, as opposed to a list of rows."""
    return isinstance(given, list | tuple) and bool(given) and all(isinstance(one, str | os.PathLike) for one in given)


def _files_at(given: str | os.PathLike[str], argument: str) -> list[Source]:
    """Return the records of a file, of a folder of shards, or of the files that a pattern matches."""
    if "://" in str(given):
        raise InputError(f"{argument}={given!r} is an address. Download the file, and give its path.")
    path = user_path(given)
    if path.is_file():
        return [describe(path, path.name)]
    if path.is_dir():
        shards = [describe(shard, shard.name) for shard in shards_in(path)]
        if not shards:
            raise InputError(f"{path} {folder_advice(path)}")
        return [_as_one(shards, path.name)]
    if path.exists():
        raise InputError(f"{path} is a pipe or a device. Save its content to a file, and give that.")
    matches = sorted(glob.glob(os.path.expanduser(given), recursive=True))  # noqa: PTH111, PTH207
    files = [Path(match).resolve() for match in matches if Path(match).is_file()]
    if not files:
        beside = sorted(other.name for other in path.parent.iterdir()) if path.parent.is_dir() else []
        raise InputError(f"There is no file {path}. {suggest(path.name, beside) if beside else 'Check its folder.'}")
    if all(map(is_shard, files)):
        files = in_order(files)
    return [describe(file, file.name) for file in files]


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (".zgroup", ".zarray", "zarr.json"))


def folder_advice(folder: Path) -> str:
    """Return what to say, after its name, about a folder that holds no table."""
    if is_zarr(folder):
        return "is a Zarr store. Load it, with anndata.read_zarr or zarr.open, and give what it holds."
    if any(folder.glob("edges_*_*.h5")) or any(folder.glob("entity_count_*.txt")):
        return "is a folder that PyTorch-BigGraph wrote. Use wb.read_pbg."
    if any(folder.glob("*=*/")) or (folder / "_delta_log").is_dir():
        return "is a partitioned or a Delta table. Load it, as with pandas.read_parquet or Polars, and give the table."
    suffix = next((path.suffix for path in sorted(folder.glob("*.*")) if not path.name.startswith(".")), ".tsv")
    return f'is a folder. Give its files, as in "{folder / f"*{suffix}"}".'


def _as_table(given: Any, argument: str) -> tuple[Any, str]:
    """Return something that can be staged, and what messages should call it."""
    if staging.is_table(given):
        return given, "DataFrame" if staging.is_pandas(given) else type(given).__name__
    import numpy as np
    import pandas as pd

    if staging.is_dataset_dict(given):
        raise InputError(f"{argument}= is a DatasetDict. Give one of its splits, which are {list(given)}.")
    if isinstance(given, Mapping):
        return _frame_of_dict(given, argument), "dict"
    if isinstance(given, pd.Series):
        return _with_index(given.to_frame("label" if given.name is None else given.name)), "Series"
    if isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[1] <= MOST_ARRAY_COLUMNS:
        return pd.DataFrame(given), "array"
    if isinstance(given, np.ndarray):
        remedy = "Transpose it, if it has a column for each edge" if given.shape[:1] == (2,) else "Give a DataFrame"
        raise InputError(
            f"{argument}= is an array of the shape {given.shape}, and must have rows of up to "
            f"{MOST_ARRAY_COLUMNS} columns. {remedy}."
        )
    if isinstance(given, list | tuple) and all(isinstance(row, list | tuple) for row in given):
        return pd.DataFrame(list(given), dtype=object), "list"
    raise InputError(
        f"{argument}= cannot be a {type(given).__name__}. Give a path, a list of paths, a DataFrame, an Arrow table "
        "or a list of tuples."
    )


def _frame_of_dict(given: Mapping[Any, Any], argument: str) -> Any:
    """Return a DataFrame. Lists of one length are its columns, and any other values are rows, named by their keys."""
    import pandas as pd

    values = list(given.values())
    if all(isinstance(value, Mapping) for value in values):
        return _with_index(pd.DataFrame(list(map(dict, values)), list(given), dtype=object))
    if not any(map(pd.api.types.is_list_like, values)):
        return _with_index(pd.DataFrame({"label": values}, list(given)))
    try:
        return pd.DataFrame(given)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The lists in {argument}= are not the columns of a table ({error}). Give a DataFrame."
        ) from None


def _with_index(frame: Any) -> Any:
    """Give the index a name, if only an empty one, so that it is kept even if it counts the rows."""
    return frame.rename_axis(["" if name is None else name for name in frame.index.names])
