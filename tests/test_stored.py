"""What each format version stored must open whole. The archives come from scripts/make_fixtures.py."""

import json
import shutil

import numpy as np
import pytest

import workbench as wb
from support import ROOT


@pytest.fixture(params=sorted((ROOT / "tests" / "stored").glob("format-*.zip")), ids=lambda path: path.stem)
def stored(request, home):
    shutil.unpack_archive(request.param, home.parent)
    return home.parent


def test_runs_exports_and_saves_open(stored):
    for name, vectors in json.loads((stored / "expected.json").read_text()).items():
        run = wb.attach(name)
        assert (run.status, run.history["epoch"].tolist()) == ("finished", [1, 2])
        assert run.result()._manifest == wb.open_model(stored / "exports" / name)._manifest
        np.testing.assert_allclose(wb.open_model(stored / "exports" / name).vectors(), vectors, atol=1e-4)
    assert wb.attach("sweep").leaderboard["status"].tolist() == ["finished"]
    assert wb.attach("function").history["loss"].tolist() == [0.5]
    saved = wb.load(stored / "save.h5")
    assert (saved["flags"][:].tolist(), saved["nested"]["text"], saved["nested"][3][3]) == ([True, False], "é", 3)


@pytest.mark.parametrize("name", ["embedding", "cells", "gnn", "cnn"])
def test_a_stored_run_resumes_on_its_stored_data(stored, name):
    assert wb.attach(name).resume(epochs=3).wait().history["epoch"].tolist() == [1, 2, 3]
