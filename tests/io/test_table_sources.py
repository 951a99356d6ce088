"""Workbooks, Parquet, Arrow, JSON and tables in memory give the same table as text does."""

import datetime
import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.styles import Font
from source_files import contents, gathered, source_of, table_of, workbook, written

import workbench as wb
from workbench.io import staging
from workbench.io.questions import Question
from workbench.io.worker import json_tables
from workbench.io.worker.json_files import json_values

ROWS = [["source", "target", "weight"], ["007", "é", "1"], ["b", "c", "2.5"], ["c", "007", ""]]
FRAME = pd.DataFrame({"source": ["007", "b", "c"], "target": ["é", "c", "007"], "weight": [1, 2.5, None]})
FILES = {
    "workbook": written(lambda file: FRAME.to_excel(file, index=False)),
    "Parquet": FRAME.to_parquet(),
    "Feather": written(FRAME.to_feather),
    "Arrow from Polars": written(pl.from_pandas(FRAME).write_ipc),
    "Arrow stream": written(lambda file: pl.from_pandas(FRAME).write_ipc_stream(file, compression="zstd")),
    "JSON Lines": FRAME.to_json(orient="records", lines=True).encode(),
    "JSON in UTF-16": FRAME.to_json(orient="records", force_ascii=False).encode("utf-16"),
    "JSON lists": json.dumps(FRAME.to_dict("list")).encode(),
    "JSON rows": json.dumps([ROWS[0], ["007", "é", 1], ["b", "c", 2.5], ["c", "007", None]]).encode(),
    "JSON reply": json.dumps({"model": "m", "data": FRAME.to_dict("records"), "usage": {"n": 1}}).encode(),
    **{f"JSON {how}": FRAME.to_json(orient=how, indent=2).encode() for how in ("records", "columns", "split")},
    "JSON table": FRAME.to_json(orient="table", index=False).encode(),
}
IN_MEMORY = {
    "pandas": FRAME,
    "categories": FRAME.astype({"source": "category", "target": "string", "weight": "Float32"}),
    "half precision": FRAME.astype({"weight": "float16"}),
    "Arrow": pa.table(FRAME),
    "batch": pa.record_batch(FRAME),
    "Polars": pl.from_pandas(FRAME),
    "Polars categories": pl.from_pandas(FRAME).cast({"source": pl.Categorical}),
    "lazy": pl.from_pandas(FRAME).lazy(),
    "dict": FRAME.to_dict("list"),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_same_table(kind, pack, tmp_path):
    table = table_of(pack(FILES[kind]), tmp_path)
    assert [table.header, *table.sample] == contents(table) == ROWS


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_every_kind_of_table_in_memory_gives_the_same_table(kind, tmp_path):
    table = gathered(IN_MEMORY[kind], tmp_path)
    assert contents(table) == ROWS
    assert table.column_types["source"] == "text" and table.column_types["weight"].startswith("float")


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("kind", FILES)
def test_a_cut_file_is_refused(kind, share, tmp_path):
    with pytest.raises(wb.InputError, match=r"given.* cut short"):
        contents(table_of(FILES[kind][: 2 * int(share * len(FILES[kind]) / 2)], tmp_path))


def test_polars_frames_and_shards_reach_a_reader(tmp_path):
    for number in range(2):
        FRAME[number : number + 1].to_parquet(tmp_path / f"part-{number}.parquet", index=False)
    for given in (tmp_path, pl.from_pandas(FRAME[:2])):
        assert wb.read_edges(given).num_entities == 4


@pytest.mark.process
def test_the_kernel_loads_no_table_library_to_describe_a_file():
    code = "import sys, workbench.io.sources; print({'pandas', 'pyarrow', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_workbook_has_titles_blank_rows_and_dates_as_text_has(tmp_path):
    rows = [["A title"], [], ["source", "target"], ["a", datetime.date(2024, 3, 1)], [], ["b\tc", 7.0]]
    table = table_of(workbook(rows), tmp_path)
    assert contents(table) == [["source", "target"], ["a", "2024-03-01"], ["b\tc", "7"]]
    assert next(table_of(workbook(rows), tmp_path).blocks([0])).places == [4, 6]


def test_empty_cells_far_from_a_workbooks_table_cost_nothing(tmp_path):
    def embolden(sheet):
        sheet["XFD1"].font = sheet["A50000"].font = Font(bold=True)

    assert contents(table_of(workbook(ROWS, embolden), tmp_path)) == ROWS
    assert [path.name for path in tmp_path.iterdir()] == ["given"]


def test_a_workbook_must_have_one_table(tmp_path):
    def add_notes(sheet):
        sheet.parent.create_sheet("notes").append(["Made by hand"])

    assert contents(table_of(workbook(ROWS, add_notes), tmp_path)) == ROWS
    assert table_of(workbook([["a"], ["b"]]), tmp_path, header=False).sample == [["a"], ["b"]]
    with pytest.raises(wb.InputError, match="one sheet with a table"):
        table_of(workbook(ROWS, lambda sheet: sheet.parent.copy_worksheet(sheet)), tmp_path)


def test_typed_columns_come_untouched(tmp_path):
    columns = {"v": [[0.5, 1.5]], "spark": [{"size": 2, "values": [1.0]}], "day": [datetime.date(2024, 3, 1)]}
    table = table_of(written(lambda file: pq.write_table(pa.table(columns), file)), tmp_path)
    (block,) = table.typed_blocks([2, 0, 1])
    assert [column.to_pylist() for column in block.columns] == [columns[name] for name in ("day", "v", "spark")]
    assert (table.column_types["day"], table.sample[0][0]) == ("datetime", "[0.5, 1.5]")


@pytest.mark.parametrize("write", [pd.DataFrame.to_feather, pd.DataFrame.to_parquet])
def test_a_side_table_keeps_the_types_that_its_file_declares(write, tmp_path):
    nodes = pd.DataFrame({"id": ["a", "b"], "zip": ["1234", "5678"], "size": [1, 2]})
    (path := tmp_path / "nodes.gz").write_bytes(gzip.compress(written(lambda file: write(nodes, file))))
    graph = wb.read_edges([("a", "knows", "b")], nodes=path)
    assert graph._folder.manifest["label_types"] == {"zip": "text", "size": "integer"}


def test_a_frame_is_staged_in_blocks_with_its_index_and_its_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "VALUES_AT_ONCE", 10)
    count = 2500
    frame = pd.DataFrame({"v": [[1, 0]] * (count - 1) + [np.array([0.5, 1])], "ids": [[7]] * count})
    frame["s"] = pd.arrays.SparseArray(np.zeros(count))
    table = gathered(frame.set_axis(pd.MultiIndex.from_product([["t"], range(count)], names=["type", None])), tmp_path)
    assert (table.header, table.index_columns) == (["type", "", "v", "ids", "s"], [0, 1])
    assert table.types[2:4] == [pa.list_(pa.float32()), pa.list_(pa.int64())]
    blocks = list(table.typed_blocks([2]))
    assert (len(blocks), blocks[-1].columns[0][-1].as_py(), blocks[-1].places[-1]) == (3, [0.5, 1], count)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (pd.Series(["x", "y"]), [["", "label"], ["0", "x"], ["1", "y"]]),
        ({"ann": "Oslo"}, [["", "label"], ["ann", "Oslo"]]),
        ({"ann": {"age": 7}, "bob": {"city": "Rome"}}, [["", "age", "city"], ["ann", "7", ""], ["bob", "", "Rome"]]),
        (pd.DataFrame({"a": [1, 2]}, [1, 0]), [["", "a"], ["1", "1"], ["0", "2"]]),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [["a", "a (2)"], ["1", "2"]]),
        (pl.DataFrame(schema={"a": pl.String}), [["a"]]),
        ([], [[]]),
        (wb.table(ROWS, header=True), ROWS),
    ],
    ids=range(8),
)
def test_series_dicts_and_odd_frames(given, expected, tmp_path):
    assert contents(gathered(given, tmp_path)) == expected


