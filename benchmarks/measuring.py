"""What the benchmarks share: data, timing, and the memory of a whole job."""

import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

import workbench as wb

DATA = Path(os.environ.get("WORKBENCH_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
ROUNDS = 3
SEEDS = range(3)

Row = tuple[str, str, str, bool]  # what was measured, the figure, the target, and whether it is met


def knowledge_graph(name: str = "fb15k-237") -> wb.Graph:
    train, valid, test = (next((DATA / name).glob(f"{split}.tsv*")) for split in ("train", "valid", "test"))
    return wb.read_edges(train, valid=valid, test=test)


def processor() -> str:
    """Its model, and those of its features that the training step uses."""
    from workbench.jit import processor

    features = [name for name in ("avx2", "avx512f", "avx512bf16", "amx-bf16") if processor.has(name)]
    return f"{processor.NAME} ({', '.join(features) or platform.machine()})"


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def trained(graph: wb.Graph, spec: wb.Embedding) -> tuple[Any, float]:
    """The model, and the seconds from the call to the result, on 2 threads."""
    started = time.perf_counter()
    return wb.train(graph, spec, threads=2).result(), time.perf_counter() - started


def until(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.01)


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


def pbg(action: str, folder: Path, config: dict[str, object], *, afresh: bool = True) -> dict[str, Any]:
    """Run PyPI's torchbiggraph on an export of ours."""
    if afresh and action == "train":
        shutil.rmtree(folder / "model", ignore_errors=True)
    usual = {"comparator": "dot", "loss_fn": "softmax", "workers": 2, "eval_fraction": 0, "hogwild_delay": 0}
    return json.loads(python(Path(__file__).with_name("pbg_peer.py"), action, folder, json.dumps({**usual, **config})))


def pbg_epoch_seconds(folder: Path, config: dict[str, object]) -> float:
    """Of the second epoch, with one checkpoint."""
    first, second = pbg("train", folder, {**config, "num_epochs": 2})["bucket_ends"]
    return second - first


def at_least(what: str, ours: float, theirs: float, target: float, unit: str = "s") -> Row:
    """A row for two times, of which ours is to be `target` times shorter."""
    figure = f"{theirs / ours:.1f}× ({ours:.3g} {unit} against {theirs:.3g} {unit})"
    return what, figure, f"≥ {target:g}×", theirs >= target * ours


def epoch_seconds(run: wb.Run) -> float:
    """The mean after the first, with validation and checkpoints."""
    return float(run.wait().history["seconds"].diff().mean())


@contextmanager
def added_memory(home: Path) -> Iterator[list[int]]:
    """Yields a list that ends up holding the peak growth in resident memory of this process, its jobs and queries."""
    me, peak, is_done = psutil.Process(), [0], threading.Event()
    before = me.memory_info().rss

    def watch() -> None:
        while not is_done.wait(0.05):
            with suppress(psutil.Error):
                jobs = (p for p in psutil.process_iter(["cmdline"]) if str(home) in " ".join(p.info["cmdline"] or []))
                others = sum(p.memory_info().rss for p in {*me.children(True), *jobs})
                peak[0] = max(peak[0], others + max(0, me.memory_info().rss - before))  # ours may also shrink

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        is_done.set()
        watcher.join()
