"""Say what sets some points of a map apart from the others. It reads a bounded sample, so it may run in the kernel.

Each column is tested as numbers, as classes or as free text. The helpers get a sample of its values in which the first
`count` are of the selected points ("inside"), and the rest are of the others ("outside").
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from workbench.data.layout import ENTITY
from workbench.maps.words import STOP_WORDS, words_in

MOST_READ = 5000  # points inside the selection, and as many outside
MOST_PHRASES = 5
MOST_WORDS = 5
MOST_TYPES = 3  # of the selection's commonest entity types, each of which is compared by itself
MOST_CLASSES = 50  # with more values, integers are quantities, and text that seldom repeats is read as words
LEAST_GAP = 0.15  # between a class's shares inside and outside; also the least strength of a finding on numbers
LEAST_Z = 3  # standard errors, so that a few points picked at random have nothing said of them
NAMES = ("name", "display_name")


class Finding(NamedTuple):
    strength: float  # from 0 to 1
    phrase: str


def sets_apart(points: pd.DataFrame, chosen: np.ndarray, *, is_typed: bool = False) -> list[str]:
    """Return short phrases on the chosen points, the strongest first. `chosen` is positions, or a mask.

    If `is_typed`, the column `type` has entity types, and a point is compared only with others of its type.
    """
    is_chosen = np.zeros(len(points), bool)
    if len(chosen):
        is_chosen[chosen] = True
    columns = [name for name in points if name not in (ENTITY, "x", "y", "trust")]
    if is_typed:
        findings = _compare(points, ["type"], is_chosen, ~is_chosen)
        columns.remove("type")
        for type_, share in points["type"][is_chosen].value_counts(normalize=True).iloc[:MOST_TYPES].items():
            is_of_type = points["type"].isin([type_]).to_numpy(bool)
            for strength, phrase in _compare(points, columns, is_of_type & is_chosen, is_of_type & ~is_chosen):
                findings.append(Finding(share * strength, f"{phrase} (within the type {type_})"))
    else:
        findings = _compare(points, columns, is_chosen, ~is_chosen)
    # Clusters come last, since a cluster's title only repeats what the other columns say.
    findings.sort(key=lambda finding: (finding.phrase.startswith("cluster is "), -finding.strength))
    return [finding.phrase for finding in findings[:MOST_PHRASES]]


def _compare(points: pd.DataFrame, columns: list[str], is_inside: np.ndarray, is_outside: np.ndarray) -> list[Finding]:
    rng = np.random.default_rng(0)
    inside = rng.permutation(np.flatnonzero(is_inside))[:MOST_READ]
    outside = rng.permutation(np.flatnonzero(is_outside))[:MOST_READ]
    if not len(inside) or not len(outside):
        return []
    rows = np.concatenate([inside, outside])
    count = len(inside)
    findings: list[Finding] = []
    texts = []
    for name in columns:
        column = points[name].iloc[rows]
        distinct = column.nunique()
        if name in NAMES:
            texts.append(column)
        elif _is_quantity(column, distinct):
            findings += _compare_quantities(str(name), column.astype(float), count)
        elif isinstance(column.dtype, pd.CategoricalDtype) or distinct <= max(MOST_CLASSES, len(column) / 10):
            findings += _compare_classes(str(name), column, count)
        else:
            texts.append(column)
    if texts:
        findings += _compare_words(texts, count)
    return findings


def _is_quantity(column: pd.Series, distinct: int) -> bool:
    """Return whether a column measures something. One with only a few integers is taken for class labels."""
    if column.dtype.kind not in "iuf":
        return False
    return distinct > MOST_CLASSES or column.name == "degree" or bool((column.dropna() % 1 > 0).any())


def _compare_quantities(name: str, numbers: pd.Series, count: int) -> list[Finding]:
    """Find whether the numbers are higher or lower inside, by the Mann-Whitney test, which outliers do not sway."""
    numbers = numbers.where(np.isfinite(numbers))
    ranks = numbers.rank()
    inside, outside = numbers.iloc[:count].dropna(), numbers.iloc[count:].dropna()
    if inside.empty or outside.empty or not ranks.std():
        return []
    gap = ranks.iloc[:count].mean() - ranks.iloc[count:].mean()
    strength = 2 * abs(gap) / ranks.count()
    if strength < LEAST_GAP or abs(gap) < LEAST_Z * ranks.std() * np.sqrt(1 / len(inside) + 1 / len(outside)):
        return []
    direction = "higher" if gap > 0 else "lower"
    statistic = "median" if inside.median() != outside.median() else "mean"
    here, elsewhere = _format_number(inside.agg(statistic)), _format_number(outside.agg(statistic))
    return [Finding(strength, f"{name} is {direction}: {statistic} {here}, against {elsewhere}")]


def _compare_classes(name: str, column: pd.Series, count: int) -> list[Finding]:
    """Find up to two classes that are far commoner inside."""
    codes, classes = pd.factorize(column)
    inside, outside = _shares(codes, np.arange(len(codes)) < count, len(classes), count, len(codes))
    gaps = np.where(_is_significant(inside, outside, count, len(codes)), inside - outside, 0)
    return [
        Finding(gaps[code], f"{name} is {classes[code]}: {inside[code]:.0%}, against {outside[code]:.0%}")
        for code in np.argsort(-gaps)[:2]
        if gaps[code] >= LEAST_GAP
    ]


def _compare_words(texts: list[pd.Series], count: int) -> list[Finding]:
    """Find the words, in any of these columns, that are far commoner inside."""
    total = len(texts[0])
    columns = (pa.array(text.astype("string").tolist(), from_pandas=True) for text in texts)
    rows_by_column, words_by_column = zip(*map(words_in, columns), strict=True)
    encoded = pa.concat_arrays(words_by_column).dictionary_encode()
    vocabulary = encoded.dictionary.to_pylist()
    # A word counts once for a point, however often it occurs there. Each (word, row) pair is packed into one number.
    pairs = np.unique(encoded.indices.to_numpy().astype(int) * total + np.concatenate(rows_by_column))
    codes, rows = np.divmod(pairs, total)

    inside, outside = _shares(codes, rows < count, len(vocabulary), count, total)
    log_ratios = np.log(inside.clip(1e-9) / (outside + 1 / (total - count)))
    is_enriched = _is_significant(inside, outside, count, total) & (inside >= 0.03) & (log_ratios > np.log(2))
    is_usable = is_enriched & (inside * count * log_ratios > 8) & ~pd.Index(vocabulary).isin(STOP_WORDS)
    scores = inside * log_ratios * is_usable
    best = [code for code in np.argsort(-scores)[:MOST_WORDS] if scores[code] > 0]
    if not best:
        return []
    listed = ", ".join(f"{vocabulary[code]} ({inside[code]:.0%})" for code in best)
    return [Finding(min(1, (inside - outside)[best].sum()), f"words: {listed}")]


def _shares(
    codes: np.ndarray, is_inside: np.ndarray, num_codes: int, count: int, total: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each code, the share of the `count` points inside that have it, and that of the points outside."""
    is_known = codes >= 0
    inside = np.bincount(codes[is_inside & is_known], minlength=num_codes) / count
    outside = np.bincount(codes[~is_inside & is_known], minlength=num_codes) / (total - count)
    return inside, outside


def _is_significant(inside: np.ndarray, outside: np.ndarray, count: int, total: int) -> np.ndarray:
    """Test whether each share is higher inside, by a z-test of two proportions. One point alone is never enough."""
    pooled = (inside * count + outside * (total - count)) / total
    error = np.sqrt(pooled * (1 - pooled).clip(0) * (1 / count + 1 / (total - count)))
    return (inside - outside > LEAST_Z * error) & (inside * count > 1.5)


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
