"""Cut arrays into blocks of bounded size, whatever their shape, library or layout in memory."""

import math
import sys
from ast import literal_eval
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.units import MB

BLOCK_BYTES = 8 * MB

Index = tuple[int | slice, ...]


def blocks(shape: tuple[int, ...], itemsize: int) -> Iterator[Index]:
    """Indices that cover the array in C order. A row that is too large is cut up in its turn."""
    if math.prod(shape) * itemsize <= BLOCK_BYTES or not shape:
        if math.prod(shape):
            yield ()
    elif (row := math.prod(shape[1:]) * itemsize) <= BLOCK_BYTES or len(shape) == 1:
        step = max(1, BLOCK_BYTES // row)
        yield from ((slice(start, min(start + step, shape[0])),) for start in range(0, shape[0], step))
    else:
        yield from ((index, *inner) for index in range(shape[0]) for inner in blocks(shape[1:], itemsize))


def is_tensor(value: object) -> bool:
    """Whoever holds a tensor has imported torch, so this never needs to."""
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], "Tensor", ()))


def as_numpy(value: Any) -> np.ndarray:
    """Floats that NumPy lacks, such as bfloat16, become float32, which holds them exactly."""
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
