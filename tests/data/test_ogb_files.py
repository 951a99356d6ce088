"""OGB's archives as they are downloaded, and its large splits."""

import gzip
import shutil
import tracemalloc

import numpy as np
import pytest
import torch
from test_graph_learning import EDGES, write

import workbench as wb
from workbench.graphs.worker.named import NamedGraph
from workbench.io.sources import describe
from workbench.io.worker.torch_files import load_torch_file
from workbench.units import GB, MB

PLAIN = {"raw/edge.csv.gz": EDGES, "raw/num-node-list.csv.gz": [5]}


@pytest.mark.parametrize(
    ("name", "metric", "edges"), [("ppassoc", "hits@100", 6), ("citation-v2", "mrr", 3), ("wikikg-v2", "mrr", 3)]
)
def test_archives_are_known_by_their_download_names(tmp_path, name, metric, edges):
    graph = wb.read_ogb(shutil.make_archive(tmp_path / name, "zip", write(tmp_path / "inside", PLAIN)))
    assert (graph._folder.manifest["metric"], graph.num_edges["train"]) == (metric, edges)
    assert "No OGB data set" not in repr(graph)


def test_species_and_weights_are_read(tmp_path):
    more = {"raw/species.csv.gz": [9606] * 5, "raw/edge_weight.csv.gz": [1, 2, 7], "raw/edge_year.csv.gz": [2001] * 3}
    graph = wb.read_ogb(write(tmp_path / "collab", PLAIN | more))
    assert NamedGraph(graph.path).label("species").to_pylist() == ["9606"] * 5 and "years were left out" in repr(graph)
    weights = graph.edges().set_index(["head", "tail"])["weight"]
    assert [weights[pair] for pair in (("0", "1"), ("2", "1"), ("3", "1"), ("1", "3"))] == [1, 2, 7, 7]


@pytest.mark.parametrize("options", [{}, {"_use_new_zipfile_serialization": False}, {"pickle_protocol": 4}])
def test_a_large_split_is_loaded_in_little_memory(tmp_path, options):
    large = np.random.default_rng(0).integers(2_500_000, size=(6000, 500))
    split = {
        "tail_neg": large,
        "head_neg": np.asfortranarray(large[:900]),
        "head": large[:9, 0],
        "head_type": ["é"],
        "count": np.int64(3),
    }
    torch.save(split | {"none": np.zeros(0), "types": np.array(["a", None])}, tmp_path / "test.pt", **options)
    tracemalloc.start()
    loaded = load_torch_file(describe(tmp_path / "test.pt", "test.pt"), tmp_path, 0)
    peak, _ = tracemalloc.get_traced_memory()[::-1]
    tracemalloc.stop()
    assert peak < large.nbytes / 3 and all(np.array_equal(loaded[key], value) for key, value in split.items())
    (tmp_path / "test.pt").write_bytes((tmp_path / "test.pt").read_bytes()[: 5 * MB])
    with pytest.raises(wb.InputError, match="damaged"):
        load_torch_file(describe(tmp_path / "test.pt", "test.pt"), tmp_path, GB)


@pytest.mark.parametrize(("edges", "words"), [(EDGES.T, r"shape \(2, 3\)"), (EDGES * 0.9, "whole numbers")])
def test_a_split_that_is_no_list_of_edges_is_named(tmp_path, edges, words):
    with pytest.raises(wb.InputError, match=rf"'edge' in test\.pt.*{words}"):
        wb.read_ogb(write(tmp_path / "ddi", PLAIN | {"split/x/test.pt": {"edge": edges}}))


@pytest.mark.process
def test_tensors_that_cannot_fit_are_refused_with_what_they_need(tmp_path):
    folder = write(tmp_path / "ddi", PLAIN | {"split/x/test.pt": {"edge": torch.tensor([[0, 2]])}})
    with pytest.raises(wb.InputError, match=r"test\.pt needs about 250 MB.*memory="):
        wb.read_ogb(folder, memory="200MB")
    assert wb.read_ogb(folder).num_edges["test"] == 1


@pytest.mark.parametrize("is_zip", [False, True])
@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"raw/num-node-list.csv.gz": [2 * 10**9]}, "2,000,000,000 nodes"),
        ({"raw/edge_reltype.csv.gz": [0, 1, 2 * 10**9 - 1]}, "2,000,000,000 relations"),
        ({"raw/num-edge-list.csv.gz": [5]}, "should have 5 edges, and it has 3"),
        ({"raw/num-node-list.csv.gz": []}, "how many nodes"),
        ({"raw/edge.csv.gz": [[0, 1], [1, "x"]]}, r"edge\.csv\.gz, line 2"),
        ({"raw/edge.csv.gz": [[0, 1], [1, ""]]}, r"edge\.csv\.gz, line 2"),
        ({"raw/data.npz": {"num_nodes_list": [5], "edge_index": np.zeros((2, 2**22), int)}}, "200 times"),
    ],
)
def test_files_that_are_out_of_bounds_are_refused(tmp_path, files, words, is_zip):
    folder = write(tmp_path / "inside", PLAIN | files)
    with pytest.raises(wb.InputError, match=words) as caught:
        wb.read_ogb(shutil.make_archive(tmp_path / "arxiv", "zip", folder) if is_zip else folder)
    assert "memory=" not in str(caught.value)


def test_the_limit_on_expansion_holds_for_the_data_set_as_a_whole(tmp_path):
    folder = write(tmp_path / "inside", PLAIN)
    (folder / "raw" / "edge.csv.gz").write_bytes(gzip.compress(b"0,1\n" * 2**18) * 1000)
    with pytest.raises(wb.InputError, match="200 times"):
        wb.read_ogb(shutil.make_archive(tmp_path / "arxiv", "zip", folder))


def test_the_names_of_types_may_be_in_another_encoding(tmp_path):
    folder = write(tmp_path / "x", {"raw/relations/Plzeň___r___Plzeň/edge.csv.gz": EDGES})
    for name, text in (("num-node-dict", "Plzeň\n5\n"), ("triplet-type-list", "Plzeň,r,Plzeň\n")):
        (folder / "raw" / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode("cp1250")))
    assert wb.read_ogb(folder, encoding="cp1250").num_edges == {"train": 3}
