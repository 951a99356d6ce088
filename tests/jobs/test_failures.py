"""Real deaths of real processes."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import workbench as wb
from support import FOREVER, clustered_edges, in_private_mounts, processes_in, saved_epoch, until
from workbench.jobs import limits

pytestmark = pytest.mark.process

PRELUDE = """
import ctypes, os, signal, subprocess, sys, time
def job():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    wb.report(loss=1.0, child=child.pid)
    {}
"""
DEATHS = {
    "exception": ("1 / 0", "exception", ["ZeroDivisionError", "1 / 0", "in job"]),
    "exit": ("os._exit(3)", "crashed", ["code 3", "unknown"]),
    "segfault": ("ctypes.string_at(0)", "crashed", ["SIGSEGV", "in job"]),
    "abort": ("os.abort()", "crashed", ["SIGABRT", "in job"]),
    "killed": ("os.kill(os.getpid(), signal.SIGKILL)", "killed", ["SIGKILL", "unknown"]),
    "supervisor killed": (
        "os.kill(os.getppid(), signal.SIGKILL); ctypes.PyDLL(None).sleep(300)",
        "lost",
        ["supervisor"],
    ),
    "slow hog": (
        "[(b'x' * 2**23, time.sleep(0.02)) for _ in range(200)]",
        "out_of_memory",
        ["cap is 300 MB", "memory="],
    ),
    "sudden hog": ("b'x' * 2**31", "out_of_memory", ["cap is 300 MB"]),
    "hog in a child": ("subprocess.run([sys.executable, '-c', 'b\"x\" * 2**31'])", "out_of_memory", ["cap is 300 MB"]),
    "absurd allocation": ("bytearray(2**60)", "out_of_memory", ["MemoryError"]),
    "full disk": (
        "import atexit; atexit.register(ctypes.string_at, 0); open('/dev/full', 'wb', 0).write(b'x')",
        "disk_full",
        ["Free some space"],
    ),
    "nan": ("wb.report(loss=float('nan')); time.sleep(300)", "diverged", ["nan"]),
}


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


@pytest.mark.spine
def test_each_death_is_diagnosed_and_spares_the_kernel(kernel, home):
    kernel.run("precious = list(range(1000))")
    for name, (code, cause, words) in DEATHS.items():
        kernel.run(PRELUDE.format(code) + f"run = wb.submit(job, memory='300MB', name={name!r})")
        assert (
            kernel.run("print(run.wait(60).status, run.diagnosis.cause, sum(precious))") == f"failed {cause} 499500"
        ), name
        run = wb.attach(name)
        assert all(word in run.diagnosis.message for word in [*words, "kept"]), run.diagnosis
        with pytest.raises(wb.RunFailed):
            run.result()
        until(lambda run=run: is_gone(run.history["child"][0]) and not processes_in(home), timeout=5)
    assert wb.attach("sudden hog").peak_memory < 600 * 2**20

    kernel.run(PRELUDE.format("signal.signal(signal.SIGINT, signal.SIG_IGN); wb.report(); time.sleep(300)"))
    kernel.run("run = wb.submit(job, name='deaf')")
    until(lambda: len(wb.attach("deaf").history) == 2)
    assert kernel.run("print(run.stop().status, run.diagnosis, sum(precious))") == "stopped None 499500"
    until(lambda: is_gone(wb.attach("deaf").history["child"][0]) and not processes_in(home), timeout=5)


def test_a_really_full_disk_is_the_cause_even_if_a_segfault_follows(tmp_path):
    script = """
import ctypes, os, numpy as np, workbench as wb
from support import *
def fill():
    try:
        (wb.checkpoint_dir() / "big").write_bytes(bytes(2**27))
    except OSError:
        ctypes.string_at(0)
run = wb.submit(fill).wait()
print(run.diagnosis.cause)
run.delete()

