"""The metadata of vectors: matched by name, or taken in order."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.io.questions import Question

VALUES = np.arange(24, dtype=np.float32).reshape(6, 4) / 7 + 1
NAMED = pd.DataFrame(VALUES, list("uvwxyz"))
KINDS = pd.DataFrame({"kind": list("aabbcc")})


def kinds_of(model):
    labels = pd.read_parquet(model.data._folder.sample_table).set_index("name")
    return "".join(labels["kind"].sort_index())


def test_labels_alone_are_taken_in_order_after_filtering():
    assert kinds_of(wb.read_vectors(NAMED, metadata=KINDS.set_axis(range(0, 12, 2)))) == "aabbcc"


def test_labels_with_a_shuffled_index_are_asked_about():
    with pytest.raises(Question, match="the index has row numbers, shuffled") as asked:
        wb.read_vectors(VALUES, metadata=KINDS[::-1])
    assert [offer.arguments["metadata"].options for offer in asked.value.offers] == [{"key": 0}, {"key": False}]


def test_measurements_in_the_first_column_do_not_name_the_vectors():
    scores = pd.DataFrame({"score": np.arange(6) / 8})
    assert list(wb.read_vectors(VALUES, metadata=scores).vectors().index) == list("012345")
    assert list(wb.read_vectors(VALUES, metadata=scores.assign(word=NAMED.index)).vectors().index) == list("uvwxyz")


def test_labels_have_their_decimal_commas_understood_and_thousands_refused(tmp_path):
    scores = pd.DataFrame({"score": [0.5, np.nan, 2, 3, 4, 5]}, NAMED.index)
    scores.to_csv(side := tmp_path / "side.csv", sep=";", decimal=",")
    NAMED.join(scores).to_csv(both := tmp_path / "both.csv", sep=";", decimal=",")
    for model in wb.read_vectors(NAMED, metadata=side), wb.read_vectors(both):
        assert model.data._folder.manifest["label_types"] == {"score": "float"}
    side.write_text("name;score;price\nu;0,5;950\nv;1,5;1.200\n")
    with pytest.raises(wb.InputError, match=r"line 3: the value '1\.200' may be a fraction or thousands"):
        wb.read_vectors(NAMED[:2], metadata=side)
