"""A network learns the user's labels under the user's split, and is never given the answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import workbench as wb
from workbench.families.gnn.worker.features import Features, copies_of_labels
from workbench.families.gnn.worker.labels import Labels
from workbench.families.gnn.worker.split_column import find_split_column
from workbench.graphs.worker.named import NamedGraph
from workbench.maps.color_menu import color_columns
from workbench.maps.run_map import RunMap

NUMBERS = np.arange(60)
NAMES = [f"n{number}" for number in NUMBERS]
RING = list(zip(NAMES, np.roll(NAMES, 1).tolist(), strict=True))
CLASSES = np.random.default_rng(0).permutation(NUMBERS % 3)
NOISE = np.random.default_rng(1).normal(size=(60, 4))
SPLIT = np.repeat(["train", "val", "test"], [20, 10, 30])


@pytest.fixture
def read():
    def read(features=None, **columns):
        return NamedGraph(wb.read_edges(RING, nodes=pd.DataFrame({"id": NAMES, **columns}), features=features).path)

    return read


def labels_of(graph, *titles, split=None):
    return Labels(graph, {"label": titles or ["label"], "split": split})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One table serves twice. Its split is titled Split, and its labels, which are noise, are in `topic`."""
    table = pd.DataFrame(NOISE, pd.Index(NAMES, name="id"), list("abcd")).round(3)
    table = table.assign(label=NUMBERS % 2, topic=CLASSES, Split=SPLIT)
    table.to_csv(path := tmp_path_factory.mktemp("nodes") / "nodes.csv")
    graph = wb.read_edges(RING, nodes=path, features=path)
    return wb.train(graph, wb.GNN("sage", label="topic", epochs=3, seed=0), threads=1).wait()


def test_one_table_as_nodes_and_features_gives_away_neither_label_nor_split(run):
    model = run.result()
    assert "Each node has 5 features." in run.data.notes and model.settings["features"] == 4
    assert "the label itself: column 4" in run.settings["warning"]
    assert model.baselines()["accuracy"].max() < 0.6


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kept", "left_out"), [([0, 1, 2, 3], [4, 5, 6, 7]), ([1, 2, 3], [4, 5, 6]), ([2], [])])
def test_a_one_hot_label_is_no_feature_but_the_mark_of_one_class_is(read, tmp_path, as_matrix, kept, left_out):
    graph = read(as_matrix(np.hstack([NOISE, np.eye(4)[NUMBERS % 4][:, kept]])), label=NUMBERS % 4)
    assert copies_of_labels(Features(graph, tmp_path, []), labels_of(graph)) == left_out


def test_a_one_hot_label_alone_is_a_check_and_the_bare_label_is_refused():
    def train_on(features):
        graph = wb.read_edges(RING, nodes=pd.DataFrame({"id": NAMES, "label": NUMBERS % 4}), features=features)
        return wb.train(graph, wb.GNN("sage", epochs=1, seed=0), threads=1).wait()

    check = train_on(np.eye(4)[NUMBERS % 4])
    assert check.settings["baseline"]["valid_accuracy"] == 1 and "the label, one-hot" in check.settings["warning"]
    refused = train_on((NUMBERS % 4)[:, None])
    assert "The only feature is the label itself" in refused.diagnosis.message


def test_a_split_column_is_followed_whatever_its_title(run):
    assert run.result().predict()["split"].tolist() == [split.replace("val", "valid") for split in SPLIT]
    assert run.settings["split"] == "Split"


def test_a_runs_map_is_coloured_by_the_label_that_it_learns(run):
    source = RunMap(run)
    assert color_columns(source.points(source.folder.newest()[1]))[0] == "topic"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("label", [CLASSES, np.array(["x", "y", "z"])[CLASSES], np.where(NUMBERS < 40, CLASSES, None)])
def test_a_feature_that_is_the_label_in_any_coding_is_found(read, tmp_path, form, label):
    nearly = np.where(NUMBERS == 7, 9, CLASSES)
    graph = read(form(np.column_stack([NOISE, CLASSES, nearly, 10 - CLASSES, CLASSES > 0, np.eye(60)])), label=label)
    assert copies_of_labels(Features(graph, tmp_path, []), labels_of(graph)) == [4, 6]
    assert Features(graph, tmp_path, [4, 6])[NUMBERS].shape == (60, 66)


