"""Each source of vectors gives the same names and numbers, and each fault in one is named."""

import gzip
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import workbench as wb
from workbench import extras
from workbench.io.questions import Question

NAMES = ["the", '"', "#tag", "NA", "007", "café"]
VALUES = np.random.default_rng(0).normal(size=(6, 4)).round(4).astype(np.float32)
FRAME = pd.DataFrame(VALUES, NAMES)
LISTED = pd.DataFrame({"text": NAMES, "tokens": range(5, 11), "embedding": VALUES.tolist()})
LINES = [f"{name} {' '.join(map(str, row))}\n" for name, row in zip(NAMES, VALUES, strict=True)]
BINARY = b"6 4\n" + b"".join(f"{n} ".encode() + row.tobytes() + b"\n" for n, row in zip(NAMES, VALUES, strict=True))


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def cells():
    obs = pd.DataFrame({"kind": list("aabbcc")}, NAMES)
    return anndata.AnnData(np.ones((6, 2)), obs, obsm={"X_pca": VALUES, "X_umap": VALUES[:, :2]})


def assert_holds(model, names=NAMES, values=VALUES):
    vectors = model.vectors()
    assert list(vectors.index) == list(names)
    np.testing.assert_allclose(vectors, values, rtol=1e-6)


def labels_of(model):
    return pd.read_parquet(model.data._folder.sample_table).set_index("name")


IN_MEMORY = {
    "array": lambda: (VALUES.astype(">f8", order="F"), {"names": np.array(NAMES)}),
    "tensor": lambda: (torch.nn.Parameter(torch.tensor(VALUES)), {"names": dict.fromkeys(NAMES).keys()}),
    "sparse": lambda: (sparse.coo_array(VALUES), {"metadata": pd.DataFrame({"word": NAMES, "kind": list("aabbcc")})}),
    "frame": lambda: (FRAME, {}),
    "frame with text": lambda: (FRAME.add_prefix("dim_").assign(year=range(6)).rename_axis("id").reset_index(), {}),
    "column of lists": lambda: (pd.DataFrame({"text": NAMES, "embedding": list(VALUES)}), {}),
    "lists as text": lambda: (LISTED.astype({"embedding": str}).reset_index(), {}),
    "lists of scalars": lambda: (LISTED.assign(embedding=[str(list(row)) for row in VALUES]), {}),
    "printed tensors": lambda: (LISTED.assign(embedding=[str(row) for row in torch.tensor(VALUES)]), {}),
    "frame with ranges": lambda: (FRAME.assign(age=pd.cut(np.arange(6), 2)), {}),
    "dict": lambda: (dict(zip(NAMES, VALUES, strict=True)), {}),
    "gensim": lambda: (SimpleNamespace(wv=SimpleNamespace(index_to_key=NAMES, vectors=VALUES)), {}),
    "anndata": lambda: (cells(), {"key": "X_pca"}),
}
FILES = {
    "glove.txt": "".join(LINES),
    "word2vec.vec": ("6 4\n" + "".join(LINES)).replace("\n", " \r\n"),
    "word2vec.txt.gz": gzip.compress(("6 4\n" + "".join(LINES)).encode()),
    "word2vec.bin": BINARY,
    "pandas.csv": FRAME.to_csv(),
    "lists.csv": LISTED.drop(columns="tokens").to_csv(),
    "arrays.csv": LISTED.assign(embedding=list(VALUES)).to_csv(index=False),
    "excel.csv": FRAME.add_prefix("x").rename_axis("word").to_csv(sep=";", decimal=",").encode("utf-8-sig"),
    "pandas.parquet": FRAME.rename(columns=str).to_parquet(),
}


@pytest.mark.parametrize("form", IN_MEMORY)
def test_what_is_in_memory_is_read(form):
    source, options = IN_MEMORY[form]()
    assert_holds(wb.read_vectors(source, **options))


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read(name, tmp_path):
    assert_holds(wb.read_vectors(written(tmp_path / name, FILES[name])))


def test_arrays_that_pandas_wrapped_over_many_lines_are_read(tmp_path):
    values = np.random.default_rng(0).normal(size=(900, 384))
    names = [f"text {n}, quoted" for n in range(900)]
    pd.DataFrame({"text": names, "embedding": list(values), "year": 2000}).to_csv(tmp_path / "v.csv")
    vectors = wb.read_vectors(tmp_path / "v.csv").vectors()
    assert vectors.index.tolist() == names
    np.testing.assert_allclose(vectors, values, atol=1e-6)


