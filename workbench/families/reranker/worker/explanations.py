"""The table of `model.explain`: each reason for an edge's score in words, with the training edges that it rests on."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from workbench.families.embedding.calls import Triple
from workbench.families.embedding.worker.evaluate.paths import Edge, arrow, shown_name
from workbench.families.embedding.worker.evaluate.queries import OPPOSITE_SIDE, find_trained_edge
from workbench.families.reranker import calls
from workbench.families.reranker.worker import contributions as reasons
from workbench.families.reranker.worker.adjacency import NONE, edges_of, find_group, is_in_group
from workbench.families.reranker.worker.contributions import Reason
from workbench.families.reranker.worker.evidence import CASES, COUNT, HITS, LIKE_GIVEN, PATH, SOURCE
from workbench.families.reranker.worker.paths import Paths, labels_in, walk
from workbench.families.reranker.worker.shortlists import Shortlists
from workbench.families.reranker.worker.stored import CERTAIN, IMPOSSIBLE, StoredReranker
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.units import counted

MOST_PATHS = 20  # whose edges are cited for one reason
LETTERS = "abcde"  # for the entities within a path
SCHEMA = pa.schema(
    {
        "rule": pa.string(),
        "hits": pa.int64(),
        "cases": pa.int64(),
        "contribution": pa.float64(),
        "path": pa.string(),
        "edges": pa.list_(pa.list_(pa.string())),
    }
)

Step = tuple[int, int, int]  # from an entity, along a label, to an entity


class Told(NamedTuple):
    rule: str
    hits: int | None = None
    cases: int | None = None
    paths: tuple[list[Step], ...] = ()


@calls.explain.implementation
def explain(model: ModelFiles, triple: Triple, side: str) -> pa.Table:
    _, stored = open_vectors(model)
    edge, is_swapped = find_trained_edge(stored, triple)
    side = OPPOSITE_SIDE[side] if is_swapped else side
    given, answer = edge.ends(side)
    explainer = Explainer(stored, stored.queries_for(side, given, edge.relation), int(answer[0]))
    told = sorted(explainer.explain(float(stored.scores(edge, side)[0])), key=lambda reason: -abs(reason[1]))
    return pa.Table.from_pylist([explainer.row(*reason) for reason in told], SCHEMA)


class Explainer:
    """Explains one candidate of one query, which `queries` has as its only row."""

    def __init__(self, model: StoredReranker, queries: np.ndarray, candidate: int) -> None:
        self._model, self._queries, self._candidate = model, queries, candidate
        self._given, self._label = queries[0].tolist()
        self._asks_for_heads = self._label % 2 == 1  # yet rules and paths are written from the head x to the tail y
        self._graph = model.shortlister.graph
        self._paths = Paths.blank(*model.shortlister.paths)
        self._bodies = walk(self._graph, self._given, self._paths)

    def explain(self, score: float) -> list[tuple[Told, float]]:
        model, only = self._model, np.zeros(1, np.int64)
        lists = model.shortlister.tile(self._queries, only).shortlists
        is_listed = lists.evidence.entity[0] != NONE
        if not model.ranks_by_rows:
            ordinary = np.median(lists.embedded[0, is_listed, 0]) if is_listed.any() else score
            return [(Told("The embedding's score, since rules did not clearly improve on it"), score - ordinary)]
        is_known = is_in_group(self._graph, find_group(self._graph, self._given, self._label), self._candidate)
        if is_known:  # it is explained as if training lacked it
            lists = model.shortlister.tile(self._queries, only, also=self._candidate).shortlists
        scores = model.listed_scores(model.judge(lists))[0]
        if self._candidate not in lists.evidence.entity[0]:
            ordinary = np.median(scores[:-1][is_listed]) if is_listed.any() else 0
            why = "Not on the shortlist, so no rule was weighed: the embedding places it"
            if score <= IMPOSSIBLE:
                why = "In this relation an entity is never its own answer"
            return [(Told(why), score - ordinary)]

        place = lists.evidence.entity[0].tolist().index(self._candidate)
        found = reasons.reasons_for(lists, place, lambda rule: len(self._body_of(rule)))
        amounts = reasons.contributions(lists, place, found, lambda some: model.listed_scores(model.judge(some)))
        told = [(self._tell(reason, lists, place), amount) for reason, amount in zip(found, amounts, strict=True)]
        if is_known:
            itself = [(self._given, self._label, self._candidate)]
            told.append((Told("It is a training edge", paths=(itself,)), CERTAIN - scores[place]))
        return told

    def row(self, told: Told, contribution: float) -> dict[str, object]:
        graph = self._model.graph
        edges = dict.fromkeys(self._edge_of(step) for path in told.paths for step in path)
        path = ""
        if told.paths:
            starts, labels, ends = map(list, zip(*told.paths[0], strict=True))
            entities = [starts[0], *ends]
            if self._asks_for_heads and len(labels) > 1:
                entities, labels = entities[::-1], self._reversed(labels)
            path = self._chain(list(map(self._name, entities)), labels)
        return {
            "rule": told.rule,
            "hits": told.hits,
            "cases": told.cases,
            "contribution": float(contribution),
            "path": path,
            "edges": [[graph.names[h].as_py(), graph.relation_names[r], graph.names[t].as_py()] for h, r, t in edges],
        }

    def _tell(self, reason: Reason, lists: Shortlists, place: int) -> Told:
        given, candidate = self._name(self._given), self._name(self._candidate)
        if reason.what == reasons.EMBEDDING:
            is_listed = lists.evidence.entity[0] != NONE
            rank = 1 + np.count_nonzero(lists.embedded[0, is_listed, 0] > lists.embedded[0, place, 0])
            return Told(f"The embedding puts it in place {rank} of the shortlist")
        if reason.what == reasons.POPULARITY:
            such, total = lists.degrees[0, place].tolist()
            words = f"Popularity: {candidate} has {counted(total, 'edge')}"
            if such != total:
                graph, relation = self._model.graph, self._label // 2
                role = "in" if not graph.directed else "as the head of" if self._asks_for_heads else "as the tail of"
                words += f", {such:,} of them {role} “{graph.relation_names[relation]}”"
            return Told(words)
        if reason.what == reasons.OTHER_PATHS:
            count = int(lists.evidence.walks[0, place, reason.length - 1, 0])
            what = (
                counted(count, "other edge")
                if reason.length == 1
                else f"{counted(count, 'path')} of {reason.length} edges"
            )
            return Told(f"The two are joined by {what}", paths=self._paths_to_candidate(reason.length))
        if reason.what == reasons.WEAKER_RULES:
            count = int(lists.evidence.sums[0, place, reason.kind, COUNT]) - lists.evidence.surest.shape[3]
            about = ("paths", f"entities like {given}", f"entities like {candidate}")[reason.kind]
            return Told(f"{counted(count, 'weaker rule')} about {about}")
        rule = lists.evidence.surest[0, place, reason.kind, reason.rank]
        words, paths = self._tell_rule(reason.kind, int(rule[SOURCE]), given, candidate)
        return Told(words, int(rule[HITS]), int(rule[CASES]), paths)

    def _tell_rule(self, kind: int, source: int, given: str, candidate: str) -> tuple[str, tuple[list[Step], ...]]:
        given_letter, candidate_letter = ("y", "x") if self._asks_for_heads else ("x", "y")
        if kind == PATH:
            body = self._body_of(source)
            names = ["x", *LETTERS[: len(body) - 1], "y"]
            condition = self._chain(names, self._reversed(body) if self._asks_for_heads else body)
            conclusion = self._chain([given_letter, candidate_letter], [self._label])
            return f"If {condition}, then {conclusion}", self._paths_to_candidate(len(body), body)
        entity = self._given if kind == LIKE_GIVEN else self._candidate
        edge = edges_of(self._graph, entity)[0] + source
        other = int(self._graph.neighbor[edge])
        label = int(self._graph.inverse[self._graph.label[self._graph.way_back[edge]]])
        condition = self._chain([given_letter if kind == LIKE_GIVEN else candidate_letter, self._name(other)], [label])
        ends = [given_letter, candidate] if kind == LIKE_GIVEN else [given, candidate_letter]
        return f"If {condition}, then {self._chain(ends, [self._label])}", ([(entity, label, other)],)

    def _name(self, entity: int) -> str:
        """A name that is only a number gets its type, since user 15 and item 15 would look the same."""
        graph = self._model.graph
        name = shown_name(graph, entity)
        if name.isdigit() and len(graph.type_names) > 1:
            return f"{graph.type_names[graph.types_of(np.array([entity]))[0]]} {name}"
        return name

    def _reversed(self, labels: list[int]) -> list[int]:
        return [int(self._graph.inverse[label]) for label in reversed(labels)]

    def _body_of(self, rule: int) -> list[int]:
        return labels_in(int(self._model.rules.key[rule]) // len(self._graph.inverse), self._graph)

    def _paths_to_candidate(self, length: int, body: list[int] | None = None) -> tuple[list[Step], ...]:
        """Return the likeliest paths of this length, or only those with this body."""
        paths, first_paths = self._paths, self._paths.first_path[: self._bodies + 1]
        found = []
        ending_there = np.flatnonzero(paths.end[: first_paths[-1]] == self._candidate)
        for path in ending_there[np.argsort(-paths.chance[ending_there], kind="stable")]:
            labels = labels_in(int(paths.body[np.searchsorted(first_paths, path, side="right") - 1]), self._graph)
            if len(labels) == length and labels != [self._label] and body in (None, labels):
                steps: list[Step] = []
                for label in reversed(labels):
                    steps.insert(0, (int(paths.end[paths.parent[path]]), label, int(paths.end[path])))
                    path = paths.parent[path]
                found.append(steps)
        return tuple(found[:MOST_PATHS])

    def _chain(self, names: list[str], labels: list[int]) -> str:
        """Write a path as in "a —likes→ b ←made— c"."""
        if len(labels) == 1 and labels[0] % 2:  # a single edge reads best from its head
            names, labels = names[::-1], [labels[0] - 1]
        words = [names[0]]
        for label, name in zip(labels, names[1:], strict=True):
            words += [arrow(self._model.graph, label // 2, is_forward=label % 2 == 0), name]
        return " ".join(words)

    @staticmethod
    def _edge_of(step: Step) -> Edge:
        start, label, end = step
        return (end, label // 2, start) if label % 2 else (start, label // 2, end)
