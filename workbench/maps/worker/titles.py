"""Titles for clusters: a label that explains one, else the words that set it apart, else its most central members.

A model whose family knows markers, such as marker genes, gets those in place of words and members.
"""

from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from workbench.maps.words import STOP_WORDS, is_number, words_in
from workbench.maps.worker.groups import means, membership
from workbench.models.worker.vectors import StoredVectors, squares

TERMS = 3  # in a title. A term is a word, a marker or the name of a member
CANDIDATES = 12  # terms that are found for each cluster, so that titles can be made distinct
LONGEST_TERM = 28  # characters
MOST_CLASSES = 1000  # a column with more distinct values is read as text
LEAST_PURITY = 0.7  # the share of a cluster that must have a label
LEAST_EXCESS = 0.25  # by how much that must exceed the label's share of the other points
LEAST_COVERAGE = 0.1  # the share of a cluster that its title's words must occur in, or a third of that in texts
NOT_LABELS = ("name", "display_name", "degree", "split")


class Titler:
    """Finds titles for clusters. `clusters` has each entity's cluster number. Results have an item for each cluster."""

    def __init__(self, stored: StoredVectors, entities: np.ndarray, vectors: np.ndarray) -> None:
        """`entities` are a sample of those that were clustered, and `vectors` are theirs."""
        self._stored = stored
        self._entities = entities
        self._vectors = vectors
        table = stored.graph.describe(entities)
        self._names = table["name"].combine_chunks()
        if "display_name" in table.column_names:
            self._names = pc.coalesce(table["display_name"].cast(self._names.type), self._names).combine_chunks()
        self._class_columns = {}
        self._texts = [self._names]
        for name in table.column_names:
            if name in NOT_LABELS or pa.types.is_floating(table[name].type):
                continue
            column = table[name].cast(pa.large_string()).combine_chunks()
            if pc.count_distinct(column).as_py() <= min(MOST_CLASSES, max(2, len(column) / 2)):
                self._class_columns[name] = column.dictionary_encode()
            else:
                self._texts.append(column)

    def titles(self, clusters: np.ndarray, taken: set[str]) -> list[str]:
        """Return a distinct title for each cluster, and none that is in `taken`."""
        single_labels, paired_labels = self._labels(clusters, 1), self._labels(clusters, 2)
        labels = [single or pair for single, pair in zip(single_labels, paired_labels, strict=True)]
        central = self._central_members(clusters)
        markers = self._stored.markers(self._entities, clusters, CANDIDATES)
        all_terms = markers
        if not all_terms:
            all_terms = [words or members for words, members in zip(self._words(clusters), central, strict=True)]
        uses = Counter(labels)
        titles: list[str] = []
        for label, terms in zip(labels, all_terms, strict=True):
            label_suffices = bool(label) and uses[label] == 1 and not markers
            options = _possible_titles(label, terms, label_suffices=label_suffices)
            # If all are taken, the best gets a number. There are more numbers than titles, so one is free.
            options += [f"{options[0]} ({number})" for number in range(2, len(taken) + len(titles) + 3)]
            titles.append(next(option for option in options if option not in taken and option not in titles))
        return titles

    def _labels(self, clusters: np.ndarray, count: int) -> list[str]:
        """Label each cluster with `count` values of one column that most of it has and the rest lacks, or with ""."""
        sizes = np.bincount(clusters)
        labels = [""] * len(sizes)
        best_excess = np.zeros(len(sizes))
        for name, column in self._class_columns.items():
            values = column.dictionary.to_pylist()
            if len(values) < 2 * count - 1:
                continue
            codes = column.indices.fill_null(len(values)).to_numpy()
            # [clusters, values], without the last column, which counts missing values.
            counts = (membership(clusters).T @ membership(codes, len(values) + 1)).toarray()[:, :-1]
            top = np.argsort(-counts, axis=1, kind="stable")[:, :count]
            inside = np.take_along_axis(counts, top, 1).sum(axis=1)
            share_outside = (counts.sum(axis=0)[top].sum(axis=1) - inside) / (len(clusters) - sizes).clip(1)
            excess = np.where(inside / sizes >= LEAST_PURITY, inside / sizes - share_outside, 0)
            for cluster in np.flatnonzero((excess >= count * LEAST_EXCESS) & (excess > best_excess)):
                best_excess[cluster] = excess[cluster]
                labels[cluster] = _label_text(name, [values[code] for code in top[cluster]])
        return labels

    @cached_property
    def _occurrences(self) -> tuple[sparse.csr_array, list[str]]:
        """A [points, words] matrix of 0 and 1, and those words. Stop words and words of a single point are omitted."""
        rows, words = zip(*map(words_in, self._texts), strict=True)
        encoded = pa.concat_arrays(words).dictionary_encode()
        coordinates = np.concatenate(rows), encoded.indices.to_numpy()
        shape = len(self._names), len(encoded.dictionary)
        occurs = sparse.csr_array((np.ones(len(encoded), np.float32), coordinates), shape).sign()
        is_stop_word = pc.is_in(encoded.dictionary, pa.array(STOP_WORDS)).to_numpy(zero_copy_only=False)
        kept = np.flatnonzero(~is_stop_word & (occurs.sum(axis=0) >= 2))
        return occurs[:, kept], encoded.dictionary.take(kept).to_pylist()

    def _words(self, clusters: np.ndarray) -> list[list[str]]:
        """Find the words that set each cluster apart, the best first, or none if they cover too little of it.

        A word's score is its term in the Kullback-Leibler divergence of the cluster's shares from those of the rest.
        """
        occurs, words = self._occurrences
        counts = (membership(clusters).T @ occurs).tocsr()
        totals = occurs.sum(axis=0)
        least_coverage = LEAST_COVERAGE / (3 if len(self._texts) > 1 else 1)
        chosen = []
        for cluster, size in enumerate(np.bincount(clusters)):
            span = slice(*counts.indptr[cluster : cluster + 2])
            columns, inside = counts.indices[span], counts.data[span]
            log_ratios = np.log(inside / size / ((totals[columns] - inside + 1) / (len(clusters) - size + 1)))
            is_enriched = (inside >= 2) & (log_ratios > np.log(2)) & (inside * log_ratios > 4)
            scores = np.where(is_enriched, inside * log_ratios, 0)
            share_of_word: dict[str, float] = {}
            for position in np.argsort(-scores, kind="stable")[:CANDIDATES]:
                word = words[columns[position]]
                if scores[position] and not any(_share_a_stem(word, other) for other in share_of_word):
                    share_of_word[word] = inside[position] / size
            coverage = sum(list(share_of_word.values())[:TERMS])
            chosen.append(list(share_of_word) if coverage >= least_coverage else [])
        return chosen

    def _central_members(self, clusters: np.ndarray) -> list[list[str]]:
        """Name the members that are nearest to each cluster's mean."""
        chosen = []
        for cluster, centre in enumerate(means(self._vectors, clusters)):
            members = np.flatnonzero(clusters == cluster)
            order = np.argsort(squares(self._vectors[members] - centre), kind="stable")[:CANDIDATES]
            rows = zip(*(texts.take(members[order]).to_pylist() for texts in self._texts), strict=True)
            chosen.append(list(dict.fromkeys(map(_readable_name, rows))))
        return chosen


