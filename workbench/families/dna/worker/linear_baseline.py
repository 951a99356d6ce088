"""The baseline that a network should beat: the best linear model of `kmers.py`, whatever the network's settings."""

import numpy as np

from workbench.families.dna.worker.codes import StoredSequences
from workbench.families.dna.worker.kmers import KmerFitter
from workbench.models.worker import metrics

ROWS_AT_ONCE = 1000
KNOTS = 30  # of a curve
SEQUENCES_PER_KNOT = 50  # at least

Curve = tuple[list[float], list[float]]  # scores, and the mean of the target about each


class LinearBaseline:
    """An assay often saturates. So a continuous target is read off a curve through the score, if validation gains."""

    def __init__(self, fitter: KmerFitter) -> None:
        self._model = fitter.best
        self._targets = fitter.targets
        self._metric = metrics.auc if fitter.is_binary else metrics.pearson
        self._curves: dict[int, Curve] = {}  # by the target's number
        knots = min(KNOTS, len(fitter.train_rows) // SEQUENCES_PER_KNOT)
        if not fitter.is_binary and knots > 2 and len(fitter.valid_truth):
            self._fit_curves(fitter, knots)

    def _fit_curves(self, fitter: KmerFitter, knots: int) -> None:
        scores, truth = self._scores(fitter.data, fitter.train_rows), fitter.data.targets[fitter.train_rows]
        for target in range(len(self._targets)):
            groups = np.array_split(np.argsort(scores[:, target]), knots)
            curve = [scores[rows, target].mean() for rows in groups], [truth[rows, target].mean() for rows in groups]
            valid_truth, straight = fitter.valid_truth[:, target], self._model.valid_scores[:, target]
            if self._metric(valid_truth, np.interp(straight, *curve)) > self._metric(valid_truth, straight):
                self._curves[target] = curve

    def _scores(self, data: StoredSequences, rows: np.ndarray) -> np.ndarray:
        blocks = (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
        return np.concatenate([self._model.scores(data.codes(block)).astype(np.float32) for block in blocks])

    def measure(self, data: StoredSequences, rows: np.ndarray) -> list[float]:
        """Return the AUC or Pearson's r on these rows of any data, for each target that the model was fitted to."""
        truth, by_target = data.targets[rows], []
        for target, (name, scores) in enumerate(zip(self._targets, self._scores(data, rows).T, strict=True)):
            predictions = np.interp(scores, *self._curves[target]) if target in self._curves else scores
            by_target.append(self._metric(truth[:, data.facts["targets"].index(name)].astype(np.float32), predictions))
        return by_target
