"""Compile a function on its first call, keep the machine code on disk, and call it without Python's lock."""

import ctypes
import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
from llvmlite import binding, ir

import workbench
from workbench.jit import processor
from workbench.jit.arrays import Array
from workbench.jit.control import define
from workbench.jit.progress import report_compiling
from workbench.jit.values import FLOAT, INT, POINTER, WORD, Value, current, from_bits
from workbench.store.files import replacing
from workbench.store.home import compiled_code_folder

ELEMENTS = {"float32": FLOAT, "uint8": ir.IntType(8), "int32": WORD, "int64": INT}
ENTRY, DIGEST_BYTES = "entry", 32
Traced = Any  # a named tuple, in which stand-ins have taken the place of NumPy's arrays and of numbers

_compiling = threading.Lock()


class Prepared:
    """An argument that is the same in many calls, and so is taken apart only once."""

    def __init__(self, argument: Any) -> None:
        self.argument, self.words, self.kinds = argument, list[int](), list[object]()
        _flatten(argument, self.words, self.kinds)


class Compiled:
    """Takes arrays, numbers and tuples of them, and returns a float. Text and bools choose what is compiled."""

    def __init__(self, function: Callable[..., Value | None], title: str) -> None:
        self._function, self._title = function, title
        self._loaded: dict[tuple[object, ...], tuple[Callable[[Any], float], object]] = {}

    def __call__(self, *arguments: Any) -> float:
        words, kinds = list[int](), list[object]()
        _flatten(arguments, words, kinds)
        if (key := tuple(kinds)) not in self._loaded:
            with _compiling:
                if key not in self._loaded:
                    self._loaded[key] = _load(self._machine_code(arguments, key))
        return self._loaded[key][0]((ctypes.c_int64 * len(words))(*words))

    def source(self, *arguments: Any) -> str:
        """In LLVM's language. The one argument of its entry is the list that `_flatten` makes."""
        entry = ir.Function(module := ir.Module(), ir.FunctionType(FLOAT, [POINTER]), ENTRY)
        words, places = Array(Value(entry.args[0]), INT, (Value(INT(0)),), ()), count()
        define(entry, lambda: self._function(*_stand_in(arguments, lambda: words[next(places)])))
        return str(module)

    def _machine_code(self, arguments: tuple[Any, ...], kinds: tuple[object, ...]) -> bytes:
        folder = Path(os.environ.get("NUMBA_CACHE_DIR") or compiled_code_folder())
        target = llvmlite.__version__, binding.get_process_triple(), processor.NAME, processor.FEATURES
        identity = target, kinds, _sources()
        path = folder / f"{self._function.__name__}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}.bin"
        with suppress(OSError):
            stored = path.read_bytes()
            if hashlib.sha256(stored[DIGEST_BYTES:]).digest() == stored[:DIGEST_BYTES]:
                return stored[DIGEST_BYTES:]
        report_compiling(what=self._title, share=0.0)
        module, machine = optimised(self.source(*arguments))
        report_compiling(what=self._title, share=0.5)
        code: bytes = machine.emit_object(module)
        report_compiling()
        with suppress(OSError):  # then the next process compiles it again
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as partial:
                partial.write_bytes(hashlib.sha256(code).digest() + code)
        return code


@cache
def _sources() -> str:
    """A digest of all that compiled code can depend on."""
    files = sorted(Path(workbench.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _flatten(argument: Any, words: list[int], kinds: list[object]) -> None:
    if isinstance(argument, np.ndarray):
        *strides, last = argument.strides
        if last != argument.itemsize and argument.shape[-1] > 1 and argument.size:
            raise ValueError("Compiled code needs arrays whose last axis is contiguous.")
        words += (argument.ctypes.data, *argument.shape, *(stride // argument.itemsize for stride in strides))
        kinds += (argument.dtype.str, argument.ndim)
    elif isinstance(argument, Prepared):
        words += argument.words
        kinds += argument.kinds
    elif isinstance(argument, tuple):
        for item in argument:
            _flatten(item, words, kinds)
    elif isinstance(argument, str | bool):
        kinds.append(argument)
    else:
        is_float = isinstance(argument, float | np.floating)
        words.append(int(np.float32(argument).view(np.int32) if is_float else argument))
        kinds.append(float if is_float else int)


def _stand_in(argument: Any, next_word: Callable[[], Value]) -> Any:
    if isinstance(argument, Prepared):
        return _stand_in(argument.argument, next_word)
    if isinstance(argument, np.ndarray):
        address = Value(current.get().inttoptr(next_word().raw, POINTER))
        shape, strides = (tuple(next_word() for _ in range(size)) for size in (argument.ndim, argument.ndim - 1))
        return Array(address, ELEMENTS[argument.dtype.name], shape, strides)
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(_stand_in(item, next_word) for item in argument)
    if isinstance(argument, str | bool):
        return argument
    return from_bits(next_word()) if isinstance(argument, float | np.floating) else next_word()


def _machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "pic" if target.name.startswith("ppc") else "default"
    return target.create_target_machine(processor.NAME, processor.FEATURES, 2, relocation, jit=True)


def optimised(source: str) -> tuple[Any, Any]:
    """A module, and the machine that it is for."""
    machine, module = _machine(), binding.parse_assembly(source, binding.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return module, machine


def _load(code: bytes) -> tuple[Callable[[Any], float], object]:
    """The function, and the engine that holds it in memory."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly("", binding.create_context()), _machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_void_p)(engine.get_function_address(ENTRY)), engine
