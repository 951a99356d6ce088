"""Against files that PyTorch-BigGraph wrote, and against PyTorch-BigGraph itself."""

import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import ROOT, data
from workbench.graphs.pbg import locate
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.pbg_reading import PbgReader


def pbg(command, folder, **changes):
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks" / "pbg_peer.py", command, folder, json.dumps({"workers": 1, **changes})],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("name", ["typed", "dynamic", "dynamic-1.0.0"])
def test_a_checkpoint_gives_pbgs_own_scores_also_after_a_round_trip(name, tmp_path):
    folder = data(f"pbg-written/{name}")
    model, truth = wb.open_model(folder / "model"), pd.read_csv(folder / "scores.tsv", sep="\t")
    for opened in (model, wb.open_model(model.export(tmp_path / "again", format="pbg"))):
        for side, column in (("head", "score_ranking_lhs"), ("tail", "score_ranking_rhs")):
            np.testing.assert_allclose(
                opened.score(truth[["lhs", "relation", "rhs"]], side=side), truth[column], atol=1e-4
            )
    exported = pd.read_csv(folder / "export-entities.tsv", sep="\t", header=None, index_col=0)
    np.testing.assert_allclose(model.vectors(exported.index), exported, atol=1e-6)
    if name != "typed":
        assert model.evaluate()["mrr"] == pytest.approx(
            json.loads((folder / "filtered-test-metrics.json").read_text())["mrr"], abs=0.002
        )


def test_a_typed_graph_and_its_config_come_over_and_train():
    folder = data("pbg-written/typed")
    graph, truth = wb.read_pbg(folder), pd.read_csv(folder / "edges.tsv", sep="\t", header=None)
    assert sorted(graph.edges().iloc[:, :4].to_numpy().tolist()) == sorted(
        [h, r, t, int(w)] for h, r, t, w in truth.to_numpy() if int(w)
    )
    with pytest.warns(UserWarning, match="ignored.*checkpoint_path.*workers"):
        spec = wb.Embedding.from_pbg(folder / "model" / "config.json")
    assert (spec.operator["made_by"], spec.relation_weight["buys"], spec.bias, spec.dim) == ("linear", 3, True, 8)
    run = wb.train(graph, spec, init=wb.open_model(folder)).wait()
    assert (run.status, len(run.history)) == ("finished", 4), run.diagnosis


@pytest.mark.slow
def test_pbg_trains_on_our_graph_and_evaluates_our_model(tmp_path):
    umls = wb.read_pbg(data("pbg-written/dynamic"))
    losses = pbg("train", umls.export(tmp_path / "graph"), num_epochs=2, dimension=16, lr=0.1, eval_fraction=0)[
        "losses"
    ]
    assert losses[1] < losses[0]
    assert wb.open_model(tmp_path / "graph").evaluate()["count"] == 661
    model = wb.train(umls, wb.Embedding(model="rotate", dim=16, epochs=5)).result()
    theirs = pbg("evaluate", model.export(tmp_path / "model", format="pbg"), edge_paths=["edges/test"])
    assert theirs["mrr"] == pytest.approx(model.evaluate()["mrr"], abs=0.002)


@pytest.mark.process
def test_partitioned_featurized_and_weighted_graphs_survive_pbgs_layout(tmp_path):
    rows = [(f"u{u}", "buys", f"red,f{u % 5}", u / 4) for u in range(12)] + [("u1", "knows", "u2", 1)]
    graph = wb.read_edges(
        rows, types={"buys": ("user", "item"), "knows": ("user", "user")}, featurized={"item": ","}, partitions=3
    )
    again = wb.read_pbg(graph.export(tmp_path / "out"))
    assert sorted(again.edges().to_numpy().tolist()) == sorted(graph.edges().to_numpy().tolist())
    assert (
        len(
            pbg(
                "train",
                tmp_path / "out",
                dimension=4,
                eval_fraction=0,
                num_batch_negs=2,
                num_uniform_negs=2,
                batch_size=2,
            )["losses"]
        )
        == 9
    )


@pytest.fixture
def with_bucket(tmp_path):
    def read(version=1, cut=False, **columns):
        shutil.copytree(data("pbg-written/dynamic/entities"), tmp_path / "entities", copy_function=shutil.copyfile)
        (path := tmp_path / "edges" / "edges_0_0.h5").parent.mkdir()
        with h5py.File(path, "w") as file:
            file.attrs["format_version"] = version
            file.update(
                {
                    name: value
                    for name, value in {"lhs": [0, 1], "rel": [2, 3], "rhs": [4, 5], **columns}.items()
                    if value is not None
                }
            )
        if cut:
            path.write_bytes(path.read_bytes()[:900])
        folders, files, options = locate(tmp_path, {})
        return Edges.join(PbgReader(folders, files, options).parts().splits["train"]())

    return read


def test_other_integer_types_and_fractional_weights_are_read(with_bucket):
    edges = with_bucket(lhs=np.array([0, 1], ">u2"), rel=np.array([2, 3], "i1"), weight=[0.5, 2.25])
    assert [column.tolist() for column in edges] == [[0, 1], [2, 3], [4, 5], [0.5, 2.25]]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"version": 2}, "format_version 2"),
        ({"cut": True}, "truncated"),
        ({"rhs": [4]}, "columns of one length"),
        ({"rhs": [4, 135]}, r"rhs\[1\] is 135"),
        ({"lhs": [-1, 0]}, r"lhs\[0\] is -1"),
        ({"rel": [0, 46]}, r"rel\[1\] is 46"),
        ({"lhs": [0.5, 1]}, "'lhs' of whole numbers"),
        ({"rel": None}, "no dataset 'rel'"),
        ({"weight": [1, np.nan]}, "weight nan"),
    ],
)
def test_a_faulty_bucket_is_named_with_its_fault(with_bucket, fault, message):
    with pytest.raises(wb.InputError, match=rf"edges_0_0\.h5.*{message}"):
        with_bucket(**fault)


def test_missing_and_empty_buckets_and_more_chunks_than_edges_train(tmp_path):
    folder = wb.read_edges([(f"a{i}", f"a{j}") for i in range(6) for j in range(6)], partitions=3).export(
        tmp_path / "graph"
    )
    (folder / "edges" / "train" / "edges_0_1.h5").unlink()
    with h5py.File(folder / "edges" / "train" / "edges_2_2.h5", "w") as file:
        file.attrs["format_version"] = 1
    graph = wb.read_pbg(folder)
    assert graph.num_edges == {"train": 28}
    assert wb.train(graph, wb.Embedding(dim=4, epochs=1, edge_chunks=7)).wait().status == "finished"


def test_a_misspelt_key_is_refused_and_those_of_simbas_fork_are_named():
    config = {"dimension": 8, "entities": {"all": {}}, "relations": [{"name": "r", "lhs": "all", "rhs": "all"}]}
    with pytest.raises(wb.SpecError, match=r"'num_epoch' is not a key.*Did you mean 'num_epochs'"):
        wb.Embedding.from_pbg(config | {"num_epoch": 50})
    with pytest.warns(UserWarning, match="ignored: wd, wd_interval"):
        assert wb.Embedding.from_pbg(config | {"num_epochs": 50, "wd": 0.1, "wd_interval": 50}).epochs == 50
