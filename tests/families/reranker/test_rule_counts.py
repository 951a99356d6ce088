"""The compiled counting against plain Python, and the network's gradient against torch."""

from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from workbench.families.reranker.worker import evidence as kinds
from workbench.families.reranker.worker.adjacency import arrange
from workbench.families.reranker.worker.evidence import Evidence, Scratch, gather
from workbench.families.reranker.worker.network import Network
from workbench.families.reranker.worker.paths import Paths, labels_in, walk
from workbench.families.reranker.worker.rules import choose_paths, count_rules
from workbench.graphs.worker.edges import Edges


def arranged(triples, entities, relations, is_mirrored=False):
    graph = SimpleNamespace(
        num_entities=entities, relation_names=list(range(relations)), is_mirrored=np.full(relations, is_mirrored)
    )
    return arrange(graph, [Edges.unweighted(*np.asarray(triples).T)])


def random_steps(seed, is_mirrored):
    """Return random edges, arranged, and the same as a set of (entity, label, entity)."""
    triples = np.random.default_rng(seed).integers([15, 3, 15], size=(50, 3))
    steps = {(h, 2 * r, t) for h, r, t in triples.tolist()}
    steps |= {(t, label + (not is_mirrored), h) for h, label, t in steps}
    return arranged(triples, 15, 3, is_mirrored), steps


def all_paths(steps, longest):
    found, latest = [], [((entity,), ()) for entity in range(15)]
    for _ in range(longest):
        latest = [((*r, t), (*b, label)) for r, b in latest for h, label, t in steps if h == r[-1] and t not in r]
        found += latest
    return found


@pytest.mark.parametrize(("seed", "is_mirrored"), [(0, False), (1, False), (2, True)])
def test_rules_have_the_hits_and_cases_that_brute_force_finds(seed, is_mirrored):
    graph, steps = random_steps(seed, is_mirrored)
    hits, cases = Counter(), Counter()
    for start, body, end in {(route[0], body, route[-1]) for route, body in all_paths(steps, 3)}:
        for label in {label for h, label, _ in steps if h == start}:
            cases[body, label] += 1
            hits[body, label] += (start, label, end) in steps and body != (label,)

    rules = count_rules(graph, np.arange(15), 3, 10_000, 2, lambda _: None)

    names = [(tuple(labels_in(key // 6, graph)), key % 6) for key in rules.key.tolist()]
    counted = dict(zip(names, zip(rules.hits.tolist(), rules.cases.tolist(), strict=True), strict=True))
    assert counted == {name: (count, cases[name]) for name, count in hits.items() if count > 1} != {}


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_the_evidence_of_each_candidate_is_what_brute_force_finds(is_mirrored):
    graph, steps = random_steps(3, is_mirrored)
    rules = count_rules(graph, np.arange(15), 2, 10_000, 1, lambda _: None)
    queries = np.array([(entity, label) for entity in range(15) for label in (0, 2)])
    found = Evidence.blank(np.tile(np.arange(15, dtype=np.int32), (len(queries), 1)))
    gather(graph, rules, queries, 0, found, Paths.blank(2, 10_000), Scratch.blank(graph))

    leaving = defaultdict(set)
    for start, label, end in steps:
        leaving[start, label].add(end)
    paths = all_paths(steps, 2)
    for query, (given, label) in enumerate(queries.tolist()):
        for candidate in set(range(15)) - {given}:
            bodies = [body for route, body in paths if (route[0], route[-1]) == (given, candidate) and body != (label,)]
            assert found.walks[query, candidate, :2, 0].tolist() == [sum(len(b) == n for b in bodies) for n in (1, 2)]
            confidence = 0
            for shared in {step[1:] for step in steps if step[0] == given} - {(label, candidate)}:
                peers = [peer for peer in range(15) if peer != given and (peer, *shared) in steps]
                answers = [leaving[peer, label] for peer in peers if leaving[peer, label]]
                confidence += sum(candidate in own for own in answers) / (len(answers) + kinds.DOUBT)
            assert found.sums[query, candidate, kinds.LIKE_GIVEN, kinds.CONFIDENCE] == pytest.approx(confidence, 1e-5)


def test_a_hub_costs_no_more_than_the_budget_and_does_not_crowd_out_other_paths():
    spokes = [(0, 0, leaf) for leaf in range(3, 50_000)]
    graph, paths = arranged([*spokes, (3, 1, 1), (1, 1, 2)], 50_000, 2), Paths.blank(2, 100)

    bodies = walk(graph, 3, paths)

    assert paths.first_path[bodies] <= 1 + 2 + 100 and 2 in paths.end[: paths.first_path[bodies]]


def test_paths_are_longer_where_a_graph_is_sparse_and_fit_a_key_among_thousands_of_relations():
    rng = np.random.default_rng(0)

    def longest(entities, edges, relations):
        triples = rng.integers([entities, relations, entities], size=(edges, 3))
        return choose_paths(arranged(triples, entities, relations), None)[0]

    assert (longest(3000, 3000, 2), longest(500, 20_000, 2), longest(3000, 3000, 5000)) == (6, 2, 3)
    users_and_items = rng.integers([0, 0, 250], [250, 1, 500], size=(20_000, 3))
    assert choose_paths(arranged(users_and_items, 500, 1), None)[0] == 3


def test_the_networks_gradient_is_torchs():
    rng = np.random.default_rng(0)
    network = Network(*(rng.normal(size=part.shape).astype(np.float32) for part in Network.start(5, 3, 2, rng)))
    inputs, labels = rng.normal(size=(4, 7, 5)).astype(np.float32), np.array([0, 2, 2, 1])
    own, x = Network(*(torch.tensor(part, requires_grad=True) for part in network)), torch.tensor(inputs)
    first = torch.relu(x @ own.first + (own.by_label[labels] + own.first_bias)[:, None])
    outputs = torch.relu(first @ own.second + own.second_bias) @ own.last + x @ own.direct + own.bias
    (outputs**2 / 2).sum().backward()

    for ours, theirs in zip(network.gradient(inputs, labels, lambda outputs: outputs), own, strict=True):
        np.testing.assert_allclose(ours, theirs.grad, rtol=1e-3, atol=1e-5 * float(theirs.grad.abs().max()))
