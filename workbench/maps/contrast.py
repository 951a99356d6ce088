"""What sets some points of a map apart from the others. It reads a bounded sample, so it may run in the kernel."""

import numpy as np
import pandas as pd
import pyarrow as pa

from workbench.data.layout import ENTITY
from workbench.maps.words import STOP_WORDS, words_in

MOST_READ = 5000  # of each side
MOST_PHRASES = 5
MOST_WORDS = 5
MOST_TYPES = 3
MOST_CLASSES = 50  # with more, numbers are amounts; and text is read as words if it seldom repeats
LEAST_GAP = 0.15  # between two shares
LEAST_Z = 3  # standard errors, so that a few points picked at random have nothing said of them
NAMES = ("name", "display_name")

Finding = tuple[float, str]  # how strong, from 0 to 1, and the phrase


def sets_apart(points: pd.DataFrame, chosen: np.ndarray, *, is_typed: bool = False) -> list[str]:
    """Short phrases, the strongest first. `chosen` is positions among the points, or a mask.

    If `is_typed`, the column `type` has entity types, and a point is compared only with others of its type.
    """
    is_chosen = np.zeros(len(points), bool)
    is_chosen[chosen if len(chosen) else []] = True
    columns = [name for name in points if name not in (ENTITY, "x", "y", "trust")]
    if is_typed:
        findings = _compare(points, ["type"], is_chosen, ~is_chosen)
        columns.remove("type")
        for type_, share in points["type"][is_chosen].value_counts(normalize=True).iloc[:MOST_TYPES].items():
            is_of_type = points["type"].isin([type_]).to_numpy(bool)
            within = _compare(points, columns, is_of_type & is_chosen, is_of_type & ~is_chosen)
            findings += [(share * strength, f"{phrase} (within the type {type_})") for strength, phrase in within]
    else:
        findings = _compare(points, columns, is_chosen, ~is_chosen)
    findings.sort(key=lambda finding: (finding[1].startswith("cluster is "), -finding[0]))  # a title repeats the rest
    return [phrase for _, phrase in findings[:MOST_PHRASES]]


def _compare(points: pd.DataFrame, columns: list[str], is_inside: np.ndarray, is_outside: np.ndarray) -> list[Finding]:
    rng = np.random.default_rng(0)
    inside, outside = (rng.permutation(np.flatnonzero(side))[:MOST_READ] for side in (is_inside, is_outside))
    if not len(inside) or not len(outside):
        return []
    rows, count = np.concatenate([inside, outside]), len(inside)
    findings: list[Finding] = []
    texts = []
    for title in columns:
        column = points[title].iloc[rows]
        distinct = column.nunique()
        if title in NAMES:
            texts.append(column)
        elif _is_amount(column, distinct):
            findings += _of_amounts(str(title), column.astype(float), count)
        elif isinstance(column.dtype, pd.CategoricalDtype) or distinct <= max(MOST_CLASSES, len(column) / 10):
            findings += _of_classes(str(title), column, count)
        else:
            texts.append(column)
    return findings + (_of_words(texts, count) if texts else [])


def _is_amount(column: pd.Series, distinct: int) -> bool:
    """A few whole numbers are the names of classes."""
    if column.dtype.kind not in "iuf":
        return False
    return distinct > MOST_CLASSES or column.name == "degree" or bool((column.dropna() % 1 > 0).any())


def _of_amounts(title: str, numbers: pd.Series, count: int) -> list[Finding]:
    """By Mann and Whitney's test, which a few extreme values do not sway."""
    numbers = numbers.where(np.isfinite(numbers))
    ranks, ours, theirs = numbers.rank(), numbers.iloc[:count].dropna(), numbers.iloc[count:].dropna()
    if ours.empty or theirs.empty or not ranks.std():
        return []
    gap = ranks.iloc[:count].mean() - ranks.iloc[count:].mean()
    strength = 2 * abs(gap) / ranks.count()
    if strength < LEAST_GAP or abs(gap) < LEAST_Z * ranks.std() * np.sqrt(1 / len(ours) + 1 / len(theirs)):
        return []
    measure = "median" if ours.median() != theirs.median() else "mean"
    here, elsewhere = (_figure(side.agg(measure)) for side in (ours, theirs))
    return [(strength, f"{title} is {'higher' if gap > 0 else 'lower'}: {measure} {here}, against {elsewhere}")]


def _of_classes(title: str, column: pd.Series, count: int) -> list[Finding]:
    codes, values = pd.factorize(column)
    ours, theirs = _shares(codes, np.arange(len(codes)) < count, len(values), count, len(codes))
    gaps = np.where(_is_beyond_chance(ours, theirs, count, len(codes)), ours - theirs, 0)
    best = (code for code in np.argsort(-gaps)[:2] if gaps[code] >= LEAST_GAP)
    return [(gaps[c], f"{title} is {values[c]}: {ours[c]:.0%}, against {theirs[c]:.0%}") for c in best]


def _of_words(texts: list[pd.Series], count: int) -> list[Finding]:
    columns = (pa.array(text.astype("string").tolist(), from_pandas=True) for text in texts)
    rows, words = zip(*map(words_in, columns), strict=True)
    coded, total = pa.concat_arrays(words).dictionary_encode(), len(texts[0])
    codes, own = np.divmod(np.unique(coded.indices.to_numpy().astype(int) * total + np.concatenate(rows)), total)
    values = coded.dictionary.to_pylist()
    ours, theirs = _shares(codes, own < count, len(values), count, total)
    folds = np.log(ours.clip(1e-9) / (theirs + 1 / (total - count)))
    is_telling = _is_beyond_chance(ours, theirs, count, total) & (ours >= 0.03) & (folds > np.log(2))
    scores = ours * folds * (is_telling & (ours * count * folds > 8) & ~pd.Index(values).isin(STOP_WORDS))
    best = [code for code in np.argsort(-scores)[:MOST_WORDS] if scores[code] > 0]
    listed = ", ".join(f"{values[code]} ({ours[code]:.0%})" for code in best)
    return [(min(1, (ours - theirs)[best].sum()), f"words: {listed}")] if best else []


def _shares(codes: np.ndarray, is_ours: np.ndarray, kinds: int, count: int, total: int) -> tuple[np.ndarray, ...]:
    sides = (is_ours, count), (~is_ours, total - count)
    return tuple(np.bincount(codes[side & (codes >= 0)], minlength=kinds) / size for side, size in sides)


def _is_beyond_chance(ours: np.ndarray, theirs: np.ndarray, count: int, total: int) -> np.ndarray:
    pooled = (ours * count + theirs * (total - count)) / total
    error = np.sqrt(pooled * (1 - pooled).clip(0) * (1 / count + 1 / (total - count)))
    return (ours - theirs > LEAST_Z * error) & (ours * count > 1.5)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
