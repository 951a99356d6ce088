"""A view has a thread only while what it shows is changing, and still hears of any later change."""

import subprocess
import sys
import time

import pytest

import workbench as wb
from kernel_messages import SLOW_RUN, assert_a_dashboard_updates, wait_for_html
from support import Kernel, until
from workbench_widgets.core.live_view import _all_views_in

pytestmark = pytest.mark.process

CENSUS = """
import gc, threading, time, psutil

def census():
    while any(thread.name == "workbench-view" for thread in threading.enumerate()):
        time.sleep(0.1)
    time.sleep(11)  # every 10 s, ipykernel closes the sockets of threads that have ended
    return threading.active_count(), psutil.Process().num_fds()
"""


def rests(view):
    return not any(part._thread for part in _all_views_in(view))


def test_a_dashboard_rests_after_its_run_and_wakes_on_a_resume_a_new_name_and_a_deletion(graph, closing):
    run = wb.train(graph, wb.Embedding(dim=4, epochs=2), threads=1)
    view = closing(wb.widgets.Dashboard(run))
    view._map.close()  # its UMAP would take longer than all the rest
    until(lambda: run.state.is_over and rests(view))
    assert "2 of 2" in view._status.value and len(view._curves._charts.shown[0].lines[0].x) == 2

    subprocess.run(
        [sys.executable, "-c", f"import workbench as wb; wb.attach({run.id!r}).resume(epochs=4)"], check=True
    )
    until(lambda: "4 of 4" in view._status.value and run.state.is_over and rests(view))
    assert "finished" in view._heading.value and len(view._curves._charts.shown[0].lines[0].x) == 4
    run.name = "renamed"
    until(lambda: "renamed" in view._heading.value and rests(view))
    run.delete()
    until(lambda: "deleted" in view._heading.value and rests(view))


def test_a_resting_list_of_runs_shows_a_new_run_to_its_end(home, closing):
    view = closing(wb.widgets.RunBrowser())
    until(lambda: rests(view))
    run = wb.submit(time.sleep, 2)
    until(lambda: run.id in view._rows and view._rows[run.id].cells.get("status") == "finished" and rests(view))


def test_a_heading_says_running_once(closing):
    run = wb.submit(time.sleep, 600)
    view = closing(wb.widgets.Dashboard(run))
    until(lambda: run.progress.phase == "running")
    view.follow()
    assert view._heading.value.count(">running<") == 1


def test_a_dashboard_updates_from_an_idle_kernel(kernel):
    assert_a_dashboard_updates(kernel.client)


@pytest.mark.slow
def test_under_ipykernel_7_0_a_view_says_that_it_cannot_update(home, tmp_path, monkeypatch):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "older"]
    subprocess.run([*install, "ipykernel==7.0.1", "nest-asyncio"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "older"), prepend=":")
    kernel = Kernel(tmp_path)
    try:
        kernel.client.execute(SLOW_RUN)
        wait_for_html(kernel.client, "ipykernel&gt;=7.4")
        kernel.client.execute("display(run.wait())")
        wait_for_html(kernel.client, "badge finished")
    finally:
        kernel.close()


@pytest.mark.skipif(sys.platform == "win32", reason="counts file descriptors")
@pytest.mark.parametrize(
    ("few", "cells", "maps"), [(1, 4, 0), pytest.param(5, 300, 50, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])]
)
def test_many_cells_and_maps_leave_no_more_threads_or_files_than_a_few(kernel, few, cells, maps):
    def work(cell_count, map_count):
        for _ in range(cell_count):
            kernel.run("%%worker -o x\nx = 1\nprint('loss 0.5')")
        for _ in range(map_count):
            kernel.run("model.map()")
        return [int(count) for count in kernel.run("print(*census())", timeout=600).split()]

    kernel.run(CENSUS)
    if maps:
        kernel.run("import numpy as np; model = wb.read_vectors(np.random.default_rng(0).normal(size=(500, 8)))")
    threads, files = work(few, min(few, maps))
    later_threads, later_files = work(cells, maps)
    assert later_threads <= threads and later_files <= files
    used = kernel.run("start = time.process_time(); time.sleep(3); print(time.process_time() - start)")
    assert float(used) < 0.06
