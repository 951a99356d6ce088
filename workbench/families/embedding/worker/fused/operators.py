"""Relation operators, forward and backward, and the N3 penalty. Row i of x meets row i of theta."""

import numpy as np

from workbench.families.embedding.settings import OPERATORS
from workbench.families.embedding.worker.fused.compiling import F, kernel

NONE, DIAGONAL, TRANSLATION, COMPLEX, ROTATION = (
    OPERATORS.index(name) for name in ("none", "diagonal", "translation", "complex_diagonal", "rotation")
)
TINY = F(1e-12)


@kernel
def forward(operator: int, x: np.ndarray, theta: np.ndarray, out: np.ndarray) -> None:
    rows, dim = out.shape
    half = dim // 2
    for i in range(rows):
        if operator == COMPLEX or operator == ROTATION:
            for k in range(half):
                cos, sin = theta[i, k], theta[i, half + k]
                if operator == ROTATION:
                    scale = F(1) / np.sqrt(cos * cos + sin * sin + TINY)
                    cos, sin = cos * scale, sin * scale
                real, imag = x[i, k], x[i, half + k]
                out[i, k] = real * cos - imag * sin
                out[i, half + k] = real * sin + imag * cos
        elif operator == DIAGONAL:
            for k in range(dim):
                out[i, k] = x[i, k] * theta[i, k]
        elif operator == TRANSLATION:
            for k in range(dim):
                out[i, k] = x[i, k] + theta[i, k]
        else:
            for k in range(dim):
                out[i, k] = x[i, k]


@kernel
def backward(
    operator: int, x: np.ndarray, theta: np.ndarray, d_out: np.ndarray, d_x: np.ndarray, d_theta: np.ndarray
) -> None:
    """Adds to `d_x`, and sets `d_theta`."""
    rows, dim = d_out.shape
    half = dim // 2
    for i in range(rows):
        if operator == COMPLEX:
            for k in range(half):
                cos, sin, d_real, d_imag = theta[i, k], theta[i, half + k], d_out[i, k], d_out[i, half + k]
                d_x[i, k] += d_real * cos + d_imag * sin
                d_x[i, half + k] += d_imag * cos - d_real * sin
            for k in range(half):
                real, imag, d_real, d_imag = x[i, k], x[i, half + k], d_out[i, k], d_out[i, half + k]
                d_theta[i, k] = d_real * real + d_imag * imag
                d_theta[i, half + k] = d_imag * real - d_real * imag
        elif operator == ROTATION:
            for k in range(half):
                scale = F(1) / np.sqrt(theta[i, k] ** 2 + theta[i, half + k] ** 2 + TINY)
                cos, sin = theta[i, k] * scale, theta[i, half + k] * scale
                back_real = d_out[i, k] * cos + d_out[i, half + k] * sin
                back_imag = d_out[i, half + k] * cos - d_out[i, k] * sin
                d_angle = (back_imag * x[i, k] - back_real * x[i, half + k]) * scale
                d_x[i, k] += back_real
                d_x[i, half + k] += back_imag
                d_theta[i, k] = -d_angle * sin
                d_theta[i, half + k] = d_angle * cos
        elif operator == DIAGONAL:
            for k in range(dim):
                d_x[i, k] += d_out[i, k] * theta[i, k]
                d_theta[i, k] = d_out[i, k] * x[i, k]
        else:
            for k in range(dim):
                d_x[i, k] += d_out[i, k]
                d_theta[i, k] = d_out[i, k]


@kernel
def penalize(operator: int, strength: np.float32, rows: int, x: np.ndarray, d_x: np.ndarray) -> None:
    """Add the gradient of `strength` times the cubed magnitudes of the first `rows` rows."""
    dim = x.shape[1]
    half, factor = dim // 2, F(3) * strength
    for i in range(rows if strength else 0):
        if operator == COMPLEX or operator == ROTATION:
            for k in range(half):
                real, imag = x[i, k], x[i, half + k]
                scale = factor * np.sqrt(real * real + imag * imag)
                d_x[i, k] += scale * real
                d_x[i, half + k] += scale * imag
        else:
            for k in range(dim):
                d_x[i, k] += factor * abs(x[i, k]) * x[i, k]
