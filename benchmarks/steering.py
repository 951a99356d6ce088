"""How long `pause`, `eval` and `stack` take, for a torch loop, an embedding, and a worker stuck under the GIL."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import workbench as wb
from measuring import Row

TIMES = 10
STEP_SECONDS = 0.01
LOOP = f"""
import time, torch

net = torch.nn.Linear(64, 1)
optimizer = torch.optim.Adam(net.parameters())
while True:
    optimizer.zero_grad()
    loss = net(torch.randn(64, 64)).square().mean()
    loss.backward()
    optimizer.step()
    time.sleep({STEP_SECONDS})
"""
STUCK = "import ctypes\nprint('stuck')\nctypes.PyDLL(None).sleep(600)\n"


def slowest(call: Callable[[], object], afterwards: Callable[[], object] = lambda: None) -> float:
    seconds = []
    for turn in range(TIMES):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
        afterwards()
        time.sleep(0.1 + turn / 100)  # so that the calls meet the worker at different moments
    return max(seconds)


def row(what: str, seconds: float, target: float) -> Row:
    return f"{what}, slowest of {TIMES}", f"{seconds:.2f} s", f"< {target:g} s", seconds < target


def steer(run: wb.Run, words: str, code: str, step_seconds: float) -> Iterator[Row]:
    try:
        run.pause().resume()  # which waits for the first step
        yield row(f"pause() of {words}", slowest(run.pause, run.resume), 0.5 + step_seconds)
        yield row(f"eval() in {words}", slowest(lambda: run.eval(code)), 1)
        yield row(f"stack() of {words}", slowest(run.stack), 1)
    finally:
        run.delete()


def measure(folder: Path) -> Iterator[Row]:
    (script := folder / "loop.py").write_text(LOOP)
    yield from steer(wb.submit(script, threads=1), "a torch loop", "loss.item()", STEP_SECONDS)

    edges = np.random.default_rng(0).integers(50_000, size=(1_000_000, 2))
    training = wb.train(wb.read_edges(edges), wb.Embedding(dim=100, epochs=10_000, holdout=0))
    yield from steer(training, "an embedding", "float(vectors[0, 0])", 0)

    (script := folder / "stuck.py").write_text(STUCK)
    stuck = wb.submit(script)
    try:
        while "stuck" not in stuck.log() and not stuck.state.is_over:
            time.sleep(0.1)
        yield row("stack() while native code holds the GIL", slowest(stuck.stack), 1)
    finally:
        stuck.delete()
