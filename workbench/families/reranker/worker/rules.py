"""Count how often each path rule holds in the training edges.

A path rule says that where a body leads from x to y, a label does too: "born in, city of" suggests "nationality".
Its cases are the pairs (x, y) that the body joins, and its hits are those that the label joins as well. Only an x that
has the label at all counts, since a graph's silence about an entity refutes nothing.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from workbench.errors import SpecError
from workbench.families.reranker.spec import LONGEST
from workbench.families.reranker.worker.adjacency import (
    NONE,
    Adjacency,
    compiled,
    find_group,
    find_sorted,
    first_not_below,
    helper,
)
from workbench.families.reranker.worker.paths import Paths, count_ends, walk

FEW_PATHS = 4000  # of one length, from one entity
PROBED_ENTITIES = 100
PATHS_OF_AN_ENTITY = 36_000  # the budget for all lengths together
COUNTED_PATHS = 150_000_000  # with more, rules are counted from a sample of the entities
MOST_STARTS = 100_000
MOST_RULES = 1_000_000
STARTS_AT_ONCE = 256
HITS_AT_ONCE = 1_000_000


class Rules(NamedTuple):
    key: np.ndarray  # sorted: the body times the number of labels, plus the label that it suggests
    hits: np.ndarray
    lone_hits: np.ndarray  # those that no other edge joins, so that no rule of one edge would have found them
    cases: np.ndarray
    starts: np.ndarray  # how many different x its cases have


def choose_paths(graph: Adjacency, wanted: int | None) -> tuple[int, int, np.ndarray]:
    """Return the length of the longest path, the budget for each length, and the entities to count the paths from.

    Unless a length is `wanted`, paths grow until the end of a typical edge has more than a few of them.
    """
    fitting_a_key = int(np.log(2.0**61) / np.log(len(graph.inverse) + 1)) - 1
    if wanted and wanted > fitting_a_key:
        raise SpecError(f"path_length={wanted} is too long for so many relations. Use {fitting_a_key} or less.")
    paths = Paths.blank(min(LONGEST, fitting_a_key), 2 * FEW_PATHS)
    counts = []  # [entity, length]
    for entity in graph.neighbor[:: 1 + len(graph.neighbor) // PROBED_ENTITIES].tolist():
        bodies = walk(graph, entity, paths)
        counts.append(np.bincount(paths.length[:bodies], np.diff(paths.first_path[: bodies + 1]), paths.longest + 1))
    are_few = np.median(counts, axis=0)[1:] <= FEW_PATHS
    longest = wanted or min(max(1 + int(np.cumprod(are_few).sum()), _shortest_of_use(graph)), paths.longest)
    budget = PATHS_OF_AN_ENTITY // longest
    with_edges = np.flatnonzero(np.diff(graph.first_group))
    work = len(with_edges) * np.mean(counts, axis=0)[: longest + 1].sum()
    return longest, budget, with_edges[:: 1 + max(int(work // COUNTED_PATHS), len(with_edges) // MOST_STARTS)]


def _shortest_of_use(graph: Adjacency) -> int:
    """Return 3 for a bipartite graph, where no path of two edges joins the ends of an edge, and else 2."""
    firsts = graph.first_group[np.flatnonzero(np.diff(graph.first_group))]
    is_tail = graph.label % 2 == 1
    is_head_and_tail = np.logical_or.reduceat(is_tail, firsts) & ~np.logical_and.reduceat(is_tail, firsts)
    return 3 if is_tail.any() and not is_head_and_tail.any() else 2


def count_rules(
    graph: Adjacency, starts: np.ndarray, longest: int, budget: int, threads: int, advance: Callable[[float], None]
) -> Rules:
    """Count over the paths from the entities `starts`, and keep the rules that held at least twice.

    advance: called with the share of the work that is done.
    """
    parts = np.array_split(starts, 1 + len(starts) // STARTS_AT_ONCE)

    def hits_of(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        marked, counts = np.unique(_list_hits(graph, part, Paths.blank(longest, budget)), return_counts=True)
        return marked >> 1, np.column_stack([counts, counts * (marked & 1)])

    def cases_of(part: np.ndarray) -> np.ndarray:
        return _count_cases(graph, part, Paths.blank(longest, budget), keys)

    keys, hits = np.zeros(0, np.int64), np.zeros((0, 2), np.int64)  # all hits, and the lone ones
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(parts), threads):
            for more_keys, more_hits in pool.map(hits_of, parts[first : first + threads]):
                keys, hits = _added_up(np.append(keys, more_keys), np.vstack([hits, more_hits]))
            advance(first / len(parts) / 2)
        keys, hits = keys[hits[:, 0] > 1], hits[hits[:, 0] > 1]
        counts = np.zeros((2, len(keys)), np.int64)
        for first in range(0, len(parts), threads):
            counts += sum(pool.map(cases_of, parts[first : first + threads]))
            advance((1 + first / len(parts)) / 2)
    return Rules(keys, *hits.T.copy(), *counts)


def _added_up(keys: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the hits of equal keys, and keep the MOST_RULES with the most."""
    order = np.argsort(keys, kind="stable")  # quick, since they come in two sorted runs
    firsts = np.flatnonzero(np.diff(keys[order], prepend=NONE))
    keys, hits = keys[order[firsts]], np.add.reduceat(hits[order], firsts)
    if len(keys) <= MOST_RULES:
        return keys, hits
    kept = np.sort(np.argsort(-hits[:, 0], kind="stable")[:MOST_RULES])
    return keys[kept], hits[kept]


