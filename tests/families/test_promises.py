"""What every family that trains keeps to, the example of an outside one included."""

import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

import workbench as wb
from subjects import read_data, spec_of
from support import FOREVER, install_example, saved_epoch, until
from workbench.models.family import installed
from workbench.models.spec import settings_of
from workbench.units import MB
from workbench.widgets import Dashboard

pytestmark = pytest.mark.process

FAMILIES = ["embedding", "cells", "gnn", "dna", "autoencoder"]  # a reranker has no `epochs`, and tests of its own


@pytest.fixture(scope="module", autouse=True)
def with_the_example(tmp_path_factory):
    install_example("install", "--target", folder := tmp_path_factory.mktemp("example"))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])))
        installed.cache_clear()
        yield
    installed.cache_clear()


@pytest.fixture(scope="module", params=FAMILIES)
def trained(request, tmp_path_factory):
    """A run that was stopped and then killed on its way, and one that was left alone."""
    name = request.param
    data = read_data(name, tmp_path_factory.mktemp(name))
    run = wb.train(data, spec_of(name, FOREVER), threads=1)
    until(lambda: saved_epoch(run) or run.diagnosis)
    paused = SimpleNamespace(status=run.pause().status, lr=run.eval("settings['lr']"))
    stopped = SimpleNamespace(status=run.stop().status, epoch=saved_epoch(run), model=run.result())
    run.resume()
    until(lambda: saved_epoch(run) > stopped.epoch)
    psutil.Process(run.pid).kill()
    killed = SimpleNamespace(diagnosis=run.wait().diagnosis, epoch=saved_epoch(run))
    spec = spec_of(name, max(5, killed.epoch + 2))
    calm = wb.train(data, spec, threads=1).wait()
    run.resume(epochs=spec.epochs).wait()
    return SimpleNamespace(
        name=name, data=data, spec=spec, run=run, calm=calm, paused=paused, stopped=stopped, killed=killed
    )


def test_no_family_is_left_out():
    assert sorted(family.name for family in installed() if family.trainer) == sorted([*FAMILIES, "reranker"])


def test_it_trains_and_reports_each_epoch(trained):
    run, model = trained.calm, trained.calm.result()
    assert (run.status, run.family.name, model.family.name) == ("finished", trained.name, trained.name)
    assert run.history["epoch"].tolist() == list(range(1, trained.spec.epochs + 1))
    assert run.history["loss"].iloc[-1] < run.history["loss"].iloc[0]
    assert run.progress.work["done"] == run.progress.work["total"]
    assert (run.settings["seed"], run.data.path, model.data.path) == (0, trained.data.path, trained.data.path)
    assert np.isfinite(list(model.evaluate("train" if trained.name == "cells" else "valid").values())).all()


def test_it_can_be_paused_and_looked_at(trained):
    assert (trained.paused.status, trained.paused.lr) == ("paused", trained.calm.settings["lr"])


@pytest.mark.parametrize("name", ["gnn", "autoencoder"])
def test_a_network_keeps_the_rate_that_it_is_given_in_a_pause(name, tmp_path):
    run = wb.train(read_data(name, tmp_path), spec_of(name, FOREVER), threads=1).pause().resume(lr=0.0002)
    epoch = run.eval("epoch if 'epoch' in dir() else 0")
    until(lambda: len(run.history) > epoch + 2)

    assert run.eval("optimizer.param_groups[0]['lr']") == pytest.approx(0.0002, rel=0.01)
    assert run.settings["lr"] == 0.0002


def test_stopping_keeps_a_model(trained):
    assert (trained.stopped.status, trained.stopped.model.family.name) == ("stopped", trained.name)
    assert all((trained.stopped.model._files.folder / name).is_file() for name in trained.run.family._model_files)


def test_a_kill_is_diagnosed_and_loses_no_checkpoint(trained):
    assert trained.killed.diagnosis.cause == "killed"
    assert f"Epoch {trained.killed.epoch} is saved" in str(trained.killed.diagnosis)
    assert trained.killed.epoch > trained.stopped.epoch


def test_it_resumes_to_the_same_bits(trained):
    runs = trained.run, trained.calm
    pd.testing.assert_frame_equal(*(run.history.drop(columns="seconds") for run in runs), check_exact=True)
    folders = [run.result()._files.folder for run in runs]
    for name in trained.run.family._model_files:
        stored = [np.load(folder / name) for folder in folders]
        np.testing.assert_equal(*(dict(arrays) if name.endswith(".npz") else arrays for arrays in stored))


