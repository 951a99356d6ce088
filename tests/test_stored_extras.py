"""The optional kinds of stored run open, read and resume. The archives come from scripts/make_extra_fixtures.py."""

import json
import shutil

import numpy as np
import pytest

import workbench as wb
from support import ROOT
from workbench_widgets.runs.user_code import outputs_of

EMBEDDINGS = ["undirected", "deepwalk", "held out", "batches"]


@pytest.fixture(params=sorted((ROOT / "tests" / "stored").glob("extras-*.zip")), ids=lambda path: path.stem)
def expected(request, home):
    shutil.unpack_archive(request.param, home.parent)
    return json.loads((home.parent / "expected.json").read_text())


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_an_embedding_opens_with_its_vectors_and_its_validation_edges_and_resumes(name, expected, home):
    run = wb.attach(name)
    for model in (run.result(), wb.open_model(home.parent / "exports" / name)):
        np.testing.assert_array_equal(model.vectors(), expected["vectors"][name])
        if name in expected["valid"]:
            assert model.evaluate("valid") == pytest.approx(expected["valid"][name], abs=1e-3)
    assert run.resume(epochs=3).wait().history["epoch"].tolist() == [1, 2, 3]
    if name in expected["valid"]:
        assert run.result().evaluate("valid")["count"] == expected["valid"][name]["count"]


def test_graphs_keep_their_kind(expected):
    assert not wb.attach("undirected").data.directed
    assert wb.attach("batches").data.batch == "batch"


@pytest.mark.spine
@pytest.mark.process
def test_outside_vectors_open_with_their_metadata_and_their_map(expected, home, closing):
    for folder in (home / "vectors" / expected["outside"]["folder"], home.parent / "exports" / "outside"):
        model = wb.open_model(folder)
        np.testing.assert_array_equal(model.vectors(), expected["outside"]["vectors"])
    points = closing(model.map(color="group"))._final().points.set_index("name")
    assert points.loc["p59", ["group", "size"]].tolist() == ["c", 59]


@pytest.mark.spine
@pytest.mark.process
def test_a_failed_cell_gives_its_variables_and_displays_and_resumes(same_python):
    run = wb.attach("failed cell")
    variables = run.variables()
    assert (variables["losses"], variables["table"]["n"].tolist()) == ([0.9, 0.4], [0, 1, 2])
    table, figure = (output.read()["data"] for output in outputs_of(run))
    assert "<table" in table["text/html"] and "image/png" in figure
    assert run.resume().result() == {"total": 1770}


@pytest.mark.spine
@pytest.mark.process
def test_a_script_resumes_with_its_text_and_its_arguments(same_python):
    run = wb.attach("script")
    assert (run.status, run.history["loss"].tolist()) == ("failed", [0.5, 0.25])
    assert "--lr" in run.settings["argv"] and "sys.exit(3)" in run.origin["source"]
    assert run.resume().wait().status == "finished"


@pytest.mark.spine
@pytest.mark.process
def test_a_functions_sweep_is_ranked_and_its_failed_trial_resumes(same_python):
    sweep = wb.attach("function sweep")
    assert sweep.leaderboard["val_loss"].dropna().tolist() == [0.1, 0.2]
    assert sweep.result() == {"val_loss": 0.1, "lr": 0.2}
    (failed,) = (run for run in sweep.runs if run.status == "failed")
    assert failed.resume().result() == sweep.result() == {"val_loss": 0.05, "lr": 0.1}


def test_a_run_keeps_its_name_and_notes(expected):
    run = wb.attach("noted")
    assert run.notes == wb.runs().table().loc[run.id, "notes"] == "Zürich <b>data</b>,\nsecond line"
