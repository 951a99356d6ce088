"""The views' behaviour that needs no browser."""

import re
import time

import h5py
import numpy as np
import psutil
import pytest

import workbench as wb
from support import FOREVER, clustered_edges, until
from workbench.maps import geometry
from workbench.maps.folder import MapFolder
from workbench.widgets import Curves, EmbeddingMap, PartitionGrid

COLD_UMAP_SECONDS = 500


@pytest.fixture
def closing():
    views = []
    yield lambda view: views.append(view) or view
    for view in views:
        view.close()


def test_aligned_umap_frames_arrive_while_two_runs_train(closing):
    graph = wb.read_edges(clustered_edges(400, 8000))
    runs = [wb.train(graph, wb.Embedding(dim=16, epochs=FOREVER)) for _ in range(2)]
    view, frames = closing(EmbeddingMap(runs[0])), {}

    def collect():
        if view._showing and view._showing[0] == "umap":
            frames[view._showing[1]] = view._frame.values
        return len(frames) >= 3

    until(collect, COLD_UMAP_SECONDS)
    assert [run.status for run in runs] == ["running", "running"]
    assert "UMAP of 400 of 400 points" in view._caption.value
    before, after = list(frames.values())[-2:]
    np.testing.assert_allclose(geometry.align(after, before), after, atol=0.1)
    assert np.mean((after - before) ** 2) < 0.3


def test_a_crashed_projection_is_reported_and_does_not_touch_the_run(graph, closing):
    run = wb.train(graph, wb.Embedding(dim=8, epochs=FOREVER), threads=1)
    view = closing(EmbeddingMap(run))
    worker = until(lambda: view._source._job and view._source._job.standing().report.get("worker"))
    psutil.Process(worker["pid"]).kill()
    until(lambda: "The run is not affected" in view._caption.value)
    epoch = view._frame.facts["epoch"]
    until(lambda: view._frame.facts["epoch"] > epoch)
    assert run.status == "running"


def test_few_or_identical_points_are_mapped(closing):
    def show_all():
        for vectors in (*(np.eye(count, 3) for count in range(1, 6)), np.ones((50, 1)), np.full((50, 4), np.nan)):
            wb.report_vectors(vectors)

    run = wb.submit(show_all).wait()
    view, folder = closing(EmbeddingMap(run)), MapFolder(run.path / "map")
    until(lambda: not folder.unprojected())
    view.refresh()
    for position, count in enumerate([1, 2, 3, 4, 5, 50, 50]):
        view._slider.value = position * 10
        assert f"PCA of {count} of {count} points" in view._caption.value
        assert np.isfinite(view._plot.widget.points).all()
    assert view._problem.value == ""


def test_a_finished_model_maps_all_its_points(model, closing):
    view = closing(model.map("all"))
    assert view.figure().axes[0].get_title() == "UMAP of 120 of 120 points"
    view._plot.select(np.arange(120))
    places = view.selection.assign(cluster=lambda rows: rows["name"].str[1:].astype(int) % 4).groupby("cluster")[
        ["x", "y"]
    ]
    assert places.std().max(axis=None) < 0.5


def test_the_grid_shows_the_stored_buckets(graph, finished, closing):
    with h5py.File(graph._folder.edges_file("train")) as file:
        stored = np.histogram2d(file["head"][:], file["tail"][:], [0, 60, 120])[0].astype(int)
    for source in (graph, finished):
        view = closing(PartitionGrid(source))
        assert [
            int(count.replace(",", "")) for count in re.findall(r": ([\d,]+) edges", view._picture.value)
        ] == stored.ravel().tolist()
        assert view.figure().axes[0].images[0].get_array().tolist() == stored.tolist()


def test_a_flood_of_reports_becomes_a_few_thin_updates(closing):
    def flood():
        end = time.monotonic() + 3
        while time.monotonic() < end:
            wb.report(loss=end - time.monotonic())

    run, updates = wb.submit(flood), []
    view = closing(Curves(run))
    mark = until(lambda: view._charts.get("loss") and view._charts["loss"].figure.marks)[0]
    mark.observe(updates.append, "x")
    reports = len(run.wait().history)
    until(lambda: mark.x[-1] == reports)
    assert reports > 5000 and len(mark.x) <= 1200 and len(updates) < 40
    assert view.figure().axes[0].lines[0].get_xdata()[-1] == reports
