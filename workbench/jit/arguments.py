"""How arguments reach compiled code: as one list of 64-bit words.

`flatten` makes that list for each call, and `stand_in` traces the code that reads it back, in the same order.

    an array   its address, its shape, and the strides of all axes but the last, in elements
    an int     itself
    a float    the bits of a float32
    a tuple    its items
    str, bool  nothing: the function is compiled for each value of them
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.jit.arrays import Array
from workbench.jit.control import same_kind_of_tuple
from workbench.jit.tracing import current
from workbench.jit.values import BYTE, FLOAT, INT, POINTER, WORD, Value, from_bits

ELEMENTS = {"float32": FLOAT, "uint8": BYTE, "int32": WORD, "int64": INT}


class Prepared:
    """An argument that is the same in many calls, and so is flattened only once."""

    def __init__(self, argument: Any) -> None:
        self.argument = argument
        self.words: list[int] = []
        self.signature: list[object] = []
        flatten(argument, self.words, self.signature)


def flatten(argument: Any, words: list[int], signature: list[object]) -> None:
    """Append the argument's data to `words`, and all else that the compiled code depends on to `signature`."""
    if isinstance(argument, np.ndarray):
        *strides, last_stride = argument.strides
        if last_stride != argument.itemsize and argument.shape[-1] > 1 and argument.size:
            raise ValueError("Compiled code needs arrays whose last axis is contiguous.")
        words += (argument.ctypes.data, *argument.shape)
        for stride in strides:
            if stride % argument.itemsize:
                raise ValueError("Compiled code needs arrays whose rows are a whole number of elements apart.")
            words.append(stride // argument.itemsize)
        signature += (argument.dtype.str, argument.ndim)
    elif isinstance(argument, Prepared):
        words += argument.words
        signature += argument.signature
    elif isinstance(argument, tuple):
        signature += (type(argument), len(argument))
        for item in argument:
            flatten(item, words, signature)
    elif isinstance(argument, str | bool):
        signature.append(argument)
    elif isinstance(argument, float | np.floating):
        words.append(int(np.float32(argument).view(np.int32)))
        signature.append(float)
    else:
        if not -(2**63) <= argument < 2**63:
            raise OverflowError(f"Compiled code has integers of 64 bits, which cannot hold {argument}.")
        words.append(int(argument))
        signature.append(int)


def stand_in(argument: Any, next_word: Callable[[], Value]) -> Any:
    """Return what the traced function gets in place of the argument. `next_word` reads the next word of the list."""
    if isinstance(argument, Prepared):
        return stand_in(argument.argument, next_word)
    if isinstance(argument, np.ndarray):
        if argument.dtype.name not in ELEMENTS or not argument.dtype.isnative:
            raise TypeError(f"Compiled code takes arrays of {', '.join(ELEMENTS)}, not of {argument.dtype}.")
        address = Value(current.get().inttoptr(next_word().raw, POINTER))
        shape = tuple(next_word() for _ in range(argument.ndim))
        strides = tuple(next_word() for _ in range(argument.ndim - 1))
        return Array(address, ELEMENTS[argument.dtype.name], shape, strides)
    if isinstance(argument, tuple):
        return same_kind_of_tuple(argument, [stand_in(item, next_word) for item in argument])
    if isinstance(argument, str | bool):
        return argument
    if isinstance(argument, float | np.floating):
        return from_bits(next_word())
    return next_word()
