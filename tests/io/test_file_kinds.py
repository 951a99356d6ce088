"""A file's kind is told by its content, also through compression, and a file of the wrong kind gets true advice."""

import bz2
import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from source_files import hdf5, npy, source_of, table_of, tarred, workbook, written, zipped

import workbench as wb
from workbench.io import sources
from workbench.io.worker.file_kinds import TEXT_KINDS, Kind, kind_of
from workbench.io.worker.lines import read_lines

FRAME = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
FILES = {
    Kind.TEXT: b"a,b\n",
    Kind.JSON: b'[\n  {\n    "a": 1\n  }\n]',
    Kind.XML: b'<?xml version="1.0"?><a/>',
    Kind.MATRIX_MARKET: b"%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1\n",
    Kind.WORKBOOK: workbook([["a", "b"]]),
    Kind.PARQUET: FRAME.to_parquet(),
    Kind.ARROW: written(FRAME.to_feather),
    Kind.HDF5: hdf5(data=[1]),
    Kind.NPY: npy([1]),
    Kind.NPZ: written(lambda file: np.savez(file, a=[1], b=[2])),
    Kind.ARCHIVE: tarred({"a": b"1", "b": b"2"}),
    Kind.OTHER_WORKBOOK: zipped({"mimetype": "", "content.xml": ""}),
    Kind.PICKLE: pickle.dumps([1]),
    Kind.TORCH: zipped({"x/data.pkl": "", "x/version": "3"}),
    Kind.PDF: b"%PDF-1.7\n",
}
PACKERS = {"plain": bytes, "gzip": gzip.compress, "bzip2": bz2.compress, "zip": lambda data: zipped({"x": data})}
NO_TABLES = [kind for kind in FILES if kind not in (Kind.TEXT, Kind.JSON, Kind.WORKBOOK, Kind.PARQUET, Kind.ARROW)]


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("kind", FILES)
def test_the_kind_is_told_through_any_compression(kind, packer, tmp_path):
    assert kind_of(source_of(PACKERS[packer](FILES[kind]), tmp_path)) is kind


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("kind", TEXT_KINDS)
def test_kinds_of_text_are_told_in_any_unicode_encoding(kind, encoding, tmp_path):
    assert kind_of(source_of(FILES[kind].decode().encode(encoding), tmp_path)) is kind


@pytest.mark.parametrize(
    "text", ["", "[a]\t[b]\n", "{x}\ty\n", "[0.5, 1]\n[2, 3]\n", "[[0.5 1]\n [2 3]]\n", "PAR1\tPAR2\n", "ARROW1,b\n"]
)
def test_text_that_starts_like_another_kind_is_text(text, tmp_path):
    assert kind_of(source_of(text, tmp_path)) is Kind.TEXT


@pytest.mark.parametrize("kind", NO_TABLES)
def test_a_file_that_is_no_table_is_named_with_advice_that_names_no_reader(kind, tmp_path):
    with pytest.raises(wb.InputError, match=f"given is {kind.value}, and this call takes a table") as refusal:
        table_of(FILES[kind], tmp_path)
    assert "read_" not in str(refusal.value)


def test_a_binary_file_is_named_where_text_is_wanted(tmp_path):
    with pytest.raises(wb.InputError, match="given is an HDF5 file, and nodes= takes text"):
        read_lines(source_of(FILES[Kind.HDF5], tmp_path) | {"argument": "nodes"})


@pytest.mark.parametrize(
    ("inside", "advice"), [(".zgroup", "is a Zarr store"), ("edges_0_0.h5", "read_pbg"), ("a.csv", r"\*\.csv")]
)
def test_a_folder_gets_advice_for_what_it_holds(inside, advice, tmp_path):
    (tmp_path / inside).write_text("{}")
    with pytest.raises(wb.InputError, match=advice):
        sources.gather_one(tmp_path, "nodes", tmp_path)


def test_a_large_gzipped_zip_file_is_told_by_its_end(tmp_path):
    content = written(lambda file: np.savez(file, a=np.zeros(10 * 2**20, np.int8), b=[1]))
    assert kind_of(source_of(gzip.compress(content, 1), tmp_path)) is Kind.NPZ
