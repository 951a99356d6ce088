"""A frozen process, a copied home, a skewed clock and a full disk each read as what they are."""

import json
import os
import re
import shutil
import signal
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import workbench as wb
from support import in_private_mounts, until
from workbench.store.files import write_json

pytestmark = pytest.mark.process

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def sleeping():
    run = wb.submit(lambda: (wb.report(), time.sleep(300)))
    until(lambda: len(run.history))
    return run


def test_a_copy_of_a_running_run_says_so_and_cannot_end_the_original(home, tmp_path, monkeypatch):
    run = sleeping()
    shutil.copytree(home, tmp_path / "copy", ignore=shutil.ignore_patterns(".*.partial"))
    with monkeypatch.context() as patch:
        patch.setenv("WORKBENCH_HOME", str(tmp_path / "copy"))
        copy = wb.attach(run.id)
        assert copy.status == "failed" and f"a copy, made while the run in {run.path} was going" in repr(copy)
        copy.stop().delete()
    assert run.wait(1).status == "running" and run.stop().status == "stopped"


@posix_only
def test_a_frozen_worker_is_woken():
    run = sleeping()
    worker = psutil.Process(run.pid)
    worker.suspend()
    until(lambda: worker.status() == "stopped")
    until(lambda: worker.status() != "stopped", timeout=20)
    assert run.status == "running"


@posix_only
def test_a_frozen_supervisor_is_woken_and_the_cap_holds():
    def hog():
        os.kill(os.getppid(), signal.SIGSTOP)
        taken = b"x" * 400 * 2**20
        time.sleep(300)
        return len(taken)

    assert wb.submit(hog, memory="200MB").wait(20).diagnosis.cause == "out_of_memory"


@posix_only
def test_a_run_that_is_frozen_whole_says_so_and_its_remedy_wakes_it():
    run = sleeping()
    worker = psutil.Process(run.pid)
    supervisor = worker.parent()
    for process in (supervisor, worker):
        process.suspend()
    until(lambda: f"its supervisor (process {supervisor.pid}) is frozen" in repr(run), timeout=20)
    eval(re.search(r"wb\.attach\S+\)", repr(run))[0])
    until(lambda: "stopped" not in (supervisor.status(), worker.status()) and "frozen" not in repr(run), timeout=20)


@pytest.mark.parametrize("skew", [-300, 300])
def test_a_heartbeat_from_a_host_with_another_clock_counts_while_it_goes_on(skew, monkeypatch):
    run, is_done = sleeping(), threading.Event()
    attempt = run.state.attempt
    psutil.Process(run.pid).parent().kill()
    until(lambda: run.status == "failed")
    write_json(attempt.launch, {**json.loads(attempt.launch.read_text()), "host": "elsewhere"})
    status = json.loads(attempt.status.read_text())

    def beat():
        skewed_time = time.time() + skew
        write_json(attempt.status, {**status, "time": skewed_time})
        os.utime(attempt.status, (skewed_time, skewed_time))

    def go_on():
        while not is_done.wait(0.3):
            beat()

    beat()
    fake_supervisor = threading.Thread(target=go_on)
    fake_supervisor.start()
    try:
        assert run.wait(1).status == "running"
    finally:
        is_done.set()
        fake_supervisor.join()
    monkeypatch.setattr("workbench.jobs.liveness.SILENCE_SECONDS", 1)
    assert run.wait(20).diagnosis.cause == "lost"


FILL = """
import os, numpy as np, workbench as wb
from support import *
home = Path(os.environ["WORKBENCH_HOME"])
def leave_free(size):
    ballast = home.parent / "ballast"
    ballast.unlink(missing_ok=True)
    ballast.write_bytes(bytes(psutil.disk_usage(home.parent).free - size))
"""


def test_a_nearly_full_disk_is_the_cause_and_stays_so(tmp_path):
    script = """
os.chdir(home.parent)  # with no modules of the user's in reach, a run has none to copy
sys.path[:] = [entry for entry in sys.path if entry != str(ROOT / "tests")]
wb.submit(int).wait()
runs = []
for kilobytes in (20, 24, 32, 144):  # the least is just what the kernel writes for a new run
    leave_free(kilobytes * 1024)
    runs.append(wb.submit(int).wait())
leave_free(900 * 1024)
runs.append(wb.submit(lambda: 1 / 0).wait())
(home.parent / "ballast").unlink()
print(*(run.diagnosis.cause for run in runs), runs[0].resume().result())
"""
    output = in_private_mounts({tmp_path: "4m"}, FILL + script, WORKBENCH_HOME=str(tmp_path / "home"))
    assert output.split() == [*["disk_full"] * 4, "exception", "0"]


@pytest.mark.slow
def test_with_a_full_or_read_only_home_models_and_arrays_still_reach_another_disk(tmp_path):
    script = """
from damaging import make_run
from workbench.jobs import queries
other = Path(os.environ["TMPDIR"])
runs = [make_run(family, "finished", other) for family in ("embedding", "gnn")]
def rescue(name, run):
    queries.worker.close()
    model = wb.attach(run.id).result()
    saved = wb.load(wb.save(other / f"{name}.h5", {"x": np.arange(9)}))["x"][-1]
    print(saved, len(model.vectors()), (model.export(other / name) / "model.json").exists())
for free in (100 * 1024, 0):
    leave_free(free)
    rescue(f"full-{free}", runs[not free])
(home.parent / "ballast").unlink()
subprocess.run(["mount", "-o", "remount,ro,bind", home.parent], check=True)
rescue("read-only", runs[0])
"""
    for name in ("small", "other"):
        (tmp_path / name).mkdir()
    places = {"WORKBENCH_HOME": str(tmp_path / "small/home"), "TMPDIR": str(tmp_path / "other")}
    assert in_private_mounts({tmp_path / "small": "16m"}, FILL + script, **places).split() == ["8", "120", "True"] * 3


@posix_only
def test_a_kill_while_the_result_is_written_leaves_nothing_behind():
    class Fatal:
        def __reduce__(self):
            os.kill(os.getpid(), signal.SIGKILL)

    run = wb.submit(lambda: [np.ones(1_000_000), Fatal()]).wait()
    assert run.diagnosis.cause == "killed" and list(run.path.rglob("*.partial")) == []


def test_the_remedy_for_memory_works_as_printed_however_much_is_needed():
    hog = wb.submit(lambda: len(b"x" * 900 * 2**20), memory="100MB").wait()
    assert eval(re.search(r"call (\S+\.resume\(.*?\))", hog.diagnosis.message)[1], {"wb": wb}).result() == 900 * 2**20


def test_a_cap_larger_than_the_machine_is_warned_of_and_the_run_goes_ahead(graph):
    starts = [
        lambda: wb.submit(abs, -1, memory="10000GB"),
        lambda: wb.train(graph, wb.Embedding(dim=4, epochs=1), memory="10000GB"),
        lambda: wb.sweep(lambda x: x, grid={"x": [1]}, minimize="result", memory="10000GB"),
    ]
    for start in starts:
        with pytest.warns(UserWarning, match="memory= allows .*, and this machine has"):
            run = start()
        assert run.wait(60).status == "finished"
