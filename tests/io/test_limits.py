"""The limits on expansion, declared sizes, nesting and line length hold for every kind of source."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from source_files import contents, gathered, hdf5, npy, source_of, workbook, written, zipped

import workbench as wb
from workbench.io.worker import limits
from workbench.io.worker.archives import Archive
from workbench.io.worker.hdf5 import open_hdf5
from workbench.io.worker.json_files import read_json_document
from workbench.io.worker.lines import read_lines
from workbench.io.worker.matrices import read_matrix
from workbench.io.worker.tables import open_table

FREE = 2**16  # in place of the product's 32 MB, so that small files pass the limit
MUCH = 2**21
BANNER = b"%%MatrixMarket matrix coordinate real general\n"


def as_table(source, scratch):
    contents(open_table(source, scratch))


def as_lines(source, scratch):
    list(read_lines(source))


def as_json(source, scratch):
    read_json_document(source)


def as_hdf5(source, scratch):
    with open_hdf5(source, scratch):
        pass


def member_as(read):
    return lambda source, scratch: read(Archive(source, scratch).member("x"), scratch)


def parquet(column, **options):
    return written(lambda file: pq.write_table(pa.table({"x": column}), file, **{"compression": "zstd"} | options))


def arrow(column, compression="zstd"):
    def write(file):
        table = pa.table({"x": column})
        with pa.ipc.new_stream(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
            writer.write(table)

    return written(write)


def zeros():
    return np.zeros(MUCH, np.int8)


def repeated_text():
    return pa.DictionaryArray.from_arrays(np.zeros(2000, np.int8), ["x" * 2000])


def npy_header(shape):
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return written(lambda file: np.lib.format.write_array_header_1_0(file, fields))


def far_cell(sheet):
    sheet["XFD1"] = sheet["A50000"] = "far"


EXPANDING = {
    "text": (as_table, lambda: gzip.compress(b"1,2\n" * MUCH)),
    "zipped text": (as_lines, lambda: zipped({"x": b"1,2\n" * MUCH})),
    "JSON": (as_table, lambda: gzip.compress(b'{"a": 1}\n' * MUCH)),
    "JSON with a key for each record": (as_table, lambda: json.dumps([{n: 1} for n in range(4000)])),
    "JSON of empty objects": (as_json, lambda: gzip.compress(b'[{"a": 1}' + b",{}" * 20_000 + b"]")),
    "workbook": (as_table, lambda: zipped({"xl/workbook.xml": b" " * MUCH, "other": ""})),
    "workbook with a far cell": (as_table, lambda: workbook([["a", "b"]] * 200, far_cell)),
    "gzipped Parquet": (as_table, lambda: gzip.compress(parquet(zeros(), compression="none", use_dictionary=False))),
    "Parquet of runs": (as_table, lambda: parquet(zeros())),
    "Parquet of one long text": (as_table, lambda: parquet(["x" * MUCH], write_statistics=False)),
    "Parquet of a repeated text": (as_table, lambda: parquet(repeated_text(), store_schema=False)),
    "Arrow": (as_table, lambda: arrow(["x" * MUCH])),
    "Arrow of nulls": (as_table, lambda: arrow(pa.nulls(MUCH))),
    "Arrow of a repeated text": (as_table, lambda: arrow(repeated_text())),
    "npy": (read_matrix, lambda: gzip.compress(npy(zeros()))),
    "npy that declares empty rows": (read_matrix, lambda: npy_header((10**12, 0))),
    "npz": (read_matrix, lambda: written(lambda file: np.savez_compressed(file, x=zeros()))),
    "npz that declares rows": (read_matrix, lambda: written(lambda f: sparse.save_npz(f, sparse.coo_array((MUCH, 1))))),
    "Matrix Market": (read_matrix, lambda: gzip.compress(BANNER + b"1 1 1\n" * MUCH)),
    "Matrix Market that declares entries": (read_matrix, lambda: BANNER + b"9 9 1000000000000\n1 1 1\n"),
    "Matrix Market that declares rows": (read_matrix, lambda: BANNER + b"2000000000 9 1\n1 1 1\n"),
    "Matrix Market with a far entry": (read_matrix, lambda: BANNER + b"1 1 5\n2000000000 1 1\n"),
    "gzipped HDF5": (as_hdf5, lambda: gzip.compress(hdf5(data=zeros()))),
    "HDF5 that declares rows": (as_hdf5, lambda: hdf5(shape=(10**12, 9), dtype="f4", chunks=(9, 9))),
    "zip": (Archive, lambda: zipped({"x": bytes(MUCH), "y": ""})),
}


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", FREE)


@pytest.mark.parametrize("kind", EXPANDING)
def test_no_source_expands_beyond_the_limit(kind, low_limit, tmp_path):
    read, content = EXPANDING[kind]
    source = source_of(content(), tmp_path)
    with pytest.raises(wb.InputError, match="limit") as refusal:
        read(source, tmp_path)
    assert "memory" not in str(refusal.value)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 201 * source["size"] + FREE


@pytest.mark.parametrize("read", [as_lines, read_matrix])
def test_compression_inside_an_archive_gets_no_more_room(read, low_limit, tmp_path):
    content = b"1,2\n" * 2**18 if read is as_lines else npy(np.zeros(2**17))
    lightly_packed = gzip.compress(content[:200]) + gzip.compress(content[200:], 1) + gzip.compress(b"") * 2000
    read(source_of(lightly_packed, tmp_path), tmp_path)
    with pytest.raises(wb.InputError, match="x in given unpacks to more than 200 times"):
        member_as(read)(source_of(zipped({"x": lightly_packed, "y": ""}), tmp_path), tmp_path)


def test_an_array_that_declares_more_than_it_holds_is_refused_before_it_is_allocated(tmp_path):
    huge = npy_header((10**12,))
    parts = {"format.npy": npy("csr"), "shape.npy": npy([1, 1]), "data.npy": huge, "indices.npy": huge}
    for content in (huge, zipped({"x.npy": huge}), zipped(parts)):
        with pytest.raises(wb.InputError, match="cut short"):
            read_matrix(source_of(content, tmp_path), tmp_path)


def test_what_was_in_memory_has_no_limit(low_limit, tmp_path):
    assert sum(len(block.places) for block in gathered(pa.table({"x": pa.nulls(MUCH)}), tmp_path).blocks([0])) == MUCH


@pytest.mark.parametrize("read", [as_table, as_json])
@pytest.mark.parametrize("depth", [60, 100_000])
@pytest.mark.parametrize("form", ['{{"a": {}}}', '{{"a": 1}}\n{{"a": {}}}\n', '[\n{{"a": {}}}\n]'])
def test_json_has_a_limit_on_nesting(form, depth, read, tmp_path):
    with pytest.raises(wb.InputError, match="nested more than 50 levels"):
        read(source_of(form.format("[" * depth + "]" * depth), tmp_path), tmp_path)


@pytest.mark.parametrize("write", [parquet, arrow])
def test_typed_columns_have_a_limit_on_nesting(write, tmp_path):
    value = 1
    for _ in range(55):
        value = {"a": value}
    with pytest.raises(wb.InputError, match="nested more than 50 levels"):
        as_table(source_of(write([value]), tmp_path), tmp_path)


@pytest.mark.parametrize("read", [as_table, as_lines, read_matrix])
def test_text_has_a_limit_on_a_line(read, tmp_path):
    top = BANNER + b"1 1 1\n" if read is read_matrix else b"1 1 1\n"
    with pytest.raises(wb.InputError, match="longer than the limit"):
        read(source_of(top + b"1" * 2 * MUCH, tmp_path), tmp_path)
