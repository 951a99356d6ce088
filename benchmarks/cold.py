"""A newcomer's first minutes, with nothing compiled. Plain umap-learn takes minutes, so each row is measured once."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import workbench as wb
from maps import kept_neighbors
from measuring import Row, at_least

POINTS = 5000
FIRST_MODEL = "import workbench as wb; wb.train(wb.datasets.wordnet(), wb.Embedding(epochs=2)).result()"
OUR_MAP = """
import numpy as np, workbench as wb
view = wb.read_vectors("../vectors.npy").map()
shown = view._final()
np.save("../ours.npy", shown.rows(np.arange(len(shown.places))).astype({"name": int}).sort_values("name")[["x", "y"]])
"""
PLAIN_MAP = """
import numpy as np, umap
np.save("../plain.npy", umap.UMAP(metric="cosine").fit_transform(np.load("../vectors.npy")))
"""
# An older model than any that Binder has, so that code which is made for it runs here.
OTHER_PROCESSOR = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}


def first_time(folder: Path, *command: object, cache: Path | None = None, **more: str) -> float:
    """The seconds that a command takes in an empty home, and with an empty cache unless one is given."""
    with tempfile.TemporaryDirectory(dir=folder) as place:
        own = {"WORKBENCH_HOME": f"{place}/home", "NUMBA_CACHE_DIR": str(cache or f"{place}/compiled"), **more}
        environment = {**os.environ, **own}
        started = time.perf_counter()
        done = subprocess.run(list(map(str, command)), cwd=place, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return time.perf_counter() - started


def first_model(folder: Path) -> Iterator[Row]:
    took = first_time(folder, sys.executable, "-c", FIRST_MODEL)
    yield "a first model of WordNet, with its import", f"{took:.1f} s", "", True


def first_map(folder: Path) -> Iterator[Row]:
    vectors = wb.train(wb.datasets.wordnet(), wb.Embedding(epochs=2, seed=0)).result().vectors().to_numpy()[:POINTS]
    np.save(folder / "vectors.npy", vectors := vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    ours = first_time(folder, sys.executable, "-c", OUR_MAP, cache=(image := folder / "image"))
    theirs = first_time(folder, sys.executable, "-c", PLAIN_MAP)
    yield at_least(f"a first UMAP of {POINTS:,} points, with their import, against plain umap-learn", ours, theirs, 5)
    kept, plain = (kept_neighbors(vectors, np.load(folder / f"{name}.npy")) for name in ("ours", "plain"))
    yield "true neighbours kept", f"{kept:.1%} against {plain:.1%}", "as many", kept >= plain

    both = sys.executable, "-c", f"{OUR_MAP}\n{FIRST_MODEL}"
    first_time(folder, *both, cache=image)
    here, elsewhere = (first_time(folder, *both, cache=image, **more) for more in ({}, OTHER_PROCESSOR))
    figure = f"{elsewhere - here:.1f} s more ({elsewhere:.1f} s against {here:.1f} s)"
    yield "that map and a model, with code compiled on another processor", figure, "< 15 s more", elsewhere < here + 15


def demo(folder: Path) -> Iterator[Row]:
    took = first_time(folder, sys.executable, "-m", "workbench", "demo")
    yield "`make demo` after pip", f"{took:.0f} s", "", True


ROWS = {"model": first_model, "map": first_map, "demo": demo}
