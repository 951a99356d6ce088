"""Dropout. On a CPU, drawing uniform numbers is several times as fast as torch's own way."""

import numpy as np
import torch
from torch import Tensor


def drop(x: Tensor, share: float) -> Tensor:
    return x * torch.rand_like(x).ge_(share).div_(1 - share) if share else x


def drop_many(x: Tensor, share: float) -> Tensor:
    """Faster again for large tensors: each element takes 16 bits of a stream that torch's generator seeds."""
    if not share or not x.is_cpu:
        return drop(x, share)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(x.numel() // 4 + 1).view(np.int16)
    draws = torch.empty_like(x)
    draws.copy_(torch.from_numpy(bits).as_strided(draws.shape, draws.stride()))
    return x * draws.ge_((share - 0.5) * 2**16).div_(1 - share)
