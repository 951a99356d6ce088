"""Saving two arrays of the sizes of ogbn-proteins' edges and edge features: 3.5 GB."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import workbench as wb
from measuring import Row, added_memory, alternately, seconds
from workbench.units import MB

EDGES = 79_122_504


def measure(folder: Path) -> Iterator[Row]:
    arrays = {"edge_index": np.arange(2 * EDGES).reshape(2, -1), "edge_feat": np.full((EDGES, 8), 0.5, np.float32)}
    path, peaks = folder / "saved", []

    def with_numpy() -> None:
        with path.open("wb") as file:
            for array in arrays.values():
                np.save(file, array)
            file.flush()
            os.fsync(file.fileno())

    def with_workbench() -> None:
        with added_memory(folder / "home") as peak:
            wb.save(path, arrays)
        peaks.append(peak[0])

    def afresh(save: Callable[[], None]) -> float:
        path.unlink(missing_ok=True)
        return seconds(save)

    theirs, ours = alternately(lambda: afresh(with_numpy), lambda: afresh(with_workbench))
    assert wb.load(path)["edge_index"][1, -1] == 2 * EDGES - 1
    yield (
        "`wb.save` against `numpy.save` with fsync",
        f"{ours / theirs:.2f}× ({ours:.1f} s against {theirs:.1f} s)",
        "≤ 2×",
        ours <= 2 * theirs,
    )
    yield (
        "memory added across kernel, supervisor and worker",
        f"{max(peaks) / MB:.0f} MB",
        "≤ 256 MB",
        max(peaks) <= 256 * MB,
    )
