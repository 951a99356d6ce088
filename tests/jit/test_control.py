"""Loops, branches, kernels and arrays in compiled code, and the mistakes in them that tracing refuses."""

from typing import NamedTuple

import numpy as np
import pytest

from workbench.jit.arguments import Prepared
from workbench.jit.arrays import Lanes
from workbench.jit.compiling import Compiled
from workbench.jit.control import as_long_as, cases, kernel, lanes, span, when
from workbench.jit.processor import LANES
from workbench.jit.tracing import TracingError
from workbench.jit.values import Variable


def run(function, *arguments):
    return Compiled(function, "a test")(*arguments)


def test_a_span_is_a_range():
    def total(start, stop, step):
        result = Variable(0.0)
        for i in span(stop, start=start, step=step):
            result += i
        return result

    compiled = Compiled(total, "a test")
    for bounds in [(0, 10, 1), (-5, 11, 4), (3, 3, 1), (7, 2, 1)]:
        assert compiled(*bounds) == sum(range(*bounds))


def test_a_span_reads_its_bounds_once():
    def count_turns(n):
        remaining, turns = Variable(n), Variable(0.0)
        for _ in span(remaining):
            remaining -= 1
            turns += 1
        return turns

    assert run(count_turns, 10) == 10


def test_branches_inside_a_while_loop():
    def collatz_steps(start):
        n, steps = Variable(start), Variable(0.0)
        for _ in as_long_as(lambda: n != 1):
            is_odd = (n & 1) == 1
            with when(is_odd):
                n.set(3 * n + 1)
            with when(~is_odd):
                n //= 2
            steps += 1
        return steps

    assert run(collatz_steps, 27) == 111


def test_cases_takes_one_branch_or_none():
    def choose(n):
        chosen, result = Variable(n), Variable(-1.0)
        for case in cases(chosen, (1, 2)):
            chosen += 1
            result.set({1: 10, 2: 20}[case])
        return result

    compiled = Compiled(choose, "a test")
    assert [compiled(n) for n in range(4)] == [-1, 10, 20, -1]


def test_lanes_touch_nothing_past_the_end():
    def double(x):
        for k in lanes(x.width):
            x[k] *= 2

    compiled = Compiled(double, "a test")
    for size in range(2 * LANES + 2):
        x = np.ones(3 * LANES, np.float32)
        compiled(x[:size])
        assert x.tolist() == [2] * size + [1] * (3 * LANES - size)


def test_views_of_strided_arrays_are_numpys():
    def copy_part(x, out):
        part = x[1, 1:, 2:5]
        for i in span(part.rows):
            for j in span(part.width):
                out[i, j] = part[i][j]

    x = np.arange(3 * 8 * 9, dtype=np.int32).reshape(3, 8, 9)[::-1, ::2, 1:]
    out = np.zeros((4, 4), np.int64)
    run(copy_part, x, out)
    np.testing.assert_array_equal(out, np.pad(x[1, 1:, 2:5], (0, 1)))


class Forwards(NamedTuple):
    a: float
    b: float


class Backwards(NamedTuple):
    b: float
    a: float


def test_a_function_is_compiled_for_each_signature():
    compiled = Compiled(lambda negate, pair: pair.b - pair.a if negate else pair.a - pair.b, "a test")
    assert compiled(False, Forwards(3.0, 1.0)) == 2
    assert compiled(True, Forwards(3.0, 1.0)) == -2
    assert compiled(False, Backwards(3.0, 1.0)) == -2
    assert compiled(False, Prepared(Forwards(3.5, 1))) == 2.5


def test_a_kernel_is_compiled_once_for_each_signature():
    @kernel
    def second(x):
        return x[1] * 1.0

    def total(floats, integers):
        return second(floats) + second(integers) + second(floats[1:])

    arguments = np.array([1, 2, 4], np.float32), np.array([10, 20])
    assert run(total, *arguments) == 26
    assert Compiled(total, "a test").source(*arguments).count("define internal") == 2


