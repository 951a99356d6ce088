"""Stand-ins for numbers: a float32, an int64 or a bool, or a vector of them, in which integers have 32 bits.

Operators mean what they do in Python, except that integers wrap around, and that nothing checks for a division by zero
or a shift by more bits than there are. Where two types meet, a bool becomes an integer, an integer becomes a float, and
a scalar fills a vector.

A vector is a SIMD register of LANES elements, each of which is a lane. A `raw` value is llvmlite's own object.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeAlias

from llvmlite import ir

from workbench.jit.processor import LANES
from workbench.jit.tracing import TracingError, current

FLOAT = ir.FloatType()
INT = ir.IntType(64)
WORD = ir.IntType(32)
BYTE = ir.IntType(8)  # unsigned, and only in arrays
BOOL = ir.IntType(1)
POINTER = ir.PointerType()
FLOATS = ir.VectorType(FLOAT, LANES)
WORDS = ir.VectorType(WORD, LANES)
BOOLS = ir.VectorType(BOOL, LANES)
FAST_MATH = ("contract", "nsz", "arcp", "afn")  # NaN and infinity keep their meaning, so that divergence shows

Number: TypeAlias = "Value | float"
Operator: TypeAlias = Callable[[Any, Any], "Value"]


def _arithmetic(float_instruction: str, integer_instruction: str) -> Operator:
    def operate(left: Number, right: Number) -> "Value":
        operands = promoted(left, right)
        if _element_type(operands[0].type) == FLOAT:
            return Value(getattr(current.get(), float_instruction)(*operands, flags=FAST_MATH))
        return Value(getattr(current.get(), integer_instruction)(*operands))

    return operate


def _on_integers(instruction: str, *, keep_bools: bool = False) -> Operator:
    def operate(left: Number, right: Number) -> "Value":
        operands = promoted(left, right, keep_bools=keep_bools)
        if _element_type(operands[0].type) == FLOAT:
            raise TypeError("Bitwise operators and floor division take integers, not floats.")
        return Value(getattr(current.get(), instruction)(*operands))

    return operate


def _comparison(symbol: str) -> Callable[..., Any]:
    def compare(left: Number, right: Number) -> "Value":
        builder = current.get()
        operands = promoted(left, right)
        if _element_type(operands[0].type) != FLOAT:
            return Value(builder.icmp_signed(symbol, *operands))
        if symbol == "!=":  # the one comparison that is true of NaN
            return Value(builder.fcmp_unordered(symbol, *operands))
        return Value(builder.fcmp_ordered(symbol, *operands))

    return compare


def _divide(left: Number, right: Number) -> "Value":
    is_vector = _is_vector(type_of(left)) or _is_vector(type_of(right))
    result_type = FLOATS if is_vector else FLOAT
    return Value(current.get().fdiv(converted(left, result_type), converted(right, result_type), flags=FAST_MATH))


def _floor_divide(left: Number, right: Number) -> "Value":
    """Round the quotient down, where the CPU rounds it towards zero."""
    quotient = _on_integers("sdiv")(left, right)
    remainder = left - quotient * right
    has_wrong_sign = (remainder ^ right) < 0
    return quotient - ((remainder != 0) & has_wrong_sign)


def _reflected(operator: Operator) -> Operator:
    return lambda self, other: operator(other, self)


def _in_place(operator: Operator) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._assign(operator(self, other))


class Value:
    """A number that is known only when the compiled code runs. It never changes."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self._scope = current.get().open_scopes[-1]
        self.type = raw.type

    @property
    def raw(self) -> Any:
        """The value as llvmlite has it."""
        self._check_scope()
        return self._raw

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__ = _arithmetic("fsub", "sub")
    __truediv__ = _divide
    __floordiv__ = _floor_divide
    __and__ = __rand__ = _on_integers("and_", keep_bools=True)
    __or__ = __ror__ = _on_integers("or_", keep_bools=True)
    __xor__ = __rxor__ = _on_integers("xor", keep_bools=True)
    __lshift__ = _on_integers("shl")
    __rshift__ = _on_integers("ashr")

    __rsub__ = _reflected(__sub__)
    __rtruediv__ = _reflected(__truediv__)
    __rfloordiv__ = _reflected(__floordiv__)
    __rlshift__ = _reflected(__lshift__)
    __rrshift__ = _reflected(__rshift__)

    __iadd__ = _in_place(__add__)
    __imul__ = _in_place(__mul__)
    __isub__ = _in_place(__sub__)
    __itruediv__ = _in_place(__truediv__)
    __ifloordiv__ = _in_place(__floordiv__)
    __iand__ = _in_place(__and__)
    __ior__ = _in_place(__or__)
    __ixor__ = _in_place(__xor__)
    __ilshift__ = _in_place(__lshift__)
    __irshift__ = _in_place(__rshift__)

    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    __eq__ = _comparison("==")
    __ne__ = _comparison("!=")

    def __neg__(self) -> "Value":
        return 0 - self

    def __invert__(self) -> "Value":
        return Value(current.get().not_(self.raw))

    def __abs__(self) -> "Value":
        return maximum(self, -self)

    def __bool__(self) -> bool:
        raise TypeError("This value is not known until the code runs. Branch on it with `when`.")

    def _assign(self, result: "Value") -> "Value":
        """Finish an operator such as `+=`. Python only rebinds the name, which no loop or branch would see."""
        if self._scope is not current.get().open_scopes[-1]:
            raise TracingError("A loop or a branch cannot change a value from outside it. Make that a Variable.")
        return result

    def _check_scope(self) -> None:
        if self._scope not in current.get().open_scopes:
            raise TracingError(
                "This value is used outside the loop, branch or function that computed it. "
                "Keep it in a Variable that is made beforehand, or pass it to the kernel as an argument."
            )


