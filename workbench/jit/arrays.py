"""Stand-ins for NumPy arrays in a traced function. Indexing one emits LLVM instructions. The last axis is contiguous.

A `Value` stands for a number or a vector that is known only when the compiled code runs. A vector is a SIMD register of
LANES elements. INT is a 64-bit integer, WORD a 32-bit one, and WORDS a vector of those.

Compiled code checks no index, and none counts from the end. What can be seen to be wrong while tracing is an error.
"""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

from llvmlite import ir

from workbench.jit.processor import LANES
from workbench.jit.tracing import current
from workbench.jit.values import (
    BYTE,
    FLOAT,
    INT,
    WORD,
    WORDS,
    Number,
    Value,
    as_raw,
    converted,
    frozen,
    intrinsic,
    type_of,
    where,
)


@dataclass(frozen=True)
class Lanes:
    """The index of a vector of elements. Outside the mask, if there is one, it reads 0 and writes nothing."""

    start: Number
    mask: Value | None = None

    def __add__(self, offset: Number) -> "Lanes":
        return replace(self, start=self.start + offset)

    @property
    def unmasked(self) -> "Lanes":
        return Lanes(self.start)

    @property
    def positions(self) -> Value:
        """A vector with the index of each element."""
        return Value(WORDS(list(range(LANES)))) + self.start


@dataclass(frozen=True)
class Array:
    address: Value
    element: Any  # an LLVM type
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]  # in elements, of all axes but the last

    @property
    def rows(self) -> Value:
        return self.shape[0]

    @property
    def width(self) -> Value:
        return self.shape[-1]

    def __getitem__(self, index: Any) -> Any:
        """Return a number, a vector if the last index is `Lanes`, or else a view of a part of the array.

        A vector of integers has 32 bits in each lane, even if the array has 64.
        """
        view, lanes = self._locate(index)
        if view.shape:
            return view
        builder, address = current.get(), view.address.raw
        is_float = self.element == FLOAT
        if lanes is None:
            loaded = Value(builder.load(address, align=1, typ=self.element))
            return loaded if is_float else Value(converted(loaded, INT))
        vector_type = ir.VectorType(self.element, LANES)
        if lanes.mask is None:
            loaded = Value(builder.load(address, align=self._alignment, typ=vector_type))
        else:
            arguments = address, WORD(self._alignment), lanes.mask.raw, vector_type(None)
            loaded = Value(intrinsic(f"masked.load.{self._vector_name}.p0", vector_type, *arguments))
        return loaded if is_float else Value(converted(loaded, WORDS))

    def __setitem__(self, index: Any, value: Number) -> None:
        view, lanes = self._locate(index)
        if view.shape:
            raise IndexError("Compiled code writes one element or one vector at a time. Loop over the other axes.")
        raw = converted(value, self.element if lanes is None else ir.VectorType(self.element, LANES))
        if lanes is None or lanes.mask is None:
            current.get().store(raw, view.address.raw, align=1)
        else:
            arguments = raw, view.address.raw, WORD(self._alignment), lanes.mask.raw
            intrinsic(f"masked.store.{self._vector_name}.p0", ir.VoidType(), *arguments)

    def __iter__(self) -> NoReturn:
        raise TypeError("An array's length is not known until the code runs. Loop over it with `span`.")

    def as_matrix(self, rows: Value, width: Value) -> "Array":
        """View the start of a flat array as rows that are padded to full vectors."""
        padded_width = (width + LANES - 1) & -LANES
        return replace(self, shape=(rows, width), strides=(padded_width,))

    def viewed_as(self, element: Any) -> "Array":
        """View the same memory as elements of another type. The shape is not adjusted."""
        return replace(self, element=element)

    def repeated(self, rows: Value) -> "Array":
        """View one row as a matrix in which every row is this one."""
        return replace(self, shape=(rows, self.width), strides=(Value(INT(0)),))

    def or_else(self, condition: Value, other: "Array") -> "Array":
        """Return this array if the condition holds, or else another one of the same shape and type."""
        if other.element != self.element:
            raise TypeError(f"The arrays must have one type, not {self.element} and {other.element}.")
        address = Value(current.get().select(condition.raw, self.address.raw, other.address.raw))
        strides = [where(condition, *pair) for pair in zip(self.strides, other.strides, strict=True)]
        return replace(self, address=address, strides=tuple(strides))

    def prefetch(self, index: Any, *, to_write: bool = False) -> None:
        """Start to load this element into the CPU's cache. An index out of bounds does no harm."""
        view, _ = self._locate(index)
        locality = 3 if to_write else 2  # into the L1 cache, or into L2
        is_data = 1  # and not instructions
        intrinsic("prefetch.p0", ir.VoidType(), view.address.raw, WORD(int(to_write)), WORD(locality), WORD(is_data))

    @property
    def _alignment(self) -> int:
        return 1 if self.element == BYTE else 4

    @property
    def _vector_name(self) -> str:
        return f"v{LANES}{self.element.intrinsic_name}"

    def _locate(self, index: Any) -> tuple["Array", Lanes | None]:
        """Return the view that the index selects, which has no axes if it is an element, and the Lanes, if any."""
        indices = self._index_of_each_axis(index)
        address, shape, strides = self.address.raw, [], []
        for axis_index, size, stride in zip(indices, self.shape, (*self.strides, None), strict=True):
            start = axis_index.start if isinstance(axis_index, slice | Lanes) else axis_index
            if start is not None:
                _check_position(start)
                offset = as_raw(start if stride is None else stride * start)
                address = current.get().gep(address, [offset], source_etype=self.element)
            if isinstance(axis_index, slice):
                stop = size if axis_index.stop is None else frozen(_check_position(axis_index.stop))
                shape.append(stop if start is None else stop - start)
                if stride is not None:
                    strides.append(stride)
        view = Array(Value(address), self.element, tuple(shape), tuple(strides))
        return view, indices[-1] if isinstance(indices[-1], Lanes) else None

    def _index_of_each_axis(self, index: Any) -> list[Any]:
        indices = list(index) if isinstance(index, tuple) else [index]
        if len(indices) > len(self.shape):
            raise IndexError(f"There are {len(indices)} indices for an array with {len(self.shape)} axes.")
        while len(indices) < len(self.shape):
            indices.append(slice(None))
        slices = [axis_index for axis_index in indices if isinstance(axis_index, slice)]
        if any(axis_slice.step is not None for axis_slice in slices):
            raise IndexError("Slices in compiled code have no step.")
        if slices and not isinstance(indices[-1], slice):
            raise IndexError("A view must keep the last axis, which is the contiguous one.")
        if any(isinstance(axis_index, Lanes) for axis_index in indices[:-1]):
            raise IndexError("Only the last axis can be indexed by Lanes.")
        return indices


def _check_position(position: Number) -> Number:
    if type_of(position) not in (INT, WORD):
        raise IndexError(f"An index must be one integer, not of type {type_of(position)}.")
    if not isinstance(position, Value) and position < 0:
        raise IndexError(f"Indices in compiled code do not count from the end, so {position} is out of bounds.")
    return position
