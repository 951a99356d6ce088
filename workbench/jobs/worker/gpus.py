"""Ask torch about the GPUs."""

import torch

from workbench.jobs import calls


@calls.gpu_memories.implementation
def gpu_memories() -> list[int]:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [torch.cuda.get_device_properties(number).total_memory for number in range(count)]