class Variable(Value):
    """A value that a loop or a branch can change, by `set` or by an operator such as `+=`. Its type is fixed."""

    def __init__(self, start: Number) -> None:
        super().__init__(as_raw(start))
        builder = current.get()
        with builder.goto_entry_block():  # only there does LLVM turn it into a register
            builder.position_at_start(builder.block)
            self.address = builder.alloca(self.type)
        builder.store(self._raw, self.address)

    @property
    def raw(self) -> Any:
        self._check_scope()
        return current.get().load(self.address, typ=self.type)

    def get(self) -> Value:
        """Return what it holds now, whatever it is set to later."""
        return Value(self.raw)

    def set(self, value: Number) -> None:
        self._check_scope()
        widening = [BOOL, BYTE, WORD, INT, FLOAT]
        held, given = _element_type(self.type), _element_type(type_of(value))
        if (held, given) != (WORD, INT) and widening.index(given) > widening.index(held):
            raise TypeError(f"A Variable that started as {self.type} cannot hold a value of type {type_of(value)}.")
        current.get().store(converted(value, self.type), self.address)

    def _assign(self, result: Value) -> Value:
        self.set(result)
        return self


def _is_vector(llvm_type: Any) -> bool:
    return isinstance(llvm_type, ir.VectorType)


def _element_type(llvm_type: Any) -> Any:
    return llvm_type.element if _is_vector(llvm_type) else llvm_type


def type_of(value: Number) -> Any:
    """Return the LLVM type of a stand-in, or the one that a Python or NumPy number gets."""
    if isinstance(value, Value):
        return value.type
    if isinstance(value, bool):
        return BOOL
    return INT if isinstance(value, Integral) else FLOAT


def as_raw(value: Number) -> Any:
    """Return a stand-in or a Python number as llvmlite has it."""
    return value.raw if isinstance(value, Value) else _constant(value, type_of(value))


def frozen(value: Number) -> Value:
    """Return a number as a Value that cannot change, even if it is a Variable."""
    return Value(as_raw(value))


def _constant(number: float, scalar_type: Any) -> Any:
    if scalar_type == FLOAT:
        return FLOAT(float(number))
    if scalar_type in (BOOL, BYTE):
        allowed = range(2**scalar_type.width)
    else:
        allowed = range(-(2 ** (scalar_type.width - 1)), 2 ** (scalar_type.width - 1))
    if int(number) not in allowed:
        raise OverflowError(f"{number} does not fit in an integer of {scalar_type.width} bits.")
    return scalar_type(int(number))


def converted(value: Number, target: Any) -> Any:
    """Return the value as llvmlite has it, in the target type. Floats become integers by dropping their fraction."""
    element = _element_type(target)
    if not isinstance(value, Value):
        constant = _constant(value, element)
        return target([constant] * LANES) if _is_vector(target) else constant
    if _is_vector(value.type):
        if not _is_vector(target):
            raise TypeError("A vector cannot become one number. Reduce it with `across`, or index with Lanes.")
        return _cast(value.raw, target)
    scalar = _cast(value.raw, element)
    if not _is_vector(target):
        return scalar
    builder = current.get()
    in_first_lane = builder.insert_element(target(None), scalar, WORD(0))
    return builder.shuffle_vector(in_first_lane, in_first_lane, WORDS([0] * LANES))


