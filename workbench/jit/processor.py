"""The CPU that code is compiled for. As in numba, NUMBA_CPU_FEATURES and NUMBA_CPU_NAME can choose another."""

import os
from contextlib import suppress

from llvmlite import binding


def _name_and_features() -> tuple[str, str]:
    features = os.environ.get("NUMBA_CPU_FEATURES")
    if features is not None:
        return os.environ.get("NUMBA_CPU_NAME") or "generic", features
    with suppress(RuntimeError):  # on some systems LLVM cannot tell
        return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return "generic", ""


NAME, FEATURES = _name_and_features()


def has(feature: str) -> bool:
    return f"+{feature}" in FEATURES.split(",")


def _floats_in_a_vector() -> int:
    if has("avx512f"):
        return 16
    return 8 if has("avx") else 4


LANES = _floats_in_a_vector()  # float32 values in one SIMD register
# The number of SIMD registers.
REGISTERS = 32 if has("avx512f") or binding.get_process_triple().startswith(("aarch64", "arm64")) else 16
HAS_BFLOAT16 = has("avx512bf16")
# Intel's CPUs with AMX have the bfloat16 dot product too, but it is slower there than float32.
GAINS_BY_BFLOAT16 = HAS_BFLOAT16 and not has("amx-bf16")
