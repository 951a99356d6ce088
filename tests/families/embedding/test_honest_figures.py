"""No figure or answer of an embedding rests on a leak, on a sample of candidates or on an untrained vector."""

from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import clustered_edges
from workbench.arrays.worker.rows import write_table
from workbench.families.embedding import defaults, plan
from workbench.families.embedding.settings import write_settings
from workbench.families.embedding.worker.evaluate.ranking import Ranker
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.initialization import neutral_tables
from workbench.families.embedding.worker.train.validation import QuickValidation, arrange_edges
from workbench.graphs.worker.edges import EdgeFile, Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs import queries
from workbench.units import GB

LONG = "x" * 300
PARENTS = sorted(
    {(f"{LONG}{a}", f"{LONG}{b}") for a, b in np.random.default_rng(0).integers(60, size=(400, 2)) if a < b}
)
FAMILY = [edge for a, b in PARENTS for edge in ((a, "parent_of", b), (b, "child_of", a))]
NAMES = sorted({name for pair in PARENTS for name in pair})
LOOP = (NAMES[0], "child_of", NAMES[0])
UNTRAINED = [("ann", "parent_of", NAMES[1]), ("bob", "parent_of", NAMES[2]), (NAMES[3], "friend_of", "bob")]
SPEC = wb.Embedding(dim=8, epochs=2, holdout=40, seed=0)


@pytest.fixture(scope="module")
def family():
    """Inverse relations, one loop, and test edges whose entities or relation training lacks."""
    return wb.read_edges([*FAMILY, LOOP], test=UNTRAINED, directed=True)


@pytest.fixture(scope="module")
def run(family):
    return wb.train(family, SPEC, threads=1).wait()


@pytest.fixture(scope="module")
def model(run):
    return run.result()


def triples_in(graph, file):
    named, edges = NamedGraph(graph.path), Edges.join(file.blocks())
    names = named.names.to_pylist()
    return {(names[h], named.relation_names[r], names[t]) for h, r, t, _ in zip(*edges, strict=True)}


def pairs_of(triples):
    return {frozenset((head, tail)) for head, _, tail in triples}


@pytest.fixture(scope="module")
def held(family, run):
    return triples_in(family, EdgeFile(run.path / "holdout.h5"))


def arranged(graph, spec, folder, **options):
    named = NamedGraph(graph.path)
    files = folder / "train.h5", folder / "holdout.h5"
    return arrange_edges(named, defaults.choose(spec, named), named.partitioning, *files, **options)


@pytest.mark.parametrize("name", ["complex", "deepwalk"])
def test_the_holdout_takes_all_edges_between_a_pair_or_none(family, tmp_path, name):
    train, valid = (triples_in(family, file) for file in arranged(family, replace(SPEC, model=name), tmp_path))
    assert len(valid) >= 39 and train | valid == {*FAMILY, LOOP}
    assert not pairs_of(train) & pairs_of(valid)


def test_a_run_of_an_earlier_release_gets_its_own_holdout_back(tmp_path):
    graph = wb.read_edges(clustered_edges())
    valid = triples_in(graph, arranged(graph, SPEC, tmp_path, is_old=True)[1])
    assert sha256(repr(sorted(valid)).encode()).hexdigest()[:16] == "2c7060406ecd28c4"


def test_held_out_edges_are_valid_to_evaluate_metrics_predict_and_paths(family, model, held):
    trained = family.num_edges["train"] - len(held)
    assert (model.evaluate("train")["count"], model.evaluate("valid")["count"]) == (trained, len(held))
    assert model.metrics("train").loc["tail", "count"] == trained
    found = model.predict(head=NAMES, relation="parent_of", k=99, exclude=["train"], known=True).query("known")
    assert set(zip(found["query"], found["name"], strict=True)) == {(h, t) for h, r, t in held if r == "parent_of"}
    for head, relation, tail in sorted(held)[:3]:
        assert model.predict(head=head, relation=relation, among=[tail]).empty
        assert not held & {edge for edges in model.paths(head, tail, k=50)["edges"] for edge in edges}


def test_an_entity_predicts_itself_only_in_a_relation_with_a_loop_in_training(model, held):
    assert LOOP not in held
    for relation, expected in (("parent_of", 0), ("child_of", len(NAMES))):
        for end in ("head", "tail"):
            found = model.predict(**{end: NAMES}, relation=relation, k=99, known=True)
            assert (found["query"] == found["name"]).sum() == expected


