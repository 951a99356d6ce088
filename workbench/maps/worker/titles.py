"""Titles for clusters: a label that explains one, else the words that set it apart, else its most central members."""

from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from workbench.maps.words import STOP_WORDS, is_number, words_in
from workbench.maps.worker.groups import means, membership
from workbench.models.worker.vectors import StoredVectors, squares

TERMS = 3
CANDIDATES = 12
LONGEST_TERM = 28
MOST_CLASSES = 1000
LEAST_PURITY, LEAST_EXCESS = 0.7, 0.25  # a label's share of a cluster; and by how much that exceeds its share outside
LEAST_COVERAGE = 0.1  # the share of a cluster that its title's words must occur in, or a third of that in texts


class Titler:
    def __init__(self, stored: StoredVectors, entities: np.ndarray, vectors: np.ndarray) -> None:
        """`entities` are a sample of those clustered, and `vectors` theirs."""
        self._stored, self._entities, self._vectors = stored, entities, vectors
        table = stored.graph.describe(entities)
        self._names = table["name"].combine_chunks()
        if "display_name" in table.column_names:
            self._names = pc.coalesce(table["display_name"].cast(self._names.type), self._names).combine_chunks()
        self._classes, self._texts = {}, [self._names]
        for title in table.column_names:
            if title not in ("name", "display_name", "degree", "split") and not pa.types.is_floating(table[title].type):
                column = table[title].cast(pa.large_string()).combine_chunks()
                if pc.count_distinct(column).as_py() <= min(MOST_CLASSES, max(2, len(column) / 2)):
                    self._classes[title] = column.dictionary_encode()
                else:
                    self._texts.append(column)

    def titles(self, clusters: np.ndarray, taken: set[str]) -> list[str]:
        """A distinct one for each cluster, and none of those in `taken`."""
        labels = [one or two for one, two in zip(self._labels(clusters, 1), self._labels(clusters, 2), strict=True)]
        central = self._central(clusters)
        markers = self._stored.markers(self._entities, clusters, CANDIDATES)
        terms = markers or [words or own for words, own in zip(self._words(clusters), central, strict=True)]
        uses = Counter(labels)
        titles: list[str] = []
        for label, own in zip(labels, terms, strict=True):
            own = [_short(term) for term in own if term.casefold() not in label.casefold().split()] or ["…"]
            lead, count = (f"{label}: ", TERMS - 1) if label else ("", TERMS)
            options = [label] if label and uses[label] == 1 and not markers else []
            options += [lead + ", ".join([*own[: count - 1], last]) for last in own[count - 1 :]]
            options = options or [lead + ", ".join(own)]
            options += [f"{options[0]} ({number})" for number in range(2, len(taken) + len(titles) + 3)]
            titles.append(next(option for option in options if option not in taken and option not in titles))
        return titles

    def _labels(self, clusters: np.ndarray, count: int) -> list[str]:
        """For each cluster `count` values of a column that most of it has and the rest mostly lacks, or ""."""
        sizes = np.bincount(clusters)
        labels, best = [""] * len(sizes), np.zeros(len(sizes))
        for title, column in self._classes.items():
            if len(values := column.dictionary.to_pylist()) < 2 * count - 1:
                continue
            codes = column.indices.fill_null(len(values)).to_numpy()
            counts = (membership(clusters).T @ membership(codes, len(values) + 1)).toarray()[:, :-1]
            top = np.argsort(-counts, axis=1, kind="stable")[:, :count]
            inside = np.take_along_axis(counts, top, 1).sum(axis=1)
            outside = (counts.sum(axis=0)[top].sum(axis=1) - inside) / (len(clusters) - sizes).clip(1)
            excess = np.where(inside / sizes >= LEAST_PURITY, inside / sizes - outside, 0)
            for cluster in np.flatnonzero((excess >= count * LEAST_EXCESS) & (excess > best)):
                own, best[cluster] = [_short(values[code]) for code in top[cluster]], excess[cluster]
                labels[cluster] = f"{_short(title)} " * any(map(_is_mute, own)) + " and ".join(own)
        return labels

    @cached_property
    def _occurrences(self) -> tuple[sparse.csr_array, list[str]]:
        """[points, words], and those words."""
        rows, words = zip(*map(words_in, self._texts), strict=True)
        coded = pa.concat_arrays(words).dictionary_encode()
        places, shape = (np.concatenate(rows), coded.indices.to_numpy()), (len(self._names), len(coded.dictionary))
        found = sparse.csr_array((np.ones(len(coded), np.float32), places), shape).sign()
        is_telling = ~pc.is_in(coded.dictionary, pa.array(STOP_WORDS)).to_numpy(zero_copy_only=False)
        kept = np.flatnonzero(is_telling & (found.sum(axis=0) >= 2))
        return found[:, kept], coded.dictionary.take(kept).to_pylist()

    def _words(self, clusters: np.ndarray) -> list[list[str]]:
        """A word's score is its term in the divergence of a cluster's shares from those of the other points."""
        (found, words), sizes = self._occurrences, np.bincount(clusters)
        counts, totals, chosen = (membership(clusters).T @ found).tocsr(), found.sum(axis=0), []
        least = LEAST_COVERAGE / (3 if len(self._texts) > 1 else 1)
        for cluster, size in enumerate(sizes):
            span = slice(*counts.indptr[cluster : cluster + 2])
            columns, inside = counts.indices[span], counts.data[span]
            folds = np.log(inside / size / ((totals[columns] - inside + 1) / (len(clusters) - size + 1)))
            scores = np.where((inside >= 2) & (folds > np.log(2)) & (inside * folds > 4), inside * folds, 0)
            own: dict[str, float] = {}
            for position in np.argsort(-scores, kind="stable")[:CANDIDATES]:
                word = words[columns[position]]
                if scores[position] and not any(_is_akin(word, other) for other in own):
                    own[word] = inside[position] / size
            chosen.append(list(own) if sum(list(own.values())[:TERMS]) >= least else [])
        return chosen

    def _central(self, clusters: np.ndarray) -> list[list[str]]:
        centres, chosen = means(self._vectors, clusters), []
        for cluster, centre in enumerate(centres):
            members = np.flatnonzero(clusters == cluster)
            order = np.argsort(squares(self._vectors[members] - centre), kind="stable")[:CANDIDATES]
            rows = zip(*(texts.take(members[order]).to_pylist() for texts in self._texts), strict=True)
            chosen.append(list(dict.fromkeys(map(_spoken, rows))))
        return chosen


def _spoken(texts: tuple[str, ...]) -> str:
    """A point's name, or if that is a number, any text that it has."""
    return next((text for text in texts if text and not is_number(text)), f"#{texts[0]}")


def _is_mute(value: str) -> bool:
    """Whether it says nothing without the title of its column."""
    return len(value) < 2 or is_number(value) or value.casefold() in ("true", "false", "yes", "no")


def _is_akin(word: str, other: str) -> bool:
    """Such as "plant" and "plants", or "music" and "musical"."""
    shorter, longer = sorted((word, other), key=len)
    return longer.startswith(shorter if len(shorter) < 6 else shorter[:-1]) and len(longer) <= len(shorter) + 4


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_TERM else f"{text[: LONGEST_TERM - 1].rstrip()}…"
