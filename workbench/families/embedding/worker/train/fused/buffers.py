"""Working memory for compiled code."""

import math

import numpy as np

LINE = 16  # numbers in a line of the processor's cache, and in its widest vector


def padded(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros, in rows that each start a line of the cache and may be read and written to the end of their last one."""
    stride = max(1, math.ceil(shape[-1] / LINE)) * LINE
    stride += LINE * (stride % 128 == 0)  # rows that are a high power of two apart would push each other out of it
    size = math.prod(shape[:-1]) * stride
    flat: np.ndarray = np.zeros(size + LINE, dtype)
    start = -flat.ctypes.data % (4 * LINE) // flat.itemsize
    return flat[start : start + size].reshape(*shape[:-1], stride)[..., : shape[-1]]
