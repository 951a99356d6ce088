"""The text in DeepGNN's and PBG's files, however it was saved."""

import json

import h5py
import numpy as np
import pytest

import workbench as wb
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers import deepgnn_lines
from workbench.graphs.worker.readers.features import open_features
from workbench.io.questions import offers_in

ROWS = [("7,-1,0,1", "float32,2,1,2,binary,1,Plzeň"), ("7,3,9,0.5", ""), ("9,-1,0,1", "float32,2,3,4,binary,1,b")]
GRAPH = [["7", "3", "9", 0.5]], {"7": ("Plzeň", [1, 2]), "9": ("b", [3, 4])}


@pytest.fixture
def read(tmp_path):
    def read(lines, saved_as="utf-8", **options):
        (tmp_path / "graph.txt").write_text("\n".join(lines), saved_as)
        return wb.read_deepgnn(tmp_path / "graph.txt", **options)

    return read


def content(graph):
    named = NamedGraph(graph.path)
    nodes, rows = named.describe(np.arange(2)).to_pylist(), open_features(named.features_folder, 2).tolist()
    return graph.edges().to_numpy().tolist(), {n["name"]: (n["label"], x) for n, x in zip(nodes, rows, strict=True)}


@pytest.mark.parametrize("times", ["", ",13,-1"])
@pytest.mark.parametrize(
    "save",
    [
        lambda line: line + ",",
        lambda line: line + ",,,\r",
        lambda line: line.replace(",", "\t"),
        lambda line: '"' + line.replace(",", '";"') + '"',
    ],
    ids=["comma", "spreadsheet", "tabs", "quoted"],
)
def test_an_edge_list_may_have_times_and_empty_last_fields(read, times, save):
    graph = read([save(f"{start}{times},{features}".rstrip(",")) for start, features in ROWS], features=0, label=1)
    assert content(graph) == GRAPH
    assert ("ignored the times" in repr(graph)) == bool(times)


def test_a_temporal_feature_has_its_latest_value(read):
    def node(number, label, dense, **more):
        return json.dumps({"node_id": number, "node_type": 0, "binary_feature": {"1": label}, **dense, **more})

    labels = [{"values": ["Plzeň"], "created_at": 20}, {"values": ["old"], "removed_at": 20}]
    dense = {"float_feature": {"0": [{"values": [5, 5], "created_at": 1}, {"values": [1, 2], "created_at": 8}]}}
    sparse = {"sparse_float_feature": {"0": [{"coordinates": [0, 1], "values": [3, 4], "created_at": 2}]}}
    edge = {"src_id": 7, "dst_id": 9, "edge_type": 3, "weight": 0.5, "created_at": 3}
    assert content(read([node(7, labels, dense, edge=[edge]), node(9, "b", sparse)], features=0, label=1)) == GRAPH


def test_a_node_may_have_many_edges_on_its_line_up_to_the_limit(read, monkeypatch):
    edges = [{"src_id": 0, "dst_id": n, "edge_type": 0, "weight": 1.0} for n in range(1, 20_001)]
    line = json.dumps({"node_id": 0, "node_type": 0, "edge": edges})
    assert len(line) > 2**20 and read([line]).num_edges == {"train": 20_000}
    monkeypatch.setattr(deepgnn_lines, "LONGEST_LINE", 2**20)
    with pytest.raises(wb.InputError, match=r"longer than the limit of 1.*Write the graph as an EdgeList"):
        read([line, ""])


def test_what_may_be_misread_gives_a_warning(read):
    with pytest.warns(UserWarning, match="1 line with more after an empty field"):
        read(["0,-1,0,1,float32,1,5,,float32,1,6", "0,0,1,1"])
    with pytest.warns(UserWarning, match="swap those two fields"):
        read(line for n in range(9) for line in (f"{n},-1,0,1", f"{n},{(n + 1) % 9},0,1"))


def test_deepgnn_offers_an_encoding_that_works(read):
    lines = [",".join(row) for row in ROWS]
    with pytest.warns(UserWarning, match="Plzeò") as caught:
        read(lines, "cp1250", features=0, label=1)
    offer = next(offer for offer in offers_in(str(caught.pop(UserWarning).message)) if "Plzeň" in offer.meaning)
    assert content(read(lines, "cp1250", features=0, label=1, **offer.arguments)) == GRAPH


def test_pbg_offers_an_encoding_that_works(read, tmp_path):
    for folder in ("entities", "edges"):
        (tmp_path / folder).mkdir()
    (tmp_path / "entities" / "entity_count_all_0.txt").write_text("2", "utf-16")
    (tmp_path / "entities" / "entity_names_all_0.json").write_text('["Plzeň", "Brno"]', "cp1250")
    with h5py.File(tmp_path / "edges" / "edges_0_0.h5", "w") as file:
        file.attrs["format_version"], file["lhs"], file["rel"], file["rhs"] = 1, [0], [0], [1]
    with pytest.warns(UserWarning, match="Plzeò") as caught:
        wb.read_pbg(tmp_path)
    offer = next(offer for offer in offers_in(str(caught.pop(UserWarning).message)) if "Plzeň" in offer.meaning)
    assert wb.read_pbg(tmp_path, **offer.arguments).edges()["head"].tolist() == ["Plzeň"]
