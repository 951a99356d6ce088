"""Measure weights and gradients, in little memory however large they are. torch is imported by the time these run."""

import math
import sys
from typing import Any

DEVICES = ("cpu", "cuda", "mps", "xpu")  # on others, reading a value may compile a program


def is_plain(tensor: Any) -> bool:
    """Reading any other tensor could run a subclass's code, which for a sharded one waits for other processes."""
    torch = sys.modules["torch"]
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.device.type in DEVICES and not tensor.is_nested


def is_measurable(weight: Any) -> bool:
    return is_plain(weight) and weight.layout == sys.modules["torch"].strided and weight.numel() > 0


def norm(tensor: Any) -> float:
    torch = sys.modules["torch"]
    tensor = tensor.detach()
    return torch.linalg.vector_norm(tensor.coalesce().values() if tensor.is_sparse else tensor).item()


def gradient_norm(weight: Any) -> float | None:
    gradient = weight.grad
    return norm(gradient) if gradient is not None and is_plain(gradient) else None


def excerpt(weight: Any, most: int) -> Any:
    """Return a copy of at most so many of the values, always from the same places, in at least single precision."""
    torch = sys.modules["torch"]
    weight, size = weight.detach(), weight.numel()
    precision = torch.promote_types(weight.dtype, torch.float32)
    if size <= most:
        return weight.to(precision, copy=True)
    stride = -(-size // most)
    while math.gcd(stride, size) > 1:  # so that the places fall in all rows and columns
        stride += 1
    if weight.is_contiguous():
        return weight.view(-1)[::stride].to(precision, copy=True)
    return weight.take(torch.arange(0, size, stride, device=weight.device)).to(precision)


def looks_untrained(weights: list[Any]) -> bool:
    """Return whether a layer surely has its random starting values, and so is no part of a pretrained network."""
    matrices = [weight for weight in weights if weight.dim() > 1]
    if not matrices or any(weight.is_complex() for weight in weights):
        return False
    if any(weight.dim() == 1 and not weight.detach().any() for weight in weights):
        return True  # a bias that is still all zero
    return any(_has_default_values(matrix) for matrix in matrices)


def _has_default_values(matrix: Any) -> bool:
    """torch draws them uniformly, within one over the root of the inputs' count. Loading values is a second write."""
    largest = excerpt(matrix, 4096).abs().max().item() * math.sqrt(matrix.numel() / len(matrix))
    return matrix._version <= 1 and 0.7 < largest < 1.001