def test_an_array_has_no_key_column():
    with pytest.raises(wb.InputError, match="has no column of names"):
        wb.read_edges([("0", "1")], features=wb.table(np.eye(2), key=0))


def test_a_side_table_in_parquet_has_its_index_first_as_in_memory(tmp_path):
    for frame in (FRAME.set_index("target"), FRAME.set_axis([5, 3, 9])):
        frame.to_parquet(tmp_path / "t.parquet")
        assert contents(gathered(tmp_path / "t.parquet", tmp_path)) == contents(gathered(frame, tmp_path))


def test_shards_are_one_table_from_a_folder_a_glob_or_a_list(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    paths = [folder / f"part.{number}.parquet" for number in (1, 2, 10)]
    pq.write_table(pa.table({"source": ["007"], "target": ["é"], "weight": [1]}), paths[0])
    pq.write_table(pa.table({"weight": [2.5], "target": ["c"], "source": ["b"]}), paths[1])
    pq.write_table(pa.table({"source": ["c"], "target": ["007"], "weight": [None]}), paths[2])
    for other in ("_SUCCESS", ".part.1.parquet.crc", "README.md"):
        (folder / other).touch()
    for given in (folder, folder / "*.parquet", paths):
        assert contents(gathered(given, tmp_path)) == ROWS
    FRAME[["source"]].to_parquet(paths[1])
    with pytest.raises(wb.InputError, match=r"part\.2\.parquet has the columns \['source'\]"):
        gathered(folder, tmp_path)


def test_a_partitioned_table_is_never_read_without_the_column_that_its_folders_stand_for(tmp_path):
    pq.write_to_dataset(pa.table({"n": [1, 2], "kind": ["a", "b"]}), tmp_path / "t", partition_cols=["kind"])
    with pytest.raises(wb.InputError, match=r"partitioned.*pandas\.read_parquet"):
        gathered(tmp_path / "t", tmp_path)


def test_a_folder_of_two_tables_is_never_read_as_one(tmp_path):
    for split in ("train", "test"):
        FRAME.to_parquet(tmp_path / f"{split}-00000-of-00001.parquet")
    with pytest.raises(wb.InputError, match=r"holds 2 tables.*/\*train\*"):
        gathered(tmp_path, tmp_path)


def test_a_folder_that_hugging_face_saved(tmp_path):
    (folder := tmp_path / "saved" / "train").mkdir(parents=True)
    for name in ("data-00000-of-00001.arrow", "cache-1f.arrow"):
        (folder / name).write_bytes(FILES["Arrow stream"])
    for name in ("state.json", "dataset_info.json"):
        (folder / name).write_text("{}")
    (folder.parent / "dataset_dict.json").write_text('{"splits": ["train"]}')
    assert contents(gathered(folder, tmp_path)) == contents(gathered(folder.parent, tmp_path)) == ROWS
    (folder.parent / "dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    with pytest.raises(wb.InputError, match="holds 2 tables"):
        gathered(folder.parent, tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": [0.5, 1], "id": [2, 3]}', [["", "value"], ["a", "[0.5, 1]"], ["id", "[2, 3]"]]),
        ('{"a": ["b"], "b": []}', [["", "value"], ["a", "['b']"], ["b", "[]"]]),
        ('{"a": "x", "b": "y"}', [["", "value"], ["a", "x"], ["b", "y"]]),
        ('{"a": {"n": 1, "s": "x"}, "b": {"n": 2, "s": "y"}}', [["", "n", "s"], ["a", "1", "x"], ["b", "2", "y"]]),
        ('{"n": {"a": 1, "b": 2}, "s": {"a": "x", "b": "y"}}', [["", "n", "s"], ["a", "1", "x"], ["b", "2", "y"]]),
        ('{"source": "a", "target": "b"}\n', [["source", "target"], ["a", "b"]]),
        ('{"r": {"data": [{"v": 1}]}}\n\n{"error": "x"}\n', [["r.data.v", "error"], ["1", ""], ["", "x"]]),
        ('{\n "a": 1\n}\n{\n "a": "x"\n}', [["a"], ["1"], ["x"]]),
        ('[["a", 1], ["b", 2]]', [None, ["a", "1"], ["b", "2"]]),
        ('["a", "b"]', [None, ["a"], ["b"]]),
        (f'[{{"id": {10**30}}}, {{"id": 1}}]', [["id"], [str(10**30)], ["1"]]),
    ],
    ids=range(11),
)
def test_the_layouts_of_json(text, expected, tmp_path):
    assert contents(table_of(text, tmp_path)) == expected


def test_keys_that_may_name_rows_or_columns_are_a_question(tmp_path):
    text = pd.DataFrame([[0.5, 1.5]], ["cat"]).to_json()
    with pytest.raises(Question) as asked:
        table_of(text, tmp_path)
    readings = [contents(table_of(text, tmp_path, **offer.arguments)) for offer in asked.value.offers]
    assert sorted(readings) == [[["", "0", "1"], ["cat", "0.5", "1.5"]], [["", "cat"], ["0", "0.5"], ["1", "1.5"]]]


def test_a_list_is_never_the_name_of_a_node(tmp_path):
    (path := tmp_path / "neighbors.json").write_text('{"a": ["b", "c"], "b": ["c"], "c": []}')
    with pytest.raises(wb.InputError, match="has lists where the heads or the tails should be"):
        wb.read_edges(path)


def test_json_lines_may_change_their_keys_and_types_far_down(tmp_path, monkeypatch):
    monkeypatch.setattr(json_tables, "VALUES_AT_ONCE", 0)
    text = '{"a": 1, "b": 1}\n{"a": 2.5, "b": [1]}\n{"c": true, "b": "x"}\n'
    expected = [["a", "b", "c"], ["1", "1", ""], ["2.5", "[1]", ""], ["", "x", "true"]]
    assert contents(table_of(text, tmp_path)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n\n{"a": }\n', "given, line 3: the JSON is malformed"),
        ('[\n{"a": 1},\n{"a" 2}\n]', "given, line 3: the JSON is malformed"),
        ('[{"a": 1}, 2]', "given, record 2: 2 is not like the first"),
        ('{"nodes": [{"id": 1}], "links": [{"source": 1}]}', "several tables"),
        ('{"a": "\\ud800"}\n{"a": ""}', "given cannot be read"),
        ('{"a": 1}\n{"a": ' + "9" * 5000 + "}", "given, line 2"),
    ],
    ids=range(6),
)
def test_a_fault_in_json_is_named_with_its_place(text, message, tmp_path):
    with pytest.raises(wb.InputError, match=message):
        table_of(text, tmp_path)


def test_brackets_in_strings_are_no_nesting(tmp_path):
    values = [{"a": '\\"' + "[" * 200}, {"b": 1}]
    assert list(json_values(source_of("\n".join(map(json.dumps, values)), tmp_path))) == list(enumerate(values, 1))
