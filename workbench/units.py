"""Read and write sizes, durations and counts the way people do."""

import math
import re
from numbers import Integral, Real

from workbench.errors import SpecError

MB = 2**20
GB = 2**30
_UNITS = {"": 1, "k": 2**10, "m": MB, "g": GB, "t": 2**40}


def parse_memory(memory: object) -> int | None:
    """Return the bytes in text such as "2GB", or in a number. Units are binary: 1 GB is 1024 MB."""
    if memory is None:
        return None
    size = math.nan
    if isinstance(memory, str):
        if match := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)(?:i?b)?\s*", memory.lower()):
            size = float(match[1]) * _UNITS[match[2]]
    elif isinstance(memory, Real) and not isinstance(memory, bool):
        size = float(memory)
    if not math.isfinite(size):
        raise SpecError(f'memory={memory!r} is not a size. Give text such as "2GB", or a number of bytes.')
    if size < MB:
        raise SpecError(f'memory={memory!r} is less than 1 MB. A bare number counts bytes; try "2GB".')
    return int(size)


def whole_number(name: str, value: object, least: int) -> int:
    """Return `value` as an int, or raise a SpecError that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SpecError(f"{name}={value!r} must be a whole number, {least} or more.")
    return int(value)


def show_bytes(size: float) -> str:
    if size >= GB:
        return f"{size / GB:,.1f} GB"
    if size >= 10 * MB:
        return f"{size / MB:.0f} MB"
    if size >= MB:
        return f"{size / MB:.1f} MB"
    if size >= 1024:
        return f"{size / 1024:.0f} KB"
    return f"{size:.0f} bytes"


def memory_argument(size: float) -> str:
    """Return a round `memory=` argument of at least `size` bytes."""
    if size <= 900 * MB:
        return f'memory="{math.ceil(size / (100 * MB)) * 100}MB"'
    return f'memory="{math.ceil(2 * size / GB) / 2:g}GB"'


def show_seconds(seconds: float) -> str:
    seconds = round(seconds)
    if seconds < 60:
        return f"{seconds} s"
    if seconds < 3600:
        return f"{seconds // 60} min {seconds % 60} s"
    return f"{seconds // 3600} h {seconds % 3600 // 60} min"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Return a count with its noun, such as "1 thread" or "1,200 edges"."""
    if count != 1:
        noun = plural or noun + "s"
    return f"{count:,} {noun}"