def test_kernels_of_one_name_are_kept_apart():
    def times(factor):
        return kernel(lambda x: x * factor)

    assert run(lambda x: times(2)(x) + times(10)(x), 1.0) == 12


def break_from_a_loop(x):
    for i in span(x.width):
        x[i] = 1
        break


def break_from_an_inner_loop(x):
    for _ in span(x.width):
        for k in lanes(x.width):
            x[k] = 1
            break


def return_from_a_loop(x):
    for _ in as_long_as(lambda: x[0] > 0):
        return x[0]
    return x[1]


def break_from_cases(x):
    for _ in cases(x.width, (1, 2)):
        break


def return_from_a_branch(x):
    with when(x[0] > 0):
        return x[0]
    return x[1]


def continue_from_a_branch(x):
    for i in span(x.width):
        with when(x[i] > 0):
            continue
        x[i] = 1


def break_from_a_python_loop_in_a_branch(x):
    for i in range(2):
        with when(
            x[i] > 0,
        ):
            break


@pytest.mark.parametrize(
    "mistake",
    [
        break_from_a_loop,
        break_from_an_inner_loop,
        return_from_a_loop,
        break_from_cases,
        return_from_a_branch,
        continue_from_a_branch,
        break_from_a_python_loop_in_a_branch,
    ],
)
def test_leaving_a_loop_or_a_branch_early_is_refused(mistake):
    with pytest.raises(TracingError, match="left by `break`, `continue` or `return`"):
        run(mistake, np.ones(2, np.float32))


def test_jumps_that_stay_inside_a_branch_are_allowed():
    def fill(x):
        with when(x[0] > 0):

            def twice(i):
                return 2 * i

            for i in range(5):
                if i == 2:
                    break
                x[i] = twice(i)

    x = np.ones(3, np.float32)
    run(fill, x)
    assert x.tolist() == [0, 2, 1]


def count_without_a_variable(x):
    position = x.width - 1
    for i in span(x.width):
        x[position] = i
        position -= 1


def use_after_the_branch(x):
    with when(x[0] > 0):
        first = x[0]
    return first + 1


def use_in_a_kernel_without_passing(x):
    return kernel(lambda: x[0])()


@pytest.mark.parametrize("mistake", [count_without_a_variable, use_after_the_branch, use_in_a_kernel_without_passing])
def test_a_value_cannot_cross_the_edge_of_a_loop_a_branch_or_a_kernel(mistake):
    with pytest.raises(TracingError, match="Variable"):
        run(mistake, np.ones(2, np.float32))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda x: x[0, -1], IndexError, "count from the end"),
        (lambda x: x[:-1], IndexError, "count from the end"),
        (lambda x: x[::2], IndexError, "no step"),
        (lambda x: x[:, 0], IndexError, "keep the last axis"),
        (lambda x: x[Lanes(0), 0], IndexError, "Only the last axis"),
        (lambda x: x[0, 0, 0], IndexError, "3 indices"),
        (lambda x: x[0, x.width > 0], IndexError, "one integer"),
        (lambda x: x.__setitem__(0, 1.0), IndexError, "one element or one vector"),
        (list, TypeError, "Loop over it with `span`"),
        (lambda x: next(span(0, start=x.width, step=-1)), ValueError, "counts upwards"),
    ],
)
def test_indexing_that_numpy_would_do_differently_is_refused(mistake, error, words):
    with pytest.raises(error, match=words):
        run(mistake, np.ones((2, 2), np.float32))


@pytest.mark.parametrize(
    ("argument", "error", "words"),
    [
        (np.ones(2), TypeError, "not of float64"),
        (np.ones(2, np.dtype(np.float32).newbyteorder()), TypeError, "not of .f4"),
        (np.ones((2, 2), np.float32).T, ValueError, "contiguous"),
        (np.zeros(2, [("row", np.float32, 2), ("tag", np.uint8)])["row"], ValueError, "whole number of elements"),
        (2**63, OverflowError, "64 bits"),
    ],
)
def test_an_argument_that_would_be_misread_is_refused(argument, error, words):
    with pytest.raises(error, match=words):
        run(lambda _: None, argument)
