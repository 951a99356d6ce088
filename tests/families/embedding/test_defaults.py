"""The defaults that follow from what a graph is like."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import data, read_splits
from workbench.families.embedding import defaults, rules
from workbench.families.embedding.graph_statistics import GraphStatistics
from workbench.families.embedding.settings import Settings
from workbench.families.embedding.worker.train.initialization import starting_tables
from workbench.graphs.worker.store import StoredGraph
from workbench.models.spec import settings_of

SPARSE = GraphStatistics(
    entities=20_000, linked=20_000, edges=50_000, degree=5, relations=9, is_bipartite=False,
    is_own_candidate=True, loop_share=0, leaked_share=0, weights=[1],
)  # fmt: skip


def chosen(given=(), **statistics):
    return rules.apply({"model": "complex", **dict(given)}, replace(SPARSE, **statistics))


def test_the_penalty_falls_with_the_degree_and_where_edges_leak():
    sparse, dense, leaky = chosen(), chosen(degree=60), chosen(degree=60, leaked_share=0.8)
    assert sparse["regularization"] > dense["regularization"] > 5 * leaky["regularization"]
    assert leaky["regularization"] < chosen(degree=60, leaked_share=0.2)["regularization"] < dense["regularization"]
    assert "60 edges" in dense["reasons"]["regularization"]
    assert "80%" in leaky["reasons"]["regularization"]
    assert chosen(degree=60, leaked_share=0.8, is_split_by_pairs=True) == dense


def test_what_is_given_stays_and_gets_no_reason():
    given = {"regularization": 0.5, "lr": 0.01, "cross_negatives": False, "weight_power": 1.0}
    found = chosen(given, relations=1, weights=[1] * 99 + [900])
    assert given.items() <= found.items()
    assert not given.keys() & found["reasons"].keys()
    assert "self_margin" not in found


@pytest.mark.parametrize(
    ("given", "statistics", "expected"),
    [
        ({}, {}, (0.5, 0.05, True)),
        ({}, {"relations": 1}, (0.3, 0.05, True)),
        ({}, {"degree": 60}, (0.5, 0.05, True)),
        ({}, {"relations": 1, "is_bipartite": True}, (0.3, 0, True)),
        ({}, {"entities": 500}, (0.5, 0.5, True)),
        ({"lr": 0.2}, {"degree": 60}, (0.2, 0.05, True)),
        ({"preset": "thorough"}, {"degree": 60}, (0.3, 0.3, True)),
        ({"model": "transe"}, {}, (0.2, 0.2, False)),
        ({"model": "cosine"}, {}, (0.1, 0.1, False)),
        ({"model": "deepwalk"}, {}, (0.05, 0, True)),
    ],
)
def test_the_learning_rates_and_their_decay_follow_the_model_and_the_graph(given, statistics, expected):
    settings = chosen(given, **statistics)
    assert (settings["lr"], settings["relation_lr"], settings["lr_decay"]) == expected


def test_the_presets_keep_the_model_and_widen_it():
    assert [chosen(given)["dim"] for given in ({}, {"preset": "thorough"}, {"preset": "best"})] == [200, 400, 1000]


def test_the_unit_of_the_weights_changes_nothing_but_the_penalty_which_follows_it():
    plain, scaled = chosen(weights=[1, 3]), chosen(weights=[100, 300])
    assert scaled["regularization"] == pytest.approx(100 * plain["regularization"])
    assert scaled["weight_power"] == plain["weight_power"] == 1


def test_an_import_notices_counts_and_inverse_relations():
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(np.unique(rng.integers(2000, size=(3000, 2)), axis=0), columns=["head", "tail"])
    edges = edges.assign(relation="has", weight=np.ceil(rng.lognormal(3, 2, len(edges))))
    inverses = edges[::3].rename(columns={"head": "tail", "tail": "head"}).assign(relation="of")
    graph = wb.read_edges(pd.concat([edges, inverses]))._folder
    assert (
        GraphStatistics.of(graph).leaked_share == pytest.approx(0.5, abs=0.02)
        and GraphStatistics.of(graph).is_split_by_pairs
    )
    settings = defaults.choose(wb.Embedding(), graph)
    assert 0 < settings.weight_power <= 0.25
    assert "hundredth of the edges" in settings.reasons["weight_power"]


@pytest.mark.slow
def test_play_counts_give_recommendations_as_good_as_eases():
    graph = wb.read_edges(data("lastfm/train.tsv.gz"), test=data("lastfm/test.tsv.gz"), types=("user", "artist"))
    assert wb.train(graph, wb.Embedding(seed=0)).result().metrics(k=20).loc["tail", "recall@20"] >= 0.263


@pytest.mark.slow
def test_a_sparse_knowledge_graph_needs_no_settings():
    assert wb.train(read_splits("wn18rr"), wb.Embedding(seed=0)).result().evaluate()["mrr"] >= 0.46


@pytest.mark.slow
def test_a_dense_graph_with_a_symmetric_relation_needs_no_settings():
    assert wb.train(read_splits("codex-s"), wb.Embedding(seed=0)).result().evaluate()["mrr"] >= 0.43


def test_the_default_learning_rate_does_not_follow_the_epochs_that_are_given(graph):
    short, long = (defaults.choose(wb.Embedding(epochs=epochs), graph._folder) for epochs in (3, 1000))
    usual = defaults.choose(wb.Embedding(), graph._folder).epochs
    assert short.rate_factor(3) == long.rate_factor(3) == 1 - 2 / usual
    assert [long.rate_factor(epoch) for epoch in (usual + 1, 3 * usual + 1)] == [1, 0.5]
    assert defaults.choose(wb.Embedding("transe", epochs=4, lr_decay=True), graph._folder).rate_factor(3) == 0.5


GRAPHS = [
    {}, {"degree": 60, "leaked_share": 0.3}, {"entities": 500}, {"relations": 1}, {"weights": [1] * 99 + [900]},
    {"relations": 1, "is_bipartite": True, "is_own_candidate": False},
]  # fmt: skip
OF_THE_MODEL = {"model", "preset", "operator", "comparator", "loss", "global_embedding"}
FORCED = {
    "epochs": {"patience"},  # all are run, and the reasons say so
    "weight_power": {"regularization"},  # it keeps its share of the loss, and the reasons say so
    "cross_negatives": {"self_margin"},  # which is a part of them
    "bias": {"step"},
    "batch_size": {"step"},
    "holdout": {"patience"},
}


def other_values(setting, default):
    if setting.words:
        return list(setting.words)
    return [True, False] if setting.kind is bool else [setting.kind(value) for value in (0, 2, 2 * (default or 2))]


@pytest.mark.parametrize("statistics", GRAPHS)
@pytest.mark.parametrize("base", [{}, {"model": "transe"}, {"model": "dot"}, {"model": "deepwalk"}, {"preset": "best"}])
def test_a_setting_that_is_given_changes_no_other(graph, monkeypatch, base, statistics):
    monkeypatch.setattr(GraphStatistics, "of", lambda _: replace(SPARSE, **statistics))

    def settings(**given):
        found = vars(defaults.choose(wb.Embedding(**{"seed": 0, **base, **given}), graph._folder))
        return {name: value for name, value in found.items() if name != "reasons"}, found["reasons"]

    usual, _ = settings()
    for name, setting in settings_of(wb.Embedding).items():
        for value in [usual[name], *([] if name in OF_THE_MODEL else other_values(setting, usual[name]))]:
            try:
                found, reasons = settings(**{name: value})
            except wb.SpecError:
                assert value != usual[name] or base == {"model": "deepwalk"}
                continue
            changed = {other for other in usual if found[other] != usual[other]} - {name}
            is_free = value == usual[name] and name != "epochs"
            assert changed <= (set() if is_free else FORCED.get(name, set())), f"{name}={value!r}"
            assert changed - {"step", "self_margin"} <= reasons.keys()


def test_a_run_with_all_its_defaults_given_is_the_same_run(graph):
    first = wb.train(graph, wb.Embedding(dim=8, epochs=2, seed=0), threads=1).result()
    recorded = {name: first.settings[name] for name in settings_of(wb.Embedding)}
    assert np.array_equal(wb.train(graph, wb.Embedding(**recorded), threads=1).result().vectors(), first.vectors())


def test_operators_start_scaled_down_except_in_an_earlier_runs_plan_and_a_pbg_config(graph, monkeypatch):
    monkeypatch.setattr(GraphStatistics, "of", lambda _: SPARSE)

    def start(settings):
        return starting_tables(StoredGraph(graph.path), settings, None)["relations"].max()

    usual = defaults.choose(wb.Embedding(), graph._folder)
    earlier = Settings(**{name: value for name, value in vars(usual).items() if name != "operator_scale"})
    relations = [{"name": "all", "operator": "diagonal"}]
    pbg = wb.Embedding.from_pbg({"dimension": 8, "comparator": "dot", "loss_fn": "softmax", "relations": relations})
    assert start(usual) == pytest.approx(0.4)
    assert start(earlier) == start(defaults.choose(pbg, graph._folder)) == 1


def test_an_embedding_says_that_it_does_not_use_features(graph):
    featured = wb.read_edges([(0, 1), (1, 2), (2, 3)], nodes=pd.DataFrame({"name": range(4)}), features=np.eye(4))
    assert 'wb.GNN(task="links")' in defaults.choose(wb.Embedding(), featured._folder).reasons["features"]
    assert "features" not in defaults.choose(wb.Embedding(), graph._folder).reasons
