"""Find out whether this host may have a GPU. Where it has no driver, torch need not be loaded to ask."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

DRIVERS = (
    ("nvcuda.dll", "amdhip64.dll", "amdhip64_6.dll", "amdhip64_7.dll"),  # on Windows
    ("libcuda.so.1", "libamdhip64.so"),  # elsewhere
)
ROCM_DEVICE = Path("/dev/kfd")  # torch for ROCm brings its own libraries, and calls its devices "cuda" too


def has_driver() -> bool:
    on_windows, elsewhere = DRIVERS
    libraries = on_windows if sys.platform == "win32" else elsewhere
    for name in libraries:
        with suppress(OSError):
            return bool(ctypes.CDLL(name))
    return ROCM_DEVICE.exists()
