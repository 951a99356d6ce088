"""Stand-ins for NumPy arrays whose last axis is contiguous. No index is checked, and none counts from the end."""

from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir

from workbench.jit.processor import LANES
from workbench.jit.values import (
    FLOAT,
    INT,
    WORD,
    WORDS,
    Number,
    Value,
    as_raw,
    converted,
    current,
    intrinsic,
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
    def whole(self) -> "Lanes":
        return Lanes(self.start)

    @property
    def positions(self) -> Value:
        return Value(WORDS(list(range(LANES)))) + self.start


@dataclass(frozen=True)
class Array:
    address: Value
    element: Any
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]  # in elements, of all axes but the last

    @property
    def rows(self) -> Value:
        return self.shape[0]

    @property
    def width(self) -> Value:
        return self.shape[-1]

    def __getitem__(self, index: Any) -> Any:
        """A number, a vector if the last index is `Lanes`, or else a part of the array."""
        part, lanes = self._locate(index)
        if part.shape:
            return part
        builder, address = current.get(), part.address.raw
        if not lanes:
            return Value(
                converted(Value(builder.load(address, align=1, typ=self.element)), FLOAT if self._is_float else INT)
            )
        kind = ir.VectorType(self.element, LANES)
        if lanes.mask is None:
            loaded = builder.load(address, align=4, typ=kind)
        else:
            loaded = intrinsic(
                f"masked.load.{self._vector_name}.p0", kind, address, WORD(4), lanes.mask.raw, kind(None)
            )
        return Value(loaded if self._is_float else converted(Value(loaded), WORDS))

    def __setitem__(self, index: Any, value: Number) -> None:
        part, lanes = self._locate(index)
        raw = converted(value, ir.VectorType(self.element, LANES) if lanes else self.element)
        if lanes and lanes.mask is not None:
            intrinsic(
                f"masked.store.{self._vector_name}.p0", ir.VoidType(), raw, part.address.raw, WORD(4), lanes.mask.raw
            )
        else:
            current.get().store(raw, part.address.raw, align=1)

    def as_matrix(self, rows: Value, width: Value) -> "Array":
        """The start of a flat array, as rows that are padded to whole vectors."""
        return replace(self, shape=(rows, width), strides=((width + LANES - 1) & -LANES,))

    def viewed_as(self, element: Any) -> "Array":
        return replace(self, element=element)

    def repeated(self, rows: Value) -> "Array":
        """A matrix in which every row is this one."""
        return replace(self, shape=(rows, self.width), strides=(Value(INT(0)),))

    def or_else(self, condition: Value, other: "Array") -> "Array":
        """This array if the condition holds, else another of its shape."""
        address = Value(current.get().select(condition.raw, self.address.raw, other.address.raw))
        strides = (where(condition, own, theirs) for own, theirs in zip(self.strides, other.strides, strict=True))
        return replace(self, address=address, strides=tuple(strides))

    def prefetch(self, index: Any, *, to_write: bool = False) -> None:
        """Start to load this element into the processor's cache. Any index is safe."""
        address = self._locate(index)[0].address.raw
        intrinsic("prefetch.p0", ir.VoidType(), address, WORD(int(to_write)), WORD(2 + to_write), WORD(1))

    @property
    def _is_float(self) -> bool:
        return bool(self.element == FLOAT)

    @property
    def _vector_name(self) -> str:
        return f"v{LANES}{self.element.intrinsic_name}"

    def _locate(self, index: Any) -> tuple["Array", Lanes | None]:
        places = list(index) if isinstance(index, tuple) else [index]
        places += [slice(None)] * (len(self.shape) - len(places))
        address, shape, strides = self.address.raw, [], []
        for place, size, stride in zip(places, self.shape, (*self.strides, None), strict=True):
            start = place.start if isinstance(place, slice | Lanes) else place
            if start is not None:
                offset = as_raw(start if stride is None else stride * start)
                address = current.get().gep(address, [offset], source_etype=self.element)
            if isinstance(place, slice):
                stop = size if place.stop is None else Value(as_raw(place.stop))
                shape.append(stop if start is None else stop - start)
                strides += [] if stride is None else [stride]
        part = Array(Value(address), self.element, tuple(shape), tuple(strides))
        return part, places[-1] if isinstance(places[-1], Lanes) else None
