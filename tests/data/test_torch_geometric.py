"""torch_geometric's HeteroData, and held-out edges of its objects."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

import workbench as wb
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers.features import features_by_type

WRITES, CITES = ("author", "writes", "paper"), ("paper", "cites", "paper")
NUMBERS = torch.arange(60)


def library():
    data = HeteroData()
    data["paper"].update({"x": torch.arange(40.0).reshape(20, 2), "y": torch.arange(20) % 3})
    data["paper"].update({"train_mask": torch.arange(20) < 10, "val_mask": torch.arange(20) > 15})
    data["author"].num_nodes = 9
    data[WRITES].edge_index = torch.stack([NUMBERS % 7, NUMBERS % 20])
    data[CITES].edge_index = torch.stack([NUMBERS % 20, (NUMBERS + 1 + NUMBERS // 20) % 20])
    return data


def pairs(graph, split, relation="writes"):
    edges = graph.edges(split).query("relation == @relation")
    return set(zip(edges["head"].astype(int), edges["tail"].astype(int), strict=True))


def test_types_keep_their_own_nodes_features_labels_and_masks():
    data = library()
    data["term"].x = torch.eye(3).to_sparse()
    data["paper", "to", "term"].edge_index = torch.tensor([[4], [2]])
    data["paper", "to", "venue"].edge_index = torch.tensor([[4], [1]])
    data["author"].y = torch.zeros(9)
    data[WRITES].edge_weight = torch.ones(60)
    graph = wb.read_edges(data)
    assert "20 papers, 9 authors, 3 terms and 2 venues" in repr(graph) and "left out 'edge_weight'" in repr(graph)
    named = NamedGraph(graph.path)
    assert dict(zip(named.type_names, named.counts, strict=True)) == {"paper": 20, "author": 9, "term": 3, "venue": 2}
    assert pairs(graph, "train", "to (paper → term)") == {(4, 2)}
    nodes = named.describe(np.arange(named.num_entities)).to_pandas().astype({"name": int})
    papers, features = nodes[:20], features_by_type(named)
    assert list(features) == [0, 2] and sparse.issparse(features[2])
    assert features[0][:, 0].tolist() == (2 * papers["name"]).tolist()
    assert features[2].argmax(axis=1).tolist() == nodes["name"][29:32].tolist()
    assert papers["label"].astype(int).tolist() == (papers["name"] % 3).tolist()
    assert nodes["label"][20:].isna().all() and nodes["author label"][20:29].notna().all()
    assert sorted(nodes.query("split == 'valid'")["name"]) == [16, 17, 18, 19]


@pytest.mark.parametrize("merge", [True, False])
def test_reverse_relations_are_left_out(merge):
    graph = wb.read_edges(ToUndirected(merge=merge)(library()), test=0.2)
    assert (graph.num_relations, graph.num_edges, graph.directed) == (2, {"train": 96, "test": 24}, not merge)
    assert pairs(graph, "train") | pairs(graph, "test") == set(map(tuple, library()[WRITES].edge_index.T.tolist()))


def test_a_relation_of_one_name_that_is_listed_both_ways_is_one():
    data = HeteroData({("a", "to", "b"): {"edge_index": torch.tensor([[0, 1], [1, 1]])}})
    data["b", "to", "a"].edge_index = torch.tensor([[1, 1], [1, 0]])
    assert pairs(wb.read_edges(data), "train", "to") == {(0, 1), (1, 1)}
    data["b", "to", "a"].edge_index = torch.tensor([[1], [1]])
    assert wb.read_edges(data).num_relations == 2


def test_edges_that_a_split_forgot_in_the_reverse_relation_do_not_reach_training():
    train, valid, test = RandomLinkSplit(edge_types=WRITES)(ToUndirected()(library()))
    with pytest.warns(UserWarning, match="Left out 18 edges of 'rev_writes' that 'writes' lacks"):
        graph = wb.read_edges(train, valid=valid, test=test)
    assert [len(pairs(graph, split)) for split in ("train", "valid", "test")] == [42, 6, 12]
    assert pairs(graph, "test") == set(map(tuple, test[WRITES].edge_label_index.T[:12].tolist()))


def test_data_is_split_by_an_attribute_of_times():
    data = Data(edge_index=library()[CITES].edge_index, time=NUMBERS.flip(0))
    assert pairs(wb.read_edges(data, time="time", test=0.05), "test", "edge") == {(0, 1), (1, 2), (2, 3)}


def test_train_takes_the_object_itself():
    model = wb.train(ToUndirected()(library()), wb.Embedding(dim=4, epochs=1)).result()
    assert len(model.predict(head="0", relation="writes", k=3)) == 3


@pytest.mark.parametrize(
    ("owner", "name", "value", "message"),
    [
        ("paper", "train_mask", torch.arange(20), "must be True or False for each node"),
        ("paper", "test_mask", torch.arange(20) > 7, r"train_mask and data\['paper'\].test_mask share 2 nodes"),
        ("paper", "y", torch.zeros(3), r"data\['paper'\].y must have a row for each of its nodes"),
        ("author", "y", list("abcabcabc"), "must hold numbers"),
        (WRITES, "edge_index", torch.tensor([[9], [0]]), r"edge_index\[0\] is 9, and there are only 9"),
        (WRITES, "edge_index", torch.zeros(5, 2, dtype=int), r"shape \[2, edges\]"),
    ],
)
def test_arrays_that_do_not_fit_are_named(owner, name, value, message):
    data = library()
    data[owner][name] = value
    with pytest.raises(wb.InputError, match=message):
        wb.read_edges(data)


def test_several_objects_and_edges_without_numbers_as_times_get_remedies():
    data = library()
    with pytest.raises(wb.InputError, match=r"read_edges\(train, valid=valid, test=test\)"):
        wb.read_edges((data, data, data))
    data[CITES].time = NUMBERS
    with pytest.raises(wb.InputError, match="the earliest time of the graph"):
        wb.read_edges(data, time="time")
    data[CITES].time = NUMBERS.numpy().astype("datetime64[D]")
    with pytest.raises(wb.InputError, match=r'astype\("int64"\)'):
        wb.read_edges(data, time="time")
