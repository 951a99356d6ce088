"""What the optimizer hooks and snapshots cost a torch loop, against WORKBENCH_WATCH=0."""

import statistics
from collections.abc import Iterator
from pathlib import Path

import workbench as wb
from measuring import Row

SECONDS = 40
WIDTHS = {"a small network": 128, "8 million weights": 2048}
# Two workers take turns of a second, so that the machine's drift falls on both alike. A worker's clock stands still
# while it waits, or it would take snapshots at twice the rate.
LOOP = """
import sys, time, torch
from pathlib import Path

width, seconds, mine, other, figure = int(sys.argv[1]), int(sys.argv[2]), *map(Path, sys.argv[3:])
torch.manual_seed(0)
layers = [torch.nn.Linear(width, width), torch.nn.ReLU(), torch.nn.Linear(width, width)]
net, data, losses = torch.nn.Sequential(*layers), torch.randn(10_000, width), []
optimizer = torch.optim.Adam(net.parameters())
clock, waited, spent = time.monotonic, 0.0, 0.0
time.monotonic = lambda: clock() - waited
for turn in range(seconds):
    started = clock()
    while not mine.exists():
        time.sleep(0.02)
    mine.unlink()
    waited, started = waited + clock() - started, clock()
    while clock() < started + 1:
        batch = data[torch.randint(len(data), (128,))]
        optimizer.zero_grad()
        loss = (net(batch) - batch).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    spent += clock() - started
    other.touch()
figure.write_text(str(spent / len(losses)))
"""


def cost(folder: Path, width: int) -> float:
    """Return the share by which a step takes longer with snapshots."""
    (script := folder / "loop.py").write_text(LOOP)
    turns = {watch: folder / f"turn-{watch}" for watch in "10"}
    turns["1"].touch()
    runs = [
        wb.submit(
            script,
            width,
            SECONDS,
            turns[watch],
            turns[other],
            folder / watch,
            threads=1,
            env={"WORKBENCH_WATCH": watch},
        )
        for watch, other in ("10", "01")
    ]
    for run in runs:
        run.result()
        run.delete()
    return float((folder / "1").read_text()) / float((folder / "0").read_text()) - 1


def measure(folder: Path) -> Iterator[Row]:
    for words, width in WIDTHS.items():
        share = statistics.median(cost(folder, width) for _ in range(3))
        yield f"snapshots of a torch loop with {words}, against none", f"{share:+.1%}", "< 2%", share < 0.02