run = wb.train(wb.read_edges(clustered_edges()), wb.Embedding(dim=8, epochs=FOREVER))
until(lambda: saved_epoch(run))
ballast = run.path.parent.parent / "ballast"
with open(ballast, "wb", 0) as file:
    while run.status == "running":
        try:
            file.write(bytes(4096))
        except OSError:
            if processes_in(run.path) and len(processes_in(run.path)) < 2:
                break
print(run.wait().diagnosis.cause, "is saved" in run.diagnosis.message)
ballast.unlink()
print(run.resume(epochs=saved_epoch(run) + 1).wait().status)
try:
    wb.save(ballast, {"x": np.zeros(2**24)})
except wb.WorkbenchError as error:
    print("Free some space" in str(error))
"""
    output = in_private_mounts({tmp_path: "32m"}, script, WORKBENCH_HOME=str(tmp_path / "home"))
    assert output.split() == ["disk_full", "disk_full", "True", "finished", "True"]


@pytest.mark.parametrize(
    "kills", [pytest.param(1, marks=pytest.mark.spine), 4, pytest.param(50, marks=pytest.mark.slow)]
)
def test_kills_at_random_moments_lose_no_checkpoint_and_change_no_bit(kills):
    graph, rng = wb.read_edges(clustered_edges(400, 4000), partitions=4), random.Random(0)
    spec = wb.Embedding(dim=32, epochs=FOREVER, seed=7, batch_negatives=20, uniform_negatives=20)
    run, committed = wb.train(graph, spec, threads=1), 0
    for kill in range(kills):
        until(lambda committed=committed: saved_epoch(run) > committed)
        worker = psutil.Process(run.pid)
        victim = worker.parent() if kill % 4 == 3 else worker
        time.sleep(rng.uniform(0, 0.15))
        while kill % 2 == 0 and not any(run.path.glob("checkpoints/.*.partial/model.json")):
            pass  # aim at a checkpoint that is being written
        committed = saved_epoch(run)
        victim.kill()
        assert run.wait(30).diagnosis.cause == ("killed" if victim is worker else "lost")
        assert saved_epoch(run) >= committed
        committed = saved_epoch(run)
        run.resume(epochs=FOREVER if kill + 1 < kills else committed + 3)
    assert run.wait().status == "finished"
    calm = wb.train(graph, wb.Embedding(**{**vars(spec), "epochs": committed + 3}), threads=1).wait()
    assert run.history.drop(columns="seconds").equals(calm.history.drop(columns="seconds"))
    last = [r._checkpoints.path(committed + 3) / "vectors.npy" for r in (run, calm)]
    assert last[0].read_bytes() == last[1].read_bytes()
    assert run.result().vectors().equals(calm.result().vectors())
    assert len(list(run.path.glob("checkpoints/*/"))) <= 2


def test_handles_that_resume_at_once_start_one_worker():
    def count():
        with (wb.checkpoint_dir() / "starts").open("a") as file:
            file.write("x")
        wb.report()
        time.sleep(300)

    run = wb.submit(count)
    until(lambda: len(run.history))
    handles = [wb.attach(run.stop().id) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda handle: handle.resume(), handles))
    until(lambda: len(run.history) == 2)
    assert len(processes_in(run.path)) == 2
    assert (run.stop().path / "user-checkpoints" / "starts").read_text() == "xx"


def test_runs_that_do_not_fit_together_queue_and_tasks_do_not(home, tmp_path):
    most = int(0.6 * limits.memory().available)
    first = wb.submit(time.sleep, 300, memory=most)
    until(lambda: first.status == "running")
    second, third = wb.submit(abs, -1, memory=most), wb.submit(abs, -2, memory=most)
    wb.save(tmp_path / "a.h5", {"x": 1})
    assert wb.load(tmp_path / "a.h5") == {"x": 1}
    assert (second.status, second.pid, third.stop().status) == ("queued", None, "stopped")
    first.stop()
    assert second.result() == 1
