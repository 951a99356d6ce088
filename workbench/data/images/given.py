"""What a user gives as `images=`: an array or a tensor, or a list of paths, arrays, Pillow's images or files' bytes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from workbench.data.images.pixels import as_image, as_pixels, levels_of
from workbench.data.images.thumbnails import Picture
from workbench.errors import InputError
from workbench.slicing import raw_bytes
from workbench.store.files import working_directory


class GivenImages:
    """A sequence of images. It is read one at a time, and never copied whole."""

    def __init__(self, given: Any) -> None:
        is_table = hasattr(given, "columns")
        is_listed = isinstance(given, Iterable) or (hasattr(given, "__len__") and hasattr(given, "__getitem__"))
        if isinstance(given, str | bytes | Set | Mapping) or is_table or not is_listed or not getattr(given, "ndim", 1):
            raise InputError(
                f"images= takes an array, or a list with a path or an image for each vector, and got {given!r:.80}. "
                'For the files of a folder, list them in the order of the vectors, as with sorted(folder.glob("*")).'
            )
        is_indexed = hasattr(given, "__len__") and hasattr(given, "__getitem__") and not hasattr(given, "to_frame")
        self._items = given if is_indexed else list(given)

    def __len__(self) -> int:
        return len(self._items)

    def check(self) -> None:
        """Raise InputError if the first image has the wrong form."""
        self._item(0)

    def pictures(self, rows: Iterable[int]) -> Iterator[Picture]:
        """Yield the images in these rows. Arrays share one scale from black to white."""
        wanted, levels = list(rows), None
        for item in map(self._item, wanted):
            if isinstance(item, np.ndarray):
                levels = levels or levels_of(one for one in map(self._item, wanted) if isinstance(one, np.ndarray))
                yield as_image(item, levels)
            else:
                yield item

    def digest(self, rows: Iterable[int]) -> str:
        """Return a hash of these images, which takes far less time than making their thumbnails."""
        digest = xxhash.xxh3_64()
        for item in map(self._item, rows):
            if isinstance(item, np.ndarray | Image.Image):
                pixels = np.asarray(item)
                digest.update(repr(pixels.shape).encode())
                digest.update(raw_bytes(pixels))
            else:
                digest.update(item if isinstance(item, bytes) else repr(item and file_stamp(item)).encode())
        return digest.hexdigest()

    def _item(self, row: int) -> np.ndarray | Picture:
        item = self._items[int(row)]
        if isinstance(item, tuple) and item and _is_image(item[0]):  # torchvision's pair of an image and its class
            item = item[0]
        if isinstance(item, Mapping) and {"bytes", "path"} & item.keys():  # as Hugging Face stores an image
            item = item.get("bytes") or item.get("path")
        if isinstance(item, str | os.PathLike):
            return resolved(item, working_directory()) if os.fspath(item) else None
        if isinstance(item, Image.Image | bytes):
            return item
        is_missing = item is None or type(item).__name__ == "NAType" or (isinstance(item, float) and np.isnan(item))
        return None if is_missing else as_pixels(item)


def _is_image(value: Any) -> bool:
    return isinstance(value, Image.Image | str | os.PathLike) or getattr(value, "ndim", 0) >= 2


def resolved(path: str | os.PathLike[str], folder: Path) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111, since Path's own method raises for an unknown user


def file_stamp(path: Path) -> str:
    """Return a text that changes when the file does, or when a missing one appears."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return ascii((str(path), status.st_size, status.st_mtime_ns))
    return ascii(str(path))
