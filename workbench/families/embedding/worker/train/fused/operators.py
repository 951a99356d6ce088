"""Relation operators, forward and backward, and the N3 penalty. Row i of x meets row i of theta.

A number is a tuple of its parts. Complex ones have their real parts in the first half of a row, and the others after.
"""

from collections.abc import Iterator

from workbench.families.embedding.settings import OPERATORS
from workbench.jit.arrays import Array, Lanes
from workbench.jit.control import cases, kernel, lanes, padded_lanes, span, when
from workbench.jit.functions import inverse_sqrt
from workbench.jit.values import Value

KNOWN = NONE, DIAGONAL, TRANSLATION, COMPLEX, ROTATION = tuple(
    OPERATORS.index(name) for name in ("none", "diagonal", "translation", "complex_diagonal", "rotation")
)
TINY = 1e-12

Parts = tuple[Value, ...]


def _places(chosen: Value, x: Array) -> Iterator[tuple[int, Value, list[Lanes]]]:
    """The operator, a row, and where the parts of some of its numbers are."""
    for operator in cases(chosen, KNOWN):
        for i in span(x.rows):
            if operator in (COMPLEX, ROTATION):
                yield from ((operator, i, [k, k + x.width // 2]) for k in lanes(x.width // 2))
            else:
                yield from ((operator, i, [k]) for k in padded_lanes(x.width))


def _read(row: Array, places: list[Lanes]) -> Parts:
    return tuple(row[k] for k in places)


def _write(row: Array, places: list[Lanes], parts: Parts) -> None:
    for k, part in zip(places, parts, strict=True):
        row[k] = part


def _plus(*terms: Parts) -> Parts:
    return tuple(sum(others, first) for first, *others in zip(*terms, strict=True))


def _times(x: Parts, y: Parts) -> Parts:
    return (x[0] * y[0],) if len(x) == 1 else (x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0])


def _scaled(x: Parts, factor: Value) -> Parts:
    return tuple(part * factor for part in x)


def _conjugate(x: Parts) -> Parts:
    return x if len(x) == 1 else (x[0], -x[1])


def _inverse_modulus(x: Parts) -> Value:
    return inverse_sqrt(x[0] * x[0] + x[1] * x[1] + TINY)


def _pull(x: Parts, strength: Value | float) -> Parts:
    """The gradient of `strength` times the cubed magnitude."""
    magnitude = abs(x[0]) if len(x) == 1 else (x[0] * x[0] + x[1] * x[1]) * _inverse_modulus(x)
    return _scaled(x, 3.0 * strength * magnitude)


def _apply(operator: int, x: Parts, theta: Parts) -> Parts:
    if operator in (NONE, TRANSLATION):
        return x if operator == NONE else _plus(x, theta)
    return _times(x, _scaled(theta, _inverse_modulus(theta)) if operator == ROTATION else theta)


def _slopes(operator: int, x: Parts, theta: Parts, d_out: Parts) -> tuple[Parts, Parts]:
    """The gradients of x and of theta."""
    if operator in (NONE, TRANSLATION):
        return d_out, d_out
    if operator != ROTATION:
        return _times(d_out, _conjugate(theta)), _times(d_out, _conjugate(x))
    cos, sin = _scaled(theta, scale := _inverse_modulus(theta))
    d_x = _times(d_out, (cos, -sin))
    return d_x, _scaled((-sin, cos), (d_x[1] * x[0] - d_x[0] * x[1]) * scale)


@kernel
def forward(chosen: Value, x: Array, theta: Array, out: Array) -> None:
    for operator, i, k in _places(chosen, out):
        _write(out[i], k, _apply(operator, _read(x[i], k), _read(theta[i], k)))


@kernel
def backward(
    chosen: Value, on_x: Value | float, on_rest: Value | float, xs: Array, thetas: Array, d_outs: Array, d_xs: Array,
    d_thetas: Array,
) -> None:  # fmt: skip
    """Adds to `d_xs`, and sets `d_thetas`. The penalty has one strength on x, and one on theta and the result."""
    for operator, i, k in _places(chosen, d_outs):
        x, theta, d_out, so_far = (_read(array[i], k) for array in (xs, thetas, d_outs, d_xs))
        d_x, d_theta = _slopes(operator, x, theta, _plus(d_out, _pull(_apply(operator, x, theta), on_rest)))
        _write(d_xs[i], k, _plus(so_far, d_x, _pull(x, on_x)))
        if operator != NONE:
            _write(d_thetas[i], k, d_theta if operator == ROTATION else _plus(d_theta, _pull(theta, on_rest)))


@kernel
def penalize(chosen: Value, strength: Value, x: Array, d_x: Array) -> None:
    with when(strength != 0.0):
        for _, i, k in _places(chosen, x):
            _write(d_x[i], k, _plus(_read(d_x[i], k), _pull(_read(x[i], k), strength)))