def _possible_titles(label: str, terms: list[str], *, label_suffices: bool) -> list[str]:
    """List titles for one cluster, the best first. Those with terms differ only in their last term.

    With `label_suffices`, the label alone is the first choice.
    """
    terms = [_shorten(term) for term in terms if term.casefold() not in label.casefold().split()] or ["…"]
    prefix = f"{label}: " if label else ""
    count = TERMS - 1 if label else TERMS
    options = [label] if label_suffices else []
    for last in terms[count - 1 :]:
        options.append(prefix + ", ".join([*terms[: count - 1], last]))
    return options or [prefix + ", ".join(terms)]


def _label_text(column_name: str, values: list[str]) -> str:
    """Join a label's values, after the name of their column if they need it: "birds and fish", but "digit 7"."""
    values = [_shorten(value) for value in values]
    text = " and ".join(values)
    if any(map(_needs_column_name, values)):
        return f"{_shorten(column_name)} {text}"
    return text


def _needs_column_name(value: str) -> bool:
    return len(value) < 2 or is_number(value) or value.casefold() in ("true", "false", "yes", "no")


def _readable_name(texts: tuple[str, ...]) -> str:
    """Return a point's name, which is its first text. If that is a number, return any other text that it has."""
    return next((text for text in texts if text and not is_number(text)), f"#{texts[0]}")


def _share_a_stem(word: str, other: str) -> bool:
    """Return whether two words are forms of one, such as "plant" and "plants", or "music" and "musical"."""
    shorter, longer = sorted((word, other), key=len)
    stem = shorter if len(shorter) < 6 else shorter[:-1]
    return longer.startswith(stem) and len(longer) <= len(shorter) + 4


def _shorten(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_TERM else f"{text[: LONGEST_TERM - 1].rstrip()}…"
