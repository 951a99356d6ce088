"""Cut arrays into blocks of bounded size, whatever their shape, library or layout in memory."""

import math
from ast import literal_eval
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.loaded import is_instance
from workbench.units import MB

BLOCK_BYTES = 8 * MB

Index = tuple[int | slice, ...]


def blocks(shape: tuple[int, ...], itemsize: int) -> Iterator[Index]:
    """Yield indices of blocks of at most BLOCK_BYTES that cover the array in C order. A larger row is split too."""
    size = math.prod(shape)
    if size == 0:
        return
    if size * itemsize <= BLOCK_BYTES or not shape:
        yield ()
        return
    row_bytes = math.prod(shape[1:]) * itemsize
    if row_bytes <= BLOCK_BYTES or len(shape) == 1:
        step = max(1, BLOCK_BYTES // row_bytes)
        for start in range(0, shape[0], step):
            yield (slice(start, min(start + step, shape[0])),)
    else:
        for row in range(shape[0]):
            for inner in blocks(shape[1:], itemsize):
                yield (row, *inner)


def is_tensor(value: object) -> bool:
    """Return whether this is a torch tensor, without importing torch: whoever has a tensor has imported it."""
    return is_instance(value, "torch", "Tensor")


def as_numpy(value: Any) -> np.ndarray:
    """Convert to a NumPy array. Float types that NumPy lacks, such as bfloat16, become float32, which is exact."""
    if not is_tensor(value):
        return np.asarray(value)
    tensor = value.detach().cpu().resolve_conj().resolve_neg()
    try:
        return tensor.numpy()
    except TypeError:
        return tensor.float().numpy()


def raw_bytes(block: np.ndarray) -> memoryview:
    return np.ascontiguousarray(block).reshape(-1).view(np.uint8).data


def describe_dtype(dtype: np.dtype) -> str:
    return repr(np.lib.format.dtype_to_descr(dtype))


def parse_dtype(text: str) -> np.dtype:
    return np.lib.format.descr_to_dtype(literal_eval(text))


def index_to_json(index: tuple[Any, ...]) -> list[Any]:
    return [[part.start, part.stop, part.step] if isinstance(part, slice) else part for part in index]


def index_from_json(index: list[Any]) -> Index:
    return tuple(slice(*part) if isinstance(part, list) else part for part in index)
