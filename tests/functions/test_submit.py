import ctypes
import functools
import json
import re
import threading
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.jobs import limits
from workbench.models.frames.folder import MapFolder
from workbench.units import MB


@pytest.mark.process
def test_a_loop_reports_and_resumes_from_its_own_checkpoint():
    def loop(epochs, *, scale):
        state = wb.checkpoint_dir() / "epoch"
        is_resumed = state.exists()
        for epoch in range(int(state.read_text()) + 1 if is_resumed else 1, epochs + 1):
            wb.report(epoch=epoch, epochs=epochs, loss=np.float32(scale / epoch))
            wb.report_vectors(np.eye(6) * epoch, list("aabbcc"))
            print("epoch", epoch)
            if epoch == 3 and not is_resumed:
                raise RuntimeError("flaky")
            state.write_text(str(epoch))
        return "done"

    run = wb.submit(loop, 4, scale=12).wait()
    assert "checkpoint_dir(), are kept" in run.diagnosis.message
    with pytest.raises(wb.SpecError, match="lr cannot change"):
        run.resume(lr=1)
    assert run.resume().result() == "done"
    assert run.history[["epoch", "loss"]].to_numpy().tolist() == [[1, 12], [2, 6], [3, 4], [4, 3]]
    assert "epoch 1" in run.log() and "epoch 4" in run.log()
    assert MapFolder(run.path / "map").newest()[1].facts["epoch"] == 4


@pytest.mark.process
def test_large_arrays_travel_as_files_and_come_back_lazily():
    def double(x):
        x *= 2
        return {"big": x, "small": x[0, :3].copy(), "frame": pd.DataFrame(x)}

    array = np.arange(5_000_000.0).reshape(-1, 1000).T
    run = wb.submit(double, array)
    result = run.result()
    assert (run.path / "inputs" / "content.pickle").stat().st_size < 10_000
    assert not isinstance(result["big"], np.ndarray) and isinstance(result["small"], np.ndarray)
    np.testing.assert_array_equal(result["big"][5:9, ::7], 2 * array[5:9, ::7])
    np.testing.assert_array_equal(result["frame"], 2 * array)


@pytest.mark.process
def test_what_cannot_be_sent_is_refused_at_once_by_name(home, tmp_path):
    lock, sampler = (
        threading.Lock(),
        SimpleNamespace(size=1, graph=SimpleNamespace(handle=ctypes.pointer(ctypes.c_int()))),
    )
    sampler.graph.owner = sampler
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for call, message in (
            (lambda: wb.submit(lambda data: 0, sampler), r"^data\.graph\.handle cannot.*inside the function"),
            (lambda: wb.submit(lambda files: 0, files={"train": file}), r"^files\['train'\] cannot.*path"),
            (lambda: wb.submit(lambda: lock), r"^lock \(used by <lambda>\) cannot"),
            (lambda: wb.submit(lambda library: 0, ctypes.CDLL(None)), r"^library cannot"),
            (lambda: wb.submit(lambda x: 0), "missing a required argument: 'x'"),
        ):
            with pytest.raises(wb.InputError, match=message):
                call()
    assert not list(home.glob("runs/*"))
    assert "the result[1] cannot be sent back" in wb.submit(lambda: (1, threading.Lock())).wait().diagnosis.message


@pytest.mark.process
def test_a_keyword_that_could_be_the_functions_or_the_runs_is_refused(home):
    def train(name="resnet18", *, threads=4):
        wb.report_vectors(np.eye(2), names={"a": 1, "b": 2}.keys())
        return name, threads

    with pytest.raises(wb.InputError, match=r"partial\(train, threads=1\)"):
        wb.submit(train, "vgg", name="mine", threads=1)
    with pytest.raises(wb.InputError, match="Both submit and train take name=") as refusal:
        wb.submit(train, name="resnet50")
    assert not wb.runs()
    remedy = eval(re.search(r"functools\S+ \S+\)", str(refusal.value))[0], {"functools": functools, "train": train})
    run = wb.submit(remedy, name="mine")
    assert (run.result(), run.name) == (("resnet50", 4), "mine")


def test_arguments_whose_pickling_would_exhaust_the_kernel_are_refused(home, monkeypatch):
    import torch

    from workbench.jobs import pickling

    class Swells:
        def __reduce__(self):
            return bytes, (b"x" * (40 * MB),)

    monkeypatch.setattr(limits, "memory", lambda: limits.Memory(1024 * MB, 124 * MB))  # 54 MB to spare
    for large in (
        torch.empty(50 * MB, dtype=torch.bfloat16),
        torch.empty(25 * MB)[:10],
        np.ma.masked_array(np.empty(12 * MB)),
        "é" * (30 * MB),
        [Swells() for _ in range(5)],
    ):
        with pytest.raises(wb.InputError, match=r"Sending data to a worker would take at least \d+ MB"):
            wb.submit(lambda size, data: 0, 3, {"x": large})
    assert not list(home.glob("runs/*"))
    pickling.pack(home / "fits", {"array": np.zeros(8 * MB), "numbers": [0.5] * 100_000})


@pytest.mark.process
def test_code_pickled_by_another_python_is_not_resumed():
    run = wb.submit(lambda: 1 / 0).wait()
    request = run.path / "attempts" / "0001" / "request.json"
    content = json.loads(request.read_text())
    content["params"]["python"] = "CPython 3.3"
    request.write_text(json.dumps(content))
    with pytest.raises(wb.WorkbenchError, match=r"pickled by CPython 3\.3"):
        run.resume()
    assert wb.attach(run.id).diagnosis.cause == "exception"


def test_reports_outside_a_worker_are_checked_and_otherwise_do_nothing():
    wb.report(loss=1.0)
    assert wb.checkpoint_dir().is_dir()
    with pytest.raises(wb.InputError, match="one number"):
        wb.report(loss=np.zeros(3))
    with pytest.raises(wb.InputError, match="3 vectors, and 2 values"):
        wb.report_vectors(np.eye(3), ["a", "b"])


def test_an_error_in_packing_is_not_blamed_on_the_home(home, tmp_path, monkeypatch):
    class Lazy:
        def __getstate__(self):
            return (tmp_path / "absent.csv").read_text()

    with pytest.raises(wb.InputError, match=r"argument 1 cannot be sent.*No such file.*absent\.csv") as refusal:
        wb.submit(print, Lazy())
    assert isinstance(refusal.value.__cause__, FileNotFoundError)
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    with pytest.raises(wb.InputError, match=r"working directory has been deleted.*os\.chdir"):
        wb.submit(print)
    assert not list(home.glob("runs/*"))
