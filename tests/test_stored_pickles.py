"""Stored code and results open and resume. The archives come from scripts/make_pickle_fixtures.py."""

import json
import shutil

import numpy as np
import pytest

import workbench as wb
from support import ROOT
from workbench.jobs import pickling
from workbench.jobs.folder import PICKLE


@pytest.fixture(params=sorted((ROOT / "tests" / "stored").glob("pickles-*.zip")), ids=lambda path: path.stem)
def expected(request, home):
    shutil.unpack_archive(request.param, home.parent)
    return json.loads((home.parent / "expected.json").read_text())


@pytest.mark.spine
@pytest.mark.process
def test_a_failed_function_resumes_from_its_own_checkpoint(same_python):
    run = wb.attach("failed function")
    assert (run.diagnosis.cause, run.history["epoch"].tolist()) == ("exception", [1, 2])
    assert run.resume().result() == (3, (np.arange(300_000) % 7).sum())
    assert run.history["loss"].tolist() == [1, 1 / 2, 1 / 3, 1 / 4]


def test_a_lazy_result_opens(same_python):
    result = wb.attach("lazy result").result()
    assert not isinstance(result["large"], np.ndarray) and result["small"].tolist() == [0, 1, 2]
    np.testing.assert_array_equal(result["large"], np.arange(5_000_000) % 5)


@pytest.mark.spine
@pytest.mark.process
def test_cells_give_their_variables(same_python):
    assert wb.attach("cell").result()["squares"].tolist() == [n**2 for n in range(30)]
    assert wb.attach("failed cell").resume().result()["cubes"].tolist() == [n**3 for n in range(30)]


@pytest.mark.spine
@pytest.mark.process
@pytest.mark.parametrize("name", ["handles", "failed handles"])
def test_a_graph_and_a_model_among_arguments_and_results_follow_their_home(same_python, expected, name):
    result = wb.attach(name).resume().result()
    assert result["edges"] == len(result["graph"].edges()) == expected["edges"]
    assert result["spec"] == wb.Embedding(dim=4)
    for vectors in (result["vectors"], result["model"].vectors()):
        np.testing.assert_array_equal(vectors, expected["embedding"])


def test_a_network_of_the_users_own_opens_and_resumes(same_python, expected):
    run = wb.attach("own network")
    np.testing.assert_allclose(run.result().vectors(), expected["own network"], atol=1e-4)
    assert run.resume(epochs=3).wait().history["epoch"].tolist() == [1, 2, 3]


def test_a_stopped_run_gives_its_model_and_goes_on(expected):
    run, total = wb.attach("stopped"), expected["stopped after"] + 2
    assert run.status == "stopped"
    np.testing.assert_array_equal(run.result().vectors(), expected["stopped"])
    assert run.resume(epochs=total).wait().history["epoch"].tolist() == list(range(1, total + 1))


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests" / "stored").glob("pickled-names-*.txt")), ids=lambda path: path.stem
)
def test_every_name_that_a_release_could_pickle_is_found(path, tmp_path):
    for module, name in map(str.split, path.read_text().splitlines()):
        reference = b"\x80\x04" + b"".join(b"V%b\n" % part.encode() for part in (module, name)) + b"\x93."
        (folder := tmp_path / f"{module}.{name}").mkdir()
        (folder / PICKLE).write_bytes(reference)
        found = pickling.unpack(folder, mapped=False)
        assert found.__qualname__ == ("ModelRun" if name in ("TrainingRun", "NetworkRun") else name)


@pytest.mark.parametrize("module", ["model", "run", "training", "graphs.sources", "cells", "registry", "jobs.errands"])
def test_a_submodule_that_the_release_pickled_beside_a_function_does_no_harm(module, tmp_path):
    importing = f"ccloudpickle.cloudpickle\nsubimport\n(Vworkbench.{module}\ntR."
    (tmp_path / PICKLE).write_bytes(b"\x80\x04" + importing.encode())
    assert pickling.unpack(tmp_path, mapped=False).__name__.startswith("workbench")
