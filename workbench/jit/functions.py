"""Roots, powers and logarithms, of a float or a vector of them. Each is within a few millionths."""

from workbench.jit.processor import LANES
from workbench.jit.values import (
    FLOAT,
    INT,
    WORDS,
    Value,
    bits_of,
    converted,
    from_bits,
    intrinsic,
    maximum,
)

LOG_2 = 0.6931471805599453
POWERS_OF_TWO = (0.00015403530, 0.0013333558, 0.0096181291, 0.055504109, 0.24022651, 0.69314718, 1.0)
ARTANH = (1 / 11, 1 / 9, 1 / 7, 1 / 5, 1 / 3, 1.0)


def sqrt(x: Value) -> Value:
    raw = x.raw
    return Value(intrinsic("sqrt.f32" if raw.type == FLOAT else f"sqrt.v{LANES}f32", raw.type, raw))


def inverse_sqrt(x: Value) -> Value:
    """Several times quicker than `sqrt`, since LLVM refines the processor's estimate of it."""
    return 1.0 / sqrt(x)


def _series(x: Value, coefficients: tuple[float, ...]) -> Value:
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


def exp_negative(x: Value) -> Value:
    """exp(x) for x <= 0. Stopping at -40 keeps slow, denormal floats out of the gradients."""
    power = maximum(x, -40.0) * (1 / LOG_2)
    whole = Value(converted(power - 0.5, INT if power.raw.type == FLOAT else WORDS))
    return _series(power - whole, POWERS_OF_TWO) * from_bits((whole + 127) << 23)


def log1p_unit(x: Value) -> Value:
    """log(1 + x) for x in [0, 1]."""
    ratio = x / (2.0 + x)
    return 2.0 * ratio * _series(ratio * ratio, ARTANH)


def log(x: Value) -> Value:
    """For x > 0."""
    bits = bits_of(x)
    return ((bits >> 23) - 127) * LOG_2 + log1p_unit(from_bits(bits & 0x7FFFFF | 127 << 23) - 1.0)
