"""Gather what the training edges say about each candidate on a query's shortlist.

For a query (x, label, ?) and a candidate c, there are three kinds of rule:
- a path rule, whose body leads from x to c;
- "like x": entities that share an edge with x, such as an item or a city, have c as an answer;
- "like c": entities that share an edge with c are answers of x.
The last two are counted as they are needed, from a sample where an entity has very many edges. Neither x nor c counts
among their cases, so a training edge is no evidence for itself.
"""

from typing import Any, NamedTuple

import numpy as np

from workbench.families.reranker.spec import LONGEST
from workbench.families.reranker.worker.adjacency import (
    NONE,
    Adjacency,
    compiled,
    edges_of,
    find_group,
    helper,
    is_in_group,
    size_of,
)
from workbench.families.reranker.worker.nearest import insert
from workbench.families.reranker.worker.paths import Paths, count_ends, walk
from workbench.families.reranker.worker.rules import Rules, find_rule

PATH, LIKE_GIVEN, LIKE_CANDIDATE = KINDS = range(3)
KEPT = 3  # of each kind, a candidate's surest rules
# What is kept of one. Its source is the number of the path rule, or the shared edge's place among the entity's edges.
SOURCE, HITS, CASES, ENDS, LONE_HITS = PARTS = range(5)
# The sums over all of a candidate's rules of one kind. SPECIFIC is less for a rule that suggests many candidates.
COUNT, CONFIDENCE, SQUARES, SPECIFIC, LONE_CONFIDENCE, LONE_SQUARES = SUMS = range(6)
NUM_PARTS = len(PARTS)
DOUBT = 5  # cases that are added to any rule's, so that 2 of 2 is less sure than 90 of 100
GIVEN_EDGES = 150  # the most that are looked at: of the given entity
OTHER_EDGES = 600  # of a candidate or a known answer
MEMBERS = 100  # of a group


class Evidence(NamedTuple):
    """Each array starts with the axes [query, candidate]."""

    entity: np.ndarray  # NONE in an empty place of the shortlist
    surest: np.ndarray  # [kind, KEPT, PARTS], the surest first
    sums: np.ndarray  # [kind, SUMS]
    walks: np.ndarray  # [length, 2]: the number of paths from x, and the sum of their chances

    @classmethod
    def blank(cls, entity: np.ndarray) -> "Evidence":
        shapes = (len(KINDS), KEPT, NUM_PARTS), (len(KINDS), len(SUMS)), (LONGEST, 2)
        return cls(entity, *(np.zeros(entity.shape + shape, np.float32) for shape in shapes))


class Scratch(NamedTuple):
    """Arrays by entity, and one by group, which each use leaves as it found them."""

    place: np.ndarray  # on the shortlist, or NONE
    seen: np.ndarray
    promise: np.ndarray
    reached: np.ndarray  # a list of the entities that have some promise
    shared: np.ndarray  # by group: how many of its members are known answers

    @classmethod
    def blank(cls, graph: Adjacency) -> "Scratch":
        size = len(graph.first_group)
        place, shared = np.full(size, NONE, np.int32), np.zeros(len(graph.label), np.uint8)
        return cls(place, np.zeros(size, bool), np.zeros(size, np.float32), np.zeros(size, np.int32), shared)


@compiled
def gather(
    graph: Adjacency,
    rules: Rules,
    queries: np.ndarray,
    nominees: int,
    evidence: Evidence,
    paths: Paths,
    scratch: Scratch,
) -> None:
    """Fill in the evidence for [entity, label] queries, after adding up to `nominees` that path rules suggest.

    Those take the last places of each shortlist. Queries about one entity should follow each other.
    """
    bodies = 0
    for query in range(len(queries)):
        given, label = queries[query, 0], queries[query, 1]
        if not query or given != queries[query - 1, 0]:
            bodies = walk(graph, given, paths)
        matched = np.zeros((bodies, NUM_PARTS), np.float32)
        _match_rules(graph, rules, label, paths, matched, scratch.seen)
        shortlist = evidence.entity[query]
        _mark(shortlist, scratch.place, True)
        if nominees:
            free = shortlist[len(shortlist) - nominees :]
            _nominate(graph, given, label, paths, matched, free, np.zeros(nominees, np.float32), scratch)
            _mark(shortlist, scratch.place, True)
        _follow_paths(rules, label, paths, matched, evidence, query, scratch.place, np.zeros(len(shortlist), np.int32))
        _ask_those_like_given(graph, given, label, evidence, query, scratch.place, np.zeros(len(shortlist), np.int32))
        _ask_those_like_candidates(graph, given, label, evidence, query, scratch.shared)
        _mark(shortlist, scratch.place, False)


