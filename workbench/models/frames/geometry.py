"""Flatten vectors, and line up one frame with the one before. Any finite input gives finite output."""

import numpy as np


def prepare(vectors: np.ndarray, metric: str) -> np.ndarray:
    """float32 vectors within [-1, 1] whose Euclidean distances follow `metric`."""
    vectors = np.array(vectors, np.float32)
    vectors[~np.isfinite(vectors)] = 0
    vectors /= max(vectors.max(initial=0), -vectors.min(initial=0)) or 1
    if metric == "cosine":
        vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-20)[:, None]
    return vectors


def principal_axes(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and a [dim, 2] matrix of the two directions of most variance, by subspace iteration."""
    mean = vectors.mean(axis=0)
    centred = vectors - mean
    basis = np.random.default_rng(0).standard_normal((vectors.shape[1], 8), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    reduced = centred @ basis
    axes = basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, :-3:-1]
    return mean, np.pad(axes, ((0, 0), (0, 2 - axes.shape[1])))


def pca(vectors: np.ndarray) -> np.ndarray:
    mean, axes = principal_axes(vectors)
    return (vectors - mean) @ axes


def beside(near: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Places for points, from [points, few, 2]: the places of their nearest, which are at these true distances."""
    # One that the layout put far from the nearest would drag the point into empty space.
    weights = (np.linalg.norm(near - near[:, :1], axis=2) < 0.15) / (distances + 1e-6) ** 2
    return np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), near)


def align(points: np.ndarray, previous: np.ndarray | None = None) -> np.ndarray:
    """Centre and scale to unit spread, then turn or mirror to lie as close to `previous` as can be."""
    points = points - points.mean(axis=0)
    spread = np.sqrt(np.mean(points**2))
    points = points / spread if spread > 1e-6 else np.zeros_like(points)
    if previous is not None and previous.shape == points.shape:
        points = points @ rotation(points, previous)
    return points.astype(np.float32)


def rotation(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The matrix that turns or mirrors centred points to lie as close to `target` as can be."""
    left, _, right = np.linalg.svd(points.T @ target)
    return left @ right
