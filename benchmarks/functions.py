"""What a worker costs a user's own code: reading its output, and the way to a result."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import workbench as wb
from measuring import Row, seconds

# Turns with and without a line alternate, so that the machine's drift falls on both alike.
LOOP = """
import sys, time

def work(size):
    total = 0
    for number in range(size):
        total += number * number

started = time.perf_counter()
work(2_000_000)
size, spent = int(2_000_000 * 0.01 / (time.perf_counter() - started)), [0.0, 0.0]
for turn in range(2000):
    started = time.perf_counter()
    work(size)
    if turn % 2:
        print(f"Epoch {turn // 100 + 1}/20 | step {turn} | train loss: {1 / turn:.4f} | acc={turn / 2000:.3f}")
    spent[turn % 2] += time.perf_counter() - started
with open(sys.argv[1], "w") as file:
    file.write(str(spent[1] / spent[0]))
"""


def measure(folder: Path) -> Iterator[Row]:
    (script := folder / "loop.py").write_text(LOOP)
    figure, plain, ours = folder / "figure", [], []
    for _ in range(3):
        with (folder / "log").open("w") as log:
            subprocess.run([sys.executable, "-u", script, figure], stdout=log, check=True)
        plain.append(float(figure.read_text()))
        assert len(wb.submit(script, figure).wait().history) == 1000
        ours.append(float(figure.read_text()))
    cost = statistics.median(ours) / statistics.median(plain) - 1
    yield "a loop that prints 100 lines of metrics a second, against plain Python", f"{cost:+.1%}", "< 3%", cost < 0.03
    took = statistics.median(seconds(lambda: wb.submit(int).result()) for _ in range(9))
    yield "from submit to the result of a function that does nothing", f"{took:.2f} s", "< 1 s", took < 1
