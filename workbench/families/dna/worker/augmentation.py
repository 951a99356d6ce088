"""Decide on the validation split whether to train with reverse complements, and whether with shifts.

Both help where a motif means the same on either strand and a few bases further on. They ruin what depends on the strand
or the exact position, as in many reporter assays. The linear model of `kmers.py` tries each. That takes a small part of
the time that several networks would, and gives the same answer for every seed and spec.

Models are compared by credits: each validation sequence's part in each target's AUC or r, as [sequences, targets]. The
mean of a column is that metric, so the difference between two models has a standard error.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from workbench.families.dna.settings import SHIFT
from workbench.families.dna.worker.codes import reverse_complement, shifted
from workbench.families.dna.worker.kmers import KmerFitter, standardized
from workbench.store.files import Json

NEGLIGIBLE = 0.005  # a fall in AUC or r, on average over the targets
NEGLIGIBLE_FOR_ONE = 0.03  # and for one target of several
STANDARD_ERRORS = 1.5  # that a fall on average must exceed
LARGE = 0.05  # a fall on average that counts even if it may be chance
FALSE_ALARMS = 0.01  # the chance that one of several figures stands out, when none differs
MUCH = 1 / 5  # of a model's lead over chance
ALL = slice(None)  # of the targets


class Trial(NamedTuple):
    """The credits that an augmentation is judged by."""

    subject: str  # what it takes to be of no importance
    name: str
    plain: np.ndarray  # of a model that was trained without it
    applied: np.ndarray  # of that model, on validation sequences that it was applied to
    trained: np.ndarray  # of a model that was trained with it

    @property
    def falls(self) -> np.ndarray:
        """The fall when it is applied is the more sensitive. That after training also counts what it gains."""
        return self.plain - (self.applied + self.trained) / 2


def choose_augmentation(fitter: KmerFitter, settings: Json, *, may_unpool: bool, is_frozen: bool) -> Json:
    """Return `reverse_complement` and `shift`, if they are None in the settings, with the `reasons`.

    may_unpool: add a `pool_width` of 1 where much depends on the position, since pooling blurs it as shifts do.
    is_frozen: the layers cannot learn to tell strands apart, so give up one only if training on both does worse.
    """
    evidence = Evidence(fitter)
    chosen: Json = {}
    reasons = {}
    if evidence.doubt:
        for name, on, off in (("reverse_complement", True, False), ("shift", SHIFT, 0)):
            if settings[name] is None:
                chosen[name], reasons[name] = off, f"{evidence.doubt} To use it anyway, pass {name}={on}."
        return chosen | {"reasons": reasons}

    if settings["reverse_complement"] is None:
        trial = evidence.strands
        falls = trial.plain - trial.trained if is_frozen else trial.falls
        chosen["reverse_complement"], reasons["reverse_complement"] = evidence.judge(trial, falls)
    if settings["shift"] is None or may_unpool:
        trial = evidence.shifts
        is_harmless, reason = evidence.judge(trial, trial.falls)
        if settings["shift"] is None:
            chosen["shift"], reasons["shift"] = SHIFT if is_harmless else 0, reason
        is_much = (trial.plain - trial.trained).mean() > MUCH * (trial.plain.mean() - evidence.chance)
        if may_unpool and is_much and not is_harmless:
            chosen["pool_width"] = [1] * len(settings["pool_width"])
            reasons["pool_width"] = "Much depends on the exact position, which pooling would blur."
    return chosen | {"reasons": reasons}


class Evidence:
    """Compares linear models on the validation sequences, for the targets that vary among those."""

    def __init__(self, fitter: KmerFitter) -> None:
        self._fitter = fitter
        self._varying = np.flatnonzero((fitter.valid_truth != fitter.valid_truth[:1]).any(axis=0))
        self._truth = fitter.valid_truth[:, self._varying]
        self.chance = 0.5 if fitter.is_binary else 0.0

    @cached_property
    def doubt(self) -> str:
        """Why the validation sequences can show nothing, if so."""
        if not len(self._varying):
            return "No target varies among validation sequences, so nothing shows that it does no harm."
        credits = self._credits(self._fitter.best.valid_scores)
        count, targets = credits.shape
        spread = 1 / np.sqrt(12 * self._truth.var(axis=0)) if self._fitter.is_binary else 1  # of credits, by chance
        leads = (credits.mean(axis=0) - self.chance) / spread * np.sqrt(count)  # in standard errors
        # It is the better of two models, so chance has had two tries.
        if leads.sum() / np.sqrt(targets) > _bar_for_one_of(2) or leads.max() > _bar_for_one_of(2 * targets):
            return ""
        return f"{self._state(credits, ALL)}. That may be chance, so nothing shows that it does no harm."

    @property
    def strands(self) -> Trial:
        plain, trained = self._fitter.one_strand, self._fitter.both_strands
        applied = plain.scores(reverse_complement(self._fitter.valid_codes))
        scores = plain.valid_scores, applied, trained.valid_scores
        return Trial("strand", "reverse complements", *map(self._credits, scores))

    @property
    def shifts(self) -> Trial:
        plain = self._fitter.best
        applied = plain.scores(shifted(self._fitter.valid_codes, SHIFT, np.random.default_rng(1)))
        trained = self._fitter.fit(both_strands=plain.both_strands, shift=SHIFT)
        scores = plain.valid_scores, applied, trained.valid_scores
        return Trial("position", "shifted copies", *map(self._credits, scores))

    def judge(self, trial: Trial, falls: np.ndarray) -> tuple[bool, str]:
        """Return whether an augmentation is harmless, and the evidence in words."""
        harmed = _find_harm(falls)
        shown = ALL if harmed is None else harmed
        verdict = "No clear harm" if harmed is None else f"The {trial.subject} matters"
        return harmed is None, (
            f"{verdict}. {self._state(trial.plain, shown)}. It is {trial.applied[:, shown].mean():.3f} on their "
            f"{trial.name}, and {trial.trained[:, shown].mean():.3f} after training with {trial.name}."
        )

    def _state(self, credits: np.ndarray, shown: slice | int) -> str:
        metric = "AUC" if self._fitter.is_binary else "r"
        if isinstance(shown, int):
            metric += f" for {self._fitter.targets[self._varying[shown]]!r}"
        return f"On {len(credits):,} validation sequences, a linear model's {metric} is {credits[:, shown].mean():.3f}"

    def _credits(self, scores: np.ndarray) -> np.ndarray:
        truth, scores = self._truth, scores[:, self._varying]
        if self._fitter.is_binary:
            quantiles = (rankdata(scores, axis=0) - 0.5) / len(scores)
            return 0.5 + (truth - truth.mean(axis=0)) * (quantiles - 0.5) / truth.var(axis=0)
        squared_errors = (standardized(truth) - standardized(scores)) ** 2
        return np.where(np.ptp(scores, axis=0), 1 - squared_errors / 2, 0)


def _find_harm(falls: np.ndarray) -> slice | int | None:
    """Return ALL, or else the worst target, if credits fall by more than is negligible and than chance explains."""

    def exceed(values: np.ndarray, least: float, standard_errors: float) -> np.ndarray:
        return values.mean(axis=0) > np.maximum(least, standard_errors * values.std(axis=0) / np.sqrt(len(values)))

    if falls.mean() > LARGE or exceed(falls.mean(axis=1), NEGLIGIBLE, STANDARD_ERRORS):
        return ALL
    is_harmed = exceed(falls, NEGLIGIBLE_FOR_ONE, _bar_for_one_of(falls.shape[1]))
    return int((falls.mean(axis=0) * is_harmed).argmax()) if is_harmed.any() else None


def _bar_for_one_of(tries: int) -> float:
    """Return the standard errors that one of so many figures must differ by, after Bonferroni's correction."""
    return -ndtri(FALSE_ALARMS / tries)
