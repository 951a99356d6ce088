import h5py
import numpy as np
import pandas as pd
import psutil
import pytest

import workbench as wb
from support import until
from workbench.jobs import queries


def with_vectors(model, folder, value):
    model.export(folder)
    for name, fill in (("vectors", value), ("relations", 0.3)):
        np.save(folder / f"{name}.npy", np.full_like(np.load(folder / f"{name}.npy"), fill))
    return wb.open_model(folder)


def ranks_by_brute_force(graph, score):
    names = sorted({*graph.edges()["head"], *graph.edges()["tail"]})
    known = {row for split in graph.num_edges for row in graph.edges(split).itertuples(index=False, name=None)}
    ranks = []
    for h, r, t in graph.edges("test").itertuples(index=False):
        for side, rivals in (("tail", [(h, r, n) for n in names]), ("head", [(n, r, t) for n in names])):
            own, *others = score([(h, r, t), *(triple for triple in rivals if triple not in known)], side=side)
            ranks.append(1 + np.sum(others > own) + np.sum(others == own) / 2)
    return np.array(ranks)


def test_ranks_are_filtered_over_all_entities_on_both_sides(graph, model):
    ranks, metrics = ranks_by_brute_force(graph, model.score), model.evaluate()
    expected = {
        "mrr": np.mean(1 / ranks),
        "mean_rank": ranks.mean(),
        **{f"hits@{k}": np.mean(ranks <= k) for k in (1, 3, 10)},
    }
    assert metrics == pytest.approx({**expected, "count": graph.num_edges["test"], "unseen": 0}, rel=2e-3)


@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_model_scores_at_chance(graph, model, tmp_path, value):
    chance = ranks_by_brute_force(graph, lambda triples, side: np.zeros(len(triples)))
    metrics = with_vectors(model, tmp_path / "constant", value).evaluate()
    assert (metrics["mean_rank"], metrics["hits@10"]) == (pytest.approx(chance.mean()), 0)


def test_a_score_that_is_not_finite_is_an_error(model, tmp_path):
    broken = with_vectors(model, tmp_path / "broken", np.nan)
    for call in (broken.evaluate, lambda: broken.predict(head="n1", relation="near")):
        with pytest.raises(wb.WorkbenchError, match="not a number"):
            call()


def test_edges_with_unseen_or_unknown_names_are_counted():
    graph = wb.read_edges([("a", "r", "b"), ("b", "r", "c")], test=[("a", "r", "c"), ("a", "r", "new")])
    model = wb.train(graph, wb.Embedding(dim=4, epochs=1)).result()
    assert {key: model.evaluate()[key] for key in ("count", "unseen")} == {"count": 2, "unseen": 1}
    other = model.evaluate(data=[("c", "r", "a"), ("c", "r", "stranger"), ("c", "other", "a")])
    assert (other["count"], other["skipped"]) == (1, 2)


def test_neighbors_are_the_nearest_by_cosine(model):
    vectors = model.vectors()
    unit = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    expected, found = (unit @ unit.loc["n7"]).drop("n7").nlargest(5), model.neighbors("n7", 5)
    assert found["name"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(found["score"], expected, rtol=1e-4)
    assert len(model.neighbors("n7", 999)) == 119
    assert model.vectors(["n9", "n2", "n9"]).equals(vectors.loc[["n9", "n2", "n9"]])


def test_predictions_agree_with_scores_and_leave_out_or_mark_known_edges(graph, model):
    edges = pd.concat(graph.edges(split) for split in graph.num_edges)
    known = set(edges.query("tail == 'n3' and relation == 'next'")["head"])
    marked = model.predict(tail="n3", relation="next", k=120, known=True)
    assert set(marked.query("known")["name"]) == known
    np.testing.assert_allclose(
        marked["score"], model.score([(n, "next", "n3") for n in marked["name"]], side="head"), atol=1e-5
    )
    assert model.predict(tail="n3", relation="next")["name"].tolist() == marked.query("not known")["name"].tolist()[:10]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.neighbors("n17x"), "no entity named 'n17x'. Did you mean 'n17'"),
        (lambda m: m.predict(head="n1", relation="neer"), "Did you mean 'near'"),
        (lambda m: m.predict(head="n1"), "Name the relation"),
        (lambda m: m.predict(relation="near"), "Give head="),
        (lambda m: m.score(["n1"]), "not a triple"),
        (lambda m: m.vectors(type="gene"), "no entity type"),
    ],
)
def test_a_bad_query_says_what_to_do(model, call, message):
    with pytest.raises(wb.InputError, match=message):
        call(model)


def test_a_name_that_types_share_needs_its_type():
    graph = wb.read_edges([("x", "has", "x"), ("y", "has", "z")], types={"has": ("cell", "gene")})
    model = wb.train(graph, wb.Embedding(dim=4, epochs=1)).result()
    with pytest.raises(wb.InputError, match=r"\('cell', 'x'\) or \('gene', 'x'\)"):
        model.neighbors("x")
    assert model.neighbors(("gene", "x"))["name"].tolist() == ["z"]
    assert sorted(model.vectors().index) == [("cell", "x"), ("cell", "y"), ("gene", "x"), ("gene", "z")]
    assert graph.edges().columns.tolist() == ["head", "relation", "tail", "head_type", "tail_type"]


def test_every_export_holds_the_same_vectors(model, tmp_path):
    expected = model.vectors()
    with h5py.File(model.export(tmp_path / "v.h5")) as file:
        from_hdf5 = pd.DataFrame(file["vectors"][:], file["names"].asstr()[:])
    projector = model.export(tmp_path / "projector", format="projector")
    for table in (
        from_hdf5,
        pd.read_csv(model.export(tmp_path / "v.tsv"), sep="\t", header=None, index_col=0),
        pd.read_csv(model.export(tmp_path / "v.txt"), sep=" ", header=None, index_col=0, skiprows=1),
        pd.read_parquet(model.export(tmp_path / "v.parquet")).set_index("name"),
        pd.DataFrame(np.loadtxt(projector / "vectors.tsv"), pd.read_csv(projector / "metadata.tsv", sep="\t")["name"]),
        wb.open_model(model.export(tmp_path / "whole")).vectors(),
    ):
        np.testing.assert_array_equal(table.loc[expected.index].to_numpy(np.float32), expected)
    with pytest.raises(wb.InputError, match="exists already"):
        model.export(tmp_path / "whole")
    assert not list(tmp_path.glob(".*"))


@pytest.mark.process
def test_the_query_worker_returns_after_a_crash_and_leaves_when_idle(model, monkeypatch):
    expected = model.neighbors("n1")
    monkeypatch.setenv("WORKBENCH_QUERY_IDLE", "0.5")
    psutil.Process(until(lambda: queries.worker.job.state().report.get("worker"))["pid"]).kill()
    assert model.neighbors("n1").equals(expected)
    assert queries.worker.job.wait(30).status == "finished"
    monkeypatch.undo()
    assert model.neighbors("n1").equals(expected)
