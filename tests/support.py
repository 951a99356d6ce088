"""Helpers that many tests share."""

import doctest
import inspect
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("WORKBENCH_TEST_DATA") or ROOT.parent / "shared" / "data")
FOREVER = 1_000_000  # epochs
HOSTILE = '<img src=x onerror="window.hacked=1">'
KERNEL_SIDE = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); import kernel_side"
STARTS_A_RUN = re.compile(r"\bwb\.(train|submit|sweep)\(|%%worker")
TOPICS = ["birds", "music", "rivers", "tools"]


def missing(reason):
    """Skip for want of something that CI must have."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def data(name):
    if not (DATA / name).exists():
        missing(f"needs {name} in the test data folder; set WORKBENCH_TEST_DATA")
    return DATA / name


def read_splits(name, **options):
    import workbench as wb

    train, valid, test = (next(data(name).glob(f"{split}.tsv*")) for split in ("train", "valid", "test"))
    return wb.read_edges(train, valid=valid, test=test, **options)


def until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.03)
    return value


def saved_epoch(run):
    return run._checkpoints.pointer().get("latest", 0)


def clustered_edges(entities=120, edges=3000, prefix="n", seed=0):
    """Four clusters: `near` stays within one, and `next` leads to the following one."""
    rng = np.random.default_rng(seed)
    heads, steps = rng.integers(entities, size=edges), rng.integers(2, size=edges)
    tails = rng.integers(entities // 4, size=edges) * 4 + (heads + steps) % 4
    rows = ((f"{prefix}{h}", ("near", "next")[s], f"{prefix}{t}") for h, s, t in zip(heads, steps, tails, strict=True))
    return list(dict.fromkeys(rows))


def blobs(count=400):
    """Vectors in four far groups, and a table of their names, their group's `topic` and a number that follows it."""
    rng, groups = np.random.default_rng(0), np.arange(count) % len(TOPICS)
    table = {
        "name": [f"p{n}" for n in range(count)],
        "topic": np.array(TOPICS)[groups],
        "size": groups + rng.random(count),
    }
    return 9 * np.eye(16)[groups] + rng.normal(size=(count, 16)), pd.DataFrame(table)


def processes_in(folder):
    """Supervisors and workers of the jobs under a folder."""
    found = psutil.process_iter(["cmdline", "status"])
    return [
        p
        for p in found
        if p.info["status"] != "zombie"
        and "workbench." in (line := " ".join(p.info["cmdline"] or []))
        and str(folder) in line
    ]


def end_jobs(home):
    for process in processes_in(home):
        with suppress(psutil.Error):
            process.kill()


def in_private_mounts(mounts, script, **environment):
    """Run Python with small file systems, {folder: size}, that no other process sees."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if (
        sys.platform != "linux"
        or subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", "/dev/shm"], capture_output=True).returncode
    ):
        pytest.skip("cannot make a private mount namespace here")
    mounting = "".join(f"mount -t tmpfs -o size={size} none '{folder}' && " for folder, size in mounts.items())
    command = [*unshare, "sh", "-c", mounting + 'exec "$0" -c "$1"', sys.executable, script]
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": f"{ROOT}/tests:{ROOT}", **environment}
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


class Kernel:
    """A real IPython kernel."""

    def __init__(self, cwd):
        from jupyter_client.manager import start_new_kernel

        self.manager, self.client = start_new_kernel(cwd=str(cwd))
        self.messages = []

    def run(self, code, timeout=180):
        """What the cell printed. An error in it fails the test."""
        self.messages = []
        reply = self.client.execute_interactive(code, timeout=timeout, output_hook=self.messages.append)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return "".join(m["content"]["text"] for m in self.messages if m["msg_type"] == "stream").strip()

    def restart(self):
        self.manager.restart_kernel()
        self.client.wait_for_ready(60)

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


def install_example(*pip_options):
    pip = [sys.executable, "-m", "pip", *pip_options, "--quiet", "--no-index", "--no-build-isolation", "--no-deps"]
    done = subprocess.run([*pip, ROOT / "examples" / "autoencoder"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run_examples(*things, **given):
    """Run the `>>>` examples of their docstrings, one after the other, with the same variables."""
    import workbench as wb

    names, runner, report = {"wb": wb, "__name__": "__main__", **given}, doctest.DocTestRunner(), []
    for thing in things:
        test = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), names, repr(thing), None, 0)
        runner.run(test, out=report.append, clear_globs=False)
        names = test.globs
    if "view" in names:
        names["view"].close()
    assert runner.tries and not runner.failures, "".join(report)
