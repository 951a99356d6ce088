"""The readers of graphs with features: edge lists with features=, OGB, DeepGNN and torch_geometric."""

import gzip
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import io, sparse
from sklearn.metrics import roc_auc_score

import workbench as wb
from support import data
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers.features import open_features
from workbench.models.worker import metrics

EDGES = np.array([[0, 1], [1, 2], [3, 1]])
FEATURES = np.arange(15, dtype=np.float32).reshape(5, 3) / 2


def nodes_of(graph):
    """Labels and features, by name."""
    named = NamedGraph(graph.path)
    rows = open_features(named.features_folder, named.manifest["features"]["dim"])
    table = named.describe(np.arange(named.num_entities)).to_pandas()
    table["x"] = (rows.toarray() if sparse.issparse(rows) else rows).tolist()
    return table.set_index(["type", "name"] if named.is_typed else "name").sort_index()


def triples(graph, split="train"):
    return sorted(map(" ".join, graph.edges(split)[["head", "relation", "tail"]].to_numpy()))


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".pt"):
            torch.save(content, path)
        elif name.endswith(".npz"):
            np.savez_compressed(path, **content)
        else:
            path.write_bytes(
                gzip.compress("".join(",".join(map(str, np.ravel(row))) + "\n" for row in content).encode())
            )
    return folder


def test_features_follow_the_node_table_in_any_form(tmp_path):
    edges, nodes = [("a", "b"), ("b", "c"), ("d", "b")], pd.DataFrame({"name": list("edcba"), "label": list("xyxyx")})
    io.mmwrite(tmp_path / "x.mtx", sparse.coo_array(FEATURES))
    np.savetxt(tmp_path / "x.csv", FEATURES, delimiter=",")
    by_name = pd.DataFrame(FEATURES, list("edcba")).sort_index()
    for features in (FEATURES, tmp_path / "x.mtx", tmp_path / "x.csv", by_name):
        assert nodes_of(wb.read_edges(edges, nodes=nodes, features=features))["x"].tolist() == FEATURES[::-1].tolist()
    with pytest.raises(wb.InputError, match="a row for each of the 5 nodes, and it has 4"):
        wb.read_edges(edges, nodes=nodes, features=FEATURES[:4])
    with pytest.raises(wb.InputError, match="follow those of nodes="):
        wb.read_edges(edges, features=FEATURES[:4])


def test_ogb_csv_zip_and_torch_geometric_give_one_graph(tmp_path):
    from torch_geometric.data import Data

    labels, splits = [0, 1, 2, 1, 0], {"train": [0, 1], "valid": [2], "test": [3]}
    files = {"edge": EDGES, "num-node-list": [5], "num-edge-list": [3], "node-feat": FEATURES, "node-label": labels}
    files = {f"raw/{name}.csv.gz": rows for name, rows in files.items()} | {
        f"split/time/{s}.csv.gz": ids for s, ids in splits.items()
    }
    folder = write(tmp_path / "ogbn_arxiv", files)
    masks = {f"{s}_mask".replace("valid", "val"): torch.tensor(np.isin(range(5), ids)) for s, ids in splits.items()}
    for graph in (
        wb.read_ogb(folder),
        wb.read_ogb(shutil.make_archive(tmp_path / "arxiv", "zip", tmp_path, folder.name)),
        wb.read_edges(Data(torch.tensor(FEATURES), torch.tensor(EDGES.T), y=torch.tensor(labels), **masks)),
    ):
        nodes = nodes_of(graph)
        assert triples(graph) == ["0 edge 1", "1 edge 2", "3 edge 1"]
        assert (nodes["x"].tolist(), nodes["label"].tolist()) == (FEATURES.tolist(), list("01210"))
        assert nodes["split"].fillna("").tolist() == ["train", "train", "valid", "test", ""]
    (edges := folder / "raw" / "edge.csv.gz").write_bytes(edges.read_bytes()[:-9])
    with pytest.raises(wb.InputError, match=r"edge\.csv\.gz cannot be read to its end"):
        wb.read_ogb(folder)


