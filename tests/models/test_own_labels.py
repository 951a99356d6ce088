"""A model's metadata, and the labels that a user adds to it."""

import errno
import gc
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.data import importing
from workbench.errors import Damaged, InputError, WorkbenchError
from workbench.models import labeling
from workbench.models import labels as labels_module

NAMES = ["cat", "dog", "fern", "007"]
VECTORS = np.arange(12.0).reshape(4, 3)
TABLE = pd.DataFrame(
    {
        "kind": ["animal", "animal", None, "spy"],
        "legs": pd.array([4, 4, None, 2], "Int64"),
        "zip": ["04751", "10115", "20095", "80331"],
        "weight": [4.5, 30.25, 0.1, 73447.31],
        "tame": [True, True, False, False],
        "seen": pd.to_datetime(["2020-01-02", "2021-03-04", None, "1962-10-05"]),
    },
    pd.Index(NAMES, name="name"),
)
EDGES = [(f"n{i}", f"n{(i * 7 + 1) % 40}") for i in range(40)]

pytestmark = pytest.mark.usefixtures("home")


def pets(vectors=VECTORS, names=NAMES, **options):
    return wb.read_vectors(vectors, names=names, **{"metadata": TABLE, **options})


def own(model, column):
    return model.metadata[column].dropna().to_dict()


def test_metadata_has_the_columns_own_types_and_the_index_of_the_vectors(model):
    pd.testing.assert_frame_equal(pets().metadata, TABLE)
    pd.testing.assert_index_equal(model.metadata.index, model.vectors().index)


@pytest.mark.parametrize("column", TABLE)
def test_labels_keep_their_type(column):
    model = pets()
    model.set_labels("as series", TABLE[column].iloc[::-1])
    model.set_labels("as dict", dict(TABLE[column].items()))
    for name in ("as series", "as dict"):
        pd.testing.assert_series_equal(model.metadata[name], TABLE[column], check_names=False)


def test_labels_are_added_changed_removed_and_undone():
    model = pets()
    model.set_labels("mine", {"cat": "a", "dog": "NA"})
    model.set_labels("mine", {"cat": "c", "007": 7, "fern": None})
    assert own(model, "mine") == {"cat": "c", "dog": "NA", "007": "7"}
    model.set_labels("mine", {"cat": np.nan, "dog": ""})
    assert own(model, "mine") == {"007": "7"}
    model.set_labels("mine", None)
    assert "mine" not in model.metadata

    for _ in range(3):
        model._labels.undo()

    assert own(model, "mine") == {"cat": "a", "dog": "NA"}


@pytest.mark.parametrize(
    ("column", "labels", "words"),
    [
        ("mine", {"cat": "a", "dgo": "b"}, "Did you mean 'dog'"),
        ("mine", pd.Series(["a", "b"], ["cat", "cat"]), "two labels"),
        ("mine", list("abcd"), "a dict or a Series"),
        ("mine", TABLE[["kind"]], "takes one column"),
        ("mine", {"cat": ["a", "b"]}, "is not a label"),
        ("kind", {"cat": "a"}, "was imported"),
        ("kind", None, "was imported"),
        ("name", {"cat": "a"}, "of their own"),
        ("", {"cat": "a"}, "needs a name"),
    ],
)
def test_a_refused_call_stores_nothing(column, labels, words):
    model = pets()
    with pytest.raises(InputError, match=words):
        model.set_labels(column, labels)
    pd.testing.assert_frame_equal(model.metadata, TABLE)


def test_row_numbers_are_not_taken_for_names():
    model = wb.read_vectors(VECTORS)
    selected = pd.DataFrame({"name": ["3", "1"], "kind": ["a", "b"]})
    shuffled = pd.Series(list("abcd"), [2, 0, 3, 1])
    for labels in (selected["kind"], shuffled):
        with pytest.raises(InputError, match=r"may be row numbers.*set_index\(\['name'\]\)"):
            model.set_labels("mine", labels)
    assert "mine" not in model.metadata

    for column, (labels, expected) in enumerate(
        [
            (selected.set_index(["name"])["kind"], {"3": "a", "1": "b"}),
            (shuffled.rename_axis("name"), dict(zip("2031", "abcd", strict=True))),
            (shuffled.set_axis(model.metadata.index), dict(zip("0123", "abcd", strict=True))),
            (pd.Series(list("abcd")), dict(zip("0123", "abcd", strict=True))),
            (pd.Series({3: "a"}), {"3": "a"}),
        ]
    ):
        model.set_labels(str(column), labels)
        assert own(model, str(column)) == expected


