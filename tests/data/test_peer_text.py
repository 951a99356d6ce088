"""The text in DeepGNN's and PBG's files, however it was saved."""

import json

import h5py
import numpy as np
import pytest

import workbench as wb
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers import deepgnn
from workbench.graphs.worker.readers.features import open_features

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
    monkeypatch.setattr(deepgnn, "LONGEST_LINE", 2**20)
    with pytest.raises(wb.InputError, match=r"line 1.*longer than the limit of 1"):
        read([line, ""])


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["0,-1,0,1,float32,1,5,,float32,1,6", "0,0,1,1"], "line 1.*field 8 is empty"),
        ([line for n in range(9) for line in (f"{n},-1,0,1", f"{n},{(n + 1) % 9},0,1")], "swap those two fields"),
        (['{"node_id": 0, "node_type": 0}', '{"node_id": ' + "[" * 100_000], "line 2.*nested"),
        (["0,-1,0,1,float32,1/0,1999999999,5", "0,0,1,1"], "2,000,000,000 columns"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(read, lines, words):
    with pytest.raises(wb.InputError, match=words):
        read(lines, features=0)


def test_deepgnn_takes_the_options_of_text(read):
    lines = ["node,kind,target,weight", *(",".join(row) for row in ROWS)]
    options = {"header": True, "delimiter": "~", "encoding": "cp1250"}
    assert content(read([line.replace(",", "~") for line in lines], "cp1250", features=0, label=1, **options)) == GRAPH


@pytest.fixture
def pbg_folder(tmp_path):
    for folder in ("entities", "edges"):
        (tmp_path / folder).mkdir()
    (tmp_path / "entities" / "entity_count_all_0.txt").write_text("2", "utf-16")
    with h5py.File(tmp_path / "edges" / "edges_0_0.h5", "w") as file:
        file.attrs["format_version"], file["lhs"], file["rel"], file["rhs"] = 1, [0], [0], [1]
    return tmp_path


def test_pbg_takes_the_encoding_of_its_names(pbg_folder):
    (pbg_folder / "entities" / "entity_names_all_0.json").write_text('["Plzeň", "Brno"]', "cp1250")
    assert wb.read_pbg(pbg_folder, encoding="cp1250").edges()["head"].tolist() == ["Plzeň"]


@pytest.mark.parametrize("file", ["entity_count_all_0.txt", "dynamic_rel_count.txt"])
def test_small_pbg_files_cannot_declare_billions_of_names(pbg_folder, file):
    (pbg_folder / "entities" / file).write_text("2000000000")
    with pytest.raises(wb.InputError, match="2,000,000,000"):
        wb.read_pbg(pbg_folder)


def test_a_small_bucket_cannot_declare_billions_of_edges(pbg_folder):
    with h5py.File(pbg_folder / "edges" / "edges_0_0.h5", "w") as file:
        file.attrs["format_version"] = 1
        for name in ("lhs", "rel", "rhs"):
            file.create_dataset(name, (2 * 10**9,), np.int64, chunks=(1000,))
    with pytest.raises(wb.InputError, match="2,000,000,000 edges"):
        wb.read_pbg(pbg_folder)
