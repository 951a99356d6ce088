"""Divide a candidate's score among its reasons, by Shapley values.

A reason's contribution is how much the score gains when that reason is added to the others, averaged over orders of
adding them. Without any, the candidate has no rule, and the shortlist's median embedding and degrees.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.families.reranker.worker.adjacency import NONE
from workbench.families.reranker.worker.evidence import (
    CASES,
    DOUBT,
    HITS,
    KINDS,
    LONE_HITS,
    PATH,
    SPECIFIC,
    SQUARES,
    Evidence,
)
from workbench.families.reranker.worker.shortlists import Shortlists

ORDERS = 16  # each is also taken in reverse
EMBEDDING, POPULARITY, RULE, WEAKER_RULES, OTHER_PATHS = range(5)


class Reason(NamedTuple):
    what: int
    kind: int = NONE  # of a rule, or of the weaker rules
    rank: int = NONE  # of a rule among the surest of its kind
    length: int = 0  # of the paths whose number it brings with it, if any


def reasons_for(lists: Shortlists, place: int, length_of: Callable[[int], int]) -> list[Reason]:
    """List the reasons of the only query's candidate. `length_of` gives the steps of a path rule, by its number."""
    surest, sums, walks = (part[0, place] for part in lists.evidence[1:])
    reasons = [Reason(EMBEDDING), Reason(POPULARITY)]
    lengths = set(np.flatnonzero(walks[:, 0]) + 1)
    for kind in KINDS:
        ranks = np.flatnonzero(surest[kind, :, HITS]).tolist()
        for rank in ranks:
            length = length_of(int(surest[kind, rank, 0])) if kind == PATH else 0
            reasons.append(Reason(RULE, kind, rank, length if length in lengths else 0))
            lengths.discard(length)
        if sums[kind, 0] > len(ranks):
            reasons.append(Reason(WEAKER_RULES, kind))
    return reasons + [Reason(OTHER_PATHS, length=int(length)) for length in sorted(lengths)]


def contributions(
    lists: Shortlists, place: int, reasons: list[Reason], scores_of: Callable[[Shortlists], np.ndarray]
) -> np.ndarray:
    """`scores_of` gives the [query, place] scores of some shortlists."""
    rng = np.random.default_rng(0)
    turns = np.array([rng.permutation(len(reasons)) for _ in range(ORDERS)])  # [order, reason]: when it is added
    turns = np.vstack([turns, len(reasons) - 1 - turns])
    is_present = turns[:, None, :] < np.arange(len(reasons) + 1)[:, None]  # [order, reasons so far, reason]
    variants = _with_only(lists, place, reasons, is_present.reshape(-1, len(reasons)))
    gains = np.diff(scores_of(variants)[:, place].reshape(len(turns), -1), axis=1)
    return np.take_along_axis(gains, turns, axis=1).mean(axis=0).astype(np.float64)


def _with_only(lists: Shortlists, place: int, reasons: list[Reason], is_present: np.ndarray) -> Shortlists:
    """Repeat the query for each row of `is_present`, with only those reasons for the candidate."""

    def repeated(array: np.ndarray) -> np.ndarray:
        return np.repeat(array, len(is_present), axis=0)

    evidence = Evidence(*map(repeated, lists.evidence))
    variants = Shortlists(*(evidence if part is lists.evidence else repeated(part) for part in lists))  # type: ignore[arg-type]
    is_listed = lists.evidence.entity[0] != NONE
    surest, sums, walks = (part[:, place] for part in evidence[1:])
    sums_of_rules = _sums_of_rules(surest[0], sums[0])
    sums_of_weaker = (sums[0] - sums_of_rules.sum(axis=1)).clip(min=0)
    sums[:] = 0
    for reason, is_there in zip(reasons, is_present.T, strict=True):
        if reason.what == EMBEDDING:
            variants.embedded[~is_there, place] = np.median(lists.embedded[0, is_listed], axis=0)
        elif reason.what == POPULARITY:
            variants.degrees[~is_there, place] = np.median(lists.degrees[0, is_listed], axis=0)
        elif reason.what == RULE:
            surest[~is_there, reason.kind, reason.rank] = 0
            sums[is_there, reason.kind] += sums_of_rules[reason.kind, reason.rank]
        elif reason.what == WEAKER_RULES:
            sums[is_there, reason.kind] += sums_of_weaker[reason.kind]
        if reason.length:
            walks[~is_there, reason.length - 1] = 0
    remaining_first = np.argsort(surest[..., HITS] == 0, axis=2, kind="stable")
    surest[:] = np.take_along_axis(surest, remaining_first[..., None], axis=2)
    return variants


def _sums_of_rules(surest: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return the [kind, rank, sum] parts of the surest rules in the sums. SPECIFIC is divided by the squares."""
    confidences = surest[..., HITS] / (surest[..., CASES] + DOUBT)
    specific = confidences**2 * (sums[:, SPECIFIC] / sums[:, SQUARES].clip(min=1e-30))[:, None]
    lone = surest[..., LONE_HITS] / (surest[..., CASES] + DOUBT)
    return np.dstack([confidences > 0, confidences, confidences**2, specific, lone, lone**2])
