"""A machine on which nothing has been compiled, or on which it was compiled for another CPU."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from support import blobs, clustered_edges, until
from workbench.jobs.events import history_events
from workbench.store.home import compiled_code_folder
from workbench.widgets import EmbeddingMap

pytestmark = pytest.mark.cold

COUNTING = """
import json, sys
import numpy as np
from numba.core import event

from workbench.maps.worker.layout import lay_out
from workbench.maps.worker.umap_loading import load_umap

def compiled(action):
    with event.install_recorder("numba:compile") as recorder:
        action()
    functions = [happened.data["dispatcher"].py_func for _, happened in recorder.buffer if happened.is_start]
    return sorted({f.__name__ for f in functions if f.__module__.startswith(("umap", "pynndescent"))})
"""


def python(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", COUNTING + script], env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def was_compiled(run):
    return {event["compiling"].get("what") for event in history_events(run._job.folder, ("compiling",))} - {None}


def test_a_cold_run_says_what_it_compiles_and_equals_a_warm_one_to_the_bit(graph, tmp_path, monkeypatch):
    cache = tmp_path / "compiled"
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cache))

    def train():
        return wb.train(graph, wb.Embedding(dim=70, epochs=2, seed=3), threads=1, device="cpu").wait()

    cold = train()
    files = set(cache.iterdir())
    warm = train()
    assert set(cache.iterdir()) == files  # a new fingerprint would have added one
    for file in cache.iterdir():
        file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    repaired = train()
    both = {"the training step", "the ranking"}
    assert [was_compiled(run) for run in (cold, warm, repaired)] == [both, set(), both]
    assert cold.result().vectors().equals(warm.result().vectors())
    assert cold.result().vectors().equals(repaired.result().vectors())
    assert cold.peak_memory < cold._job.request()["params"]["estimate"]
    assert not cold.progress.compiling


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "compiled"))
    run = wb.train(wb.read_edges(clustered_edges()), wb.Embedding(dim=8, epochs=1)).wait()
    assert run.status == "finished", run.diagnosis


def test_importing_umap_compiles_next_to_nothing_and_declared_signatures_still_hold(tmp_path):
    script = """
at_import = compiled(load_umap)
from umap.utils import tau_rand_int
state = np.array([2**31 - 5, 2**30 + 7, 2**29 + 3], np.int64)
print(json.dumps([at_import, min(tau_rand_int(state) for _ in range(50))]))
"""
    at_import, lowest = python(script, NUMBA_CACHE_DIR=str(tmp_path))
    assert len(at_import) <= 2, at_import
    assert lowest < 0  # only its signature makes this an int32


def test_a_layout_keeps_neighbours_and_its_code_serves_the_next_process_on_another_cpu():
    script = """
from workbench.models.frames.geometry import align, pca
from workbench.maps.worker.layout import nearest

rng, layouts = np.random.default_rng(0), []
points = np.sin(rng.random((5000, 2)) @ rng.normal(0, 6, (2, 30))).astype(np.float32)  # a crumpled sheet
names = compiled(lambda: layouts.append(lay_out(points, align(pca(points)), is_layout=False)))
pairs = zip(nearest(points, points, 16)[0].tolist(), nearest(layouts[0], layouts[0], 16)[0].tolist())
print(json.dumps([names, np.mean([len(set(true) & set(shown)) / 16 for true, shown in pairs])]))
"""
    cache = {"NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR") or compiled_code_folder()}
    _, kept = python(script, **cache)
    assert kept > 0.7
    assert python(script, **cache, NUMBA_CPU_NAME="znver2", NUMBA_CPU_FEATURES="+avx")[0] == []


def test_a_map_says_that_umap_is_being_compiled(home, tmp_path, monkeypatch, closing):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "compiled"))
    view = closing(EmbeddingMap(wb.read_vectors(blobs()[0])))
    until(lambda: "compiling UMAP, which this machine does once (" in view._plot.note)
    assert view._plot.shown.caption.startswith("PCA")


@pytest.mark.slow
def test_the_first_map_of_many_points_compiles_no_more_pieces_than_its_progress_counts(tmp_path):
    script = """
from workbench.jit import progress

shares = []
progress.listeners.append(lambda what, share: shares.append(share))
points = np.random.default_rng(0).random((5000, 8), np.float32)
lay_out(points, points[:, :2], is_layout=False)
print(json.dumps([share for share in shares if share]))
"""
    shares = python(script, NUMBA_CACHE_DIR=str(tmp_path))
    assert np.all(np.diff(shares) > 0) and 0.4 < shares[-1] < 1
