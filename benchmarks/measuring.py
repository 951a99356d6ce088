"""What the benchmarks share: data, timing, and the memory of a whole job."""

import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import workbench as wb

DATA = Path(os.environ.get("WORKBENCH_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
ROUNDS = 3

Row = tuple[str, str, str, bool]  # what was measured, the figure, the target, and whether it is met


def knowledge_graph(name: str = "fb15k-237") -> wb.Graph:
    train, valid, test = (DATA / name / f"{split}.tsv.gz" for split in ("train", "valid", "test"))
    return wb.read_edges(train, valid=valid, test=test)


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def alternately(*measures: Callable[[], float]) -> list[float]:
    """The median of each, taken in turns so that a slow spell of the machine falls on all of them."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def python(*arguments: object) -> str:
    """The last line that a fresh interpreter prints."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout.splitlines()[-1]


def epoch_seconds(run: wb.Run) -> float:
    """The mean after the first, with validation and checkpoints."""
    return float(run.wait().history["seconds"].diff().mean())


@contextmanager
def added_memory(home: Path) -> Iterator[list[int]]:
    """Yields a list that ends up holding the peak growth in resident memory of this process and its jobs."""
    me, peak, is_done = psutil.Process(), [0], threading.Event()
    before = me.memory_info().rss

    def watch() -> None:
        while not is_done.wait(0.05):
            with suppress(psutil.Error):
                jobs = (p for p in psutil.process_iter(["cmdline"]) if str(home) in " ".join(p.info["cmdline"] or []))
                peak[0] = max(peak[0], sum(p.memory_info().rss for p in (me, *jobs)) - before)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        is_done.set()
        watcher.join()
