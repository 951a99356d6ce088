"""Choose between the processors and a GPU. Where there is no GPU driver, torch is not even loaded to ask."""

import ctypes
import sys

from workbench.errors import SpecError


def choose_device(wanted: str) -> str:
    if wanted == "cpu" or (wanted == "auto" and not _has_driver()):
        return "cpu"
    import torch

    if torch.cuda.device_count() > int(wanted.partition(":")[2] or 0) and torch.cuda.is_available():
        return "cuda" if wanted == "auto" else wanted
    if wanted != "auto":
        raise SpecError(f'torch {torch.__version__} finds no device {wanted!r} here. Resume with device="cpu".')
    return "cpu"


def _has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
