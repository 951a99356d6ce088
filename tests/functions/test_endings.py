"""A run of the user's code is finished only when all of its work is, and its verdict is the true one."""

import os
import signal
import sys
import threading
import time

import pytest

import workbench as wb
from support import until
from workbench.jobs.supervisor import GRACE_SECONDS

pytestmark = pytest.mark.process

SAVING = f"""
import atexit, concurrent.futures, multiprocessing, pathlib, sys, time
def save():
    time.sleep({GRACE_SECONDS + 2})
    pathlib.Path(sys.argv[1]).write_text("whole")
if __name__ == "__main__":
"""
LEAVING = {
    "executor": "concurrent.futures.ThreadPoolExecutor(1).submit(save)",
    "process": "multiprocessing.Process(target=save).start(); sys.exit(0)",
    "exit handler": "atexit.register(save)",
    "idle pool": "pool = concurrent.futures.ThreadPoolExecutor(1, 'saver'); pool.submit(save).result()",
}


def test_work_that_the_code_leaves_behind_is_waited_for(tmp_path):
    def fit():
        saved = []
        threading.Timer(GRACE_SECONDS + 2, lambda: (saved.append("whole"), wb.report(loss=0.5))).start()
        return saved

    function, scripts = wb.submit(fit), {}
    for name, line in LEAVING.items():
        (script := tmp_path / f"{name}.py").write_text(f"{SAVING}    {line}\n")
        scripts[name] = wb.submit(script, tmp_path / name)
    for name, run in scripts.items():
        assert (run.wait(90).status, (tmp_path / name).read_text()) == ("finished", "whole"), name
    assert function.result() == ["whole"] and function.history["loss"].tolist() == [0.5]


def test_code_that_catches_the_interrupt_of_a_stop_is_stopped_and_keeps_its_value():
    def fit():
        if (tried := wb.checkpoint_dir() / "tried").exists():
            return "all epochs"
        try:
            tried.touch()
            wb.report()
            time.sleep(300)
        except KeyboardInterrupt:
            return "some epochs"

    run = wb.submit(fit)
    until(lambda: len(run.history))
    assert (run.stop().status, run.result()) == ("stopped", "some epochs")
    assert (run.resume().result(), run.status) == ("all epochs", "finished")


def test_a_stop_while_a_thread_is_waited_for_keeps_the_value():
    def fit():
        def save():
            while not stop.exists():
                time.sleep(0.05)
            time.sleep(2)

        stop = wb.checkpoint_dir().parent / "attempts" / "0001" / "stop"
        threading.Thread(target=save, name="saver").start()
        return 7

    run = wb.submit(fit)
    until(lambda: "waiting for its threads to end: saver" in repr(run))
    assert (run.stop().status, run.result()) == ("stopped", 7)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_signal_handler_that_raises_costs_neither_the_cause_nor_the_variables():
    """A DataLoader's does that when its child dies, which may be just after the loop has failed for the same reason."""

    class Late(Exception):
        def __str__(self):
            os.kill(os.getpid(), signal.SIGCHLD)
            time.sleep(0.05)
            return "the loader's child is gone"

    def fit():
        def complain(*_):
            raise RuntimeError("DataLoader worker is killed by signal")

        signal.signal(signal.SIGCHLD, complain)
        losses = [0.9, 0.4]  # noqa: F841
        raise Late

    run = wb.submit(fit).wait()
    assert run.diagnosis.cause == "exception" and "raised Late: the loader's child is gone" in run.diagnosis.message
    assert run.variables() == {"losses": [0.9, 0.4]}
