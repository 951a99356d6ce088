"""A small neural network in NumPy, and its training. It is so small that torch's overhead would be most of its time.

It maps [query, candidate, feature] inputs to [query, candidate, output]. The query's label shifts the first layer.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

HIDDEN = 64
BATCH = 64  # queries
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.05
LARGEST_GRADIENT = 2.0

# From a batch's outputs and its rows in the inputs, to the gradient of its mean loss by those outputs.
LossGradient = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Network(NamedTuple):
    first: np.ndarray  # [feature, hidden]
    by_label: np.ndarray  # [label, hidden]
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    last: np.ndarray
    direct: np.ndarray  # [feature, output], past the hidden layers
    bias: np.ndarray

    @classmethod
    def start(cls, features: int, labels: int, outputs: int, rng: np.random.Generator) -> "Network":
        """Return a network whose outputs are all 0."""

        def random(rows: int, columns: int) -> np.ndarray:
            return rng.uniform(-1, 1, (rows, columns)).astype(np.float32) / np.float32(np.sqrt(rows))

        def zeros(*shape: int) -> np.ndarray:
            return np.zeros(shape, np.float32)

        narrow = HIDDEN // 2
        hidden = random(features, HIDDEN), zeros(labels, HIDDEN), zeros(HIDDEN), random(HIDDEN, narrow), zeros(narrow)
        return cls(*hidden, zeros(narrow, outputs), zeros(features, outputs), zeros(outputs))

    def __call__(self, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._layers(inputs, labels)[-1].reshape(*inputs.shape[:2], -1)

    def _layers(self, inputs: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        """Return the inputs, both hidden layers and the outputs, with a row for each candidate."""
        flat = inputs.reshape(-1, inputs.shape[2])
        first = flat @ self.first
        by_query = first.reshape(len(labels), -1, HIDDEN)
        by_query += (self.by_label[labels] + self.first_bias)[:, None]
        second = np.maximum(first, 0, out=first) @ self.second
        second += self.second_bias
        return [flat, first, second, np.maximum(second, 0, out=second) @ self.last + flat @ self.direct + self.bias]

    def gradient(
        self, inputs: np.ndarray, labels: np.ndarray, loss_gradient: Callable[[np.ndarray], np.ndarray]
    ) -> "Network":
        flat, first, second, outputs = self._layers(inputs, labels)
        by_outputs = loss_gradient(outputs.reshape(*inputs.shape[:2], -1)).reshape(outputs.shape).astype(np.float32)
        by_second = np.dot(by_outputs, self.last.T)
        by_second *= second > 0
        by_first = by_second @ self.second.T
        by_first *= first > 0
        by_query = np.ones(inputs.shape[1], np.float32) @ by_first.reshape(len(labels), -1, HIDDEN)
        by_label = np.zeros_like(self.by_label)
        np.add.at(by_label, labels, by_query)
        return Network(
            first=flat.T @ by_first,
            by_label=by_label,
            first_bias=by_query.sum(axis=0),
            second=first.T @ by_second,
            second_bias=np.ones(len(flat), np.float32) @ by_second,
            last=second.T @ by_outputs,
            direct=flat.T @ by_outputs,
            bias=by_outputs.sum(axis=0),
        )


class Fitting:
    """Trains a network in place by AdamW, with a learning rate that rises for a tenth of the steps and then falls.

    inputs: gives the inputs of some rows. `labels` has the label of every row, and `rows` are those to train on.
    """

    def __init__(
        self,
        network: Network,
        inputs: Callable[[np.ndarray], np.ndarray],
        labels: np.ndarray,
        loss_gradient: LossGradient,
        rows: np.ndarray,
        steps: int,
        rng: np.random.Generator,
    ) -> None:
        self._network, self._inputs, self._labels, self._loss_gradient = network, inputs, labels, loss_gradient
        passes = [rng.permutation(rows) for _ in range(1 + steps * BATCH // max(1, len(rows)))]
        self._batches = np.concatenate(passes)[: steps * BATCH].reshape(-1, BATCH)  # none, if there are no rows
        self._means = [np.zeros_like(weights) for weights in network]
        self._squares = [np.zeros_like(weights) for weights in network]
        self._done = 0

    def go_on_to(self, share: float) -> None:
        """Take steps until this share of them is done."""
        while self._done < share * len(self._batches):
            self._step(self._batches[self._done])

    def _step(self, rows: np.ndarray) -> None:
        gradient = self._network.gradient(
            self._inputs(rows), self._labels[rows], lambda outputs: self._loss_gradient(outputs, rows)
        )
        self._done += 1
        share = (self._done - 0.5) / len(self._batches)
        rate = LEARNING_RATE * min(share / 0.1, (1 - share) / 0.9)
        clipping = LARGEST_GRADIENT / max(LARGEST_GRADIENT, sum(float(np.vdot(part, part)) for part in gradient) ** 0.5)
        unbiased_rate = rate * (1 - 0.999**self._done) ** 0.5 / (1 - 0.9**self._done)
        for weights, part, mean, square in zip(self._network, gradient, self._means, self._squares, strict=True):
            part *= clipping
            mean += 0.1 * (part - mean)
            square += 0.001 * (part * part - square)
            weights *= 1 - rate * WEIGHT_DECAY
            weights -= unbiased_rate * mean / (np.sqrt(square) + 1e-8)
