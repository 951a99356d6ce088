"""Stand-ins for numbers: a float32, an int64 or a truth value, or a vector of them, in which integers have 32 bits.

Where two kinds meet, an integer becomes a float and a single number fills a vector.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self, TypeAlias

from llvmlite import ir

from workbench.jit.processor import LANES

FLOAT, INT, WORD, TRUTH, POINTER = ir.FloatType(), ir.IntType(64), ir.IntType(32), ir.IntType(1), ir.PointerType()
FLOATS, WORDS, TRUTHS = (ir.VectorType(kind, LANES) for kind in (FLOAT, WORD, TRUTH))
RELAXED = ("contract", "nsz", "arcp", "afn")  # NaN and infinity keep their meaning, so that divergence shows

current: ContextVar[ir.IRBuilder] = ContextVar("builder")
Number: TypeAlias = "Value | float"


def _arithmetic(on_floats: str | None, on_integers: str, *, is_reflected: bool = False) -> Callable[..., "Value"]:
    def operate(self: "Value", other: Number) -> "Value":
        left, right = alike(other, self) if is_reflected else alike(self, other)
        if on_floats and left.type in (FLOAT, FLOATS):
            return Value(getattr(current.get(), on_floats)(left, right, flags=RELAXED))
        return Value(getattr(current.get(), on_integers)(left, right))

    return operate


def _comparison(symbol: str) -> Callable[..., Any]:
    def compare(self: "Value", other: Number) -> "Value":
        (left, right), builder = alike(self, other), current.get()
        return Value(
            (builder.fcmp_ordered if left.type in (FLOAT, FLOATS) else builder.icmp_signed)(symbol, left, right)
        )

    return compare


class Value:
    def __init__(self, raw: Any) -> None:
        self._raw = raw

    @property
    def raw(self) -> Any:
        return self._raw

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", is_reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", "fdiv"), _arithmetic("fdiv", "fdiv", is_reflected=True)
    __floordiv__ = _arithmetic(None, "udiv")  # of numbers that are not negative
    __and__, __or__, __xor__ = (_arithmetic(None, name) for name in ("and_", "or_", "xor"))
    __lshift__, __rshift__ = _arithmetic(None, "shl"), _arithmetic(None, "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __neg__(self) -> "Value":
        return 0 - self

    def __invert__(self) -> "Value":
        return Value(current.get().not_(self.raw))

    def __abs__(self) -> "Value":
        return maximum(self, -self)

    def __bool__(self) -> bool:
        raise TypeError("This value is not known until the code runs. Branch on it with `when`.")


class Variable(Value):
    """A value that a loop or a branch can change. It keeps the kind that it starts with."""

    def __init__(self, start: Number) -> None:
        builder, raw = current.get(), as_raw(start)
        with builder.goto_entry_block():
            builder.position_at_start(builder.block)
            self._kind, self.place = raw.type, builder.alloca(raw.type)
        builder.store(raw, self.place)

    @property
    def raw(self) -> Any:
        return current.get().load(self.place, typ=self._kind)

    def get(self) -> Value:
        """What it holds now, whatever it is set to later."""
        return Value(self.raw)

    def set(self, value: Number) -> None:
        current.get().store(converted(value, self._kind), self.place)

    def __iadd__(self, other: Number) -> Self:  # type: ignore[misc]
        self.set(self + other)
        return self


def as_raw(value: Number) -> Any:
    return value.raw if isinstance(value, Value) else FLOAT(value) if isinstance(value, float) else INT(int(value))


def converted(value: Number, kind: Any) -> Any:
    """Floats become integers by dropping their fraction."""
    builder, element = current.get(), getattr(kind, "element", kind)
    if not isinstance(value, Value):
        return kind([element(value)] * LANES if kind != element else value)
    raw = value.raw
    own = getattr(raw.type, "element", raw.type)
    if own != element:
        if FLOAT in (own, element):
            change = builder.fptosi if own == FLOAT else builder.uitofp if own == TRUTH else builder.sitofp
        else:
            change = builder.trunc if own.width > element.width else builder.zext if own == TRUTH else builder.sext
        raw = change(raw, element if raw.type == own else kind)
    if raw.type == kind:
        return raw
    first = builder.insert_element(kind(None), raw, WORD(0))
    return builder.shuffle_vector(first, first, WORDS([0] * LANES))


def alike(*values: Number) -> list[Any]:
    values = tuple(Value(value.raw) if isinstance(value, Value) else value for value in values)
    kinds = [as_raw(value).type for value in values]
    is_vector, elements = any(hasattr(k, "element") for k in kinds), [getattr(k, "element", k) for k in kinds]
    if FLOAT in elements:
        kind = FLOATS if is_vector else FLOAT
    elif all(element == TRUTH for element in elements):
        kind = TRUTHS if is_vector else TRUTH
    else:
        kind = WORDS if is_vector else INT
    return [converted(value, kind) for value in values]


def intrinsic(name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    builder = current.get()
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(f"llvm.{name}") or ir.Function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, fastmath=RELAXED if result in (FLOAT, FLOATS) else ())


def vector(value: Number) -> Value:
    """The number in every lane."""
    return Value(converted(value, FLOATS if as_raw(value).type == FLOAT else WORDS))


def where(condition: Value, value: Number, otherwise: Number) -> Value:
    test, (left, right) = condition.raw, alike(value, otherwise)
    if test.type == TRUTHS and not hasattr(left.type, "element"):
        left, right = vector(Value(left)).raw, vector(Value(right)).raw
    return Value(current.get().select(test, left, right))


def maximum(left: Value, right: Number) -> Value:
    """`right`, if either is not a number."""
    return where(left > right, left, right)


def minimum(left: Value, right: Number) -> Value:
    return where(left < right, left, right)


def shuffled(left: Value, right: Value, lanes: list[int]) -> Value:
    """These lanes of the two vectors, laid end to end."""
    return Value(current.get().shuffle_vector(left.raw, right.raw, WORDS(lanes)))


def across(values: Value, combine: Callable[[Value, Value], Value] = Value.__add__) -> Value:
    """One number from all lanes: by default their sum."""
    for power in range(1, LANES.bit_length()):
        values = combine(values, shuffled(values, values, [lane ^ (LANES >> power) for lane in range(LANES)]))
    return Value(*alike(Value(current.get().extract_element(values.raw, WORD(0)))))


def bits_of(floats: Value) -> Value:
    raw = floats.raw
    return Value(current.get().bitcast(raw, WORDS if raw.type == FLOATS else WORD))


def from_bits(bits: Value) -> Value:
    is_vector = bits.raw.type == WORDS
    return Value(current.get().bitcast(converted(bits, WORDS if is_vector else WORD), FLOATS if is_vector else FLOAT))