@helper
def _match_rules(
    graph: Adjacency, rules: Rules, label: int, paths: Paths, matched: np.ndarray, seen: np.ndarray
) -> None:
    """Fill a row of `matched` for each body that has a rule for the label."""
    for body in range(1, len(matched)):
        rule = find_rule(graph, rules, paths.body[body], label)
        if rule != NONE:
            matched[body, SOURCE], matched[body, HITS] = rule, rules.hits[rule]
            matched[body, CASES], matched[body, ENDS] = rules.cases[rule], count_ends(paths, body, seen)
            matched[body, LONE_HITS] = rules.lone_hits[rule]


@helper
def _mark(shortlist: np.ndarray, place: np.ndarray, is_on: bool) -> None:
    for index in range(len(shortlist)):
        if shortlist[index] != NONE:
            place[shortlist[index]] = index if is_on else NONE


@helper
def _nominate(
    graph: Adjacency,
    given: int,
    label: int,
    paths: Paths,
    matched: np.ndarray,
    free: np.ndarray,
    promises: np.ndarray,
    scratch: Scratch,
) -> None:
    """Fill the free places with the entities that path rules promise most for, if they are not known or listed."""
    reached = 0
    for body in range(1, len(matched)):
        if matched[body, HITS]:
            confidence = matched[body, HITS] / (matched[body, CASES] + DOUBT)
            for path in range(paths.first_path[body], paths.first_path[body + 1]):
                end = paths.end[path]
                if not scratch.promise[end]:
                    scratch.reached[reached] = end
                    reached += 1
                scratch.promise[end] += confidence * (confidence + paths.chance[path])
    known = find_group(graph, given, label)
    for entity in scratch.reached[:reached]:
        promise = scratch.promise[entity]
        scratch.promise[entity] = 0
        if promise > promises[-1] and scratch.place[entity] == NONE and not is_in_group(graph, known, entity):
            insert(promises, free, promise, entity)


@helper
def _add_rule(evidence: Evidence, query: int, place: int, kind: int, rule: tuple[Any, ...], specific: float) -> None:
    """Add a rule, as its PARTS, to a candidate's sums, and keep it if it is among the surest."""
    confidence = rule[HITS] / (rule[CASES] + DOUBT)
    sums, surest = evidence.sums[query, place, kind], evidence.surest[query, place, kind]
    sums[COUNT] += 1
    sums[CONFIDENCE] += confidence
    sums[SQUARES] += confidence**2
    sums[SPECIFIC] += specific
    sums[LONE_CONFIDENCE] += rule[LONE_HITS] / (rule[CASES] + DOUBT)
    sums[LONE_SQUARES] += (rule[LONE_HITS] / (rule[CASES] + DOUBT)) ** 2
    for rank in range(KEPT - 1, -1, -1):
        if confidence * (surest[rank, CASES] + DOUBT) <= surest[rank, HITS]:
            return
        for column in range(NUM_PARTS):
            if rank + 1 < KEPT:
                surest[rank + 1, column] = surest[rank, column]
            surest[rank, column] = rule[column]


