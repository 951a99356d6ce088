import tracemalloc

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import workbench as wb
from support import processes_in
from workbench.units import MB

pytestmark = pytest.mark.process

CUBE = np.arange(210).reshape(5, 6, 7)
ARRAYS = {
    "bool": np.array([[True, False]]),
    "big-endian": np.arange(5, dtype=">i4"),
    "empty": np.zeros((0, 3), np.float16),
    "0-d": np.array(2.5, np.float32),
    "text": np.array(["é", "", "東京"]),
    "objects": np.array(["a", "bc"], object),
    "bytes": np.array([b"ab", b"c"]),
    "strided": CUBE.T[::2, ::-1],
    "dates": np.array(["2020-01-02", "NaT"], "M8[s]"),
    "records": np.array([(1, True, "x")], [("a", "<i2"), ("b", "?"), ("c", "U2")]),
    "complex": np.array([1 + 2j]),
    "wide rows": np.arange(6_000_000).reshape(2, -1),
    "a/b": CUBE,
    "": np.ones(1),
}


@pytest.mark.spine
def test_everything_comes_back_equal(tmp_path):
    scalars = {"int": 3, "float": 0.5, "flag": True, "text": "hé", "raw": b"\0a", "none": None, 7: {}, "pair": (1, "a")}
    tensors = {"grad": torch.ones(2, 3, requires_grad=True).T, "half": torch.full((2,), 1.5, dtype=torch.bfloat16)}
    loaded = wb.load(wb.save(tmp_path / "all.h5", {"arrays": ARRAYS, "scalars": scalars, "tensors": tensors}))
    assert list(loaded["arrays"]) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(np.asarray(loaded["arrays"][name]), array, strict=True, err_msg=name)
    assert repr(loaded["scalars"]) == repr(scalars)
    assert [array[:].tolist() for array in loaded["tensors"].values()] == [
        tensor.tolist() for tensor in tensors.values()
    ]
    with h5py.File(tmp_path / "all.h5") as file:
        assert file["arrays/bool"].dtype == np.uint8 and file["arrays/bool"].attrs["workbench_dtype"] == "bool"


@pytest.mark.spine
def test_a_large_save_comes_back_equal_and_is_never_copied_in_the_kernel(tmp_path):
    contiguous = np.arange(160 * MB // 8).reshape(-1, 1024)
    arrays = {"contiguous": contiguous, "strided": contiguous[:, ::-1]}  # sending the second needs copies
    tracemalloc.start()  # it counts NumPy's arrays too, and misses no brief peak
    try:
        path = wb.save(tmp_path / "large.h5", arrays)
        loaded = wb.load(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 40 * MB and path.stat().st_size > 320 * MB
    for name, array in arrays.items():
        assert loaded[name].dtype == array.dtype and np.array_equal(loaded[name][:], array), name
    path.unlink()  # pytest keeps its temporary folders


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return wb.load(wb.save(tmp_path_factory.mktemp("cube") / "cube.h5", {"cube": CUBE}))["cube"]


@given(
    st.one_of(
        hnp.basic_indices(CUBE.shape, allow_newaxis=True),
        hnp.integer_array_indices(CUBE.shape),
        hnp.arrays(bool, (5, 6)),
    )
)
def test_a_lazy_array_is_indexed_as_numpy_does_it(cube, index):
    np.testing.assert_array_equal(cube[index], CUBE[index], strict=True)


@pytest.mark.parametrize("index", [np.s_[:, (0, 2)], np.s_[(1, 4), :], np.s_[..., (1, 1, 0)], np.s_[0, (0, 5)]])
def test_a_tuple_on_one_axis_is_a_list_of_positions(cube, index):
    np.testing.assert_array_equal(cube[index], CUBE[index], strict=True)


@pytest.mark.parametrize("victim", ["interrupt", "workbench.worker", "workbench.jobs.supervisor"])
def test_an_interrupted_save_leaves_the_old_file_and_no_litter(victim, home, tmp_path):
    class Treacherous:
        shape, dtype = (40_000_000,), np.dtype(float)

        def __getitem__(self, index):
            if index[0].start == 5 * 2**20:
                if victim == "interrupt":
                    raise KeyboardInterrupt
                next(p for p in processes_in(home) if victim in p.cmdline()).kill()
            return np.zeros(index[0].stop - index[0].start)

    path = wb.save(tmp_path / "out" / "a.h5", {"x": 1})
    with pytest.raises(KeyboardInterrupt if victim == "interrupt" else wb.RunFailed):
        wb.save(path, {"x": Treacherous()})
    assert list(path.parent.iterdir()) == [path]
    assert wb.load(path) == {"x": 1}


def test_a_file_can_be_replaced_while_it_is_open_and_from_its_own_arrays(tmp_path):
    path = wb.save(tmp_path / "a.h5", {"x": np.arange(3)})
    old = wb.load(path)
    with h5py.File(path) as reader:
        wb.save(path, {**old, "y": 1})
        assert list(reader) == ["x"]
    assert wb.load(path)["x"][:].tolist() == [0, 1, 2]
    with pytest.raises(wb.InputError, match="has changed"):
        old["x"][0]
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(wb.InputError, match="not an HDF5 file, or is truncated"):
        wb.load(path)


@pytest.mark.parametrize(
    "value",
    [object(), np.array([1, "a"], object), np.ma.array([1]), 2**80, "a\0b"],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_saved_is_named(value, tmp_path):
    with pytest.raises(wb.InputError, match=r"arrays\['a'\]\['b'\]"):
        wb.save(tmp_path / "a.h5", {"a": {"b": value}})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("wrap", [lambda inner: {"inner": inner}, lambda inner: [inner]], ids=["dicts", "lists"])
def test_deep_nesting_is_saved_and_loaded_or_else_refused(wrap, tmp_path):
    nested = [1, "x"]
    for depth in range(2000):
        nested = wrap(nested)
        if depth == 240:
            assert wb.load(wb.save(tmp_path / "a.h5", {"x": nested})) == {"x": nested}
    with pytest.raises(wb.InputError, match="nested more than 250 deep"):
        wb.save(tmp_path / "a.h5", {"x": nested})
    with pytest.raises(wb.InputError, match="nested too deeply"):
        wb.submit(len, nested)
