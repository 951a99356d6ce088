"""Vectors as other tools write them: each is read rightly, asked about, or refused within the limits."""

import gzip
import io
import json
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import workbench as wb
from workbench.io.questions import Question

NAMES = [f"{start}{end}" for start in ("ka", "lo", "mi") for end in ("ru", "se", "ti", "vo")]
IDS = [str(1000 + 37 * number % 101) for number in range(12)]
NUMBERS = [str(number) for number in range(12)]
VALUES = np.random.default_rng(0).normal(size=(12, 9)).round(4)
ROWS = VALUES.tolist()
RECORDS = [{"id": name, "embedding": row} for name, row in zip(NAMES, ROWS, strict=True)]
FRAME = pd.DataFrame(VALUES, pd.Index(NAMES, name="name"), list("abcdefghi"))


def joined(row, between=" "):
    return between.join(map(str, row))


def lines(line_of, names=NAMES):
    return "".join(f"{line_of(name, row)}\n" for name, row in zip(names, ROWS, strict=True))


def word2vec(words, is_binary):
    rows = [np.float32(row).tobytes() if is_binary else joined(row).encode() for row in ROWS]
    return b"12 9\n" + b"".join(word + b" " + row + b"\n" for word, row in zip(words, rows, strict=True))


def batch_reply(name, *rows):
    body = {"data": [{"index": 0, "embedding": row} for row in rows], "usage": {"prompt_tokens": 5, "total_tokens": 5}}
    return json.dumps({"id": f"request-{name}", "custom_id": name, "response": {"status_code": 200, "body": body}})


@pytest.fixture
def read(tmp_path):
    def read_content(content, **options):
        (tmp_path / "v").write_bytes(content.encode() if isinstance(content, str) else content)
        return wb.read_vectors(tmp_path / "v", **options)

    return read_content


def assert_holds(model, names=NAMES, values=VALUES):
    vectors = model.vectors()
    assert list(vectors.index) == list(names)
    np.testing.assert_allclose(vectors, values, atol=1e-6)


TEXTS = {
    "a list on each line": (lines(lambda _, row: row), NUMBERS),
    "a tuple on each line": (lines(lambda _, row: tuple(row)), NUMBERS),
    "lists without blanks": (lines(lambda _, row: f"[{joined(row, ',')}]"), NUMBERS),
    "printed rows": (lines(lambda _, row: np.array(row)), NUMBERS),
    "arrays as Python shows them": (lines(lambda _, row: repr(np.float32(row))), NUMBERS),
    "lists in braces": (lines(lambda _, row: f"{{{joined(row, ',')}}}"), NUMBERS),
    "a colon and commas": (lines(lambda name, row: f"{name} x: {joined(row, ', ')}"), [f"{name} x" for name in NAMES]),
    "times of day": (lines(lambda name, row: f"9:30.{name},{joined(row, ',')}", IDS), [f"9:30.{id_}" for id_ in IDS]),
    "a printed matrix": (str(VALUES), NUMBERS),
    "a name and a list": (lines(lambda name, row: f"{name}: {row}"), NAMES),
    "a list that is not quoted": ("id,embedding\n" + lines(lambda name, row: f"{name},{row}"), NAMES),
    "a tab and a list": (lines(lambda name, row: f"{name}\t{row}", IDS), IDS),
    "a tab and commas": (lines(lambda name, row: f"{name}\t{joined(row, ',')}", IDS), IDS),
    "a tab and blanks": (lines(lambda name, row: f"{name}\t{joined(row)}", IDS), IDS),
    "a blank and commas": (lines(lambda name, row: f"{name} {joined(row, ',')}", IDS), IDS),
    "a comma and blanks": (lines(lambda name, row: f"{name},{joined(row)}"), NAMES),
    "a header, a comma and blanks": ("word,numbers\n" + lines(lambda name, row: f"{name},{joined(row)}"), NAMES),
    "quoted commas": ("year,id,numbers\n" + lines(lambda name, row: f'2020,{name},"{joined(row, ",")}"'), NAMES),
    "decimal commas in a list": (lines(lambda name, row: f"{name}\t[{joined(row, '; ')}]").replace(".", ","), NAMES),
    "names that end in a number": (
        lines(lambda name, row: f"item {name},{joined(row, ',')}", IDS),
        [f"item {name}" for name in IDS],
    ),
    "texts on several lines": (
        "id,text,embedding\n" + lines(lambda name, row: f'{name},"a, b\nc d\n{name}","{row}"'),
        NAMES,
    ),
    "a pair beside the dimensions": (FRAME.assign(place="48.1,11.5", genres="1|3|5").to_csv(), NAMES),
    "a column of totals": (FRAME.assign(Total=FRAME.sum(axis=1)).to_csv(), NAMES),
    "a title above words": ("My vectors\n" + lines(lambda name, row: f"{name} {joined(row)}"), NAMES),
    "one name for all dimensions": (FRAME.set_axis(["x"] * 9, axis=1).to_csv(), NAMES),
    "a JSON dict": (json.dumps(dict(zip(NAMES, ROWS, strict=True))), NAMES),
    "a JSON matrix": (json.dumps(ROWS, indent=1), NUMBERS),
    "JSON columns": (json.dumps({"ids": NAMES, "embeddings": ROWS}), NAMES),
    "indented JSON": (json.dumps(RECORDS, indent=2), NAMES),
    "a service's reply": (json.dumps({"model": "small", "data": RECORDS}), NAMES),
    "a batch of replies": (lines(batch_reply), NAMES),
}