def test_files_of_arrays_are_read_with_their_names_and_labels(tmp_path):
    np.save(tmp_path / "v.npy", VALUES)
    np.savez(tmp_path / "v.npz", words=NAMES, vectors=VALUES)
    cells().write_h5ad(tmp_path / "cells.h5ad")
    assert_holds(wb.read_vectors(tmp_path / "v.npy"), "012345")
    assert_holds(wb.read_vectors(tmp_path / "v.npy", names=str(written(tmp_path / "names.txt", "\n".join(NAMES)))))
    assert_holds(wb.read_vectors(tmp_path / "v.npz"))
    assert_holds(model := wb.read_vectors(tmp_path / "cells.h5ad", key="X_pca"))
    assert "".join(labels_of(model)["kind"][NAMES]) == "aabbcc"


@pytest.mark.parametrize("target", ["v.tsv", "v.parquet", "v.h5", "v.txt", "workbench", "projector"])
def test_each_export_is_read_back(target, tmp_path):
    path = wb.read_vectors(FRAME).export(tmp_path / target, format=None if "." in target else target)
    assert_holds(wb.read_vectors(path))


def test_an_export_with_several_types_keeps_names_that_they_share(tmp_path):
    graph = wb.read_edges([(n % 5, n % 7) for n in range(35)], types=("user", "item"))
    trained = wb.train(graph, wb.Embedding(dim=4, epochs=1, holdout=0)).result()
    for source in (
        trained,
        trained.vectors(),
        *(trained.export(tmp_path / f"v.{e}") for e in ("tsv", "parquet", "h5")),
    ):
        pd.testing.assert_frame_equal(wb.read_vectors(source).vectors(), trained.vectors(), check_like=True)


def test_metadata_is_matched_by_name_and_a_gap_is_reported():
    metadata = pd.DataFrame({"word": NAMES[:0:-1], "kind": list("edcba")})
    with pytest.warns(UserWarning, match="no row .* 1 of the 6 vectors, such as 'the'"):
        labels = labels_of(wb.read_vectors(FRAME, metadata=metadata))["kind"]
    assert "".join(labels[NAMES[1:]]) == "abcde" and pd.isna(labels["the"])


TEXTS = pd.DataFrame({"text": [f"text {n}" for n in range(6)], "kind": list("aabbcc")})
SHUFFLED = TEXTS.set_axis([4, 2, 0, 5, 1, 3])


@pytest.mark.parametrize(
    "metadata",
    [
        TEXTS,
        TEXTS.assign(text=["again", *TEXTS.text[1:-1], "again"]),
        SHUFFLED[["kind", "text"]],
        SHUFFLED.rename_axis("rank").reset_index(),
        TEXTS.set_axis(range(1, 7)).rename_axis("id").reset_index(),
        SHUFFLED.to_csv(),
        TEXTS.set_axis(range(0, 12, 2)).to_csv(),
    ],
    ids=range(7),
)
def test_numbered_rows_take_the_metadata_in_order(metadata, tmp_path):
    metadata = written(tmp_path / "m.csv", metadata) if isinstance(metadata, str) else metadata
    labels = labels_of(wb.read_vectors(VALUES, metadata=metadata, names=False)).sort_index()
    assert "".join(labels["kind"]) == "aabbcc" and labels["text"].iloc[1] == "text 1"


def test_numbered_rows_are_still_matched_by_their_former_names_or_by_a_column_of_ids():
    by_name, by_id = TEXTS.assign(text=NAMES)[::-1], TEXTS.rename_axis("id").reset_index()[::-1]
    for source, metadata in ((FRAME, by_name), (VALUES, by_id)):
        labels = labels_of(wb.read_vectors(source, metadata=metadata, names=False)).sort_index()
        assert "".join(labels["kind"]) == "aabbcc"