def test_correcting_a_point_of_an_imported_column_makes_a_copy_in_one_step():
    model = pets()
    assert labeling.label_points(model._labels, "legs", pd.DataFrame({"name": ["dog"]}), "3") == "legs (corrected)"
    labeling.label_points(model._labels, "legs", pd.DataFrame({"name": ["fern"]}), "0")
    assert own(model, "legs (corrected)") == {"cat": 4, "dog": 3, "fern": 0, "007": 2}
    model._labels.undo()
    model._labels.undo()
    pd.testing.assert_frame_equal(model.metadata, TABLE)


def test_labels_belong_to_the_data_and_to_no_other():
    pets().set_labels("mine", {"cat": "a"})
    assert own(pets(metadata=None), "mine") == {"cat": "a"}
    assert "mine" not in pets(-VECTORS).metadata
    assert "mine" not in pets(names=NAMES[::-1]).metadata
    clashing = pets(metadata=TABLE.assign(mine="imported"))
    clashing.set_labels("mine (yours)", {"dog": "b"})
    assert set(clashing.metadata["mine"]) == {"imported"}
    assert own(clashing, "mine (yours)") == own(pets(), "mine") == {"cat": "a", "dog": "b"}


def test_a_graphs_labels_outlast_its_run_cleaning_and_a_new_reader(home, monkeypatch):
    def trained(edges, **options):
        return wb.train(wb.read_edges(edges, **options), wb.Embedding(dim=4, epochs=1)).wait()

    run = trained(EDGES)
    run.result().set_labels("mine", {"n3": "a"})
    run.delete()
    del run
    gc.collect()
    wb.clean()
    assert not list(home.glob("graphs/*"))
    monkeypatch.setattr(importing, "READER_VERSION", 1000)

    assert own(trained(EDGES, valid=0.1, partitions=2).result(), "mine") == {"n3": "a"}
    assert "mine" not in trained([*EDGES, ("n1", "n2")]).result().metadata


def test_types_that_share_a_name_have_labels_of_their_own():
    rows = pd.DataFrame({"name": ["1", "1", "2"], "type": ["user", "item", "user"], "v": list(np.eye(3))})
    model = wb.read_vectors(rows, names="name")
    model.set_labels("mine", {("item", 1): "a", 2: "b"})
    assert own(model, "mine") == {("item", "1"): "a", ("user", "2"): "b"}
    pd.testing.assert_index_equal(model.metadata.index, model.vectors().index)
    with pytest.raises(InputError, match="Say which"):
        model.set_labels("mine", {"1": "c"})


def test_a_full_disk_loses_no_label_and_damage_is_named(monkeypatch):
    def fill(table, path, **_):
        path.write_bytes(b"PAR1")
        raise OSError(errno.ENOSPC, "No space left on device")

    model = pets()
    model.set_labels("mine", {"cat": "a"})
    with monkeypatch.context() as patch, pytest.raises(WorkbenchError, match="earlier ones are safe"):
        patch.setattr(labels_module.pq, "write_table", fill)
        model.set_labels("mine", {"cat": "b"})
    assert own(model, "mine") == {"cat": "a"}

    (first,) = model._labels.folder.iterdir()
    model.set_labels("mine", {"dog": "b"})
    first.write_bytes(first.read_bytes()[:-20])
    with pytest.raises(Damaged, match=first.name):
        own(model, "mine")


WRITER = """
import sys, workbench as wb
model = wb.open_model(sys.argv[1])
for name in sys.argv[3:]:
    model.set_labels("mine", {name: sys.argv[2]})
"""


