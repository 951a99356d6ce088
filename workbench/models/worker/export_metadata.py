"""What exports write beside the vectors: the metadata, the user's labels, and for the Projector the images."""

import io
import math
from collections.abc import Container
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.layout import DataFolder
from workbench.io.column_types import with_type
from workbench.models.calls import ModelFiles
from workbench.models.labels import Labels
from workbench.models.metadata import Metadata

LARGEST_SPRITE = 8192  # pixels along a side, which is the Projector's limit
ROWS_AT_ONCE = 10_000


def labels_of(model: ModelFiles) -> Labels:
    return Labels(model.data, model.labels) if model.labels else Labels.of(model.data)


def exported_columns(model: ModelFiles, taken: Container[str]) -> dict[str, tuple[pa.Array, str]]:
    """Return each column as text, with the name of its type. One whose name the export needs gets a suffix."""
    metadata, columns = Metadata(labels_of(model)), {}
    for column in metadata.columns:
        name = column
        while name in taken or name in columns or (name != column and name in metadata.columns):
            name += " (label)"
        columns[name] = metadata.text(column).cast(pa.large_string()), metadata.type_of(column)
    return columns


def write_hdf5_columns(file: h5py.File, columns: dict[str, tuple[pa.Array, str]]) -> None:
    """Write each column as `metadata/NAME`. What HDF5 has no plain type for is text, in which "" is a missing value."""
    for position, (name, (texts, type_)) in enumerate(columns.items()):
        typed = with_type(texts, type_)
        key = "metadata/" + name.replace("%", "%25").replace("/", "%2F").replace(".", "%2E" if name == "." else ".")
        if pa.types.is_floating(typed.type) or (pa.types.is_integer(typed.type) and not typed.null_count):
            stored = file.create_dataset(key, data=typed.to_numpy(zero_copy_only=False))
        else:
            stored = file.create_dataset(key, (len(texts),), h5py.string_dtype())
            for start in range(0, len(texts), ROWS_AT_ONCE):
                block = pc.replace_substring(texts[start : start + ROWS_AT_ONCE].fill_null(""), "\0", "\ufffd")
                stored[start : start + len(block)] = block.to_pylist()
        stored.attrs.update(workbench_column=name, workbench_type=type_, workbench_position=position)


def write_sprite(data: DataFolder, path: Path) -> int:
    """Write all thumbnails on one square sheet, row by row, and return the side of each one's cell."""
    from PIL import Image, ImageOps

    from workbench.data.images.thumbnails import read_thumbnails

    across = math.ceil(data.num_entities**0.5)
    side = max(1, min(64, LARGEST_SPRITE // across))
    sheet = Image.new("RGB", (across * side, across * side), "white")
    for start in range(0, data.num_entities, ROWS_AT_ONCE):
        rows = np.arange(start, min(data.num_entities, start + ROWS_AT_ONCE))
        for row, content in enumerate(read_thumbnails(data.images_file, rows).to_pylist(), start):
            if content:
                image = ImageOps.pad(Image.open(io.BytesIO(content), formats=["WEBP"]), (side, side), color="white")
                sheet.paste(image, (row % across * side, row // across * side))
    sheet.save(path, compress_level=1)
    return side
