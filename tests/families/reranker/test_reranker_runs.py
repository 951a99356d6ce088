"""A reranker's run keeps the promises of any other."""

import numpy as np
import pandas as pd
import psutil
import pytest

import workbench as wb
from planted_rules import facts
from support import until
from workbench.families.embedding.worker.splits import Splits
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.widgets import Dashboard
from workbench_widgets.runs import summary

pytestmark = pytest.mark.process

SPEC = wb.Reranker(seed=0, candidates=30)


@pytest.fixture(scope="module")
def graph():
    return wb.read_edges(facts())


@pytest.fixture(scope="module")
def calm(graph):
    return wb.train(graph, SPEC, threads=1).wait()


def test_it_trains_an_embedding_and_then_the_ranker_as_one_more_epoch(calm, tmp_path):
    history, model = calm.history, calm.result()

    assert (calm.status, model.family.name, calm.spec) == ("finished", "reranker", SPEC)
    assert history["epoch"].tolist() == list(range(1, calm.settings["epochs"] + 2))
    assert history["valid_mrr"].iloc[-1] == pytest.approx(model.evaluate("valid")["mrr"]) == history["valid_mrr"].max()
    assert calm.progress.work["done"] == calm.progress.work["total"] and calm.findings == []
    assert wb.open_model(model.export(tmp_path / "model")).evaluate("valid") == model.evaluate("valid")
    figures = summary.status_line(calm.state, calm.progress)
    assert f"{len(history)} of {len(history)}" in figures and "% a second" not in figures
    assert "<pre>" not in summary.advice_box(calm.state, calm.progress)
    dashboard = Dashboard(calm)
    try:
        until(lambda: dashboard._map._plot.shown)
        assert dashboard._problem.value == ""
    finally:
        dashboard.close()


def test_its_own_hold_out_is_by_edge_and_hidden_from_the_rules(calm):
    splits = Splits(NamedGraph(calm.data.path), calm.path / "holdout.h5")
    held_out, trained = (Edges.join(splits.blocks(split)) for split in ("valid", "train"))

    assert np.isin(held_out.pair_hashes(), trained.pair_hashes()).any()
    assert not np.isin(held_out.hashes(), trained.hashes()).any()
    assert calm.result().metrics("valid", by="relation").loc[("married to", "both"), "mrr"] > 0.7


def test_after_a_kill_in_reranking_it_has_the_embedding_and_resumes_to_the_same_bits(graph, calm):
    run = wb.train(graph, SPEC, threads=1)
    until(lambda: run.progress.work.get("unit") == "%" or run.diagnosis)
    if run.pause().status == "paused":  # unless it ended first, on a machine that was slow to ask
        psutil.Process(run.pid).kill()
        assert run.wait().diagnosis.cause == "killed"
        assert wb.open_model(run.path).family.name in ("embedding", "reranker")
        run.resume().wait()

    pd.testing.assert_frame_equal(*(each.history.drop(columns="seconds") for each in (run, calm)), check_exact=True)
    np.testing.assert_equal(*(dict(np.load(each.result()._files.folder / "reranker.npz")) for each in (run, calm)))


def test_it_can_be_swept(graph):
    sweep = wb.sweep(graph, SPEC, {"path_length": [1, 2]}).wait()

    assert sweep.leaderboard["status"].tolist() == ["finished"] * 2
    assert sweep.result().settings["path_length"] == sweep.leaderboard["path_length"].iloc[0]
    assert sweep.leaderboard["valid_mrr"].iloc[0] == pytest.approx(sweep.result().evaluate("valid")["mrr"])
