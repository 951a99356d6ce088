"""A map has one job, which runs only while somebody wants the map."""

import json
import os
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import workbench as wb
from support import until
from workbench.jobs import processes
from workbench.jobs.job import Job
from workbench.maps import map_source, projection
from workbench.maps.model_map import ModelMap
from workbench.maps.run_map import RunMap
from workbench.store import locking

pytestmark = pytest.mark.process

# A job that waits until it is stopped, in place of UMAP's minutes of work.
STALLING = """
import sys, time
if "workbench.worker" in sys.orig_argv:
    from importlib.abc import MetaPathFinder
    class Stall(MetaPathFinder):
        def find_spec(self, name, *_):
            while name.endswith(".maps.worker.umap_loading"):
                open({mark!r}, "a").close()
                time.sleep(0.1)
    sys.meta_path.insert(0, Stall())
"""


@pytest.fixture
def stalled(tmp_path, monkeypatch):
    """Jobs stall where they would load UMAP. This gives a file that exists once one has got there."""
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(STALLING.format(mark=str(mark := tmp_path / "stalled")))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])))
    return mark


@pytest.fixture
def unmapped(home):
    return wb.read_vectors(np.random.default_rng(0).random((40, 4)))


def projections(home):
    jobs = (Job(path.parent) for path in home.glob("jobs/*/job.json"))
    return [job for job in jobs if "projection" in job.manifest["name"]]


def worker_of(job):
    return processes.find(until(lambda: job.state().report.get("worker")))


def test_views_of_a_map_share_one_job_at_normal_priority_until_the_last_is_gone(
    home, unmapped, stalled, closing, monkeypatch
):
    monkeypatch.setattr(map_source, "UNWATCHED_SECONDS", 0)
    *views, last = (closing(unmapped.map()) for _ in range(4))
    (job,) = projections(home)
    worker = worker_of(job)
    until(stalled.exists)
    assert worker.nice() == psutil.Process().nice()
    for view in views:
        view.close()
    assert processes.is_running(worker)

    last._view_count = 1  # a browser shows it, and then its cell is cleared
    assert last.is_watched
    last._view_count = 0
    until(lambda: not processes.is_running(worker) and not last.refresh())
    assert not projections(home)

    last._view_count = 1
    until(lambda: last.refresh() and projections(home))


def test_no_job_starts_while_that_of_another_kernel_has_the_map(home, unmapped):
    source = ModelMap(unmapped, None, None)
    with locking.locked(source.folder.lock, 0):
        source.keep_projecting()
        assert source.is_busy and not projections(home)
    until(lambda: source.keep_projecting() or projections(home))
    source.release()
    assert not projections(home)


def test_a_maps_job_ends_with_a_killed_kernel(home, unmapped, stalled):
    program = (
        "import sys, numpy as np, workbench as wb; from workbench.maps.model_map import ModelMap;"
        "source = ModelMap(wb.read_vectors(np.random.default_rng(0).random((40, 4))), None, None);"
        "source.keep_projecting(); print(flush=True); sys.stdin.read()"
    )
    with psutil.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1) as kernel:
        kernel.stdout.readline()
        (job,) = projections(home)
        worker = worker_of(job)
        kernel.kill()
    assert job.wait(90).status == "stopped" and not processes.is_running(worker)


def test_a_figure_is_never_a_pca_in_place_of_a_umap_that_failed(home, unmapped, stalled, closing, monkeypatch):
    view = closing(unmapped.map())
    until(lambda: view._plot.shown)
    keep = projection.Projection.keep

    def keep_and_kill(self, watcher, *more, **options):
        keep(self, watcher, *more, **options)
        if self.job and watcher is not view._source._watcher and (worker := worker_of(self.job)):
            processes.kill([worker])

    monkeypatch.setattr(projection.Projection, "keep", keep_and_kill)
    with pytest.raises(wb.WorkbenchError, match=r"no UMAP.*Call this again"):
        view.figure()
    assert not view.refresh() and not projections(home)


@pytest.mark.skipif(sys.platform == "win32", reason="it reads niceness")
def test_a_starved_projector_gives_way_to_one_of_normal_priority_once_the_run_is_over(home, stalled, monkeypatch):
    monkeypatch.setattr(projection, "STARVED_SECONDS", 0.5)
    source = RunMap(wb.submit(lambda: wb.report_vectors(np.random.default_rng(0).random((40, 4)))).wait())
    run = SimpleNamespace(is_live=True)
    monkeypatch.setattr(source, "is_growing", lambda: run.is_live)

    def stalled_worker():
        until(lambda: source.keep_projecting() or stalled.exists())
        return worker_of(source._projection.job)

    yielding = stalled_worker()
    assert yielding.nice() > psutil.Process().nice()
    run.is_live = False
    until(lambda: source.keep_projecting() or not processes.is_running(yielding))
    stalled.unlink()
    assert stalled_worker().nice() == psutil.Process().nice()
    source.release()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it counts file descriptors")
def test_fifty_maps_that_nobody_closed_cost_the_kernel_no_more_than_five(kernel):
    kernel.run("""
import gc, json, threading, time
import numpy as np, pandas as pd, psutil, workbench as wb

texts = [np.random.default_rng(row).bytes(150).hex() for row in range(3000)]
model = wb.read_vectors(np.ones((3000, 2)), metadata=pd.DataFrame({"text": texts}), names=False)
model.map().figure()

def census_after(count):
    for _ in range(count):
        display(model.map())
    deadline = time.monotonic() + 60
    while any(thread.name == "workbench-view" for thread in threading.enumerate()) and time.monotonic() < deadline:
        time.sleep(0.2)
    gc.collect()
    process = psutil.Process()
    print(json.dumps([process.num_threads(), process.num_fds(), process.memory_info().rss]))
""")
    (threads, files, memory), later = (json.loads(kernel.run(f"census_after({count})", 600)) for count in (5, 45))
    assert later[0] <= threads and later[1] <= files
    assert later[2] - memory < 45 * 2**20
