"""Project vectors to 2-D by PCA, and line up one frame with the one before. Any finite input gives finite output."""

import numpy as np


def prepare(vectors: np.ndarray, metric: str) -> np.ndarray:
    """Return float32 vectors within [-1, 1] whose Euclidean distances follow `metric`."""
    vectors = np.array(vectors, np.float32)
    vectors[~np.isfinite(vectors)] = 0
    vectors /= max(vectors.max(initial=0), -vectors.min(initial=0)) or 1
    if metric == "cosine":
        vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-20)[:, None]
    return vectors


def principal_axes(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean, and a [dim, 2] matrix of the two directions of most variance, found by subspace iteration."""
    mean = vectors.mean(axis=0)
    centred = vectors - mean
    basis = np.random.default_rng(0).standard_normal((vectors.shape[1], 8), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    reduced = centred @ basis
    _, eigenvectors = np.linalg.eigh(reduced.T @ reduced)  # in ascending order of variance
    axes = basis @ eigenvectors[:, :-3:-1]
    return mean, np.pad(axes, ((0, 0), (0, 2 - axes.shape[1])))  # vectors of one dimension have only one axis


def pca(vectors: np.ndarray) -> np.ndarray:
    """Return the [points, 2] coordinates along the first two principal axes."""
    mean, axes = principal_axes(vectors)
    return (vectors - mean) @ axes


def beside(near: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Place new points on a map, each at a weighted mean of the coordinates of its nearest neighbours.

    near: [points, neighbours, 2], the neighbours' coordinates, nearest first.
    distances: [points, neighbours], how far they are before the projection to 2-D.
    """
    # A neighbour that the layout put far from the nearest one would drag the point into empty space.
    is_close = np.linalg.norm(near - near[:, :1], axis=2) < 0.15
    weights = is_close / (distances + 1e-6) ** 2
    return np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), near)


def align(points: np.ndarray, previous: np.ndarray | None = None) -> np.ndarray:
    """Centre and scale to unit spread, then rotate or mirror to lie as close to `previous` as possible."""
    points = points - points.mean(axis=0)
    spread = np.sqrt(np.mean(points**2))
    points = points / spread if spread > 1e-6 else np.zeros_like(points)
    if previous is not None and previous.shape == points.shape:
        points = points @ rotation(points, previous)
    return points.astype(np.float32)


def rotation(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the matrix that rotates or mirrors centred points to lie closest to `target` (orthogonal Procrustes)."""
    left, _, right = np.linalg.svd(points.T @ target)
    return left @ right