@helper
def _follow_paths(
    rules: Rules,
    label: int,
    paths: Paths,
    matched: np.ndarray,
    evidence: Evidence,
    query: int,
    place_of: np.ndarray,
    last_body: np.ndarray,
) -> None:
    for body in range(1, len(matched)):
        if paths.body[body] == label + 1:  # the very edge that is asked about
            continue
        parts = matched[body]
        rule = parts[SOURCE], parts[HITS], parts[CASES], parts[ENDS], parts[LONE_HITS]
        for path in range(paths.first_path[body], paths.first_path[body + 1]):
            place = np.int64(place_of[paths.end[path]])
            if place == NONE:
                continue
            evidence.walks[query, place, paths.length[body] - 1, 0] += 1
            evidence.walks[query, place, paths.length[body] - 1, 1] += paths.chance[path]
            if rule[HITS]:
                hits_from_one_start = rule[HITS] / (rules.starts[int(rule[SOURCE])] + DOUBT)
                specific = hits_from_one_start * paths.chance[path]
                if last_body[place] == body:
                    evidence.sums[query, place, PATH, SPECIFIC] += specific
                else:
                    _add_rule(evidence, query, place, np.int64(PATH), rule, specific)
                last_body[place] = body


@helper
def _rule_with_a_constant(source: int, hits: int, cases: int) -> tuple[Any, ...]:
    return np.float32(source), np.float32(hits), np.float32(cases), np.float32(1), np.float32(0)


@helper
def _ask_those_like_given(
    graph: Adjacency, given: int, label: int, evidence: Evidence, query: int, place_of: np.ndarray, hits: np.ndarray
) -> None:
    shortlist = evidence.entity[query]
    start, stop = edges_of(graph, given)
    for edge in range(start, stop, 1 + (stop - start) // GIVEN_EDGES):
        group = graph.way_back[edge]
        cases = 0
        for peer in graph.neighbor[graph.first_edge[group] : graph.first_edge[group + 1]][:MEMBERS]:
            answers = find_group(graph, peer, label)
            if peer == given or answers == NONE:
                continue
            cases += 1
            if size_of(graph, answers) > 10 * len(shortlist):
                for place in range(len(shortlist)):
                    hits[place] += is_in_group(graph, answers, shortlist[place])
            else:
                for answer in graph.neighbor[graph.first_edge[answers] : graph.first_edge[answers + 1]]:
                    if place_of[answer] != NONE:
                        hits[place_of[answer]] += 1
        is_an_answer = graph.label[group] == graph.inverse[label]
        for place in range(len(shortlist) if cases else 0):
            if hits[place] and not (is_an_answer and shortlist[place] == graph.neighbor[edge]):
                rule = _rule_with_a_constant(edge - start, hits[place], cases)
                specific = hits[place] / np.sqrt(size_of(graph, group) * cases)
                _add_rule(evidence, query, place, np.int64(LIKE_GIVEN), rule, specific)
            hits[place] = 0


@helper
def _ask_those_like_candidates(
    graph: Adjacency, given: int, label: int, evidence: Evidence, query: int, shared: np.ndarray
) -> None:
    known = find_group(graph, given, label)
    if known == NONE:
        return
    answers = graph.neighbor[graph.first_edge[known] : graph.first_edge[known + 1]][:MEMBERS]
    for answer in answers:
        start, stop = edges_of(graph, answer)
        for edge in range(start, min(stop, start + OTHER_EDGES)):
            shared[graph.way_back[edge]] += 1
    for place in range(evidence.entity.shape[1]):
        candidate = evidence.entity[query, place]
        if candidate == NONE:
            continue
        is_counted = candidate <= answers[-1] and is_in_group(graph, known, candidate)
        start, stop = edges_of(graph, candidate)
        for edge in range(start, min(stop, start + OTHER_EDGES)):
            group = graph.way_back[edge]
            hits = np.int64(shared[group]) - is_counted
            if hits > 0 and group != known:
                cases = max(hits, round((size_of(graph, group) - 1) * len(answers) / size_of(graph, known)))
                rule = _rule_with_a_constant(edge - start, hits, cases)
                _add_rule(evidence, query, place, np.int64(LIKE_CANDIDATE), rule, hits**2 / cases / len(answers))
    for answer in answers:
        start, stop = edges_of(graph, answer)
        for edge in range(start, min(stop, start + OTHER_EDGES)):
            shared[graph.way_back[edge]] = 0
