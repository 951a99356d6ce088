"""What unchanged inputs cost a `%%worker` cell, once an earlier cell has sent them."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from jupyter_client.manager import run_kernel

from measuring import Row, seconds

# 1 GB in all, as an array, a tensor and a DataFrame.
INPUTS = """
import numpy as np, pandas as pd, torch, workbench as wb
rng = np.random.default_rng(0)
array, tensor = rng.random((50_000, 1000)), torch.rand(100_000, 1000)
table = pd.DataFrame(rng.random((250_000, 100)))
"""
WITH_INPUTS = "%%worker\ncount = len(array) + len(tensor) + len(table)"
WITHOUT = "%%worker\ncount = len(np.ones(1)) + len(torch.ones(1)) + len(pd.Series([1]))"


def measure(folder: Path) -> Iterator[Row]:
    with run_kernel(cwd=str(folder)) as client:

        def run(cell: str) -> None:
            reply = client.execute_interactive(cell, output_hook=lambda _: None)["content"]
            assert reply["status"] == "ok", reply

        for cell in (INPUTS, WITH_INPUTS, WITHOUT):
            run(cell)
        pairs = [[seconds(partial(run, cell)) for cell in (WITH_INPUTS, WITHOUT)] for _ in range(5)]
    with_inputs, without = map(statistics.median, zip(*pairs, strict=True))
    extra = with_inputs - without
    figure = f"{extra:+.1f} s ({with_inputs:.1f} s against {without:.1f} s)"
    yield (
        "a cell with 1 GB of unchanged inputs, from its second run on, against one with none",
        figure,
        "< 3 s",
        extra < 3,
    )
