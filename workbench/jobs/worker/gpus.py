"""Ask torch about the GPUs."""

import torch

from workbench.jobs import calls


def can_compute_on(device: str) -> bool:
    """Try a small operation on the device, since torch also counts GPUs that it has no kernels for."""
    try:
        return bool(torch.ones(2, device=device).sum() == 2)
    except RuntimeError:
        return False


@calls.gpu_memories.implementation
def gpu_memories() -> list[int]:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    devices = [f"cuda:{number}" for number in range(count)]
    return [torch.cuda.mem_get_info(device)[0] if can_compute_on(device) else 0 for device in devices]
