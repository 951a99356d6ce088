"""Loops, branches and calls that happen when the compiled code runs.

    for i in span(n):         # a loop
        with when(x[i] < 0):  # a branch
            x[i] = 0

Each body is traced once, to its end. Leaving one by `break` or `return` raises a TracingError.

A `Value` stands for a number that is known only at run time. A vector is a SIMD register of LANES elements.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

from llvmlite import ir

from workbench.jit.arrays import Array, Lanes
from workbench.jit.processor import LANES
from workbench.jit.tracing import EARLY_EXIT, Builder, TracingError, current, refuse_early_exit
from workbench.jit.values import BOOL, FLOAT, WORD, Number, Value, Variable, as_raw, converted, frozen, type_of

Function = TypeVar("Function", bound=Callable[..., Any])


def when(condition: Value) -> AbstractContextManager[None]:
    """Run the body of the `with` statement only if the condition holds."""
    refuse_early_exit(sys._getframe(1))
    return _branch(condition)


@contextmanager
def _branch(condition: Value) -> Iterator[None]:
    builder = current.get()
    with builder.if_then(_as_condition(condition)):
        scope = builder.open_scope()
        yield
        builder.close_scope(scope)


def _as_condition(condition: Value) -> Any:
    if type_of(condition) != BOOL:
        raise TypeError(f"A condition must be one bool, such as `x != 0`, not of type {type_of(condition)}.")
    return as_raw(condition)


def cases(value: Value, possible: Iterable[int]) -> Iterator[int]:
    """Make a switch statement: trace the loop's body once for each possible value, as an int. Others take no branch."""
    value = frozen(value)
    for case in possible:
        with _branch(value == case):
            yield case


def as_long_as(condition: Callable[[], Value]) -> Iterator[None]:
    """Make a while loop, which is written `for _ in as_long_as(lambda: low < high)`."""
    builder = current.get()
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(_as_condition(condition()), body, after)
    builder.position_at_end(body)
    scope = builder.open_scope()
    yield
    builder.close_scope(scope)
    builder.branch(test)
    builder.position_at_end(after)


def span(stop: Number, *, start: Number = 0, step: Number = 1) -> Iterator[Value]:
    """Loop over `range(start, stop, step)`. The step must be positive."""
    if not isinstance(step, Value) and step <= 0:
        raise ValueError(f"A span counts upwards, so its step cannot be {step}.")
    last, stride = frozen(stop), frozen(step)
    counter = Variable(start)
    for _ in as_long_as(lambda: counter < last):
        yield counter.get()
        counter.set(counter + stride)


def lanes(count: Value) -> Iterator[Lanes]:
    """Loop over exactly `count` elements, a vector at a time. The body is traced again for the last, masked vector."""
    count = frozen(count)
    in_full_vectors = count & -LANES
    yield from map(Lanes, span(in_full_vectors, step=LANES))
    with _branch(in_full_vectors < count):
        yield Lanes(in_full_vectors, mask=Lanes(in_full_vectors).positions < count)


def padded_lanes(count: Value) -> Iterator[Lanes]:
    """Loop over full vectors, for rows that have room to spare after their `count` elements."""
    return map(Lanes, span(count, step=LANES))


def call_by_reference(address: Value, *arguments: Array | Value | float) -> None:
    """Call a Fortran function, which takes the address of each argument, and whose integers have 32 bits."""
    builder = current.get()
    pointers = []
    for argument in arguments:
        if isinstance(argument, Array):
            pointers.append(argument.address.raw)
        elif type_of(argument) == FLOAT:
            pointers.append(Variable(argument).address)
        else:
            pointers.append(Variable(Value(converted(argument, WORD))).address)
    function_type = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
    builder.call(builder.inttoptr(address.raw, function_type.as_pointer()), pointers)


def kernel(function: Function) -> Function:
    """Decorate a function so that it is compiled once and then called. Any other function is inlined at each use.

    It returns a float or nothing. It is compiled for each signature: the types of its arguments, and the values of
    those that are str or bool.
    """

    @wraps(function)
    def call(*arguments: Any) -> Value:
        builder = current.get()
        raw_arguments: list[Any] = []
        signature = _flatten(arguments, raw_arguments)
        kernels = builder.module.kernels
        if (function, signature) not in kernels:
            function_type = ir.FunctionType(FLOAT, [raw.type for raw in raw_arguments])
            compiled = ir.Function(builder.module, function_type, f"{function.__name__}.{len(kernels)}")
            compiled.linkage = "internal"
            compiled.attributes.add("noinline")
            kernels[function, signature] = compiled
            define(compiled, lambda: function(*_rebuild(arguments, iter(compiled.args))))
        return Value(builder.call(kernels[function, signature], raw_arguments))

    return cast(Function, call)


def _flatten(argument: Any, raw_arguments: list[Any]) -> object:
    """Append each number and address in a kernel's argument to the list, and return the argument's signature."""
    if isinstance(argument, str | bool):
        return argument
    if isinstance(argument, Array):
        return str(argument.element), _flatten((argument.address, argument.shape, argument.strides), raw_arguments)
    if isinstance(argument, tuple):
        return type(argument), *(_flatten(item, raw_arguments) for item in argument)
    raw_arguments.append(as_raw(argument))
    return Value, str(type_of(argument))


def _rebuild(argument: Any, parameters: Iterator[Any]) -> Any:
    """Return the argument as the kernel sees it: with the kernel's parameters in place of what `_flatten` took."""
    if isinstance(argument, str | bool):
        return argument
    if isinstance(argument, Array):
        address, shape, strides = _rebuild((argument.address, argument.shape, argument.strides), parameters)
        return replace(argument, address=address, shape=shape, strides=strides)
    if isinstance(argument, tuple):
        return same_kind_of_tuple(argument, [_rebuild(item, parameters) for item in argument])
    return Value(next(parameters))


def same_kind_of_tuple(original: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    """Return the items as a tuple, which is a named one if the original is."""
    return getattr(original, "_make", tuple)(items)


def define(function: Any, body: Callable[[], Value | None]) -> None:
    """Give an LLVM function its instructions, by tracing `body`."""
    function.attributes.add("nounwind")
    builder = Builder(function)
    token = current.set(builder)
    try:
        result = body()
        if len(builder.open_scopes) > 1:
            raise TracingError(EARLY_EXIT)
        if result is not None and type_of(result) != FLOAT:
            raise TypeError(f"Compiled code returns a float or nothing, not a value of type {type_of(result)}.")
        builder.ret(FLOAT(0) if result is None else as_raw(result))
    finally:
        current.reset(token)
