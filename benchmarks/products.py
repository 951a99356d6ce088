"""The step's three matrix multiplications against BLAS and oneDNN, on one thread, at the sizes of the presets."""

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
from workbench.families.embedding.worker.train.fused.tables import Prefetcher
from workbench.jit import processor
from workbench.jit.arrays import Array
from workbench.jit.compiling import Compiled, Traced
from workbench.jit.control import span
from workbench.jit.values import Value

# Edges in a group, candidates and dimensions.
SIZES = {
    "the race with torchbiggraph": (50, 100, 100),
    "the defaults": (100, 300, 200),
    "the defaults on a dense graph": (100, 600, 200),
    "thorough": (200, 1400, 400),
    "best": (100, 1400, 1000),
}
FLOPS_IN_A_TURN = 1e9
TURNS = 21


def _repeat(precision: str, times: Value, arrays: tuple[Array, ...], workspace: Traced, counter: Array) -> None:
    queries, candidates, scores, d_queries, d_candidates = arrays
    idle = Prefetcher(queries, rows=counter[:0], fetched=counter)
    for _ in span(times):
        matmul.forward(precision, queries, candidates, scores, workspace, idle)
        matmul.backward(precision, scores, queries, candidates, d_queries, d_candidates, workspace, idle)


repeat = Compiled(_repeat, "the matrix multiplications")


def runners(precision: str, size: int, count: int, dim: int, times: int) -> dict[str, Callable[[], object]]:
    """Return a function for our code and for each library, which does the three multiplications so many times."""
    arrays = tuple(padded(*shape) for shape in ((size, dim), (count, dim), (size, count), (size, dim), (count, dim)))
    for array in arrays[:2]:
        array[:] = np.random.default_rng(0).standard_normal(array.shape)
    workspace = matmul.Workspace.for_sizes(size, count, dim, precision)
    dtype = getattr(torch, precision)
    queries, candidates, scores, d_queries, d_candidates = map(np.ascontiguousarray, arrays)

    def with_ours() -> None:
        repeat(precision, times, arrays, workspace, padded(1, dtype=np.int64))

    def with_blas() -> None:
        for _ in range(times):
            np.dot(queries, candidates.T, scores)
            np.dot(scores, candidates, d_queries)
            np.dot(scores.T, queries, d_candidates)

    def with_torch(multiply: Callable[..., torch.Tensor]) -> None:
        for _ in range(times):
            left, right = torch.from_numpy(queries).to(dtype), torch.from_numpy(candidates).to(dtype)
            product = multiply(left, right.T)
            multiply(product, right)
            multiply(product.T, left)

    def one_dnn(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")

    by_name = {"ours": with_ours, "oneDNN": lambda: with_torch(one_dnn)}
    if precision == "float32":
        by_name |= {"NumPy's BLAS": with_blas, "torch's BLAS": lambda: with_torch(torch.mm)}
    return by_name


def measure(folder: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    precisions = ["float32", "bfloat16"] if processor.HAS_BFLOAT16 else ["float32"]
    for precision in precisions:
        for case, sizes in SIZES.items():
            flops = 6 * int(np.prod(sizes))
            times = max(1, round(FLOPS_IN_A_TURN / flops))
            by_name = runners(precision, *sizes, times)
            with threadpool_limits(1), patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder)):
                turns = [{name: seconds(runner) for name, runner in by_name.items()} for _ in range(TURNS)]
            libraries = [name for name in by_name if name != "ours"]
            speedups = {name: statistics.median(turn[name] / turn["ours"] for turn in turns) for name in libraries}
            gflops = times * flops / statistics.median(turn["ours"] for turn in turns) / 1e9
            summary = ", ".join(f"{speedup:.2f}× {name}" for name, speedup in speedups.items())
            is_met = min(speedups.values()) >= 1
            yield f"{precision} products of {case}", f"{summary} ({gflops:.0f} GFLOPS)", "≥ 1×", is_met
