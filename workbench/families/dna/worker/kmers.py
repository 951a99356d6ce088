"""A linear model on k-mers and positions: the baseline that a network should beat, and the judge of augmentations.

Its features count each k-mer in the whole sequence, in each half, and at each position. In each round it takes in
those that best explain what is left of the targets, and fits a ridge regression. The round that does best on the
validation split is kept. It learns from a fixed sample of the training split, which bounds its time and memory.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.families.dna.worker.codes import UNKNOWN, StoredSequences, reverse_complement, shifted
from workbench.models.worker import metrics

LONGEST_KMER = 6
MOST_PLACED = 4000  # features of one k that belong to a position. Single bases are exempt
MOST_SEQUENCES = 20_000  # to learn from
MOST_VALIDATED = 5000
MOST_BYTES = 80_000_000  # of their features
CELLS_AT_ONCE = 500_000
ROUNDS = (16, 32, 64, 128, 256, 512, 1024)  # the number of features in the model after each
PATIENCE = 2  # rounds
# A feature is 4 times the root of a count, so it fits into a byte, and repeats weigh little.
ROOTS = np.round(4 * np.sqrt(np.arange(4000))).astype(np.uint8)
PENALTY = 20 * 4**2  # as much as 20 sequences that have a k-mer and show no effect


def _regions(length: int) -> Iterator[tuple[int, int]]:
    """Yield each kind of feature, as its k and the number of equal parts of a sequence in which k-mers are counted."""
    longest = min(LONGEST_KMER, max(1, length // 3))
    for k in range(1, longest + 1):
        yield k, 1
        if k == longest - 1:
            yield k, 2
        if k == 1 or 4**k * length <= MOST_PLACED:
            yield k, length - k + 1


def _count_features(length: int) -> int:
    return sum(parts * 4**k for k, parts in _regions(length))


def _counts(codes: np.ndarray) -> np.ndarray:
    """Return the [sequences, features] counts. A k-mer with an unknown base counts for nothing."""
    count, length = codes.shape
    width = _count_features(length)
    first_cells = np.arange(count)[:, None] * width
    kmers, is_known, spelt = codes.astype(np.int32), codes != UNKNOWN, 1
    cells, first_feature = [], 0
    for k, parts in _regions(length):
        if k > spelt:
            kmers = 4 * kmers[:, :-1] + codes[:, spelt:]
            is_known = is_known[:, :-1] & is_known[:, 1:]
            spelt = k
        part = np.arange(kmers.shape[1]) * parts // kmers.shape[1]
        cells.append((first_cells + (first_feature + part * 4**k) + kmers)[is_known])
        first_feature += parts * 4**k
    return np.bincount(np.concatenate(cells), minlength=count * width).reshape(count, width)


def _features(codes: np.ndarray, both_strands: bool) -> np.ndarray:
    """Return the [sequences, features] bytes. With `both_strands`, a sequence and its reverse complement are alike."""
    features = np.empty((len(codes), _count_features(codes.shape[1])), np.uint8)
    for block in _blocks(*features.shape):
        counts = _counts(codes[block])
        if both_strands:
            counts += _counts(reverse_complement(codes[block]))
        features[block] = ROOTS.take(counts, mode="clip")
    return features


def _blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(1, CELLS_AT_ONCE // width)
    return (slice(start, start + step) for start in range(0, rows, step))


@dataclass(frozen=True)
class KmerModel:
    both_strands: bool
    chosen: list[int]  # the numbers of its features
    weights: np.ndarray  # [chosen, targets]
    valid_scores: np.ndarray  # [sequences, targets], for the sample of the validation split
    valid_metric: float  # their mean AUC or r; NaN if it cannot be measured

    def scores(self, codes: np.ndarray) -> np.ndarray:
        """Return [sequences, targets] scores, which are predictions but for each target's scale and offset."""
        blocks = _blocks(len(codes), _count_features(codes.shape[1]))
        features = (_features(codes[block], self.both_strands)[:, self.chosen] for block in blocks)
        return np.concatenate([block @ self.weights for block in features])


class KmerFitter:
    """Fits such models to one data set."""

    def __init__(self, data: StoredSequences, is_binary: bool) -> None:
        self.data = data
        self.is_binary = is_binary
        self.targets: list[str] = data.facts["targets"]
        most = max(2, min(MOST_SEQUENCES, MOST_BYTES // _count_features(data.facts["length"])))
        self.train_rows = data.some_rows("train", most)
        valid = data.some_rows("valid", min(MOST_VALIDATED, most // 2))
        self.valid_codes, self.valid_truth = data.codes(valid), data.targets[valid].astype(np.float64)

    @cached_property
    def one_strand(self) -> KmerModel:
        return self.fit(both_strands=False)

    @cached_property
    def both_strands(self) -> KmerModel:
        return self.fit(both_strands=True)

    @property
    def best(self) -> KmerModel:
        return self.both_strands if self.both_strands.valid_metric > self.one_strand.valid_metric else self.one_strand

    def fit(self, *, both_strands: bool, shift: int = 0) -> KmerModel:
        """Fit a model, to training sequences that are each moved by up to `shift` bases."""
        codes = shifted(self.data.codes(self.train_rows), shift, np.random.default_rng(0))
        valid_features = _features(self.valid_codes, both_strands)
        truth = standardized(self.data.targets[self.train_rows].astype(np.float64)).astype(np.float32)
        models: list[KmerModel] = []
        for chosen, weights in _select_forward(_features(codes, both_strands), truth):
            scores = valid_features[:, chosen] @ weights
            models.append(KmerModel(both_strands, chosen, weights, scores, self._measure(scores)))
            best = int(np.nan_to_num([model.valid_metric for model in models], nan=-1).argmax())
            if len(models) - 1 - best >= PATIENCE:
                break
        return models[best]

    def _measure(self, scores: np.ndarray) -> float:
        metric = metrics.auc if self.is_binary else metrics.pearson
        return metrics.mean_known(list(map(metric, self.valid_truth.T, scores.T)) if len(scores) else [])


def standardized(values: np.ndarray) -> np.ndarray:
    """Give each column a mean of 0 and a standard deviation of 1. One that is constant becomes 0."""
    return (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0), values.std(axis=0), np.inf)


def _select_forward(features: np.ndarray, truth: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield the features and weights of each round's ridge regression. `truth` has a mean of 0 for each target."""
    blocks = list(_blocks(*features.shape))
    means = features.mean(axis=0)
    squares = sum(np.square(features[block], dtype=np.float32).sum(axis=0, dtype=float) for block in blocks)
    spreads = squares - len(features) * means**2 + PENALTY
    distinct: dict[int, int] = {}  # the number of each chosen feature, by a hash of its values
    residuals = truth
    for size in ROUNDS:
        products = sum(residuals[block].T @ features[block].astype(np.float32) for block in blocks)
        gains = np.square(products).max(axis=0) / spreads
        for candidates in np.array_split(np.argsort(-gains, kind="stable"), 1 + len(gains) // 64):
            for number, values in zip(candidates, features.take(candidates, axis=1).T, strict=True):
                if len(distinct) < size:
                    distinct.setdefault(hash(values.tobytes()), int(number))
            if len(distinct) == size:
                break
        chosen = list(distinct.values())
        centred = features.take(chosen, axis=1) - means[chosen].astype(np.float32)
        weights = np.linalg.solve(centred.T @ centred + PENALTY * np.eye(len(chosen)), centred.T @ truth)
        residuals = truth - centred @ weights.astype(np.float32)
        yield chosen, weights