@pytest.mark.parametrize("layout", TEXTS)
def test_a_text_is_read_unaided(layout, read):
    text, names = TEXTS[layout]
    assert_holds(read(text), names)


def test_lists_on_very_long_lines_are_read(read):
    values = np.random.default_rng(0).normal(size=(3, 4096))
    assert_holds(read("\n".join(map(str, values.tolist()))), "012", values)


def test_typed_tables_are_read_from_memory_from_files_and_from_shards(tmp_path):
    polars = pytest.importorskip("polars")
    table = pa.Table.from_pylist(RECORDS).append_column("input_ids", [[list(range(20))] * 12])
    pyarrow.feather.write_feather(table, tmp_path / "v.arrow")
    (tmp_path / "data").mkdir()
    shards = [tmp_path / "data" / f"part-{number}.parquet" for number in range(3)]
    for number, shard in enumerate(shards):
        pq.write_table(table.slice(4 * number, 4), shard)
    for source in table, polars.from_arrow(table), tmp_path / "v.arrow", tmp_path / "data", tmp_path / "data/*", shards:
        assert_holds(wb.read_vectors(source))


def test_sparks_vectors_are_read_whether_dense_or_sparse():
    dense = {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, 3.0]}
    sparse = {"type": 0, "size": 3, "indices": [2], "values": [0.5]}
    assert_holds(wb.read_vectors(pa.table({"features": [dense]})), "0", [[1, 2, 3]])
    assert_holds(wb.read_vectors(pa.table({"features": [dense, sparse]})), "01", [[1, 2, 3], [0, 0, 0.5]])
    with pytest.raises(wb.InputError, match="declares sparse vectors of 2,000,000,000 dimensions"):
        wb.read_vectors(pa.table({"features": [sparse | {"size": 2 * 10**9}]}))


def test_lists_of_fractions_are_offered_before_token_ids():
    with pytest.raises(Question) as asked:
        wb.read_vectors(pa.table({"input_ids": [list(range(20))] * 12, "pooled": ROWS}))
    assert [offer.arguments for offer in asked.value.offers] == [{"key": "pooled"}, {"key": "input_ids"}]


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_repeated_word_keeps_its_first_vector(is_binary, read):
    words = [name.encode() for name in [*NAMES[:5], NAMES[1], *NAMES[6:]]]
    with pytest.warns(UserWarning, match="Left out 1 repeat of a word in v, such as 'kase'"):
        assert_holds(read(word2vec(words, is_binary)), np.delete(NAMES, 5), np.delete(VALUES, 5, axis=0))
    assert_holds(read(word2vec(words, is_binary), names=False), NUMBERS)


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("start", ["слово", "単語", "x" * 97])
def test_a_word_that_is_cut_within_a_character_spoils_no_other(start, is_binary, read):
    names = [start + name for name in NAMES]
    words = [name.encode() for name in names[:-1]] + [f"{start}語".encode()[:-1]]
    assert_holds(read(word2vec(words, is_binary)), [*names[:-1], f"{start}\ufffd"])


def test_a_western_letter_at_the_end_of_a_word_is_not_taken_for_a_cut(read):
    names = ["café", *NAMES[1:]]
    words = [name.encode("cp1252") for name in names]
    assert_holds(read(word2vec(words, is_binary=False)), names)
    with pytest.raises(Question, match="word 1 is not utf-8") as asked:
        read(word2vec(words, is_binary=True))
    assert_holds(read(word2vec(words, is_binary=True), **asked.value.offers[0].arguments), names)


@pytest.mark.parametrize("place", [0, 12])
def test_a_row_of_totals_is_left_out(place, read):
    table = pd.concat([FRAME[:place], FRAME.sum().to_frame("Total").T, FRAME[place:]])
    with pytest.warns(UserWarning, match="Left out the row 'Total'"):
        assert_holds(read(table.to_csv()))


def test_a_word_that_could_name_a_total_is_kept(read):
    assert_holds(read(FRAME.rename({NAMES[-1]: "total"}).to_csv()), [*NAMES[:-1], "total"])


@pytest.mark.parametrize("strays", [["price"], ["price", "weight"]])
def test_columns_that_would_drown_the_vector_are_asked_about(strays, read):
    text = FRAME.assign(**dict.fromkeys(strays, np.linspace(100.5, 900.5, 12))).to_csv()
    with pytest.raises(Question, match=r"far larger numbers in the columns? 'price'") as asked:
        read(text)
    without, within = (read(text, **offer.arguments) for offer in asked.value.offers)
    assert_holds(without)
    assert without.data._folder.manifest["labels"] == strays
    assert within.settings["dim"] == 9 + len(strays)


