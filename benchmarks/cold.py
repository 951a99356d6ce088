"""A newcomer's first minutes, with nothing compiled: against plain umap-learn, and against the first release.

The peers take minutes, so the map and the demo are measured once. The release is taken from this clone's history.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import workbench as wb
from maps import kept_neighbors
from measuring import Row, alternately, at_least

ROOT, RELEASE, POINTS = Path(__file__).parents[1], "88c0175", 5000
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


def first_time(folder: Path, *command: object, code: Path = ROOT, cache: Path | None = None, **more: str) -> float:
    """The seconds that a command takes in an empty home, and with an empty cache unless one is given."""
    with tempfile.TemporaryDirectory(dir=folder) as place:
        Path(place, ".venv").mkdir()
        own = {"WORKBENCH_HOME": f"{place}/home", "NUMBA_CACHE_DIR": str(cache or f"{place}/compiled"), **more}
        environment = {**os.environ, **own, "PYTHONPATH": os.pathsep.join(map(str, (code, code / "widgets")))}
        started = time.perf_counter()
        done = subprocess.run(list(map(str, command)), cwd=place, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return time.perf_counter() - started


def release(folder: Path) -> Path:
    if not (code := folder / "release").exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(code, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", code / "workbench", code / "widgets"], check=True)
    return code


def first_model(folder: Path) -> Iterator[Row]:
    theirs, ours = alternately(
        lambda: first_time(folder, sys.executable, "-c", FIRST_MODEL, code=release(folder)),
        lambda: first_time(folder, sys.executable, "-c", FIRST_MODEL),
    )
    yield at_least("a first model of WordNet, with its import, against the release", ours, theirs, 2)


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
    def make(code: Path) -> float:
        installed = "--assume-old=.venv/.installed", f"BIN={Path(sys.executable).parent}"
        return first_time(folder, "make", "-f", code / "Makefile", *installed, "demo", code=code)

    yield at_least("`make demo` after pip, against the release", make(ROOT), make(release(folder)), 3)


ROWS = {"model": first_model, "map": first_map, "demo": demo}