def test_an_entity_without_training_edges_gets_the_most_popular_answers_marked_as_such(model, held):
    found = model.predict(head=["ann", NAMES[0], "bob"], relation="parent_of", k=3, exclude=["train"])
    assert found["ranked_by"].tolist() == ["popularity"] * 3 + ["model"] * 3 + ["popularity"] * 3
    counts = pd.Series([t for h, r, t in set(FAMILY) - held if r == "parent_of"]).value_counts()
    assert found["name"][:3].tolist() == found["name"][6:].tolist()
    assert found["score"][:3].tolist() == counts[found["name"][:3]].tolist() == counts[:3].tolist()
    assert set(model.predict(tail=NAMES[5], relation="child_of", k=99, known=True)["name"]) == set(NAMES)


def test_what_was_never_trained_has_no_score_and_no_neighbours(model):
    assert np.isnan(model.score([*UNTRAINED, LOOP], unknown="nan")).tolist() == [True, True, True, False]
    for call in (
        lambda: model.score(UNTRAINED[:1]),
        lambda: model.score([(NAMES[0], "friend_of", NAMES[1])]),
        lambda: model.predict(head=NAMES[0], relation="friend_of"),
        lambda: model.neighbors("ann"),
    ):
        with pytest.raises(wb.InputError, match="has no training edge"):
            call()


def test_a_warm_start_is_not_judged_on_edges_that_the_earlier_model_trained_on(model, held, tmp_path):
    gone, learnt = NAMES[4], sorted(pairs_of(set(FAMILY) - held), key=sorted)
    leaked = [edge for edge in FAMILY if pairs_of([edge]) <= set(learnt[-5:]) or (gone in edge and edge not in held)]
    test = [*leaked, *sorted(held)]
    graph = wb.read_edges([edge for edge in FAMILY if edge not in test], test=test, directed=True)
    run = wb.train(graph, wb.Embedding(epochs=2, holdout=30), init=model, threads=1)
    exported = wb.open_model(run.result().export(tmp_path / "warm"))
    assert exported.evaluate()["count"] == len(held)
    assert exported.evaluate("train")["count"] == len(FAMILY) - len(held)
    assert "valid_mrr" not in run.history
    with pytest.raises(wb.InputError, match="had trained on all of the 'valid' edges"):
        exported.evaluate("valid")
    assert list(exported.predict(head=gone, relation="parent_of")) == ["name", "score"]


def test_the_guard_of_predict_counts_the_text_of_names(model, monkeypatch):
    size = 600 * len(model.predict(head=NAMES, relation="child_of", k=20))
    monkeypatch.setattr(queries, "room", lambda: size)
    with pytest.raises(wb.InputError, match=r"These predictions would take.*Lower k"):
        model.predict(head=NAMES, relation="child_of", k=20)
    assert len(model.predict(head=NAMES, relation="child_of", k=10))


@pytest.mark.process
def test_score_sends_the_worker_a_bounded_batch_at_a_time(model, monkeypatch):
    expected, sizes, ask = model.score(FAMILY), [], queries.worker.ask
    monkeypatch.setattr("workbench.families.embedding.arguments.BYTES_AT_ONCE", 50_000)
    monkeypatch.setattr(queries.worker, "ask", lambda query: sizes.append(len(str(query))) or ask(query))
    np.testing.assert_array_equal(model.score(iter(FAMILY)), expected)
    assert max(sizes) < 55_000 < sum(sizes)


@pytest.fixture(scope="module")
def large():
    """Over 100,000 entities, in pairs."""
    edges = np.arange(100_200).reshape(-1, 2)
    return NamedGraph(wb.read_edges(edges, valid=np.stack([edges[:50, 0], edges[50:100, 1]], axis=1)).path)


def test_the_validation_curve_ranks_among_all_entities_of_a_large_graph(large, tmp_path):
    write_settings(tmp_path, settings := defaults.choose(wb.Embedding("dot", dim=2), large))
    for name, table in {**neutral_tables(large, settings), "vectors": np.zeros((large.num_entities, 2))}.items():
        write_table(tmp_path, name, table)
    validation = QuickValidation(large, settings, large.edge_file("valid"), large.partitioning)
    figures = validation.measure(StoredModel(large, tmp_path), 1)[0]
    assert figures["valid_mrr"] == pytest.approx(2 / large.num_entities, rel=1e-3)  # all tie


