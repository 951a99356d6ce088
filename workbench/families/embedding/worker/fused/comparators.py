"""Comparators other than the dot product, as corrections around the same three matrix products.

With P = Q Cᵀ, each has gradients of the form dQ = W C − a∘Q and dC = Wᵀ Q − b∘C, where a and b hold one number
for each row.
"""

import numpy as np

from workbench.families.embedding.settings import COMPARATORS
from workbench.families.embedding.worker.fused.compiling import F, kernel

DOT, COS, L2, SQUARED_L2 = (COMPARATORS.index(name) for name in ("dot", "cos", "l2", "squared_l2"))
TINY = F(1e-12)


@kernel
def row_measures(comparator: int, x: np.ndarray) -> np.ndarray:
    """Each row's squared length or, for the cosine, its inverse length."""
    measures = np.empty(len(x), np.float32)
    for i in range(len(x)):
        total = F(0)
        for k in range(x.shape[1]):
            total += x[i, k] * x[i, k]
        measures[i] = F(1) / np.sqrt(total + TINY) if comparator == COS else total
    return measures


@kernel
def products_to_scores(comparator: int, scores: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for i in range(scores.shape[0]):
        own = left[i]
        for j in range(scores.shape[1]):
            squared = own + right[j] - F(2) * scores[i, j]
            if comparator == COS:
                scores[i, j] *= own * right[j]
            elif comparator == L2:
                scores[i, j] = -np.sqrt(max(squared, TINY))
            else:
                scores[i, j] = -squared


@kernel
def scores_to_products(
    comparator: int, scores: np.ndarray, gradient: np.ndarray, left: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn the gradient of the scores into W, in place, and return a and b."""
    a, b = np.empty(len(left), np.float32), np.zeros(len(right), np.float32)
    for i in range(scores.shape[0]):
        own, total = left[i], F(0)
        if comparator == COS:
            for j in range(scores.shape[1]):
                pull = gradient[i, j] * scores[i, j]
                total += pull * own * own
                b[j] += pull * right[j] * right[j]
                gradient[i, j] *= own * right[j]
        else:
            for j in range(scores.shape[1]):
                slope = F(-1) / scores[i, j] if scores[i, j] < F(-1.5e-6) else F(0)
                weight = gradient[i, j] * (slope if comparator == L2 else F(2))
                total += weight
                b[j] += weight
                gradient[i, j] = weight
        a[i] = total
    return a, b


@kernel
def subtract_scaled(d_x: np.ndarray, factors: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(x)):
        factor = factors[i]
        for k in range(x.shape[1]):
            d_x[i, k] -= factor * x[i, k]
