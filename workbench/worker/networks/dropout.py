"""Dropout. On a CPU, drawing uniform numbers is several times as fast as torch's own way."""

import torch
from torch import Tensor


def drop(x: Tensor, share: float) -> Tensor:
    return x * torch.rand_like(x).ge_(share).div_(1 - share) if share else x
