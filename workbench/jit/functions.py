"""Roots, powers and logarithms, of a float or a vector of them. Each is right to within a few millionths.

They are for traced code, in which a `Value` stands for a number that is known only at run time. FLOAT and INT are the
scalar types, and FLOATS and WORDS are SIMD vectors of float32 and int32.
"""

from workbench.jit.processor import LANES
from workbench.jit.values import (
    FLOAT,
    FLOATS,
    INT,
    WORDS,
    Value,
    bits_of,
    converted,
    from_bits,
    intrinsic,
    maximum,
    shift_right_unsigned,
)

LOG_2 = 0.6931471805599453
# The layout of a float32.
MANTISSA_BITS = 23
MANTISSA_MASK = 2**MANTISSA_BITS - 1
EXPONENT_BIAS = 127
# Coefficients of Taylor series, with the highest power first.
POWER_OF_TWO = (0.00015403530, 0.0013333558, 0.0096181291, 0.055504109, 0.24022651, 0.69314718, 1.0)
ARTANH = (1 / 11, 1 / 9, 1 / 7, 1 / 5, 1 / 3, 1.0)  # of artanh(x) / x, in powers of x²


def sqrt(x: Value) -> Value:
    if x.type in (FLOATS, WORDS):
        return Value(intrinsic(f"sqrt.v{LANES}f32", FLOATS, converted(x, FLOATS)))
    return Value(intrinsic("sqrt.f32", FLOAT, converted(x, FLOAT)))


def inverse_sqrt(x: Value) -> Value:
    """Return 1 / sqrt(x). This is several times quicker than `sqrt`, since LLVM refines the CPU's estimate of it."""
    return 1.0 / sqrt(x)


def _polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


def exp_negative(x: Value) -> Value:
    """Return exp(x) for x <= 0. Stopping at -40 keeps slow, denormal floats out of the gradients."""
    power = maximum(x, -40.0) * (1 / LOG_2)
    nearest_integer = Value(converted(power - 0.5, INT if power.type == FLOAT else WORDS))
    mantissa = _polynomial(power - nearest_integer, POWER_OF_TWO)
    return mantissa * from_bits((nearest_integer + EXPONENT_BIAS) << MANTISSA_BITS)


def log1p_unit(x: Value) -> Value:
    """Return log(1 + x) for x in [0, 1], as 2 artanh(x / (2 + x))."""
    ratio = x / (2.0 + x)
    return 2.0 * ratio * _polynomial(ratio * ratio, ARTANH)


def log(x: Value) -> Value:
    """Return log(x) for x > 0."""
    bits = bits_of(x)
    log_of_power = (shift_right_unsigned(bits, MANTISSA_BITS) - EXPONENT_BIAS) * LOG_2
    mantissa = from_bits((bits & MANTISSA_MASK) | (EXPONENT_BIAS << MANTISSA_BITS))  # in [1, 2)
    return log_of_power + log1p_unit(mantissa - 1.0)
