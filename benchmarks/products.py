"""The step's three matrix products against BLAS and oneDNN, on one thread, at the sizes of the defaults and presets."""

import os
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from measuring import Row, seconds
from workbench.families.embedding.worker.train.fused import matmul
from workbench.families.embedding.worker.train.fused.buffers import padded
from workbench.families.embedding.worker.train.fused.tables import Coming
from workbench.jit import processor
from workbench.jit.arrays import Array
from workbench.jit.compiling import Compiled, Traced
from workbench.jit.control import span
from workbench.jit.values import Value

# Edges in a group, candidates and dimension.
SIZES = {
    "the race with torchbiggraph": (50, 100, 100),
    "the defaults": (100, 300, 200),
    "the defaults on a dense graph": (100, 600, 200),
    "thorough": (200, 1400, 400),
    "best": (100, 1400, 1000),
}
FLOPS_IN_A_TURN, TURNS = 1e9, 21


def _repeat(precision: str, times: Value, arrays: tuple[Array, ...], room: Traced, nothing: Array) -> None:
    queries, candidates, scores, d_queries, d_candidates = arrays
    coming = Coming(queries, nothing[:0], nothing)
    for _ in span(times):
        matmul.forward(precision, queries, candidates, scores, room, coming)
        matmul.backward(precision, scores, queries, candidates, d_queries, d_candidates, room, coming)


repeat = Compiled(_repeat, "the products")


def runners(precision: str, size: int, count: int, dim: int, times: int) -> dict[str, Callable[[], object]]:
    arrays = tuple(padded(*shape) for shape in ((size, dim), (count, dim), (size, count), (size, dim), (count, dim)))
    for array in arrays[:2]:
        array[:] = np.random.default_rng(0).standard_normal(array.shape)
    room, kind = matmul.Room.for_sizes(size, count, dim, precision), getattr(torch, precision)
    q, c, s, dq, dc = map(np.ascontiguousarray, arrays)

    def with_blas() -> None:
        for _ in range(times):
            np.dot(np.dot(q, c.T, s), c, dq)
            np.dot(s.T, q, dc)

    def with_torch(multiply: Callable[..., torch.Tensor]) -> None:
        for _ in range(times):
            queries, candidates = torch.from_numpy(q).to(kind), torch.from_numpy(c).to(kind)
            scores = multiply(queries, candidates.T)
            multiply(scores, candidates)
            multiply(scores.T, queries)

    def one_dnn(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")

    peers = {"oneDNN": lambda: with_torch(one_dnn)}
    if precision == "float32":
        peers |= {"NumPy's BLAS": with_blas, "torch's BLAS": lambda: with_torch(torch.mm)}
    return {"ours": lambda: repeat(precision, times, arrays, room, padded(1, dtype=np.int64)), **peers}


def measure(folder: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    for precision in ("float32", "bfloat16")[: 1 + processor.HAS_BFLOAT16]:
        for title, sides in SIZES.items():
            times = max(1, round(FLOPS_IN_A_TURN / (flops := 6 * int(np.prod(sides)))))
            racing = runners(precision, *sides, times)
            with threadpool_limits(1), patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder)):
                turns = [{name: seconds(runner) for name, runner in racing.items()} for _ in range(TURNS)]
            ratios = {name: statistics.median(turn[name] / turn["ours"] for turn in turns) for name in list(racing)[1:]}
            rate = times * flops / statistics.median(turn["ours"] for turn in turns) / 1e9
            figure = ", ".join(f"{ratio:.2f}× {name}" for name, ratio in ratios.items())
            yield f"{precision} products of {title}", f"{figure} ({rate:.0f} GFLOPS)", "≥ 1×", min(ratios.values()) >= 1
