"""Looking inside a live run of the user's own code, and steering it."""

import os
import random
import signal
import sys
import threading
import time

import numpy as np
import pytest

import workbench as wb
from support import until
from workbench.jobs import commands, stacks
from workbench.jobs.bars import in_background

pytestmark = pytest.mark.process


def counting():
    best, lock, rng = 0.25, threading.Lock(), np.random.default_rng(0)  # noqa: F841
    count = 0
    while best:
        count += 1
        wb.report(loss=best, epochs=10**6)
        time.sleep(0.01)
    return count


def test_a_run_that_reports_is_paused_looked_at_and_changed():
    run = wb.submit(counting).pause()
    pid, count = run.pid, run.eval("count")

    assert wb.attach(run.id).status == "paused" and "resume()" in repr(run)
    assert run.wait(timeout=0.3).status == "paused" and not run.state.frozen
    assert run.eval("twice = [best * n for n in (1, 2)]\ntwice[1]") == 0.5
    assert run.eval("twice, count") == ([0.25, 0.5], count) and len(run.history) == count
    assert run.eval("rng.random()") == run.eval("rng.random()")
    assert "wb.report(loss=best" in stacks.users_line(run.stack())
    until(lambda: "GIL" not in run.stack())
    for changes, words in [({"epochs": 3}, "cannot change"), ({"lr": -1}, "above 0"), ({"lr": 0.1}, "No optimizer")]:
        with pytest.raises(wb.SpecError, match=words):
            run.resume(**changes)

    assert run.resume().status == "running" and run.pid == pid
    run.eval("best = 0")
    assert run.result() >= count
    assert run.history["seconds"].max() < run.state.report["time"] - run.state.report["started"] - 0.3
    for call in (run.pause, run.stack, lambda: run.eval("1")):
        with pytest.raises(wb.WorkbenchError, match="Only a live run"):
            call()


def test_nothing_that_an_eval_does_wrong_ends_the_run(capsys):
    run = wb.submit(counting)
    for code, kind in [("1 / 0", ZeroDivisionError), ("raise SystemExit(3)", SystemExit), ("best +", SyntaxError)]:
        with pytest.raises(kind):
            run.eval(code)
    with pytest.raises(wb.WorkbenchError, match=r"(?s)cannot come to this kernel.*_thread.lock object"):
        run.eval("lock")
    with pytest.raises(wb.WorkbenchError, match="does not delete"):
        run.eval("del best")
    assert run.eval("print('loss 123'); wb.report(loss=best)") is None
    assert "loss 123" in capsys.readouterr().out and "loss 123" not in run.log()

    for endless in ("while True: pass", "time.sleep(1000)"):
        cancelled = threading.Event()
        threading.Thread(target=lambda: (until(lambda: is_evaluating(run)), cancelled.set())).start()  # noqa: B023
        with pytest.raises(wb.WorkbenchError, match="no longer wanted"), in_background(cancelled):
            run.eval(endless)
        assert run.eval("best") == 0.25

    run.pause().stop()
    assert run.status == "stopped"
    assert "It was stopped at test_steering.py" in repr(run) and "in counting" in run.stack()


def is_evaluating(run):
    return any(run.state.attempt.commands.glob("*.taken"))


def stuck():
    import ctypes
    import multiprocessing
    import subprocess

    def nap():
        print("napping", flush=True)
        time.sleep(600)

    signal.signal(signal.SIGUSR1, lambda *_: os._exit(9))
    for method in ("fork", "spawn"):
        multiprocessing.get_context(method).Process(target=nap, daemon=True).start()
    threading.Thread(target=nap, name="mine", daemon=True).start()
    subprocess.Popen(["sleep", "600"])
    while not (wb.checkpoint_dir() / "go").exists():
        time.sleep(0.02)
    ctypes.PyDLL(None).sleep(600)
    print("woken")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can signal one thread of another process")
def test_a_stack_shows_threads_and_children_also_under_the_gil_and_after_a_kill():
    run = wb.submit(stuck)
    until(lambda: run.log().count("napping") == 3)
    until(lambda: "Thread mine:" in run.stack())
    text = run.stack()
    assert text.count("time.sleep(600)") == 3 and "sleep 600" in text and "workbench/" not in text

    (run.path / "user-checkpoints" / "go").touch()
    until(lambda: "PyDLL" in stacks.users_line(run.stack()))
    until(lambda: "holds the GIL" in run.stack())

    assert "ctypes.PyDLL(None).sleep(600)" in repr(run.stop())
    assert run.stack().count("time.sleep(600)") == 3 and "woken" not in run.log()


