"""Measure weights and gradients, in little memory however large they are. torch is imported by the time these run."""

import math
import sys
from typing import Any

DEVICES = ("cpu", "cuda", "mps", "xpu")  # on others, reading a value may compile a program
FEWEST_VALUES = 8  # from which to tell how they were drawn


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
    bound = min(matrix.numel() / len(matrix) for matrix in matrices) ** -0.5
    return any(_has_default_values(weight, bound) for weight in weights)


def _has_default_values(weight: Any, bound: float) -> bool:
    """torch draws them uniformly, within one over the root of the inputs' count, or an embedding's from N(0, 1).

    That is their one write, which a copy does not count. Loading values is a second.
    """
    values = excerpt(weight, 4096)
    if weight._version > 1 or values.numel() < FEWEST_VALUES:
        return False
    is_normal = weight.dim() == 2 and abs(values.std().item() - 1) < 3 / math.sqrt(values.numel())
    is_uniform = 0.7 * bound < values.abs().max().item() < 1.001 * bound
    return (is_normal and weight._version == 1) or (is_uniform and (weight.dim() > 1 or weight._version == 1))