def test_a_feature_that_is_one_of_several_labels_is_found(read, tmp_path):
    graph = read(np.column_stack([NOISE, NUMBERS % 2]), high=NUMBERS // 30, odd=NUMBERS % 2)
    assert copies_of_labels(Features(graph, tmp_path, []), labels_of(graph, "high", "odd")) == [4]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"set": SPLIT}, "set"),
        ({"Subset": np.char.upper(SPLIT)}, "Subset"),
        ({"part": np.where(NUMBERS < 50, SPLIT, "unused")}, "part"),
        ({"fold": SPLIT, "split": SPLIT}, "split"),
        ({"goes by": ["train", "bus"] * 30, "group": ["test", "control"] * 30, "test": NOISE[:, 0]}, None),
    ],
)
def test_the_split_column_is_known_by_its_values(read, columns, expected):
    assert find_split_column(read(label=CLASSES, **columns), ["label"]) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"first": SPLIT, "second": SPLIT[::-1]}, r"wb.GNN\(split='first'\)"),
        ({"train_mask": NUMBERS < 30, "isTest": NUMBERS // 30}, "masks, in 'train_mask' and 'isTest'"),
        ({"data_split": NUMBERS % 3}, "marked 'train' in the split column 'data_split'"),
    ],
)
def test_a_split_that_cannot_be_followed_is_refused(read, columns, message):
    graph = read(label=CLASSES, **columns)
    with pytest.raises(wb.InputError, match=message):
        labels_of(graph, split=find_split_column(graph, ["label"])).nodes("train")


@pytest.mark.parametrize("mark", ["NA", "NaN", "#N/A", "NULL", "?", "None", "-1"])
def test_a_missing_label_is_no_class(read, mark):
    labels = labels_of(read(label=np.where(NUMBERS < 30, CLASSES.astype(str), mark)))
    assert (labels.classes, labels.known.sum()) == (["0", "1", "2"], 30)


def test_one_of_several_labels_may_be_missing(read):
    graph = read(high=np.where(NUMBERS < 5, "NA", (NUMBERS // 30).astype(str)), odd=NUMBERS % 2)
    assert np.isnan(labels_of(graph, "high", "odd").truth).sum(axis=0).tolist() == [5, 0]


@pytest.mark.parametrize("classes", [["-1", "1"], ["Mild", "None"], ["K", "Na"], ["-1", "-2", "0", "1"]])
def test_a_class_that_only_recalls_a_missing_label_is_kept(read, classes):
    assert sorted(labels_of(read(label=np.resize(classes, 60))).classes) == classes


@pytest.mark.parametrize("values", [["EU", "AS", "NA"], ["0", "1", "-1"]])
def test_a_mark_that_may_be_a_class_is_refused_unless_its_nodes_are_in_no_split(read, values):
    graph = read(label=values * 20, split=["train", "test", None] * 20)
    with pytest.raises(wb.InputError, match="a class or a missing label"):
        labels_of(graph)
    assert labels_of(graph, split="split").classes == sorted(values[:2])


def test_a_stored_model_keeps_the_classes_that_it_was_trained_with(read):
    labels = Labels(read(label=["a", "NA"] * 30), {"label": ["label"], "split": None, "classes": ["NA", "a"]})
    assert np.bincount(labels.truth).tolist() == [30, 30]


def test_a_node_table_that_fits_several_types_must_say_which():
    edges, nodes = [("1", "2"), ("2", "1")], pd.DataFrame({"id": ["1", "2"], "label": ["a", "b"]})
    with pytest.raises(wb.InputError, match="give its first column that type's name"):
        wb.read_edges(edges, types=("user", "item"), nodes=nodes)
    graph = wb.read_edges(edges, types=("user", "item"), nodes=nodes.rename(columns={"id": "item"}))
    assert NamedGraph(graph.path).label("label").null_count == 2
