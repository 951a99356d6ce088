"""Matrices from Matrix Market, NumPy and HDF5 files, and the members of archives."""

import gzip

import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite
from source_files import contents, hdf5, npy, source_of, written, zipped

import workbench as wb
from workbench.io.worker import decoding
from workbench.io.worker.archives import Archive
from workbench.io.worker.arrays import open_npy
from workbench.io.worker.hdf5 import open_hdf5
from workbench.io.worker.matrices import MatrixMarket, read_matrix
from workbench.io.worker.tables import open_table

VALUES = np.random.default_rng(0).integers(-4, 5, (12, 12)).clip(0) / 2
BANNER = "%%MatrixMarket matrix coordinate integer general\n"
FILES = {
    "npy": npy(VALUES),
    "dense npz": written(lambda file: np.savez_compressed(file, x=VALUES)),
    "csr": written(lambda file: sparse.save_npz(file, sparse.csr_array(VALUES))),
    "coo": written(lambda file: sparse.save_npz(file, sparse.coo_matrix(VALUES))),
    "mtx": written(lambda file: mmwrite(file, sparse.coo_array(VALUES))),
    "dense mtx": written(lambda file: mmwrite(file, VALUES)),
}


def dense(content, folder):
    matrix = read_matrix(source_of(content, folder), folder)
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped({"x": content})])
@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_same_matrix(kind, pack, tmp_path):
    np.testing.assert_array_equal(dense(pack(FILES[kind]), tmp_path), VALUES)


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_file_is_refused(kind, tmp_path):
    with pytest.raises(wb.InputError, match=r"given.* cut short"):
        dense(FILES[kind][:-40], tmp_path)


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
@pytest.mark.parametrize("values", [VALUES[:, :7], VALUES + VALUES.T, VALUES - VALUES.T], ids=["oblong", "sym", "skew"])
def test_matrix_market_is_read_in_blocks_as_scipy_wrote_it(values, form, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 50)
    content = written(lambda file: mmwrite(file, form(values), symmetry=None))
    np.testing.assert_array_equal(dense(content, tmp_path), values)
    file = MatrixMarket(source_of(content, tmp_path))
    stored = np.tril(values) if file.is_symmetric else values
    np.testing.assert_array_equal(sum(file.entries()).toarray(), stored)
    assert (file.shape, file.is_symmetric) == (values.shape, values.shape == (12, 12))


@pytest.mark.parametrize(
    "text",
    [
        BANNER + "3 4 2\n1 2 2.5\n3 1 1\n",
        BANNER[1:].upper() + "% a, comment\n\n 3\t4  2\n1\t2\t2.5\n  \n% another\n3 1 1",
        '"%%MatrixMarket matrix coordinate real general",,\r\n3,4,2\r\n1,2,2.5\r\n3,1,1\r\n',
        "%%MatrixMarket;matrix;coordinate;real;general\n3;4;2;;\n1;2;2,5;;\n3;1;1;;\n",
        "3 4 2\n1 2 2.5\n3 1 1\n",
    ],
    ids=range(5),
)
def test_matrix_market_as_scripts_and_spreadsheets_write_it(text, tmp_path):
    matrix = MatrixMarket(source_of(text, tmp_path)).read()
    assert matrix.toarray().tolist() == [[0, 2.5, 0, 0], [0] * 4, [1, 0, 0, 0]]


def test_matrix_market_without_sizes_or_values(tmp_path):
    file = MatrixMarket(source_of("%%MatrixMarket matrix coordinate pattern general\n2 2\n1 2\n", tmp_path))
    assert (file.shape, file.has_values, file.read().toarray().tolist()) == (None, False, [[0, 1], [0, 1]])
    assert MatrixMarket(source_of(BANNER + "2 3 0\n", tmp_path)).read().shape == (2, 3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("3 3 3\n1 1 1\n2 2 1\n", "declares 3 entries, and has 2"),
        ("3 3 1\n1 1 1\n2 2 1\n", "more than the 1 entries"),
        ("3 3 2\n1 1 1\n\n2 4 1\n", "line 5: Column index out of bounds"),
        ("3 3 2\n1 1 1\n2 2\n", "line 4 has 2 of"),
        ("3 3 3\n1 1 1\n2 2 1 9\n3 3\n", "line 4 has 4 of"),
        ("3 3 2\n1 1 1\n2 2 x\n", "line 4"),
        ("3 3 1\n1 1 2,5\n", "line 3 has a comma"),
    ],
)
def test_a_fault_in_matrix_market_is_named(body, message, tmp_path):
    with pytest.raises(wb.InputError, match=message):
        dense(BANNER + body, tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.array([{}])), "pickled objects"),
        (npy(np.array(["a"])), "real numbers"),
        (written(lambda file: np.savez(file, a=[1], b=[2])), r"numpy.load\(path\)\['a'\]"),
        (written(lambda f: np.savez(f, format="csr", shape=[1, 1], data=[1], indices=[9], indptr=[0, 1])), "damaged"),
    ],
    ids=range(4),
)
def test_an_array_that_is_no_matrix_of_numbers_is_refused(content, message, tmp_path):
    with pytest.raises(wb.InputError, match=message):
        dense(content, tmp_path)


def test_rows_of_an_array_are_copied(tmp_path):
    rows = open_npy(source_of(FILES["npy"], tmp_path), tmp_path)[2:4]
    assert type(rows) is np.ndarray and (rows == VALUES[2:4]).all()


def test_hdf5_is_read_through_compression_and_refused_if_cut(tmp_path):
    with open_hdf5(source_of(gzip.compress(hdf5(data=VALUES)), tmp_path), tmp_path) as file:
        np.testing.assert_array_equal(file["x"], VALUES)
    cut = source_of(hdf5(data=VALUES)[:-99], tmp_path)
    with pytest.raises(wb.InputError, match="cut short"), open_hdf5(cut, tmp_path):
        pass


def test_the_members_of_an_archive_are_sources_that_stay_in_scratch(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    members = {"raw/e.csv.gz": gzip.compress(b"1,2\n3,4\n"), "../out.npy": FILES["npy"], "raw/._e.csv.gz": b""}
    archive = Archive(source_of(zipped(members), tmp_path), scratch)
    assert archive.names == ["raw/e.csv.gz", "../out.npy"]
    assert contents(open_table(archive.member("raw/e.csv.gz"), scratch)) == [None, ["1", "2"], ["3", "4"]]
    assert open_npy(archive.member("../out.npy"), scratch).shape == VALUES.shape
    assert sorted(path.name for path in tmp_path.iterdir()) == ["given", "scratch"]
    with pytest.raises(wb.InputError, match="given lacks other"):
        archive.member("other")
