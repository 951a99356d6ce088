"""Arithmetic in compiled code, against NumPy's."""

import operator

import numpy as np
import pytest

from workbench.jit import functions
from workbench.jit.compiling import Compiled
from workbench.jit.control import lanes, span, when
from workbench.jit.values import (
    Variable,
    across,
    divide_rounding_up,
    divide_unsigned,
    maximum,
    minimum,
    shift_right_unsigned,
    vector,
    where,
)

COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]
BITWISE = [operator.and_, operator.or_, operator.xor]
SHIFTS = [operator.lshift, operator.rshift]
# 21 elements, so that vectors of any width leave some over.
INTEGERS = np.repeat([-1000, -7, -6, 0, 6, 7, 1000], 3)
DIVISORS = np.tile([-3, 2, 7], 7)
COUNTS = np.tile([0, 1, 9], 7)


def elementwise(function, *arrays, dtype=np.float32, by_vectors=False):
    def apply(arrays, out):
        for i in (lanes if by_vectors else span)(out.width):
            out[i] = function(*(array[i] for array in arrays))

    out = np.zeros(len(arrays[0]), dtype)
    Compiled(apply, "a test")(arrays, out)
    return out


@pytest.fixture(params=[False, True], ids=["scalars", "vectors"])
def by_vectors(request):
    return request.param


@pytest.mark.parametrize("function", [*ARITHMETIC, *COMPARISONS, *BITWISE, *SHIFTS, operator.floordiv])
def test_integers_of_either_sign_behave_as_in_numpy(function, by_vectors):
    right = COUNTS if function in SHIFTS else DIVISORS
    # A masked vector reads zeros, which must not be divided by.
    by_vectors = by_vectors and function is not operator.floordiv
    result = elementwise(function, INTEGERS, right, by_vectors=by_vectors)
    np.testing.assert_allclose(result, function(INTEGERS, right), rtol=1e-6)


def test_floor_division_of_vectors_rounds_down():
    assert elementwise(lambda a: a // -4, INTEGERS, by_vectors=True).tolist() == (INTEGERS // -4).tolist()


@pytest.mark.parametrize("function", [*ARITHMETIC, *COMPARISONS])
def test_floats_behave_as_in_numpy_with_nan_and_infinity(function, by_vectors):
    values = np.array([-2.5, 0.25, 3, np.inf, np.nan], np.float32)
    left, right = np.repeat(values, 5), np.tile(values, 5)
    with np.errstate(invalid="ignore"):
        expected = function(left, right)
    if function is operator.truediv:  # which may be done by an estimate of the reciprocal
        left, right, expected = (array[np.isfinite(left) & np.isfinite(right)] for array in (left, right, expected))
    np.testing.assert_allclose(elementwise(function, left, right, by_vectors=by_vectors), expected, rtol=1e-6)


@pytest.mark.parametrize("function", [*ARITHMETIC, *BITWISE, *SHIFTS, operator.floordiv, operator.lt])
def test_a_python_number_may_stand_on_the_left(function):
    right = np.array([1, 2, 5])
    np.testing.assert_allclose(elementwise(lambda b: function(-37, b), right), function(-37, right), rtol=1e-6)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "floordiv", "and", "or", "xor", "lshift", "rshift", "truediv"])
def test_an_in_place_operator_changes_a_variable(name):
    in_place = getattr(operator, f"i{name}")
    start = -1234.0 if name == "truediv" else -1234

    def fold(operands):
        result = Variable(start)
        for i in span(operands.width):
            result = in_place(result, operands[i])
        return result * 1.0

    assert Compiled(fold, "a test")(np.array([3, 7])) == pytest.approx(in_place(in_place(start, 3), 7))


