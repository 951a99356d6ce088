"""Store a thumbnail for each imported vector. Whatever rows were dropped or reordered, each keeps its own image."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.images.given import resolved
from workbench.data.images.thumbnails import ROWS_AT_ONCE, Picture, Thumbnails, read_thumbnails, write_thumbnails
from workbench.data.worker.writer import DataParts
from workbench.errors import InputError, suggest
from workbench.families.vectors.calls import ImageOptions
from workbench.families.vectors.images import stamp_of_files
from workbench.families.vectors.worker.vector_file import VectorFile
from workbench.io.source import Source
from workbench.jobs.context import this_job
from workbench.units import counted

COPIED_AT_ONCE = 25 * ROWS_AT_ONCE


def store_column(target: Path, parts: DataParts, name_column: str | None, options: ImageOptions) -> None:
    """Store the images whose paths are in a column, which may be the one that gave the names."""
    column, columns = options["column"], {name_column or "name": parts.names} | parts.labels
    if column not in columns:
        raise InputError(
            f"images={column!r} is not a column. {suggest(column, columns)} For images in an .npy file or in a folder, "
            "give the array, or a list of the paths in the order of the vectors."
        )
    paths = columns[column].to_pylist()
    stamp = stamp_of_files(paths, options["folders"])
    folder = _folder_of(paths, list(map(Path, options["folders"])))
    _make(target, (resolved(path, folder) if path else None for path in paths), len(paths), parts)
    parts.facts["images"] = {"column": column if column in parts.labels else None, "stamp": stamp}


def _folder_of(paths: list[str | None], folders: list[Path]) -> Path:
    """Return where relative paths start: in the working directory or beside the table, wherever the files are."""
    relative = [path for path in paths if path and not resolved(path, Path()).is_absolute()]
    found = [sum(os.path.isfile(folder / path) for path in relative) for folder in folders]  # noqa: PTH113
    best = [folder for folder, count in zip(folders, found, strict=True) if count == max(found)]
    for path in relative if len(best) > 1 and max(found) else ():
        files = {os.path.realpath(folder / path) for folder in best if os.path.isfile(folder / path)}  # noqa: PTH113
        if len(files) > 1:
            raise InputError(
                f"The image {path!r} could be {' or '.join(sorted(files))}. Write absolute paths in that column."
            )
    return best[-1]


def store_staged(target: Path, parts: DataParts, vectors: VectorFile, source: Source, options: ImageOptions) -> None:
    """Store the images that the kernel has staged. They are in the order of the source's rows, or have names."""
    names, paths = [], []
    for block in _staged_blocks(source):
        names += block["name"].to_pylist()
        paths += block["path"].to_pylist()
    rows = _rows_by_name(pa.array(names, parts.names.type), parts, options["by_name"])
    if rows is None:
        rows = _rows_in_order(len(paths), vectors)
        _check_series(options.get("series", ""), [paths[row] for row in rows], parts)
    unordered = this_job().folder.inputs / "thumbnails.parquet"
    _make(unordered, _staged_pictures(source), len(paths), parts)
    copy_rows(unordered, rows, target, parts)


def copy_rows(file: Path, rows: np.ndarray, target: Path, parts: DataParts) -> None:
    """Store these rows of another file of thumbnails."""
    blocks = (rows[start : start + COPIED_AT_ONCE] for start in range(0, len(rows), COPIED_AT_ONCE))
    write_thumbnails(target, (one for block in blocks for one in read_thumbnails(file, block).to_pylist()))
    parts.facts["images"] = {"column": None, "stamp": None}


def _rows_by_name(names: pa.Array, parts: DataParts, is_required: bool) -> np.ndarray | None:
    """Return each vector's row among the images, or -1. Return None if the images are not named like the vectors."""
    rows = pc.index_in(parts.names, names)
    if rows.null_count == len(rows):
        if is_required:
            raise InputError(f"The keys of images= have none of the vectors' names, such as {parts.names[0]}.")
        return None
    if names.equals(parts.names):
        return np.arange(len(names))
    is_unique = len(names.unique()) == len(names) and len(parts.names.unique()) == len(rows)
    if not is_unique or (rows.null_count and not is_required and len(names) == len(rows)):
        raise InputError("The names in images= do not match the vectors' one to one. Give a list, in their order.")
    if rows.null_count:
        example = parts.names.filter(rows.is_null())[0].as_py()
        parts.report["warnings"].append(f"images= lacks {counted(rows.null_count, 'name')}, such as {example!r}.")
    return rows.fill_null(-1).to_numpy()


def _rows_in_order(count: int, vectors: VectorFile) -> np.ndarray:
    """There may be an image for each row of the source, or only for each that was kept."""
    if count == vectors.num_source_rows:
        return vectors.source_rows
    if count == len(vectors.source_rows):
        return np.argsort(np.argsort(vectors.source_rows))
    raise InputError(
        f"There are {counted(len(vectors.source_rows), 'vector')} in {vectors.stream.label}, and "
        f"{counted(count, 'image')} in images=. Give one for each, in order, with None where there is none."
    )


def _check_series(column: str, paths: list[bytes | None], parts: DataParts) -> None:
    """Refuse a column of the metadata that was given as a Series, if its table was matched by name in another order."""
    if column in parts.labels:
        given = [os.path.basename(os.fsdecode(path or b"")) for path in paths]  # noqa: PTH119
        joined = [os.path.basename(path or "") for path in parts.labels[column].to_pylist()]  # noqa: PTH119
        if given != joined and sorted(given) == sorted(joined):
            raise InputError(f"The Series in images= is not in the order of the vectors. Pass images={column!r}.")


def _staged_blocks(source: Source) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(source["path"]) as file:
        yield from pa.ipc.open_stream(file)


def _staged_pictures(source: Source) -> Iterator[Picture]:
    for block in _staged_blocks(source):
        for path, content in zip(block["path"].to_pylist(), block["content"].to_pylist(), strict=True):
            yield Path(os.fsdecode(path)) if path else content


def _make(target: Path, pictures: Iterable[Picture], count: int, parts: DataParts) -> None:
    maker = Thumbnails(count)

    def made() -> Iterator[bytes | None]:
        for done, picture in enumerate(pictures, 1):
            yield maker.make(picture)
            this_job().advance(done, count, "images")

    this_job().phase("making thumbnails")
    write_thumbnails(target, made())
    if problem := maker.problem():
        parts.report["warnings"].append(problem)
