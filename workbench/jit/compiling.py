"""Compile a function on its first call, keep the machine code on disk, and call it without the GIL.

    function -> trace -> LLVM text -> optimise, emit -> machine code

The code is stored under two keys. The first is a fingerprint of the Python that the function uses, which is quick to
take, so a warm start does not trace. The second is the LLVM text, so an edit that leaves that as it was, such as a new
name for a variable, costs a trace but no compilation.
"""

import ctypes
import threading
from collections.abc import Callable
from itertools import count
from typing import Any

from llvmlite import ir

from workbench.jit import cache, llvm
from workbench.jit.arguments import flatten, stand_in
from workbench.jit.arrays import Array
from workbench.jit.control import define
from workbench.jit.fingerprint import fingerprint
from workbench.jit.progress import report_compiling
from workbench.jit.tracing import Module
from workbench.jit.values import FLOAT, INT, POINTER, Value

Traced = Any  # a named tuple, in which stand-ins have taken the place of NumPy's arrays and of numbers

_compiling = threading.Lock()


class Compiled:
    """A function that takes arrays, numbers and tuples of them, and returns a float32, or 0 if it returns nothing.

    It is compiled for each signature: the types of its arguments, and the values of those that are str or bool.
    `description` names it in progress reports.
    """

    def __init__(self, function: Callable[..., Value | None], description: str) -> None:
        self._function = function
        self._description = description
        self._loaded: dict[tuple[object, ...], llvm.LoadedCode] = {}

    def __call__(self, *arguments: Any) -> float:
        words: list[int] = []
        types: list[object] = []
        flatten(arguments, words, types)
        signature = tuple(types)
        if signature not in self._loaded:
            with _compiling:
                if signature not in self._loaded:
                    self._loaded[signature] = llvm.load(self._machine_code(arguments, signature))
        return self._loaded[signature].call((ctypes.c_int64 * len(words))(*words))

    def source(self, *arguments: Any) -> str:
        """Return the function's LLVM text, for arguments of these types."""
        return _trace(self._function, arguments)

    def _machine_code(self, arguments: tuple[Any, ...], signature: tuple[object, ...]) -> bytes:
        """Look the code up by the function's fingerprint, and trace the function only if that fails."""
        made_from = fingerprint(self._function, signature, _trace, llvm)
        if made_from is None:
            return self._machine_code_of_source(self.source(*arguments))
        path = cache.path_for(self._function.__name__, made_from)
        code = cache.read(path)
        if code is None:
            code = self._machine_code_of_source(self.source(*arguments))
            cache.write(path, code)
        return code

    def _machine_code_of_source(self, source: str) -> bytes:
        """Look the code up by its LLVM text, and compile it only if that fails."""
        compiler = fingerprint(llvm)  # this covers the CPU and the options
        if compiler is None:
            return self._compile(source)
        path = cache.path_for(self._function.__name__, compiler + source)
        code = cache.read(path)
        if code is None:
            code = self._compile(source)
            cache.write(path, code)
        return code

    def _compile(self, source: str) -> bytes:
        report_compiling(what=self._description, share=0.0)
        module = llvm.optimise(source)
        report_compiling(what=self._description, share=0.5)
        code = llvm.emit(module)
        report_compiling()
        return code


def _trace(function: Callable[..., Value | None], arguments: tuple[Any, ...]) -> str:
    """Return the text of an LLVM module, whose entry takes the address of the words that `flatten` makes."""
    module = Module()
    entry = ir.Function(module, ir.FunctionType(FLOAT, [POINTER]), llvm.ENTRY)

    def body() -> Value | None:
        words = Array(Value(entry.args[0]), INT, shape=(Value(INT(0)),), strides=())
        positions = count()
        return function(*stand_in(arguments, lambda: words[next(positions)]))

    define(entry, body)
    return str(module)