def test_bools_count_as_zero_and_one(by_vectors):
    def function(a, b):
        return ((a > 0) + (b > 0)) * 10 + ((a > 0) > (b > 0))

    expected = [function(int(a), int(b)) for a, b in zip(INTEGERS, DIVISORS, strict=True)]
    assert elementwise(function, INTEGERS, DIVISORS, by_vectors=by_vectors).tolist() == expected


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (lambda a, b: -a + abs(b), lambda a, b: -a + abs(b)),
        (lambda a, b: ~a, lambda a, b: ~a),
        (lambda a, b: ~(a > 0) & (b > 0), lambda a, b: ~(a > 0) & (b > 0)),
        (lambda a, b: a * np.float32(0.5), lambda a, b: a * 0.5),
        (lambda a, b: where(a > b, 1, 0.5), lambda a, b: np.where(a > b, 1, 0.5)),
        (lambda a, b: where(a > b, True, False) & (b > 0), lambda a, b: (a > b) & (b > 0)),
        (maximum, np.maximum),
        (minimum, np.minimum),
        (lambda a, b: divide_unsigned(abs(a), 4), lambda a, b: abs(a) // 4),
        (lambda a, b: divide_rounding_up(abs(a), 4), lambda a, b: np.ceil(abs(a) / 4)),
    ],
)
def test_other_expressions(ours, numpys, by_vectors):
    assert elementwise(ours, INTEGERS, DIVISORS, by_vectors=by_vectors).tolist() == numpys(INTEGERS, DIVISORS).tolist()


def test_an_unsigned_shift_brings_in_zeros():
    result = elementwise(lambda a: shift_right_unsigned(a, 3), INTEGERS, dtype=np.int64)
    assert result.tolist() == (INTEGERS.astype(np.uint64) >> 3).tolist()


def test_bytes_are_unsigned(by_vectors):
    values = np.arange(0, 256, 5, dtype=np.uint8)
    assert elementwise(lambda a: a, values, by_vectors=by_vectors).tolist() == values.tolist()
    stored = elementwise(lambda a: a, values.astype(np.float32), dtype=np.uint8, by_vectors=by_vectors)
    assert stored.tolist() == values.tolist()


@pytest.mark.parametrize(
    ("ours", "numpys", "x"),
    [
        (functions.sqrt, np.sqrt, np.geomspace(1e-12, 1e12, 99)),
        (functions.inverse_sqrt, lambda x: x**-0.5, np.geomspace(1e-12, 1e12, 99)),
        (functions.exp_negative, np.exp, np.linspace(-40, 0, 999)),
        (functions.log1p_unit, np.log1p, np.linspace(0, 1, 99)),
        (functions.log, np.log, np.geomspace(1e-30, 1e30, 998)),
    ],
)
def test_functions_are_right_to_a_few_millionths(ours, numpys, x, by_vectors):
    x = x.astype(np.float32)
    np.testing.assert_allclose(elementwise(ours, x, by_vectors=by_vectors), numpys(x.astype(np.float64)), rtol=5e-6)


def test_across_reduces_all_lanes():
    def reduce(x, out):
        sums, maxima = Variable(vector(0)), Variable(vector(0))
        for k in lanes(x.width):
            sums += x[k]
            maxima.set(maximum(maxima, x[k]))
        out[0], out[1] = across(sums), across(maxima, maximum)

    x, out = np.random.default_rng(0).integers(1000, size=37), np.zeros(2, np.int64)
    Compiled(reduce, "a test")(x, out)
    assert out.tolist() == [x.sum(), x.max()]


def halve(variable):
    variable /= 2


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda n: halve(Variable(n)), TypeError, "cannot hold"),
        (lambda n: Variable(0).set(0.5), TypeError, "cannot hold"),
        (lambda n: Variable(n > 0).set(n), TypeError, "cannot hold"),
        (lambda n: Variable(0).set(vector(n)), TypeError, "cannot become one number"),
        (lambda n: n * 0.5 // 2, TypeError, "take integers"),
        (lambda n: n + 2**63, OverflowError, "64 bits"),
        (lambda n: vector(n) * 2654435761, OverflowError, "32 bits"),
        (lambda n: max(n, 0), TypeError, "Branch on it with `when`"),
        (lambda n: when(n).__enter__(), TypeError, "must be one bool"),
        (lambda n: n, TypeError, "returns a float or nothing"),
    ],
)
def test_what_would_lose_information_is_refused(mistake, error, words):
    with pytest.raises(error, match=words):
        Compiled(mistake, "a test")(1)
