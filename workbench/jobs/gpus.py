"""Find out whether this host may have a GPU, and how much a run uses it. Neither needs torch."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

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


class GpuMeter:
    """Reads NVIDIA's cards through NVML, which starts nothing on them."""

    def read(self, pids: set[int]) -> dict[str, float]:
        """Return `gpu`, the mean percent of the cards that these processes use, and their bytes as `gpu_memory`.

        In a container, NVML knows processes by other ids. If ours have started CUDA there, all that runs on the
        visible cards is counted. Without a card in use, the result is empty.
        """
        if not self._cards:
            return {}
        import pynvml

        with suppress(pynvml.NVMLError):  # a partition of a card, for one, tells no utilization
            users = [(card, pynvml.nvmlDeviceGetComputeRunningProcesses(card)) for card in self._cards]
            ours = [(card, [user for user in on_card if user.pid in pids]) for card, on_card in users]
            if not any(on_card for _, on_card in ours) and any(map(_has_started_cuda, pids)):
                ours = [users[index] for index in _visible(len(users))]
            if busy := [pynvml.nvmlDeviceGetUtilizationRates(card).gpu for card, on_card in ours if on_card]:
                memory = sum(user.usedGpuMemory or 0 for _, on_card in ours for user in on_card)
                return {"gpu": sum(busy) / len(busy), "gpu_memory": memory}
        return {}

    @cached_property
    def _cards(self) -> list[Any]:
        if not has_driver():
            return []
        import pynvml

        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            return [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
        return []


def _has_started_cuda(pid: int) -> bool:
    with suppress(OSError):
        return "/dev/nvidia-uvm" in Path(f"/proc/{pid}/maps").read_text(errors="replace")
    return False


def _visible(cards: int) -> list[int]:
    named = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return [index for index in range(cards) if str(index) in named] or list(range(cards))
