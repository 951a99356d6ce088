"""Every notebook at full size within Binder's means: one core, and 2 GB for server, kernel and workers together.

A JupyterLab server idles meanwhile, to be counted. The notebooks run through nbclient, with their views live,
and count as done when their last map is drawn.
"""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil

from measuring import Row, seconds
from workbench.jobs import processes
from workbench.units import GB, MB

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import archives
from course import running
from support import KERNEL_SIDE

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def measure(folder: Path) -> Iterator[Row]:
    archives.fill(folder / "workbench-runs")
    me = psutil.Process()
    cores = me.cpu_affinity()
    me.cpu_affinity(cores[:1])
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=folder, stderr=subprocess.DEVNULL)
    try:
        for path in sorted(NOTEBOOKS.glob(os.environ.get("NOTEBOOKS", "*") + ".ipynb")):
            took, peak = execute(Path(shutil.copy(path, folder)), cores)
            yield path.stem, f"{took:.0f} s, {peak / MB:,.0f} MB", "< 180 s, ≤ 2 GB", took < 180 and peak <= 2 * GB
    finally:
        server.terminate()
        server.wait()
        me.cpu_affinity(cores)


def execute(path: Path, cores: list[int]) -> tuple[float, int]:
    peak, is_done = [0], threading.Event()

    def watch() -> None:
        os.sched_setaffinity(0, cores[-1:])  # of this thread alone
        while not is_done.wait(0.25):
            with suppress(psutil.Error):
                jobs = (
                    p for p in psutil.process_iter(["cmdline"]) if str(path.parent) in " ".join(p.info["cmdline"] or [])
                )
                peak[0] = max(peak[0], processes.memory_of({*psutil.Process().children(True), *jobs}))

    (watcher := threading.Thread(target=watch)).start()
    try:
        notebook, last_maps = nbformat.read(path, 4), [KERNEL_SIDE, "kernel_side.send_last_pictures()"]
        return seconds(lambda: running.execute(notebook, path.parent, {}, last_maps)), peak[0]
    finally:
        is_done.set()
        watcher.join()