def test_estimated_ranks_are_exact_near_the_top_and_close_elsewhere(large, tmp_path):
    rng, edges = np.random.default_rng(0), next(large.edge_file("valid").blocks())
    vectors = rng.normal(size=(large.num_entities, 16))
    vectors[edges.tail] += vectors[edges.head] * np.linspace(0, 2, edges.size)[:, None]  # from chance to near the top
    write_settings(tmp_path, settings := defaults.choose(wb.Embedding("dot", dim=16), large))
    for name, table in {**neutral_tables(large, settings), "vectors": vectors}.items():
        write_table(tmp_path, name, table)
    ranker, model = Ranker(large, edges, large.all_edges()), StoredModel(large, tmp_path)
    exact, estimated = ranker.ranks(model, 1), ranker.estimated_ranks(model, 1)
    is_near_the_top = exact <= 200
    assert 20 < is_near_the_top.sum() < exact.size - 20 and (estimated != exact).any()
    np.testing.assert_array_equal(estimated[is_near_the_top], exact[is_near_the_top])
    np.testing.assert_allclose(estimated, exact, rtol=0.25)
    assert np.mean(1 / estimated) == pytest.approx(np.mean(1 / exact), abs=1e-4)


def test_the_validation_sample_does_not_depend_on_a_runs_settings():
    pairs = np.unique(np.sort(np.random.default_rng(0).integers(1500, size=(12_000, 2))), axis=0)
    graph = NamedGraph(wb.read_edges(pairs, valid=0.2).path)
    specs = wb.Embedding(uniform_negatives=50), wb.Embedding(uniform_negatives=1000), wb.Embedding(all_negatives=True)
    first, *others = (
        QuickValidation(graph, defaults.choose(spec, graph), graph.edge_file("valid"), graph.partitioning).facts
        for spec in specs
    )
    assert others == [first, first]


def test_resuming_changes_the_operators_learning_rate_in_proportion_unless_it_was_given():
    graph = wb.read_edges([(head, tail) for head, _, tail in clustered_edges()], directed=True)

    def rates(spec, *changes):
        params = plan.make_plan(plan.with_model(spec, graph, None), graph, 4 * GB, None)
        for change in changes:
            params = params | plan.replan(None, params, change, graph, 4 * GB)
        return params["settings"]["lr"], params["settings"]["relation_lr"]

    assert rates(wb.Embedding()) == (0.3, 0.05)
    assert rates(wb.Embedding(), {"lr": 0.1}) == pytest.approx((0.1, 0.05 / 3))
    assert rates(wb.Embedding(), {"lr": 0.1}, {"lr": 0.3}) == pytest.approx((0.3, 0.05))
    assert rates(wb.Embedding(lr=0.4), {"lr": 0.1}) == pytest.approx((0.1, 0.05 / 4))
    assert rates(wb.Embedding(relation_lr=0.2), {"lr": 0.1}) == (0.1, 0.2)


def test_a_gpu_is_taken_unasked_only_where_the_fused_step_does_not_apply(family):
    def is_on_the_gpu(device, **settings):
        params = plan.make_plan(wb.Embedding("complex", dim=8, **settings), family, 4 * GB, None)
        return bool(plan.for_gpu(params | {"device": device}, family, 4 * GB, 8 * GB))

    assert not is_on_the_gpu("auto")
    assert is_on_the_gpu("cuda") and is_on_the_gpu("auto", step="torch") and is_on_the_gpu("auto", operator="linear")


def test_a_spec_that_names_no_model_differs_from_one_that_does():
    assert wb.Embedding() != wb.Embedding("complex") and wb.Embedding().model is None


def test_a_model_of_cells_gives_no_advice_about_edge_lists(closing):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(2, (40, 12))).add_prefix("g").add_prefix("c", axis=0)
    cells = wb.read_cells(counts, cells_in="rows")
    model = wb.train(cells, wb.Embedding(dim=4, epochs=1), threads=1).result()
    for call in (model.evaluate, lambda: model.metrics("valid"), lambda: wb.train(cells, wb.Embedding(patience=2))):
        with pytest.raises(wb.WorkbenchError, match="holdout=") as error:
            call()
        assert "read_edges" not in str(error.value)
    shown = closing(wb.widgets.Explorer(model))._scores.shown
    assert "holdout=" in shown and "read_edges" not in shown
