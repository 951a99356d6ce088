"""Whether this host may have a GPU. Where it has no driver, torch is not even loaded to ask."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

DRIVERS = ("nvcuda.dll", "amdhip64.dll", "amdhip64_6.dll", "amdhip64_7.dll"), ("libcuda.so.1", "libamdhip64.so")
ROCM_DEVICE = Path("/dev/kfd")  # torch for ROCm brings its own libraries, and calls its devices "cuda" too


def has_driver() -> bool:
    for name in DRIVERS[sys.platform != "win32"]:
        with suppress(OSError):
            return bool(ctypes.CDLL(name))
    return ROCM_DEVICE.exists()