def test_code_with_no_steps_gives_an_error_and_goes_on(tmp_path):
    script = tmp_path / "idle.py"
    script.write_text("import time\ntime.sleep(600)\n")
    run = wb.submit(script, env={"WORKBENCH_WATCH": "0"})
    script.write_text("edited = True\nsince = True\n")

    with pytest.raises(wb.WorkbenchError, match=r"WORKBENCH_WATCH=0.*idle.py, line 2: time.sleep\(600\)"):
        run.pause()

    assert run.status == "running" and not (run.state.attempt.commands / commands.PAUSE).exists()


def fit(go_on=None):
    import torch
    from torch import nn

    torch.manual_seed(0)
    random.seed(0)
    own = torch.Generator().manual_seed(1)
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def batch():
        return torch.randn(16, 4, generator=own) * random.random()

    for step in range(12):
        if go_on and step < 8:
            time.sleep(0.06)
        loss = model(batch()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return {name: value.tolist() for name, value in model.state_dict().items()}


def test_a_run_that_was_paused_and_inspected_ends_with_the_bits_of_plain_python():
    import torch

    threads = torch.get_num_threads()  # the sums of batch norm depend on their number
    run = wb.submit(fit, go_on=True, threads=threads).pause()

    assert run.eval("step") < 11
    assert run.eval("model(batch())").shape == (16, 1)
    assert run.eval("loss").requires_grad

    assert run.resume().result() == fit()


def scheduled():
    import torch

    weights = [torch.zeros(1, requires_grad=True) for _ in range(2)]
    optimizer = torch.optim.SGD([{"params": weights[:1]}, {"params": weights[1:]}], lr=3.0)
    is_on = True
    while is_on:
        for group, rate in zip(optimizer.param_groups, (3.0, 6.0), strict=True):
            group["lr"] = rate
        optimizer.step()
        wb.report(loss=1.0, first=optimizer.param_groups[0]["lr"], second=optimizer.param_groups[1]["lr"])
        time.sleep(0.01)


def test_a_new_rate_holds_and_is_marked_and_recorded():
    run = wb.submit(scheduled).pause().resume(lr=0.01)
    rows = len(run.history)
    until(lambda: len(run.history) > rows + 3)
    with pytest.raises(wb.SpecError, match=r"pause\(\) first"):
        run.resume(lr=0.1)
    run.eval("is_on = False")

    assert run.wait().history.iloc[-1][["first", "second"]].tolist() == pytest.approx([0.01, 0.02])
    assert run.settings["lr"] == 0.01 and run.settings["lr_changes"][0].startswith("3 → 0.01")
    assert "lr 3 → 0.01" in str(run.progress.marks)


def test_a_sweep_is_paused_with_its_trials():
    def trial(rate):
        while True:
            wb.report(val_loss=rate)
            time.sleep(0.01)

    sweep = wb.sweep(trial, grid={"rate": [0.1]}, minimize="val_loss")
    until(lambda: sweep.runs)

    assert sweep.pause().status == "paused" and sweep.leaderboard["status"].tolist() == ["paused"]
    assert "in trial" in sweep.stack() and sweep.runs[0].eval("rate") == 0.1
    with pytest.raises(wb.WorkbenchError, match="one of"):
        sweep.eval("rate")
    assert sweep.resume().status == sweep.runs[0].status == "running"
    assert sweep.pause().stop().runs[0].status == "stopped"


def test_a_cell_is_steered_from_another_process(kernel):
    kernel.run("import time\ndef wait_for(flag):\n    wb.report(loss=1.0)\n    time.sleep(0.01)")
    seen = {}

    def steer():
        until(lambda: len(wb.runs()))
        run = wb.runs()[0]
        try:
            seen["stack"] = run.pause().stack()
            run.eval("limit = 0")
        finally:
            run.resume()

    thread = threading.Thread(target=steer)
    thread.start()
    kernel.run("%%worker\nlimit = 1\nwhile limit:\n    wait_for(limit)")
    thread.join()

    assert "wait_for(limit)" in seen["stack"] and '"<notebook cell>", line 3, in wait_for' in seen["stack"]
    kernel.run("assert limit == 0")
