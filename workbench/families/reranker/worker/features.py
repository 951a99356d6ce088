"""Turn what is known of each candidate into the ranker's inputs. A stored ranker depends on their order.

Each shortlist gets one more place, the rest, which stands for all the entities that are not on it.
"""

import numpy as np

from workbench.families.reranker.worker.adjacency import NONE
from workbench.families.reranker.worker.evidence import (
    CASES,
    CONFIDENCE,
    COUNT,
    DOUBT,
    ENDS,
    HITS,
    KINDS,
    LONE_CONFIDENCE,
    LONE_SQUARES,
    PATH,
    SPECIFIC,
    SQUARES,
)
from workbench.families.reranker.worker.shortlists import LEFT_OUT, Shortlists

LOG_SHARE, IS_REST = 0, 1  # the first two features. The share is of the embedding's softmax over all candidates
FAR = 20  # differences of scores are cut off here


def features_of(lists: Shortlists, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the [query, place, feature] inputs, and which places are taken."""
    is_listed = lists.evidence.entity != NONE
    scores = np.where(is_listed, lists.embedded[..., 0], LEFT_OUT)
    all_scores = np.column_stack([scores, lists.log_rest]).astype(np.float32)
    log_shares = (all_scores - np.logaddexp.reduce(all_scores, axis=1, keepdims=True)).clip(min=-FAR)
    of_query = [
        np.log1p(lists.answers),
        lists.answers == 0,
        np.log1p(lists.degree),
        log_shares[:, :-1].max(axis=1),
        np.logaddexp(log_shares[:, -1], -7),
        *np.log1p(lists.of_label.T),
    ]
    of_candidate = [
        np.exp(log_shares[:, :-1]),
        *_by_the_embedding(lists, scores, is_listed),
        np.log1p(lists.degrees[..., 0]),
        np.log1p(lists.degrees[..., 1]),
        lists.degrees[..., 0] == 0,
        lists.evidence.entity == lists.queries[:, :1],
        *_by_the_rules(lists, longest),
    ]
    features = np.zeros((2 + len(of_query) + len(of_candidate), *all_scores.shape), np.float32)
    features[LOG_SHARE], features[IS_REST, :, -1] = log_shares, 1
    features[2 : 2 + len(of_query)] = np.array(of_query)[..., None]
    for index, column in enumerate(of_candidate, 2 + len(of_query)):
        features[index, :, :-1] = column
    return np.ascontiguousarray(features.transpose(1, 2, 0)), np.column_stack(
        [is_listed, lists.log_rest > LEFT_OUT / 2]
    )


def _by_the_embedding(lists: Shortlists, scores: np.ndarray, is_listed: np.ndarray) -> list[np.ndarray]:
    from_other_end = np.where(is_listed, lists.embedded[..., 1], LEFT_OUT)
    differences = [
        np.nan_to_num(scores - lists.answers_score[:, None]),
        _below_best(from_other_end),
        from_other_end - scores,
    ]
    return [
        np.log1p(np.argsort(np.argsort(-scores, axis=1), axis=1)),
        np.arcsinh(scores * is_listed),
        *(difference.clip(-FAR, FAR) for difference in differences),
        *lists.embedded[..., [2, 3, 4, 6, 7]].transpose(2, 0, 1),
        *np.log1p(1e3 * lists.embedded[..., 5:7]).transpose(2, 0, 1),
    ]


def _by_the_rules(lists: Shortlists, longest: int) -> list[np.ndarray]:
    """Logarithms are taken of 1 plus a multiple, so that they are 0 where no rule speaks."""
    evidence = lists.evidence
    of_paths = evidence.sums[:, :, PATH]
    lone = [np.log1p(1e3 * of_paths[..., LONE_CONFIDENCE]), np.log1p(1e6 * of_paths[..., LONE_SQUARES])]
    columns = [np.log1p(evidence.surest[:, :, PATH, 0, ENDS]), *lone, *map(_below_best, lone)]
    for kind in KINDS:
        surest, sums = evidence.surest[:, :, kind], evidence.sums[:, :, kind]
        confidences = surest[..., HITS] / (surest[..., CASES] + DOUBT)
        compared = [np.log1p(1e3 * confidences[..., 0]), np.log1p(1e3 * sums[..., CONFIDENCE])]
        compared.append(np.log1p(1e4 * sums[..., SPECIFIC]))
        columns += [*compared, *map(_below_best, compared), *np.log1p(1e3 * confidences[..., 1:]).transpose(2, 0, 1)]
        columns += [confidences[..., 0], np.log1p(surest[..., 0, HITS])]
        columns += [np.log1p(sums[..., COUNT]), np.log1p(1e5 * sums[..., SQUARES])]
    for length in range(longest):
        columns += [np.log1p(evidence.walks[:, :, length, 0]), np.log1p(1e5 * evidence.walks[:, :, length, 1])]
    return columns


def _below_best(column: np.ndarray) -> np.ndarray:
    return column - column.max(axis=1, keepdims=True)