@helper
def find_rule(graph: Adjacency, rules: Rules, body: int, label: int) -> int:
    return find_sorted(rules.key, 0, len(rules.key), body * len(graph.inverse) + label)


@compiled
def _list_hits(graph: Adjacency, starts: np.ndarray, paths: Paths) -> np.ndarray:
    """Return twice a rule's key for each of its hits, plus 1 for a lone one.

    Each start gets a share of the room, which short bodies take first.
    """
    keys = np.empty(HITS_AT_ONCE, np.int64)
    count = 0
    labels = len(graph.inverse)
    # The start's edges as a linked list for each neighbour, and the last body that reached that neighbour.
    first_link = np.full(len(graph.first_group), NONE, np.int32)
    last_body = np.zeros(len(graph.first_group), np.int32)
    for index, start in enumerate(starts):
        groups = range(graph.first_group[start], graph.first_group[start + 1])
        first, last = graph.first_edge[groups.start], graph.first_edge[groups.stop]
        next_link, label_of_link = np.empty(last - first, np.int32), np.empty(last - first, np.int32)
        for group in groups:
            for edge in range(graph.first_edge[group], graph.first_edge[group + 1]):
                next_link[edge - first] = first_link[graph.neighbor[edge]]
                label_of_link[edge - first] = graph.label[group]
                first_link[graph.neighbor[edge]] = edge - first

        room = count + (len(keys) - count) // min(len(starts) - index, 16)
        for body in range(1, walk(graph, start, paths)):
            for path in range(paths.first_path[body], paths.first_path[body + 1]):
                link = first_link[paths.end[path]]
                if link == NONE or last_body[paths.end[path]] == body:
                    continue
                last_body[paths.end[path]] = body
                is_lone = next_link[link] == NONE
                while link != NONE and count < room:
                    if paths.body[body] != label_of_link[link] + 1:  # or the path is the edge itself
                        keys[count] = 2 * (paths.body[body] * labels + label_of_link[link]) + is_lone
                        count += 1
                    link = next_link[link]
        for edge in range(first, last):
            first_link[graph.neighbor[edge]], last_body[graph.neighbor[edge]] = NONE, 0
    return keys[:count]


@compiled
def _count_cases(graph: Adjacency, starts: np.ndarray, paths: Paths, keys: np.ndarray) -> np.ndarray:
    """Return the cases and the starts of each rule."""
    counts = np.zeros((2, len(keys)), np.int32)
    seen = np.zeros(len(graph.first_group), np.bool_)
    for start in starts:
        for body in range(1, walk(graph, start, paths)):
            first_key = paths.body[body] * len(graph.inverse)
            rule = first_not_below(keys, np.int64(0), len(keys), first_key)
            ends = 0
            while rule < len(keys) and keys[rule] < first_key + len(graph.inverse):
                if find_group(graph, start, keys[rule] - first_key) != NONE:
                    ends = ends or count_ends(paths, body, seen)
                    counts[0, rule] += ends
                    counts[1, rule] += 1
                rule += 1
    return counts