PIXELS = np.random.default_rng(0).integers(256, size=(12, 30)) * (np.arange(30) % 29 > 0)  # with black corners
CLASSES = np.array([5, 0, 4, 1, 9, 2, 1, 3, 1, 4, 3, 5])


@pytest.mark.parametrize(
    ("table", "position"),
    [
        (np.c_[CLASSES, PIXELS], 0),
        (np.c_[PIXELS[:, 1:-1] // 16, CLASSES], 28),
        (np.c_[VALUES, CLASSES % 2], 9),
        (np.c_[CLASSES, PIXELS][np.repeat([1, 3], 2100), :5], 0),
    ],
    ids=["first", "last", "among fractions", "sorted by class"],
)
def test_a_column_of_classes_with_no_name_is_asked_about(table, position, read):
    text = pd.DataFrame(table).to_csv(header=False, index=False)
    with pytest.raises(Question, match=f"classes in the column {position}") as asked:
        read(text)
    without, within = (read(text, **offer.arguments) for offer in asked.value.offers)
    np.testing.assert_allclose(without.vectors(), np.delete(table, position, axis=1), atol=1e-6)
    assert without.data._folder.manifest["labels"] == [str(position)]
    assert within.settings["dim"] == table.shape[1] and len(str(asked.value)) < 700


@pytest.mark.parametrize("table", [PIXELS, PIXELS[:, 1:-1] % 2], ids=["pixels", "bits"])
def test_whole_numbers_with_no_column_of_classes_are_read_unaided(table, read):
    assert_holds(read(pd.DataFrame(table).to_csv(header=False, index=False)), NUMBERS, table)


def test_the_header_and_the_delimiter_can_be_given(read):
    assert_holds(read(FRAME.to_csv(sep="~"), delimiter="~"))
    assert_holds(read(FRAME.set_axis(np.arange(9) / 4, axis=1).to_csv(sep=" "), header=True))
    assert_holds(read("a,0,1,2,3\nb,1,0,0,1\n", header=False), "ab", [[0, 1, 2, 3], [1, 0, 0, 1]])


def test_one_column_of_labels_with_a_line_for_each_vector_has_no_header(read, tmp_path):
    (tmp_path / "meta.tsv").write_text("\n".join(NAMES))
    assert_holds(read(lines(lambda _, row: joined(row, "\t")), metadata=tmp_path / "meta.tsv"))


def hdf5(**datasets):
    with h5py.File(content := io.BytesIO(), "w") as file:
        for name, arguments in datasets.items():
            file.create_dataset(name, **arguments)
    return content.getvalue()


def npy(shape, data=b""):
    np.lib.format.write_array_header_1_0(
        content := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return content.getvalue() + data


def npz(member):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", member)
        archive.writestr("b.npy", npy((1,), bytes(4)))
    return content.getvalue()


def test_compressed_files_of_arrays_are_read(read):
    assert_holds(read(gzip.compress(hdf5(vectors={"data": VALUES}, words={"data": NAMES}))))
    assert_holds(read(gzip.compress(npy(VALUES.shape, np.float32(VALUES).tobytes()))), NUMBERS)


FAULTS = {
    "200 times its size": [
        lambda: hdf5(a={"shape": (10**7, 300), "dtype": "f4"}),
        lambda: npz(npy((10**5, 100), bytes(4 * 10**7))),
    ],
    "damaged": [lambda: npy((10**9, 300)), lambda: npz(npy((10**9, 300))), lambda: hdf5(a={"data": VALUES})[:-99]],
    "declares 9 vectors, and has 0": [lambda: b"9 900000000\nword " + bytes(2**21)],
    "line 2 has 2 values after 'a', where 900000000": [lambda: "9 900000000\na 1.5 2.5\n"],
    "line 13 has 2 values where others have 9": [lambda: lines(lambda _, row: row) + "[0.5, 0.5]\n"],
    "row 1 has no vector, or several": [lambda: lines(lambda name, row: batch_reply(name, row, row))],
    "among its numbers": [lambda: lines(lambda name, row: f"{name},x,{row}")],
}


@pytest.mark.parametrize(("message", "content"), [(key, make) for key, makers in FAULTS.items() for make in makers])
def test_a_file_that_is_too_large_or_malformed_is_refused(message, content, read):
    with pytest.raises(wb.InputError, match=message):
        read(content())


def test_entities_that_a_model_never_trained_are_left_out():
    graph = wb.read_edges([(f"n{n}", f"n{(n + 1) % 8}") for n in range(8)], test=[("n0", "lone")])
    trained = wb.train(graph, wb.Embedding(dim=4, epochs=1, holdout=0)).result()
    with pytest.warns(UserWarning, match="Left out 1 of the 9 entities, such as 'lone'"):
        vectors = wb.read_vectors(trained).vectors()
    pd.testing.assert_frame_equal(vectors, trained.vectors().drop("lone"))
