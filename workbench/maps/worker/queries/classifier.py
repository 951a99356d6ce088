"""Predict classes from labelled points, some of whose labels are wrong.

Two opinions are pooled. Logistic regression on a Gaussian kernel sees the whole of each class, and tells an unlikely
label from an absurd one. A vote of neighbours sees small and winding classes. Each point's own label is kept out of
both, and the weight of each opinion is what best predicts the labels so kept out.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.kernel_approximation import Nystroem

from workbench.jobs.context import this_job
from workbench.maps.worker.landmarks import self_first
from workbench.maps.worker.layout import nearest
from workbench.maps.worker.queries.space import mean_square_distance

FOLDS = 5
CENTRES = 1000  # of the kernel's approximation
PENALTY = 0.3  # on the squared weights of features whose total variance is 1
WRONG_SHARE = 0.1  # of the labels, as the loss assumes. A label that contradicts all others then has little pull
VOTERS = 30
LEAST_VOTE = 0.01  # that every class has
MOST_ITERATIONS = 60


class Classifier:
    """`held_out` has the [points, classes] probabilities of the given points, each without its own label."""

    def __init__(self, points: np.ndarray, classes: np.ndarray, count: int) -> None:
        self._points, self._classes, self._count = points, classes, count
        self._num_voters = min(VOTERS, len(points) - 1)
        self._kernel = _Kernel(points)
        logits = self._fit_folds(self._kernel.features(points))

        voters, distances = nearest(points, points, self._num_voters + 1)
        self.neighbors, self.distances = self_first(voters, np.arange(len(points)))[:, 1:], distances[:, 1:]
        gaps = self.distances[:, self._num_voters // 3] ** 2 - self.distances[:, 0] ** 2
        self._reach = 0.7 * np.median(gaps[gaps > 0]) if gaps.any() else 1e-30  # over which a voter's weight fades
        votes = self._votes(self.neighbors, self.distances)

        self._pooling = _fit_pooling(np.stack([logits, np.log(votes + LEAST_VOTE)], axis=2), classes)
        self.held_out = self._pooled(logits, votes)

    def predict(self, points: np.ndarray) -> np.ndarray:
        """Return the [points, classes] probabilities of other points."""
        votes = self._votes(*nearest(points, self._points, self._num_voters))
        return self._pooled(self._kernel.features(points) @ self._weights, votes)

    def _fit_folds(self, features: np.ndarray) -> np.ndarray:
        """Fit a regression without each fold, keep the mean of their weights, and return the held-out logits."""
        folds = np.argsort(np.argsort(self._classes, kind="stable")) % FOLDS  # each class is spread over them
        logits = np.empty((len(features), self._count), np.float32)
        self._weights = np.zeros((features.shape[1], self._count), np.float32)
        for fold in range(FOLDS):
            weights = _fit_regression(features[folds != fold], self._classes[folds != fold], self._count)
            logits[folds == fold] = features[folds == fold] @ weights
            self._weights += weights / FOLDS
            this_job().advance(fold + 1, FOLDS, "folds")
        return logits

    def _votes(self, voters: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Return each class's share of the votes, in which nearer voters weigh more."""
        votes = np.zeros((len(voters), self._count), np.float32)
        weights = softmax(-(distances.astype(np.float64) ** 2) / self._reach, axis=1)
        np.add.at(votes, (np.arange(len(voters))[:, None], self._classes[voters]), weights)
        return votes

    def _pooled(self, logits: np.ndarray, votes: np.ndarray) -> np.ndarray:
        return softmax(self._pooling[0] * logits + self._pooling[1] * np.log(votes + LEAST_VOTE), axis=1)


class _Kernel:
    """Features whose dot products are a wide Gaussian kernel. They are uncorrelated, and the last is a constant."""

    def __init__(self, points: np.ndarray) -> None:
        self._scale = np.sqrt(2 * mean_square_distance(points)) or 1.0
        self._map = Nystroem(gamma=1, n_components=min(CENTRES, len(points)), random_state=0)
        sample = self._map.fit(self._scaled(points)).transform(self._scaled(points[: 4 * CENTRES]))
        self._mean = sample.mean(axis=0)
        variances, axes = np.linalg.eigh((sample - self._mean).T @ (sample - self._mean) / len(sample))
        self._axes = axes / np.sqrt(max(variances.sum(), 1e-9))

    def features(self, points: np.ndarray) -> np.ndarray:
        features = np.ones((len(points), len(self._axes) + 1), np.float32)
        for start in range(0, len(points), CENTRES):
            rows = slice(start, start + CENTRES)
            features[rows, :-1] = (self._map.transform(self._scaled(points[rows])) - self._mean) @ self._axes
        return features

    def _scaled(self, points: np.ndarray) -> np.ndarray:
        return points.astype(np.float64) / self._scale


def _loss(logits: np.ndarray, classes: np.ndarray) -> tuple[float, np.ndarray]:
    """Return minus the log-likelihood of labels of which WRONG_SHARE are random, and its gradient in the logits."""
    own = np.arange(len(classes)), classes
    shares = softmax(logits, axis=1)
    if_right = (1 - WRONG_SHARE) * shares[own]
    likelihoods = if_right + WRONG_SHARE / logits.shape[1]
    shares[own] -= 1
    return -float(np.log(likelihoods).sum(dtype=np.float64)), shares * (if_right / likelihoods)[:, None]


def _fit_regression(features: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """Return the [features, classes] weights. The search is in units that make the loss about equally steep in all."""
    units = 1 / np.sqrt(0.3 * np.einsum("ij,ij->j", features, features) / count + PENALTY)[:, None]

    def weights_of(flat: np.ndarray) -> np.ndarray:
        return (flat.reshape(-1, count) * units).astype(np.float32)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = weights_of(flat)
        loss, gradient = _loss(features @ weights, classes)
        loss += PENALTY / 2 * float(np.square(weights).sum(dtype=np.float64))
        return loss, ((features.T @ gradient + PENALTY * weights) * units).ravel().astype(np.float64)

    options = {"maxiter": MOST_ITERATIONS, "ftol": 1e-4, "maxcor": 5}
    return weights_of(minimize(objective, np.zeros(units.size * count), jac=True, method="L-BFGS-B", options=options).x)


def _fit_pooling(opinions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return a weight for each of the [points, classes, opinions] logits. With few points, the weights stay near 1."""

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = _loss(opinions @ weights.astype(np.float32), classes)
        return loss + np.square(weights - 1).sum(), np.einsum("ij,ijk->k", gradient, opinions) + 2 * (weights - 1)

    return minimize(objective, np.ones(2), jac=True, method="L-BFGS-B", bounds=[(0, None)] * 2).x
