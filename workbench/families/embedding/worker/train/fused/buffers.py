"""Working memory for compiled code."""

import math

import numpy as np

CACHE_LINE = 16  # floats in a line of the CPU's cache, and in its widest vector


def padded(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Return zeros, in rows that each start a cache line and may be read and written to the end of their last one."""
    *outer_shape, width = shape
    stride = max(1, math.ceil(width / CACHE_LINE)) * CACHE_LINE
    if stride % 128 == 0:  # rows that are a high power of two apart would evict each other from the cache
        stride += CACHE_LINE
    size = math.prod(outer_shape) * stride
    flat: np.ndarray = np.zeros(size + CACHE_LINE, dtype)
    bytes_to_next_line = -flat.ctypes.data % (4 * CACHE_LINE)
    start = bytes_to_next_line // flat.itemsize
    return flat[start : start + size].reshape(*outer_shape, stride)[..., :width]
