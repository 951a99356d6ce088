"""Decide on the validation split whether to train with reverse complements, and whether with shifts.

Both help where a motif means the same on either strand and a few bases further on. They ruin what depends on the strand
or the exact position, as in many reporter assays. The linear model of `kmers.py` tries each. That takes a small part of
the time that several networks would, and gives the same answer for every seed and spec.
"""

from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from workbench.families.dna.settings import SHIFT
from workbench.families.dna.worker.codes import reverse_complement
from workbench.families.dna.worker.kmers import KmerFitter, standardized
from workbench.store.files import Json

NEGLIGIBLE = 0.005  # a change in AUC or r, on average over the targets
NEGLIGIBLE_FOR_ONE = 0.03  # and for one target of several
STANDARD_ERRORS = 2  # by which a change on average must differ from 0
FALSE_ALARMS = 0.01  # the chance that some one target seems to change, when none does
MUCH = 1 / 3  # of a model's lead over chance
ALL = slice(None)  # of the targets


def choose_augmentation(fitter: KmerFitter, settings: Json, *, may_unpool: bool, is_frozen: bool) -> Json:
    """Return `reverse_complement` and `shift`, if they are None in the settings, with the `reasons`.

    Pooling blurs positions as shifts do. So with `may_unpool`, add a `pool_width` of 1 where much depends on them.
    """
    evidence = Evidence(fitter)
    doubt = evidence.doubt()
    chosen: Json = {"reasons": {}}
    for name, judge, on, off in (
        ("reverse_complement", partial(evidence.judge_strands, is_frozen), True, False),
        ("shift", evidence.judge_shifts, SHIFT, 0),
    ):
        if settings[name] is None:
            is_harmless, reason = (False, f"{doubt} To use it anyway, pass {name}={on}.") if doubt else judge()
            chosen[name], chosen["reasons"][name] = on if is_harmless else off, reason
    if may_unpool and not doubt and not (settings | chosen)["shift"] and evidence.depends_much_on_position():
        chosen["pool_width"] = [1] * len(settings["pool_width"])
        chosen["reasons"]["pool_width"] = "Much depends on the exact position, which pooling would blur."
    return chosen


class Evidence:
    """Compares linear models on the validation sequences, for the targets that vary among those.

    It works on credits: each sequence's part in each target's AUC or r. The mean of a column is that metric, so the
    difference between two models has a standard error.
    """

    def __init__(self, fitter: KmerFitter) -> None:
        self._fitter = fitter
        self._varying = np.flatnonzero((fitter.valid_truth != fitter.valid_truth[:1]).any(axis=0))
        self._truth = fitter.valid_truth[:, self._varying]
        self._chance = 0.5 if fitter.is_binary else 0.0

    @cached_property
    def _unshifted(self) -> np.ndarray:
        return self._credits(self._fitter.best.valid_scores)

    @cached_property
    def _shifted(self) -> np.ndarray:
        return self._credits(self._fitter.fit(both_strands=self._fitter.best.both_strands, shift=SHIFT).valid_scores)

    def doubt(self) -> str:
        """Return why the validation sequences can show nothing, if so."""
        if not len(self._varying):
            return "No target varies among validation sequences, so nothing shows that it does no harm."
        credits = self._unshifted
        count, targets = credits.shape
        spread = 1 / np.sqrt(12 * self._truth.var(axis=0)) if self._fitter.is_binary else 1  # of credits, by chance
        leads = (credits.mean(axis=0) - self._chance) / spread * np.sqrt(count)  # in standard errors
        # It is the better of two models, each at the best of its rounds, so chance has had several tries.
        if leads.sum() / np.sqrt(targets) > _bar_for_one_of(2) or leads.max() > _bar_for_one_of(2 * targets):
            return ""
        return f"{self._state(credits, ALL)}. That may be chance, so nothing shows that it does no harm."

    def judge_strands(self, is_frozen: bool) -> tuple[bool, str]:
        """They do harm where a model of one strand fails on the other, unless training on both makes up for that.

        Frozen layers cannot learn to tell strands apart, so those give up both only if training on both does worse.
        """
        fitter = self._fitter
        plain, both = (self._credits(model.valid_scores) for model in (fitter.one_strand, fitter.both_strands))
        flipped = self._credits(fitter.one_strand.scores(reverse_complement(fitter.valid_codes)))
        harmed = _find_fall(plain - (both if is_frozen else flipped), gains=(both - plain).mean(axis=0))
        shown = ALL if harmed is None else harmed
        return harmed is None, (
            f"{'No clear harm' if harmed is None else 'The strand matters'}. {self._state(plain, shown)}. It is "
            f"{flipped[:, shown].mean():.3f} on their reverse complements, and {both[:, shown].mean():.3f} after "
            "training on both strands."
        )

    def judge_shifts(self) -> tuple[bool, str]:
        """They do harm where a model does worse for being trained with them."""
        plain, moved = self._unshifted, self._shifted
        harmed = _find_fall(plain - moved, gains=(moved - plain).mean(axis=0))
        shown = ALL if harmed is None else harmed
        return harmed is None, (
            f"{'No clear harm' if harmed is None else 'The position matters'}. {self._state(plain, shown)}. It is "
            f"{moved[:, shown].mean():.3f} after training with shifts of up to {SHIFT} bases."
        )

    def depends_much_on_position(self) -> bool:
        is_harmless, _ = self.judge_shifts()
        fall, lead = (self._unshifted - self._shifted).mean(), self._unshifted.mean() - self._chance
        return not is_harmless and bool(fall > MUCH * lead)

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


def _find_fall(falls: np.ndarray, gains: np.ndarray) -> slice | int | None:
    """Return ALL if the metric falls on average, or else the target for which it falls most, or None.

    falls: [sequences, targets] differences of credits. They count if they are neither negligible nor chance.
    gains: what the augmentation adds to each target's metric. Where that is more than negligible, no fall counts.
    """

    def exceed(values: np.ndarray, least: float, standard_errors: float) -> np.ndarray:
        return values.mean(axis=0) > np.maximum(least, standard_errors * values.std(axis=0) / np.sqrt(len(values)))

    if exceed(falls.mean(axis=1), NEGLIGIBLE, STANDARD_ERRORS) and gains.mean() < NEGLIGIBLE:
        return ALL
    has_fallen = exceed(falls, NEGLIGIBLE_FOR_ONE, _bar_for_one_of(len(gains))) & (gains < NEGLIGIBLE)
    return int((falls.mean(axis=0) * has_fallen).argmax()) if has_fallen.any() else None


def _bar_for_one_of(tries: int) -> float:
    """Return the standard errors that one of so many figures must differ by, after Bonferroni's correction."""
    return -ndtri(FALSE_ALARMS / tries)
