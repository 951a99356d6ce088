"""Loops, branches and calls that happen when the compiled code runs. Never leave a body by `break` or `return`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

from llvmlite import ir

from workbench.jit.arrays import Array, Lanes
from workbench.jit.processor import LANES
from workbench.jit.values import FLOAT, WORD, Number, Value, Variable, as_raw, converted, current

Function = TypeVar("Function", bound=Callable[..., Any])


def when(condition: Value) -> AbstractContextManager[object]:
    return cast(AbstractContextManager[object], current.get().if_then(condition.raw))


def cases(value: Value, possible: Iterable[int]) -> Iterator[int]:
    """A branch for each possible value, within which Python knows it."""
    for case in possible:
        with when(value == case):
            yield case


def as_long_as(condition: Callable[[], Value]) -> Iterator[None]:
    builder = current.get()
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().raw, body, after)
    builder.position_at_end(body)
    yield
    builder.branch(test)
    builder.position_at_end(after)


def span(stop: Number, *, start: Number = 0, step: Number = 1) -> Iterator[Value]:
    counter = Variable(start)
    for _ in as_long_as(lambda: counter < stop):
        yield counter.get()
        counter += step


def lanes(count: Value) -> Iterator[Lanes]:
    """Exactly `count` elements, a vector at a time."""
    whole = count & -LANES
    yield from map(Lanes, span(whole, step=LANES))
    with when(whole < count):
        yield Lanes(whole, Lanes(whole).positions < count)


def padded_lanes(count: Value) -> Iterator[Lanes]:
    """Whole vectors, for rows that have room to spare after their `count` elements."""
    return map(Lanes, span(count, step=LANES))


def call_by_reference(address: Value, *arguments: Array | Value | float) -> None:
    """Call a function of Fortran's kind, which takes the address of everything, and whose integers have 32 bits."""
    builder = current.get()

    def place_of(number: Number) -> Any:
        return Variable(number if as_raw(number).type == FLOAT else Value(converted(number, WORD))).place

    places = [item.address.raw if isinstance(item, Array) else place_of(item) for item in arguments]
    kind = ir.FunctionType(ir.VoidType(), [place.type for place in places])
    builder.call(builder.inttoptr(address.raw, kind.as_pointer()), places)


def substituted(argument: Any, change: Callable[[Value], Value]) -> Any:
    """The same structure of tuples, arrays and numbers, with each number changed. Text and bools stay as they are."""
    if isinstance(argument, str | bool):
        return argument
    if isinstance(argument, Array):
        address, shape, strides = substituted((argument.address, argument.shape, argument.strides), change)
        return replace(argument, address=address, shape=shape, strides=strides)
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(substituted(item, change) for item in argument)
    return change(Value(as_raw(argument)))


def kernel(function: Function) -> Function:
    """Compile this once, and call it. Any other function is compiled again wherever it is used.

    Its arguments must be of the same kinds in every call, and it returns a float or nothing. Text and bools are
    known while it compiles, so it is compiled for each choice of them.
    """

    @wraps(function)
    def call(*arguments: Any) -> Value:
        builder, flat = current.get(), list[Any]()

        def note(value: Value) -> Value:
            flat.append(value.raw)
            return value

        substituted(arguments, note)
        name = ".".join(
            [function.__module__, function.__name__, *(str(a) for a in arguments if isinstance(a, str | bool))]
        )
        if not (compiled := builder.module.globals.get(name)):
            compiled = ir.Function(builder.module, ir.FunctionType(FLOAT, [raw.type for raw in flat]), name)
            compiled.linkage, own = "internal", iter(compiled.args)
            compiled.attributes.add("noinline")
            define(compiled, lambda: function(*substituted(arguments, lambda _: Value(next(own)))))
        return Value(builder.call(compiled, flat))

    return cast(Function, call)


def define(function: Any, body: Callable[[], Value | None]) -> None:
    """Record `body` as that of an LLVM function."""
    function.attributes.add("nounwind")
    outer = current.set(builder := ir.IRBuilder(function.append_basic_block()))
    try:
        result = body()
        builder.ret(FLOAT(0) if result is None else result.raw)
    finally:
        current.reset(outer)