def test_nodes_without_features_get_the_mean_of_their_edges(tmp_path):
    files = {
        "edge": EDGES,
        "num-node-list": [5],
        "edge-feat": [[1, 0], [3, 0], [8, 3]],
        "node-label": [[0, 1], [1, "nan"], *[[1, 1]] * 3],
    }
    graph = wb.read_ogb(write(tmp_path / "ogbn_proteins", {f"raw/{name}.csv.gz": rows for name, rows in files.items()}))
    assert graph.num_edges == {"train": 6} and "1 edge 0" in triples(graph)
    assert nodes_of(graph)["x"].tolist() == [[1, 0], [4, 1], [3, 0], [8, 3], [0, 0]]
    assert nodes_of(graph)["label 2"].isna().tolist() == [False, True, False, False, False]


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_heterogeneous_link_task_is_ranked_against_its_own_negatives(tmp_path, is_binary):
    key, edges = "drug___treats___disease", np.array([*EDGES, [2, 2], [3, 0]])  # so that each entity is trained
    files = {
        "raw/num-node-dict.csv.gz": [["disease", "drug"], [3, 4]],
        "raw/triplet-type-list.csv.gz": [key.split("___")],
        f"raw/relations/{key}/edge.csv.gz": edges,
        f"raw/relations/{key}/edge_reltype.csv.gz": [7] * 5,
        "raw/node-feat/disease/node-feat.csv.gz": FEATURES[:3],
    }
    if is_binary:
        arrays = {"num_nodes_dict": {"disease": [3], "drug": [4]}, "edge_index_dict": {key: edges.T}}
        arrays |= {"edge_reltype": {key: [[7]] * 5}, "node_feat": {"disease": FEATURES[:3]}}
        files = {f"raw/{name}.npz": content for name, content in arrays.items()}
    test = {"head": [2], "relation": [7], "tail": [0], "head_neg": [[2, 0]], "tail_neg": [[1, 2]]}
    files["split/random/test.pt"] = {
        **{k: np.array(v) for k, v in test.items()},
        "head_type": ["drug"],
        "tail_type": ["disease"],
    }
    graph = wb.read_ogb(write(tmp_path / "ogbl_biokg", files))
    assert (triples(graph, "test"), nodes_of(graph)["x"]["disease"].tolist()) == (["2 treats 0"], FEATURES[:3].tolist())
    model = wb.train(graph, wb.Embedding(dim=4, epochs=1)).result()
    tails, heads = (
        model.score([("2", "treats", t) for t in "012"]),
        model.score([(h, "treats", "0") for h in "20"], side="head"),
    )
    ranks = np.array([1 + (tails[1:] > tails[0]).sum(), 1.5 + (heads[1] > heads[0])])  # one negative ties with its edge
    assert model.evaluate()["mrr"] == pytest.approx(np.mean(1 / ranks))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_split_file_is_never_fully_unpickled(tmp_path):
    folder = write(
        tmp_path / "ogbl_ppa", {"raw/edge.csv.gz": EDGES, "raw/num-node-list.csv.gz": [5], "split/s/valid.pt": {}}
    )
    (folder / "split" / "s" / "valid.pt").write_bytes(pickle.dumps(Trap(tmp_path / "sprung"), 2))
    with pytest.raises(wb.InputError, match="holds more than arrays"):
        wb.read_ogb(folder)
    assert not (tmp_path / "sprung").exists()


def test_ddi_has_its_published_counts_and_reports_hits():
    graph = wb.read_ogb(data("ogb") / "ogbl_ddi")
    assert (graph.num_entities, graph.num_edges) == (4267, {"train": 2 * 1_067_911, "valid": 133_489, "test": 133_489})
    spec = wb.Embedding(model="dot", dim=16, epochs=1, batch_negatives=0, uniform_negatives=16, seed=0)
    found = wb.train(graph, spec).result().evaluate()
    assert 0 <= found["hits@20"] < 1 and found["auc"] > 0.8 and found["count"] == 133_489
    with pytest.raises(wb.InputError, match=r"ogbg_molbace is for graph classification.*1,513"):
        wb.read_ogb(data("ogb") / "ogbg_molbace")


def test_deepgnn_edge_lists_and_json_give_one_graph(tmp_path):
    lines = [
        "7,-1,0,1,binary,1,a\\,b,float32,0,float32,2/0,0,2,1.5,2.5",
        "7,3,9,0.5,float32,1,4",
        "9,-1,1,1,binary,1,c,int32,1,5,float32,3,1,2,3",
    ]
    (tmp_path / "graph.csv").write_text("\n".join(lines))
    edge = {"src_id": 7, "dst_id": 9, "edge_type": 3, "weight": 0.5, "float_feature": {"0": [4]}}
    nodes = [
        {
            "node_id": 7,
            "node_type": 0,
            "edge": [edge],
            "binary_feature": {"0": "a,b"},
            "sparse_float_feature": {"2": {"coordinates": [0, 2], "values": [1.5, 2.5]}},
        },
        {"node_id": 9, "node_type": 1, "edge": [], "binary_feature": {"0": "c"}, "float_feature": {"2": [1, 2, 3]}},
    ]
    (tmp_path / "other.json").write_text("\n".join(map(json.dumps, nodes)))
    for path in (tmp_path, tmp_path / "other.json"):
        graph = wb.read_deepgnn(path, features=2, label=0, split={0: "train", 1: "test"}, edge_features=0)
        assert nodes_of(graph)[["label", "split", "x"]].to_numpy().tolist() == [
            ["a,b", "train", [1.5, 0, 2.5]],
            ["c", "test", [1, 2, 3]],
        ]
        assert graph.edges().to_numpy().tolist() == [["7", "3", "9", 0.5]]
    (tmp_path / "graph.csv").write_text(f"{lines[0]}\n9,-1,1,1,float32,3,1")
    with pytest.raises(wb.InputError, match=r"graph\.csv, line 2"):
        wb.read_deepgnn(tmp_path)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 4)), max_size=30))
def test_auc_counts_ties_half_and_skips_unknown_labels(rows):
    truth, scores = np.array([(0, 2), (1, 2), *rows], float).T
    assert metrics.auc(np.append(truth, np.nan), np.append(scores, 9)) == pytest.approx(roc_auc_score(truth, scores))


def test_hits_needs_a_strictly_higher_score():
    assert metrics.hits(np.array([1, 2, 3]), np.array([0, 2, 5]), 2) == pytest.approx(1 / 3)