@pytest.mark.process
def test_two_processes_lose_none_of_each_others_labels():
    model = wb.read_vectors(np.random.default_rng(0).random((60, 2)))
    model.set_labels("mine", {0: "here"})
    shares = {"odd": range(1, 60, 2), "even": range(2, 60, 2)}
    command = [sys.executable, "-c", WRITER, str(model.data.path.parent)]
    writers = [subprocess.Popen([*command, label, *map(str, names)]) for label, names in shares.items()]
    assert [writer.wait(180) for writer in writers] == [0, 0]

    model._labels.undo()

    assert own(model, "mine") == {str(name): label for label, names in shares.items() for name in names}


AWKWARD = {"1": [5, 6, 7, 8], "dim_0": list("wxyz"), "a/b": ['tab\t"here"', "two\nlines", "=1+1", "é"]}
LOOKALIKES = {"PC1": [0.5, 1, 2, 3], "PC2": [1e9, 2e9, 0.5, 3e9], "box": ["[1.5, 2.5, 3.5, 4.5]"] * 4}


@pytest.mark.parametrize("target", ["v.parquet", "v.h5", "v.tsv", "whole"])
def test_an_export_reads_back_with_all_metadata_and_labels(target, tmp_path):
    model = pets(metadata=TABLE.assign(**AWKWARD, **LOOKALIKES))
    model.set_labels("mine", {"cat": "04", "fern": "NA"})
    model.set_labels("count", {"dog": 2**60 + 1})

    again = wb.read_vectors(model.export(tmp_path / target))

    found = again.metadata.rename(columns=lambda name: name.removesuffix(" (label)"))
    if target == "v.tsv":  # text declares no types
        found["seen"] = pd.to_datetime(found["seen"])
    pd.testing.assert_frame_equal(found, model.metadata)
    pd.testing.assert_frame_equal(again.vectors(), model.vectors())


@pytest.mark.parametrize("has_header", [True, False])
def test_a_tsv_has_no_formula_for_a_spreadsheet_and_reads_back_the_same(has_header, tmp_path):
    formulas = ["=1+1", '=LEN("a")', "+1+1", "-2+3", "@SUM(A1)", "=A2\n+A3", " =1+1"]
    plain = ["@ada", "-LRB-", "-5", "-", "a=b", "the", " the", "the ", "##ing", "%"]
    texts = ["#", *formulas, *plain]
    metadata = pd.DataFrame({"=A1": texts[::-1]}, pd.Index(texts, name="name")) if has_header else None
    model = wb.read_vectors(np.arange(3.0 * len(texts)).reshape(-1, 3) - 9.5, names=texts, metadata=metadata)

    path = model.export(tmp_path / "v.tsv")

    cells = set(pd.read_csv(path, sep="\t", header=None, dtype=str).to_numpy().flat)
    assert cells >= set(plain) and not {cell for cell in cells if cell[0] in "=+@" or cell == "-2+3"} - {"@ada"}
    again = wb.read_vectors(path)
    pd.testing.assert_frame_equal(again.metadata, model.metadata)
    pd.testing.assert_frame_equal(again.vectors(), model.vectors())


def test_the_projectors_folder_has_the_labels(tmp_path):
    model = pets()
    model.set_labels("mine", {"cat": "a"})
    again = wb.read_vectors(model.export(tmp_path / "out", format="projector"))
    pd.testing.assert_frame_equal(again.metadata.drop(columns="seen"), model.metadata.drop(columns="seen"))


def test_an_export_has_labels_of_its_own_wherever_it_is_moved(tmp_path, monkeypatch):
    model = pets()
    model.set_labels("mine", {"cat": "a", "dog": "b"})
    export = model.export(tmp_path / "export")
    content = {file: file.read_bytes() for file in export.rglob("*.*")}
    model.set_labels("mine", {"cat": "later"})
    wb.open_model(export).set_labels("mine", {"dog": None, "fern": "c"})
    assert content == {file: file.read_bytes() for file in export.rglob("*.*")}  # so it may be read-only

    moved = export.rename(tmp_path / "moved")

    assert own(wb.open_model(moved), "mine") == {"cat": "a", "fern": "c"}
    assert own(model, "mine") == {"cat": "later", "dog": "b"}
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "another home"))
    assert own(wb.open_model(moved), "mine") == {"cat": "a", "dog": "b"}