def _cast(raw: Any, target: Any) -> Any:
    """Change the type of a scalar, or of each element of a vector."""
    builder = current.get()
    old, new = _element_type(raw.type), _element_type(target)
    is_unsigned = old in (BOOL, BYTE)
    if old == new:
        return raw
    if old == FLOAT:
        return builder.fptoui(raw, target) if new == BYTE else builder.fptosi(raw, target)
    if new == FLOAT:
        return builder.uitofp(raw, target) if is_unsigned else builder.sitofp(raw, target)
    if new.width < old.width:
        return builder.trunc(raw, target)
    return builder.zext(raw, target) if is_unsigned else builder.sext(raw, target)


def promoted(*values: Number, keep_bools: bool = False) -> list[Any]:
    """Return the values as llvmlite has them, converted to their common type."""
    types = [type_of(value) for value in values]
    is_vector = any(map(_is_vector, types))
    elements = [_element_type(llvm_type) for llvm_type in types]
    if FLOAT in elements:
        common = FLOATS if is_vector else FLOAT
    elif keep_bools and all(element == BOOL for element in elements):
        common = BOOLS if is_vector else BOOL
    else:
        common = WORDS if is_vector else INT
    return [converted(value, common) for value in values]


def divide_unsigned(dividend: Number, divisor: Number) -> Value:
    """Return `dividend // divisor` for integers that are not negative, in fewer instructions."""
    return _on_integers("udiv")(dividend, divisor)


def divide_rounding_up(dividend: Value, divisor: Number) -> Value:
    """Return how many parts of size `divisor` it takes to hold `dividend`. Neither may be negative."""
    return divide_unsigned(dividend + divisor - 1, divisor)


def shift_right_unsigned(bits: Value, count: Number) -> Value:
    """Shift zeros in from the left, where `>>` would copy the sign."""
    return _on_integers("lshr")(bits, count)


def intrinsic(name: str, result_type: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    builder = current.get()
    function = builder.module.globals.get(f"llvm.{name}")
    if function is None:
        function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
        function = ir.Function(builder.module, function_type, f"llvm.{name}")
    return builder.call(function, arguments, fastmath=FAST_MATH if result_type in (FLOAT, FLOATS) else ())


def vector(value: Number) -> Value:
    """Return a vector with the number in every lane."""
    is_float = _element_type(type_of(value)) == FLOAT
    return Value(converted(value, FLOATS if is_float else WORDS))


def where(condition: Value, value: Number, otherwise: Number) -> Value:
    """Choose between two values, lane by lane if the condition is a vector. Both are always computed."""
    test = condition.raw
    choices = promoted(value, otherwise, keep_bools=True)
    if _is_vector(test.type) and not _is_vector(choices[0].type):
        element = WORD if choices[0].type == INT else choices[0].type
        choices = [converted(Value(choice), ir.VectorType(element, LANES)) for choice in choices]
    return Value(current.get().select(test, *choices))


def maximum(left: Value, right: Number) -> Value:
    """Return the larger one, or `right` if either is NaN."""
    return where(left > right, left, right)


def minimum(left: Value, right: Number) -> Value:
    """Return the smaller one, or `right` if either is NaN."""
    return where(left < right, left, right)


def shuffled(left: Value, right: Value, lanes: list[int]) -> Value:
    """Return these lanes of the two vectors, which are numbered as if they were laid end to end."""
    return Value(current.get().shuffle_vector(left.raw, right.raw, WORDS(lanes)))


def across(values: Value, combine: Callable[[Value, Value], Value] = Value.__add__) -> Value:
    """Reduce a vector to one number: by default, the sum of its lanes."""
    for power in range(1, LANES.bit_length()):
        partners = [lane ^ (LANES >> power) for lane in range(LANES)]
        values = combine(values, shuffled(values, values, partners))
    first_lane = Value(current.get().extract_element(values.raw, WORD(0)))
    return Value(*promoted(first_lane, keep_bools=True))


def bits_of(floats: Value) -> Value:
    """Reinterpret float32 as int32."""
    return Value(current.get().bitcast(floats.raw, WORDS if _is_vector(floats.type) else WORD))


def from_bits(bits: Value) -> Value:
    """Reinterpret the lowest 32 bits of integers as float32."""
    if _is_vector(bits.type):
        return Value(current.get().bitcast(converted(bits, WORDS), FLOATS))
    return Value(current.get().bitcast(converted(bits, WORD), FLOAT))
