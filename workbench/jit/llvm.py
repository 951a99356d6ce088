"""Turn LLVM IR into machine code for this CPU, and load that code into the process."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding

from workbench.jit import processor

ENTRY = "entry"  # the function that Python calls
TRIPLE = binding.get_process_triple()  # the architecture and the operating system


class LoadedCode(NamedTuple):
    call: Callable[[Any], float]  # takes an array of int64, and releases the GIL
    engine: object  # owns the memory that the code is in


def target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(TRIPLE)
    if target.name.startswith("x86"):
        relocation = "static"
    elif target.name.startswith("ppc"):
        relocation = "pic"
    else:
        relocation = "default"
    # The 2 is the optimisation level of code generation.
    return target.create_target_machine(processor.NAME, processor.FEATURES, 2, relocation, jit=True)


def optimise(source: str) -> Any:
    """Parse, verify and optimise a module. Our vectors are explicit, so LLVM's slow auto-vectorisation is off."""
    machine = target_machine()
    module = binding.parse_assembly(source, binding.create_context())
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return module


def emit(module: Any) -> bytes:
    """Return an optimised module's machine code, as an object file."""
    return bytes(target_machine().emit_object(module))


def load(code: bytes) -> LoadedCode:
    empty_module = binding.parse_assembly("", binding.create_context())
    engine = binding.create_mcjit_compiler(empty_module, target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_void_p)
    return LoadedCode(signature(engine.get_function_address(ENTRY)), engine)
