"""What all watching costs a torch loop, snapshots included, against WORKBENCH_WATCH=0."""

from collections.abc import Iterator
from pathlib import Path

import workbench as wb
from measuring import Row

TURNS = 60
TARGETS = {0.01: 0.03, 0.0005: 0.1}  # the cost, by the seconds of a step
# Two workers take turns of a quarter of a second, so that the machine's drift falls on both alike. A worker's clock
# stands still while it waits, or it would earn samples at twice the rate. The unwatched one chooses the batch's size.
LOOP = """
import sys, time, torch
from pathlib import Path
from torch import nn

step_seconds, turns, mine, other, figure = float(sys.argv[1]), int(sys.argv[2]), *map(Path, sys.argv[3:])
clock, waited, spent, steps = time.monotonic, 0.0, 0.0, 0
time.monotonic = lambda: clock() - waited
width, depth = (256, 6) if step_seconds > 0.002 else (32, 1)
torch.manual_seed(0)
hidden = [part for _ in range(depth) for part in (nn.Linear(width, width), nn.ReLU())]
net = nn.Sequential(*hidden, nn.Linear(width, 10))
optimizer = torch.optim.Adam(net.parameters())
x, y = torch.randn(10_000, width), torch.randint(10, (10_000,))


def step(size):
    rows = torch.randint(len(x), (size,))
    optimizer.zero_grad()
    nn.functional.cross_entropy(net(x[rows]), y[rows]).backward()
    optimizer.step()


def seconds_of(size):
    started = clock()
    step(size)
    return clock() - started


chosen = figure.with_name(f"size-{step_seconds}")
for turn in range(turns):
    started = clock()
    while not mine.exists():
        time.sleep(0.01)
    mine.unlink()
    if not chosen.exists():
        sizes = (round(8 * 1.2**power) for power in range(50))
        chosen.write_text(str(next(size for size in sizes if min(map(seconds_of, [size] * 9)) > 0.85 * step_seconds)))
    size = int(chosen.read_text())
    waited, started = waited + clock() - started, clock()
    while clock() < started + 0.25:
        step(size)
        steps += 1
    spent += clock() - started
    other.touch()
figure.write_text(str(spent / steps))
"""


def seconds_for_a_step(folder: Path, step_seconds: float) -> tuple[float, float]:
    """Return the time of a step, watched and not."""
    (script := folder / "loop.py").write_text(LOOP)
    turns = {watch: folder / f"turn-{step_seconds}-{watch}" for watch in "10"}
    turns["0"].touch()
    runs = []
    for watch, other in ("10", "01"):
        argv = step_seconds, TURNS, turns[watch], turns[other], folder / watch
        runs.append(wb.submit(script, *argv, threads=1, env={"WORKBENCH_WATCH": watch}))
    for run in runs:
        run.result()
    assert len(runs[0].layers)
    for run in runs:
        run.delete()
    return float((folder / "1").read_text()), float((folder / "0").read_text())


def measure(folder: Path) -> Iterator[Row]:
    for step_seconds, target in TARGETS.items():
        watched, plain = seconds_for_a_step(folder, step_seconds)
        cost = watched / plain - 1
        yield (
            f"watching a torch loop with steps of {1000 * plain:.2g} ms",
            f"{cost:+.1%}",
            f"< {target:.0%}",
            cost < target,
        )