def test_it_exports_and_reopens(trained, tmp_path):
    model = trained.calm.result()
    reopened, vectors = wb.open_model(model.export(tmp_path / "model")), model.vectors()
    assert type(reopened) is type(model) and reopened.vectors().equals(vectors)
    table = pd.read_parquet(model.export(tmp_path / "vectors.parquet")).set_index(vectors.index.names)
    np.testing.assert_array_equal(table.loc[vectors.index, list(map(str, vectors))], vectors)
    pd.testing.assert_frame_equal(table.loc[vectors.index, list(model.metadata)], model.metadata)
    assert table.shape[1] == vectors.shape[1] + model.metadata.shape[1]
    reopened.set_labels("mine", {"n1": "checked"})
    assert wb.open_model(tmp_path / "model").metadata["mine"].dropna().tolist() == ["checked"]
    assert len(reopened.neighbors("n1", 3)) == 3


def test_it_answers_queries_by_vector_and_by_the_users_labels(trained, tmp_path, home):
    model = wb.open_model(trained.calm.result().export(tmp_path / "model"))
    vectors = model.vectors([f"n{number}" for number in range(120)])
    model.set_labels("third", {name: row % 3 for row, name in enumerate(vectors.index)})
    meaningful = vectors[vectors.any(axis=1)]  # a small network may give some rows only zeros
    found = model.neighbors(meaningful, 1, metadata=True)
    assert found["score"].tolist() == pytest.approx([1] * len(meaningful), abs=1e-5) and found["third"].notna().all()
    assert set(model.suspects("third").index.get_level_values("name")) == set(meaningful.index)
    assert set(model.classify(model, "third")["label"].dropna().index) == set(meaningful.index)
    assert set(meaningful.index[meaningful.duplicated()]) <= set(model.duplicates().index.get_level_values("name"))


def test_it_has_a_dashboard_a_report_and_a_map(trained, tmp_path):
    model = trained.calm.result()
    views = dashboard, whole = Dashboard(trained.calm), model.map()
    try:
        until(lambda: dashboard._map._plot.shown and whole._plot.shown)
        names = set(model.vectors().index.get_level_values("name"))
        until(lambda: set(whole._plot.shown.points["name"]) == names)  # the first picture of cells has no genes
        assert [view._problem.value for view in views] == ["", ""]
        assert dashboard._curves._charts.shown[0].title == "loss"
    finally:
        for view in views:
            view.close()
    assert "<img" in trained.calm.to_html(tmp_path / "report.html").read_text("utf-8")


def test_it_is_refused_where_its_checkpoints_would_not_fit_on_the_disk(trained, monkeypatch):
    need, runs = trained.calm._job.request()["params"]["disk"], wb.runs()
    assert need > MB
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=need - 1))
    with pytest.raises(wb.InputError, match=r"needs about .* of disk.*Nothing was started"):
        wb.train(trained.data, trained.spec, threads=1)
    assert wb.runs() == runs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "wide"), [("gnn", {"hidden": 200, "layers": 3}), ("dna", {"conv_filters": 100, "hidden_units": 200})]
)
def test_a_network_asks_for_no_more_disk_than_two_checkpoints_take(name, wide, tmp_path):
    run = wb.train(read_data(name, tmp_path), replace(spec_of(name, 2), **wide), threads=1)
    taken = 2 * sum(file.stat().st_size for file in run.result()._files.folder.glob("*.np?"))
    assert 0.9 * taken < run._job.request()["params"]["disk"] - MB <= taken


def test_it_refuses_bad_settings_by_name(trained):
    for name in settings_of(type(trained.spec)):
        with pytest.raises(wb.SpecError, match=rf"^{name}\b"):
            replace(trained.spec, **{name: object()})
    with pytest.raises(wb.SpecError, match=r"no setting 'epoch'.*Did you mean 'epochs'"):
        replace(trained.spec, epoch=1)
    with pytest.raises(wb.SpecError, match="seed cannot change"):
        trained.calm.resume(seed=1)
    with pytest.raises(wb.SpecError, match="lr=-1"):
        trained.calm.resume(lr=-1)
    with pytest.raises(wb.SpecError, match=r"needs about.*pass memory="):
        wb.train(trained.data, trained.spec, memory="20MB")
