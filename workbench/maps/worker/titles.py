"""Titles for clusters: a label that explains one, else its hubs in a graph, its own words, or its central members.

A model whose family knows markers, such as marker genes, gets those after any label. Ids and dates are never used, so a
cluster may have no title. It still gets a name, such as "cluster 3".
"""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from workbench.maps import wording
from workbench.maps.words import STOP_WORDS, is_number, words_in
from workbench.maps.worker.groups import means, members_by_group, membership
from workbench.models.worker.vectors import StoredVectors, squares

TERMS = 2  # in a title. A term is a word, a marker or the name of a member
LONGEST_PAIR = 24  # characters of two terms, or the first stands alone
CANDIDATES = 12  # terms that are found for each cluster, so that titles can be made distinct
MOST_CLASSES = 1000  # a column with more distinct values is read as text
MOST_NUMBERED_CLASSES = 120  # one with more distinct numbers is a measurement
VALUES_READ = 500  # to tell whether a column has ids, dates or numbers
LEAST_PURITY = 0.7  # the share of a cluster that must have a label
LEAST_EXCESS = 0.25  # by how much that must exceed the label's share of the other points
LEAST_COVERAGE = 0.1  # the share of a cluster that its title's words must occur in, or a third of that in texts
HUB_DEGREE = 10  # a hub has this many times the edges of its cluster's median member
NOT_LABELS = ("name", "display_name", "degree", "split")


class Title(NamedTuple):
    name: str  # of the cluster, unlike that of any other
    text: str  # what a map writes beside it, or ""
    label: str  # the value of a column that most of it has, or ""
    markers: str  # those that a map writes under the label, or ""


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
        self._degrees = table["degree"].to_numpy() if "degree" in table.column_names else np.zeros(len(entities))
        self._class_columns = {}
        self._texts = [self._names]
        for name in table.column_names:
            column = table[name].cast(pa.large_string()).combine_chunks()
            values, count = _first_values(column), pc.count_distinct(column).as_py()
            is_measured = all(map(is_number, values)) and (count > MOST_NUMBERED_CLASSES or _has_fractions(values))
            if name in NOT_LABELS or is_measured or wording.are_dates(values):
                continue
            if count <= min(MOST_CLASSES, max(2, len(column) / 2)):
                self._class_columns[name] = column.dictionary_encode()
            else:
                self._texts.append(column)
        # The column that a member is called by, unless all hold ids.
        self._readable = next((texts for texts in self._texts if not wording.are_ids(_first_values(texts))), None)

    def titles(self, clusters: np.ndarray, taken: set[str]) -> list[Title]:
        """Return each cluster's title. Their names are distinct, and none is in `taken`."""
        single_labels, paired_labels = self._labels(clusters, 1), self._labels(clusters, 2)
        labels = [single or pair for single, pair in zip(single_labels, paired_labels, strict=True)]
        markers = self._stored.markers(self._entities, clusters, CANDIDATES)
        uses, used = Counter(labels), set(taken)
        titles = []
        for number, (label, terms) in enumerate(zip(labels, markers or self._terms(clusters), strict=True), 1):
            prefix = f"{label}: " if label else ""
            label_suffices = bool(label) and uses[label] == 1 and not taken
            phrases = [] if label_suffices and not markers else _phrases(label, terms)
            phrase = next((phrase for phrase in phrases if prefix + phrase not in used), "")
            name = first_choice = prefix + phrase if phrase else label or f"cluster {number}"
            for copy in range(2, len(used) + 3):  # there are more numbers than names, so one is free
                if name not in used:
                    break
                name = f"{first_choice} ({copy})"
            used.add(name)
            text = wording.plain(label) if label_suffices or not phrase else phrase
            titles.append(Title(name, text, label, phrase if markers else ""))
        return titles

    def _terms(self, clusters: np.ndarray) -> list[list[str]]:
        """Return the terms that could describe each cluster, the best first."""
        chosen = []
        groups = members_by_group(clusters, 0)
        for members, words, centre in zip(groups, self._words(clusters), means(self._vectors, clusters), strict=True):
            degrees = self._degrees[members]
            hubs = members[np.argsort(-degrees.astype(float), kind="stable")]
            hubs = hubs[self._degrees[hubs] >= max(HUB_DEGREE * max(1, np.median(degrees)), degrees.max() / 2)]
            central = members[np.argsort(squares(self._vectors[members] - centre), kind="stable")]
            chosen.append(self._names_of(hubs) or words or self._names_of(central))
        return chosen

    def _names_of(self, members: np.ndarray) -> list[str]:
        """Return the names of the first of these members, without those that are ids or would have to be cut."""
        column = self._names if self._readable is None else self._readable
        names = [wording.plain(name) for name in column.take(members[:CANDIDATES]).drop_null().to_pylist()]
        if self._readable is None:  # among ids, a few may be real names
            names = [name for name in names if not any(map(str.isdigit, name))]
        fit = (name for name in names if wording.width(name) <= wording.LONGEST and not wording.is_id(name))
        return list(dict.fromkeys(fit))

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
                labels[cluster] = wording.label_text(name, [values[code] for code in top[cluster]])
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
            best = np.argsort(-scores, kind="stable")[: 5 * CANDIDATES]
            score_of_word = {words[columns[position]]: scores[position] for position in best}
            share_of_word: dict[str, float] = {}
            for position in best:
                word = words[columns[position]]
                is_repeat = any(_are_alike(word, other) for other in share_of_word)
                if scores[position] and not is_repeat and not _is_a_fragment(word, score_of_word):
                    share_of_word[word] = inside[position] / size
            coverage = sum(list(share_of_word.values())[: TERMS + 1])
            chosen.append(list(share_of_word)[:CANDIDATES] if coverage >= least_coverage else [])
        return chosen


def _first_values(column: pa.Array) -> list[str]:
    return column.drop_null()[:VALUES_READ].to_pylist()


def _has_fractions(numbers: list[str]) -> bool:
    return not all(float(number).is_integer() for number in numbers)


def _phrases(label: str, terms: list[str]) -> list[str]:
    """List ways to say a cluster's terms, the best first: its first term, with each other one that fits beside it."""
    said = wording.plain(label).casefold().split()
    terms = [term for term in terms if term.casefold() not in said and wording.width(term) <= wording.LONGEST]
    pairs = [f"{terms[0]}, {other}" for other in terms[1:] if set(other.split()).isdisjoint(terms[0].split())]
    return [*(pair for pair in pairs if wording.width(pair) <= LONGEST_PAIR), *terms]


def _is_unspaced(word: str) -> bool:
    return wording.width(word) > len(word)


def _is_a_fragment(word: str, scores: dict[str, float]) -> bool:
    """Return whether a piece of unspaced text nearly always occurs within a longer one."""
    longer = (score for other, score in scores.items() if word in other and other != word)
    return _is_unspaced(word) and max(longer, default=0) > 0.8 * scores[word]


def _are_alike(word: str, other: str) -> bool:
    """Return whether two words are forms of one, as "plant" and "plants" are, or are pieces of one unspaced text."""
    if _is_unspaced(word):
        return not set(word).isdisjoint(other)
    shorter, longer = sorted((word, other), key=len)
    stem = shorter if len(shorter) < 6 else shorter[:-1]
    return longer.startswith(stem) and len(longer) <= len(shorter) + 4
