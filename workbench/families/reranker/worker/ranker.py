"""The fitted ranker: from a shortlist's features to how likely each candidate is, and its file.

It has a pair of networks for each fold of the validation queries, fitted on the other folds. One shares a query's
missing answers out over its shortlist. The other tells, from the best candidate, whether any are missing and how many.
A query gets the mean of all pairs or, to cross-validate, the pair of its own fold.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.families.reranker.worker.network import Network
from workbench.families.reranker.worker.rules import Rules
from workbench.graphs.worker.edges import Edges
from workbench.store.checksums import checked

FOLDS = 5
NEVER = np.float32(-1e4)  # the logarithm of a chance of 0
HAS_ANY, MORE = 0, 1  # the outputs of a counter


def fold_of(queries: np.ndarray) -> np.ndarray:
    entities, labels = queries.T
    return (Edges.unweighted(entities, labels, labels).hashes() % np.uint64(FOLDS)).astype(np.int64)


def log_softmax(logits: np.ndarray, is_taken: np.ndarray) -> np.ndarray:
    shifted = np.where(is_taken, logits, NEVER)
    shifted -= shifted.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted.clip(min=-60)).sum(axis=1, keepdims=True))


def summary_of(inputs: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
    """Return a counter's inputs: the best candidate's, its share, and that of the rest."""
    best = np.arange(len(inputs)), log_shares[:, :-1].argmax(axis=1)
    shares = np.column_stack([log_shares[best], log_shares[:, -1]]).clip(min=-10)
    return np.column_stack([inputs[best], shares / 2, np.exp(shares)])[:, None]


class Judgement(NamedTuple):
    log_shares: np.ndarray  # [query, place]: of the query's missing answers
    log_has_any: np.ndarray  # the chance that it lacks an answer
    missing: np.ndarray  # how many it lacks, if any

    @property
    def log_expected(self) -> np.ndarray:
        """The logarithm of how many answers each query is expected to lack."""
        return self.log_has_any + np.log(self.missing)


class Ranker(NamedTuple):
    mean: np.ndarray  # of each feature
    scale: np.ndarray  # which is 0 for a feature that never varied
    sharers: list[Network]
    counters: list[Network]
    base_rates: np.ndarray  # [label, whether the query has a known answer]: the share that had one in validation
    # The test edges for each validation edge. Chances are stated for as many missing edges as the test split has.
    missing_per_fitted: np.ndarray

    def standardized(self, features: np.ndarray) -> np.ndarray:
        inputs = features - self.mean
        inputs *= self.scale
        return inputs

    def judge(
        self, features: np.ndarray, is_taken: np.ndarray, queries: np.ndarray, answers: np.ndarray, is_fitted: bool
    ) -> Judgement:
        """`answers` counts each query's known ones. With `is_fitted`, only networks that never saw it judge it."""
        inputs, labels = self.standardized(features), queries[:, 1]
        logits, counts = np.zeros(is_taken.shape, np.float32), np.zeros((len(queries), 2), np.float32)
        for fold, (sharer, counter) in enumerate(zip(self.sharers, self.counters, strict=True)):
            rows = np.flatnonzero(fold_of(queries) == fold) if is_fitted else slice(None)
            if len(labels[rows]):
                log_shares = log_softmax(sharer(inputs[rows], labels[rows])[..., 0], is_taken[rows])
                weight = 1 if is_fitted else 1 / FOLDS
                logits[rows] += weight * log_shares
                counts[rows] += weight * counter(summary_of(inputs[rows], log_shares), labels[rows])[:, 0]
        # A counter's odds are how much commoner such a query is among those that lacked an answer than among all.
        rate = np.exp(counts[:, HAS_ANY].clip(-20, 20)) * self.base_rates[labels, np.sign(answers)]
        log_has_any = np.log(-np.expm1(-rate * self.missing_per_fitted))
        missing = 1 + self.missing_per_fitted * np.exp(counts[:, MORE].clip(-20, 8))
        return Judgement(log_softmax(logits, is_taken), log_has_any, missing)


def write_ranker(path: Path, rules: Rules, ranker: Ranker) -> None:
    arrays = {f"rules.{name}": array for name, array in rules._asdict().items()}
    for name, value in ranker._asdict().items():
        if isinstance(value, list):
            arrays |= {f"{name}.{part}": np.stack([getattr(each, part) for each in value]) for part in Network._fields}
        else:
            arrays[name] = value
    np.savez(path, allow_pickle=False, **arrays)


def read_ranker(path: Path) -> tuple[Rules, Ranker]:
    with np.load(checked(path)) as file:
        arrays = dict(file)
    for name in ("sharers", "counters"):
        stacked = [arrays[f"{name}.{part}"] for part in Network._fields]
        arrays[name] = [Network(*parts) for parts in zip(*stacked, strict=True)]
    return Rules(*(arrays[f"rules.{name}"] for name in Rules._fields)), Ranker(*map(arrays.__getitem__, Ranker._fields))
