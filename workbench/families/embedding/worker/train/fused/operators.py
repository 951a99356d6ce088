"""Relation operators, forward and backward, and the N3 penalty. Row i of x goes with row i of theta.

x is [rows, dim] vectors, theta is their relations' parameters, and `d_x` is the loss's gradient for `x`. `chosen` is an
index into OPERATORS. The N3 penalty is the sum of the cubed magnitudes of a vector's elements, times a `strength`.

Real and complex numbers share this code as tuples of their parts: (real,) or (real, imaginary). A row of complex
numbers has the real parts in its first half, and the imaginary parts in its second.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    cases(x, xs)     a compiled switch: the body is compiled once for each of xs, and the one that equals x runs
    span(n)          a compiled `range(n)`
    lanes(n)         a loop over n elements, one SIMD vector at a time
    padded_lanes(n)  a loop over whole SIMD vectors, which may run past n into padding
    when(x)          a compiled `if`
    @kernel          compiles a function on its own, where others are inlined
"""

from collections.abc import Iterator

from workbench.families.embedding.settings import OPERATORS
from workbench.jit.arrays import Array, Lanes
from workbench.jit.control import cases, kernel, lanes, padded_lanes, span, when
from workbench.jit.functions import inverse_sqrt
from workbench.jit.values import Value, divide_unsigned

NAMES = ("none", "diagonal", "translation", "complex_diagonal", "rotation")
SUPPORTED = tuple(OPERATORS.index(name) for name in NAMES)
NONE, DIAGONAL, TRANSLATION, COMPLEX, ROTATION = SUPPORTED
TINY = 1e-12

Parts = tuple[Value, ...]


def _elements(chosen: Value, x: Array) -> Iterator[tuple[int, Value, list[Lanes]]]:
    """Loop over x in a branch for each operator. Yield the operator, a row, and the columns of each part."""
    for operator in cases(chosen, SUPPORTED):
        for i in span(x.rows):
            if operator in (COMPLEX, ROTATION):
                half = divide_unsigned(x.width, 2)
                for k in lanes(half):
                    yield operator, i, [k, k + half]
            else:
                for k in padded_lanes(x.width):
                    yield operator, i, [k]


def _read(row: Array, columns: list[Lanes]) -> Parts:
    return tuple(row[k] for k in columns)


def _write(row: Array, columns: list[Lanes], parts: Parts) -> None:
    for k, part in zip(columns, parts, strict=True):
        row[k] = part


def _plus(*terms: Parts) -> Parts:
    return tuple(sum(others, first) for first, *others in zip(*terms, strict=True))


def _times(x: Parts, y: Parts) -> Parts:
    if len(x) == 1:
        return (x[0] * y[0],)
    return x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0]


def _scaled(x: Parts, factor: Value) -> Parts:
    return tuple(part * factor for part in x)


def _conjugate(x: Parts) -> Parts:
    return x if len(x) == 1 else (x[0], -x[1])


def _inverse_modulus(x: Parts) -> Value:
    return inverse_sqrt(x[0] * x[0] + x[1] * x[1] + TINY)


def _penalty_gradient(x: Parts, strength: Value | float) -> Parts:
    """Return the gradient of `strength` times the cubed magnitude of x."""
    magnitude = abs(x[0]) if len(x) == 1 else (x[0] * x[0] + x[1] * x[1]) * _inverse_modulus(x)
    return _scaled(x, 3.0 * strength * magnitude)


def _apply(operator: int, x: Parts, theta: Parts) -> Parts:
    if operator == NONE:
        return x
    if operator == TRANSLATION:
        return _plus(x, theta)
    if operator == ROTATION:
        return _times(x, _scaled(theta, _inverse_modulus(theta)))
    return _times(x, theta)


def _gradients(operator: int, x: Parts, theta: Parts, d_out: Parts) -> tuple[Parts, Parts]:
    """Return the gradients of x and of theta, given that of the operator's result."""
    if operator in (NONE, TRANSLATION):
        return d_out, d_out
    if operator != ROTATION:
        return _times(d_out, _conjugate(theta)), _times(d_out, _conjugate(x))
    inverse_modulus = _inverse_modulus(theta)
    cos, sin = _scaled(theta, inverse_modulus)
    d_x = _times(d_out, (cos, -sin))
    tangent = (-sin, cos)  # only the angle of theta matters, so its gradient lies along the circle
    d_angle = d_x[1] * x[0] - d_x[0] * x[1]
    return d_x, _scaled(tangent, d_angle * inverse_modulus)


@kernel
def forward(chosen: Value, x: Array, theta: Array, out: Array) -> None:
    """Write the result of the chosen operator to `out`."""
    for operator, i, k in _elements(chosen, out):
        _write(out[i], k, _apply(operator, _read(x[i], k), _read(theta[i], k)))


@kernel
def backward(
    chosen: Value,
    x_strength: Value | float,
    strength: Value | float,
    xs: Array,
    thetas: Array,
    d_outs: Array,
    d_xs: Array,
    d_thetas: Array,
) -> None:
    """Add to `d_xs` and write `d_thetas`. The penalty is `x_strength` on x, `strength` on theta and the result."""
    for operator, i, k in _elements(chosen, d_outs):
        x, theta, d_out, d_x_so_far = (_read(array[i], k) for array in (xs, thetas, d_outs, d_xs))
        d_out = _plus(d_out, _penalty_gradient(_apply(operator, x, theta), strength))
        d_x, d_theta = _gradients(operator, x, theta, d_out)
        _write(d_xs[i], k, _plus(d_x_so_far, d_x, _penalty_gradient(x, x_strength)))
        if operator == ROTATION:  # its modulus has no effect, and so no penalty
            _write(d_thetas[i], k, d_theta)
        elif operator != NONE:
            _write(d_thetas[i], k, _plus(d_theta, _penalty_gradient(theta, strength)))


@kernel
def penalize(chosen: Value, strength: Value, x: Array, d_x: Array) -> None:
    """Add the gradient of the penalty on x to `d_x`."""
    with when(strength != 0.0):
        for _, i, k in _elements(chosen, x):
            _write(d_x[i], k, _plus(_read(d_x[i], k), _penalty_gradient(_read(x[i], k), strength)))
