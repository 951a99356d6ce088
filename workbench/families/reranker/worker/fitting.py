"""Fit the ranker's networks on its examples, with the folds in threads of their own."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from workbench.families.reranker.worker.examples import Examples
from workbench.families.reranker.worker.features import IS_REST, LOG_SHARE
from workbench.families.reranker.worker.network import BATCH, Fitting, Network
from workbench.families.reranker.worker.ranker import FOLDS, HAS_ANY, MORE, Ranker, fold_of, log_softmax, summary_of

EPOCHS = 7
COUNTER_EPOCHS = 4
STARTING_TRUST = 0.6  # times the embedding's log-probability is where a ranker starts from
ROWS_AT_ONCE = 256
STAGES = 25  # after each, the run shows its progress and can be paused


def fit_ranker(
    examples: Examples, missing_per_fitted: float, seed: int, threads: int, advance: Callable[[float], None]
) -> Ranker:
    """`advance` is called with the share of the work that is done."""
    mean, scale = _mean_and_scale(examples)
    ranker = Ranker(mean, scale, [], [], examples.base_rates, np.array(missing_per_fitted))
    fittings = []
    for fold in range(FOLDS):
        rng = np.random.default_rng([seed, fold])
        network = Network.start(len(mean), len(examples.base_rates), 1, rng)
        network.direct[LOG_SHARE] = STARTING_TRUST / scale[LOG_SHARE] if scale[LOG_SHARE] else 0
        ranker.sharers.append(network)
        answers = examples.answers_outside(fold)
        rows = np.flatnonzero(answers.any(axis=1))
        loss = partial(_softmax_gradient, answers, examples.is_taken)
        steps = -(-EPOCHS * len(rows) // BATCH)
        inputs = partial(_inputs, examples, ranker)
        fittings.append(Fitting(network, inputs, examples.queries[:, 1], loss, rows, steps, rng))
    with ThreadPoolExecutor(threads) as pool, threadpool_limits(1):
        for stage in range(1, STAGES + 1):
            list(pool.map(partial(Fitting.go_on_to, share=stage / STAGES), fittings))
            advance(stage / STAGES)
    return _with_counters(examples, ranker, seed, threads)


def calibrated_embedding(examples: Examples, ranker: Ranker, seed: int, threads: int) -> Ranker:
    """Return a ranker that keeps the embedding's order, and only turns its scores into probabilities."""
    sharers = []
    inputs = examples.features[..., [LOG_SHARE, IS_REST]].astype(np.float64)
    for fold, network in enumerate(ranker.sharers):
        answers = examples.answers_outside(fold)

        def loss(weights: np.ndarray, answers: np.ndarray = answers) -> tuple[float, np.ndarray]:
            log_shares = log_softmax(inputs @ weights, examples.is_taken)
            by_logits = np.exp(log_shares) * answers.sum(axis=1, keepdims=True) - answers
            return -np.vdot(log_shares, answers), np.tensordot(by_logits, inputs, 2)

        weights = minimize(loss, [STARTING_TRUST, 0], jac=True, bounds=[(0.001, 100), (-50, 50)]).x
        sharers.append(Network(*map(np.zeros_like, network)))
        scale = ranker.scale[[LOG_SHARE, IS_REST]]
        sharers[-1].direct[[LOG_SHARE, IS_REST], 0] = np.divide(weights, scale, np.zeros(2), where=scale > 0)
    return _with_counters(examples, ranker._replace(sharers=sharers), seed, threads)


def _mean_and_scale(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    stride = 1 + len(examples.queries) // 2000
    sample = examples.features[::stride][examples.is_taken[::stride]].astype(np.float64)
    spread = sample.std(axis=0)
    scale = np.where(spread > 0, 1 / spread.clip(min=0.1), 0)
    return sample.mean(axis=0).astype(np.float32), scale.astype(np.float32)


def _inputs(examples: Examples, ranker: Ranker, rows: np.ndarray) -> np.ndarray:
    return ranker.standardized(examples.features[rows].astype(np.float32))


def _softmax_gradient(answers: np.ndarray, is_taken: np.ndarray, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The loss is minus the logarithm of each answer's share."""
    shares = np.exp(log_softmax(outputs[..., 0], is_taken[rows]).clip(min=-30))
    return (shares * answers[rows].sum(axis=1, keepdims=True) - answers[rows]) / len(rows)


def _with_counters(examples: Examples, ranker: Ranker, seed: int, threads: int) -> Ranker:
    with ThreadPoolExecutor(threads) as pool, threadpool_limits(1):
        return ranker._replace(counters=list(pool.map(partial(_fit_counter, examples, ranker, seed), range(FOLDS))))


def _fit_counter(examples: Examples, ranker: Ranker, seed: int, fold: int) -> Network:
    """Tell validation queries from random ones by a logistic loss, and fit their further answers by a Poisson loss."""
    labels = examples.queries[:, 1]
    summaries = []
    for part in np.array_split(np.arange(len(labels)), 1 + len(labels) // ROWS_AT_ONCE):
        inputs = _inputs(examples, ranker, part)
        logits = ranker.sharers[fold](inputs, labels[part])[..., 0]
        summaries.append(summary_of(inputs, log_softmax(logits, examples.is_taken[part])))
    summary = np.concatenate(summaries)
    is_fitted = np.arange(len(labels)) < examples.fitted
    weights = 0.5 / np.where(is_fitted, is_fitted.mean(), 1 - is_fitted.mean())
    more = (np.bincount(examples.answers[:, 0], minlength=len(labels)) - 1).clip(min=0)

    def loss_gradient(outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        gradient = np.empty_like(outputs)
        gradient[:, 0, HAS_ANY] = weights[rows] * (expit(outputs[:, 0, HAS_ANY]) - is_fitted[rows])
        expected = np.exp(outputs[:, 0, MORE].clip(max=8))
        gradient[:, 0, MORE] = is_fitted[rows] * (expected - more[rows]) / np.sqrt(1 + expected)
        return gradient / len(rows)

    rng = np.random.default_rng([seed, fold, 1])
    network = Network.start(summary.shape[2], len(examples.base_rates), 2, rng)
    network.bias[MORE] = np.log(0.01 + more[is_fitted].mean())
    rows = np.flatnonzero(fold_of(examples.queries) != fold)
    steps = -(-COUNTER_EPOCHS * len(rows) // BATCH)
    Fitting(network, summary.__getitem__, labels, loss_gradient, rows, steps, rng).go_on_to(1)
    return network