def test_a_column_that_drowns_the_others_is_asked_about(tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 6))
    np.savetxt(path := tmp_path / "v.csv", np.c_[np.arange(100, 130), values], delimiter=",")
    with pytest.raises(Question, match="far larger numbers in the column 0") as asked:
        wb.read_vectors(path)
    without, within = (wb.read_vectors(path, **offer.arguments).vectors() for offer in asked.value.offers)
    np.testing.assert_allclose(without, values, rtol=1e-6)
    assert within.shape == (30, 7)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.where(np.eye(6, 4, -3), np.nan, VALUES), {}, "row 3 has a value that is not finite"),
        ("a 1.5 2.5\nb inf 2.5\n", {}, r"line 2 \('b'\) has a value that is not finite"),
        (VALUES, {"names": list("abcdeb")}, "items 1 and 5: the name 'b' is repeated"),
        ("".join(LINES + LINES), {}, "lines 1 and 7: the name 'the' is repeated"),
        ("".join(LINES) + "short 0.5 0.5\n", {}, "line 7 has 2 values after 'short', where 4 are expected"),
        ([[1, 2], [3]], {}, r"Row 1 of the array has the shape \(1,\)"),
        (VALUES, {"names": NAMES[:5]}, "6 vectors in the array, and 5 names"),
        ("7 4\n" + "".join(LINES), {}, "declares 7 vectors, and has 6"),
        (BINARY[:-9], {}, "declares 6 vectors, and has 5 and a part of another"),
        (LISTED.assign(embedding=[np.arange(1536) / 7] * 6).to_csv(index=False), {}, "line 2 has '...' in place of"),
        (LISTED.assign(embedding="lost"), {}, "just one column of numbers"),
        ({"names": NAMES, "vectors": VALUES}, {}, r"Row 1 of the dict has the shape \(6, 4\).* vectors alone"),
        (FRAME, {"metadata": pd.DataFrame({"kind": list("aabbcc")})[::-1]}, "its rows were reordered"),
        ({"ids": NAMES, "embeddings": VALUES.tolist()}, {}, "lists within the rows of the dict"),
        (list(zip(NAMES, VALUES, strict=True)), {}, "lists within the rows of the array"),
        (np.ones((2, 3, 4)), {}, "Pool or flatten"),
        (["a sentence", "another"], {}, "through an encoder first"),
        (b"\x80\x04\x95 a pickle", {}, "is a pickle.* can run code"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_place(source, options, message, tmp_path):
    with pytest.raises(wb.InputError, match=message):
        wb.read_vectors(written(tmp_path / "v", source) if isinstance(source, str | bytes) else source, **options)


@pytest.mark.parametrize(
    ("source", "dims"),
    [
        (cells(), [4, 2]),
        (FRAME.assign(place=[[n, n + 0.5] for n in range(6)]), [4, 2]),
        (pd.DataFrame(VALUES, NAMES, list("wxyz")).assign(year=range(2000, 2006)), [4, 5]),
        (pd.DataFrame({"legs": [2, 4, 4], "eyes": [2, 2, 8], "label": [0, 1, 1]}), [2, 3]),
        (pd.concat([FRAME.add_prefix("pc"), FRAME[[0, 1]].add_prefix("umap")], axis=1), [4, 2, 6]),
        (pd.DataFrame({"name": list("aabbcc"), "title": NAMES, "vector": list(VALUES)}), [4, 4]),
    ],
)
def test_each_offer_of_a_question_works_as_printed(source, dims):
    with pytest.raises(Question) as asked:
        wb.read_vectors(source)
    assert [wb.read_vectors(source, **offer.arguments).settings["dim"] for offer in asked.value.offers] == dims


@pytest.mark.process
def test_a_file_larger_than_the_memory_cap_is_read(tmp_path, home):
    block = np.random.default_rng(0).random((1000, 2048), np.float32)
    stored = np.lib.format.open_memmap(tmp_path / "large.npy", "w+", np.float32, (50_000, 2048))
    stored.reshape(50, 1000, 2048)[:] = block
    del stored
    model = wb.read_vectors(tmp_path / "large.npy", memory="300MB")
    np.testing.assert_array_equal(model.vectors("49999"), block[-1:])


@pytest.mark.parametrize("text", ["word\nthe\nword\nof\n", "lemma,count\nthe,9\nlemma,2\nof,7\n"])
def test_a_title_that_is_also_one_of_the_names_is_still_a_title(text, tmp_path):
    (tmp_path / "words.csv").write_text(text)
    names = wb.read_vectors(np.eye(3), metadata=tmp_path / "words.csv").vectors().index
    assert names.tolist() == [line.partition(",")[0] for line in text.split()[1:]]


def test_a_vector_of_zeros_has_no_neighbours_and_is_none():
    with pytest.warns(UserWarning, match="Only zeros"):
        model = wb.read_vectors([[1, 0], [-1, 0], [0, 0]], names=["east", "west", "padding"])
    assert model.neighbors("east")["name"].tolist() == ["west"]
    with pytest.raises(wb.InputError, match="all zeros"):
        model.neighbors("padding")


def test_vectors_are_read_from_anndata_without_harmonypy(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: module != "harmonypy")
    anndata.AnnData(obs=pd.DataFrame(index=["a", "b"]), obsm={"X_pca": np.eye(2)}).write_h5ad(tmp_path / "x.h5ad")
    assert_holds(wb.read_vectors(tmp_path / "x.h5ad"), "ab", np.eye(2))


def test_metadata_keeps_its_types_and_numbers_as_text_stay_text():
    for values, type_ in ((pd.Categorical([0, 1]), "integer"), (pd.Categorical(["0", "1"]), "text")):
        model = wb.read_vectors(np.eye(2), metadata=pd.DataFrame({"name": ["a", "b"], "leiden": values}))
        assert model.data._folder.manifest["label_types"] == {"leiden": type_}
