"""The size of a map's page with 10,000 images: MNIST's digits, and JPEG files cut from photographs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_sample_images

import workbench as wb
from measuring import DATA, Row, seconds

COUNT, MOST_BYTES = 10_000, 15_000_000


def photographs(folder: Path, count: int = COUNT) -> tuple[np.ndarray, list[Path]]:
    """Write random squares of scikit-learn's two photographs. Return their colours at 4 by 4, and their paths."""
    rng, originals = np.random.default_rng(0), load_sample_images().images
    vectors, paths = [], [folder / f"{number}.jpg" for number in range(count)]
    for path in paths:
        original, side = originals[rng.integers(2)], rng.integers(160, 400)
        top, left = (rng.integers(length - side) for length in original.shape[:2])
        image = Image.fromarray(original[top : top + side, left : left + side])
        image.save(path)
        vectors.append(np.asarray(image.resize((4, 4), Image.Resampling.BOX)).ravel() - 127.5)
    return np.array(vectors), paths


def page_row(what: str, folder: Path, vectors: np.ndarray, **options: object) -> Row:
    read = partial(wb.read_vectors, vectors, **options)
    reading = seconds(read)
    view = read().map()
    size = view.to_html(folder / "page.html").stat().st_size
    view.close()
    return f"Page of {COUNT:,} {what}", f"{size / 1e6:.1f} MB; read in {reading:.0f} s", "< 15 MB", size < MOST_BYTES


def digits(folder: Path) -> Iterator[Row]:
    with np.load(DATA / "mnist-test" / "mnist.npz") as mnist:
        images, table = mnist["images"], pd.DataFrame({"digit": mnist["labels"]})
    yield page_row("digits", folder, images.reshape(COUNT, -1), metadata=table, images=images)


def photos(folder: Path) -> Iterator[Row]:
    vectors, paths = photographs(folder)
    yield page_row("photographs", folder, vectors, images=paths)


ROWS = {"digits": digits, "photos": photos}
