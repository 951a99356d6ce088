"""Dropout. On a CPU, drawing uniform numbers is several times as fast as torch's own way."""

import numpy as np
import torch
from torch import Tensor


def drop(x: Tensor, share: float) -> Tensor:
    """Set a random share of the elements to zero, and scale the others so as to keep the mean."""
    return x * torch.rand_like(x).ge_(share).div_(1 - share) if share else x


def drop_many(x: Tensor, share: float) -> Tensor:
    """Do as `drop`, but faster for large tensors: each element takes 16 bits of a stream that torch seeds."""
    if not share or not x.is_cpu:
        return drop(x, share)
    seed = int(torch.randint(2**62, ()))
    bits = np.random.SFC64(seed).random_raw(x.numel() // 4 + 1).view(np.int16)
    draws = torch.empty_like(x)
    draws.copy_(torch.from_numpy(bits).as_strided(draws.shape, draws.stride()))
    return x * draws.ge_((share - 0.5) * 2**16).div_(1 - share)
