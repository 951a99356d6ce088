"""Hand `images=` to the worker. Images in memory are staged at a thumbnail's size, and files by their paths."""

import io
import os
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from PIL import Image

from workbench.data.calls import Files
from workbench.data.identity import digest
from workbench.data.images.given import GivenImages, file_stamp, resolved
from workbench.data.images.thumbnails import Picture, longest_side, reduced
from workbench.families.vectors.calls import ImageOptions
from workbench.io import sources, staging
from workbench.store.files import working_directory

ROWS_AT_ONCE = 200
STAGED = pa.schema({"name": pa.string(), "path": pa.binary(), "stamp": pa.string(), "content": pa.binary()})


def gather_images(images: Any, files: Files, inputs: Path) -> ImageOptions:
    """Return what the worker must know of the images. Unless they are in a column, add their file to `files`."""
    if isinstance(images, str):
        tables = [group[0] for role, group in files.items() if role != "names" and "form" not in group[0]]
        folders = [working_directory(), *(Path(table["path"]).parent for table in tables)]
        return ImageOptions(column=images, folders=list(map(str, dict.fromkeys(folders))))
    options, names = ImageOptions(), None
    if isinstance(images, Mapping):
        names, images = list(images), list(images.values())
    elif staging.is_series(images):
        options["series"] = str(images.name)
        if images.index.nlevels == 1 and (images.index.dtype.kind not in "iu" or images.index.name is not None):
            names = list(images.index)
    given = GivenImages(images)
    options["by_name"] = "series" not in options and names is not None
    _stage(given, names, inputs / "images.arrow")
    files["images"] = [{**sources.describe(inputs / "images.arrow", "the images"), "form": "list"}]
    return options


def _stage(given: GivenImages, names: list[Any] | None, path: Path) -> None:
    side, pictures = longest_side(len(given)), given.pictures(range(len(given)))
    rows = (
        {"name": None if names is None else str(names[row]), **_staged(picture, side)}
        for row, picture in enumerate(pictures)
    )
    with pa.ipc.new_stream(str(path), STAGED) as writer:
        while block := list(islice(rows, ROWS_AT_ONCE)):
            writer.write(pa.RecordBatch.from_pylist(block, STAGED))


def _staged(picture: Picture, side: int) -> dict[str, Any]:
    """A file's stamp makes the import a new one once that file has changed."""
    if isinstance(picture, Path):
        return {"path": os.fsencode(picture), "stamp": file_stamp(picture)}
    if isinstance(picture, Image.Image):
        reduced(picture, side).save(file := io.BytesIO(), "PPM")
        return {"content": file.getvalue()}
    return {"content": picture}


def stamp_of_files(paths: Iterable[str | None], folders: list[str]) -> str:
    """Return a hash that changes with any file that a column of paths may mean."""
    stamp = ""
    for path in filter(None, paths):
        stamp = digest(stamp, *(file_stamp(resolved(path, Path(folder))) for folder in folders))
    return stamp
