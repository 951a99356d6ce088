"""Make thumbnails, one image at a time, and store them: a Parquet file with a small WebP, or null, for each point.

The more images there are, the smaller each is made, so that 10,000 of any kind fit in a page of 15 MB.
"""

import io
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageOps, ImageStat

from workbench.data.images.pixels import as_image, as_pixels, levels_of
from workbench.errors import InputError
from workbench.store.checksums import checked
from workbench.units import counted

# Not all that Pillow knows: for some, such as EPS, it would run another program.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "ICO", "AVIF")
BYTES_IN_ALL = 9_800_000  # of up to 10,000 thumbnails. In a page they take a third more
FULL_COUNT = 10_000
QUALITIES = (80, 60, 40, 20)  # of WebP, tried in turn
MOST_LOSSLESS_PIXELS = 48 * 48  # in an image this small, each pixel is seen
ROWS_AT_ONCE = 2000
SCHEMA = pa.schema({"image": pa.binary()})

Picture = Image.Image | Path | bytes | None  # an image, its file, that file's content, or none for this point


def longest_side(count: int) -> int:
    """Return the pixels along the longer side of a thumbnail, if there are so many."""
    return 160 if count <= 1500 else 96 if count <= 5000 else 64


def reduced(image: Image.Image, side: int) -> Image.Image:
    """Return a copy that is upright, opaque, of 8 bits, and no larger than `side`."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which `convert` would clip
        pixels = as_pixels(image)
        image = as_image(pixels, levels_of([pixels]))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    if mode != "RGBA":
        return image
    opacity = image.getchannel("A")
    visible = ImageStat.Stat(image.convert("L"), opacity)
    is_light = visible.sum[0] > 220 * visible.count[0]  # and so would vanish on white
    backdrop = Image.new("RGB", image.size, "#555" if is_light else "white")
    backdrop.paste(image, mask=opacity)
    return backdrop


@dataclass
class Thumbnails:
    """Makes the thumbnails of `count` points, and keeps account of the files that cannot be read."""

    count: int
    num_made: int = 0
    num_failed: int = 0
    examples: list[str] = field(default_factory=list)  # of the failures

    def make(self, picture: Picture) -> bytes | None:
        if picture is None:
            return None
        side = longest_side(self.count)
        try:
            image = reduced(picture, side) if isinstance(picture, Image.Image) else _read(picture, side)
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise errors of many types
            self.num_failed += 1
            if len(self.examples) < 3:
                problem = "is missing" if isinstance(error, FileNotFoundError) else "cannot be read as an image"
                self.examples.append(f"{picture if isinstance(picture, Path) else 'one in memory'} {problem}")
            return None
        self.num_made += 1
        return _encode(image, BYTES_IN_ALL // min(self.count, FULL_COUNT))

    def problem(self) -> str:
        """Return a warning on the points that go without their image, or "". Raise InputError if all do."""
        examples = "; ".join(self.examples) or "each is empty"
        if not self.num_made:
            raise InputError(f"None of the images can be read: {examples}. Give the paths of files on this machine.")
        return f"{counted(self.num_failed, 'point')} will have no image: {examples}." if self.num_failed else ""


def _read(file: Path | bytes, side: int) -> Image.Image:
    if isinstance(file, Path) and not file.is_file():  # a pipe would never end
        raise FileNotFoundError(file)
    Image.init()
    formats = [name for name in FORMATS if name in Image.OPEN]
    with warnings.catch_warnings(action="ignore"):  # on odd EXIF tags, and on very many pixels
        source = file if isinstance(file, Path) else io.BytesIO(file)
        with Image.open(source, formats=formats) as image:
            image.draft(None, (2 * side, 2 * side))  # a JPEG is then decoded at a fraction of its size
            return reduced(image, side)


def _encode(image: Image.Image, most_bytes: int) -> bytes:
    """Return the best WebP that is no larger than this. It has none of the original's tags, such as its place."""

    def webp(**options: int) -> bytes:
        image.save(file := io.BytesIO(), "WEBP", exif=b"", icc_profile=b"", xmp=b"", **options)
        return file.getvalue()

    is_tiny = image.width * image.height <= MOST_LOSSLESS_PIXELS
    if is_tiny and len(content := webp(lossless=True, quality=20, method=1)) <= most_bytes:
        return content
    for quality in QUALITIES:
        if len(content := webp(quality=quality, method=3)) <= most_bytes:
            return content
    return _encode(image.resize([max(1, side * 3 // 4) for side in image.size], Image.Resampling.LANCZOS), most_bytes)


def write_thumbnails(path: Path, thumbnails: Iterable[bytes | None]) -> None:
    remaining = iter(thumbnails)
    with pq.ParquetWriter(path, SCHEMA, compression="none", use_dictionary=False, write_statistics=False) as writer:
        while block := list(islice(remaining, ROWS_AT_ONCE)):
            writer.write_table(pa.table([block], SCHEMA))


def read_thumbnails(path: Path, rows: np.ndarray) -> pa.ChunkedArray:
    """Return those in these rows, in their order, with null for a row below 0. Only their blocks are read."""
    order = np.argsort(rows, kind="stable")
    ascending = rows[order]
    parts = [pa.nulls(np.count_nonzero(rows < 0), pa.binary())]
    with pq.ParquetFile(checked(path)) as file:
        for group in range(file.num_row_groups):
            start = group * ROWS_AT_ONCE
            low, high = np.searchsorted(ascending, [start, start + ROWS_AT_ONCE])
            if low < high:
                block = file.read_row_group(group, use_threads=False)["image"]
                parts += block.take(ascending[low:high] - start).chunks
    return pa.chunked_array(parts).cast(pa.large_binary()).take(np.argsort(order))
