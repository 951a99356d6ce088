"""The views' behaviour that needs no browser."""

import html
import re
import shutil
import threading
import time

import h5py
import numpy as np
import pandas as pd
import psutil
import pytest

import workbench as wb
from support import FOREVER, HOSTILE, ROOT, clustered_edges, until
from workbench.families.embedding.views.graph_view import graph_view
from workbench.maps.run_map import RunMap
from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame, MapFolder
from workbench.widgets import Curves, Dashboard, EmbeddingMap, Launcher, PartitionGrid, RunBrowser
from workbench_widgets.runs import summary

COLD_UMAP_SECONDS = 500


def caption_of(view):
    return f"{view._plot.shown.caption}. {view._plot.note}" if view._plot.shown else ""


@pytest.mark.process
def test_aligned_umap_frames_arrive_while_two_runs_train(closing):
    graph = wb.read_edges(clustered_edges(400, 8000))
    runs = [wb.train(graph, wb.Embedding(dim=16, epochs=FOREVER, seed=seed)) for seed in range(2)]
    view, frames = closing(EmbeddingMap(runs[0])), {}

    def collect():
        if (shown := view._plot.shown) and shown.caption.startswith("UMAP"):
            frames[shown.step] = shown.places
        return len(frames) >= 3

    until(collect, COLD_UMAP_SECONDS)
    assert [run.status for run in runs] == ["running", "running"]
    assert "UMAP of 400 points" in caption_of(view)
    before, after = list(frames.values())[-2:]
    np.testing.assert_allclose(geometry.align(after, before), after, atol=0.1)
    assert np.mean((after - before) ** 2) < 0.3


@pytest.mark.process
def test_a_crashed_projection_is_reported_and_does_not_touch_the_run(graph, closing):
    run = wb.train(graph, wb.Embedding(dim=8, epochs=FOREVER), threads=1)
    view = closing(EmbeddingMap(run))
    worker = until(lambda: (job := view._source._projection.job) and job.state().report.get("worker"))
    psutil.Process(worker["pid"]).kill()
    until(lambda: "The run is not affected" in caption_of(view))
    step = view._plot.shown.step
    until(lambda: view._plot.shown.step > step)
    assert run.status == "running"


@pytest.mark.process
def test_few_or_identical_points_are_mapped(closing):
    def show_all():
        for vectors in (*(np.eye(count, 3) for count in range(1, 6)), np.ones((50, 1)), np.full((50, 4), np.nan)):
            wb.report_vectors(vectors)

    run = wb.submit(show_all).wait()
    view, folder = closing(EmbeddingMap(run)), MapFolder(run.path / "map")
    until(lambda: not folder.unprojected())
    view.refresh()
    for shown, count in zip(view._plot.scene.tracks["UMAP"], [1, 2, 3, 4, 5, 50, 50], strict=True):
        assert shown.caption.startswith("PCA of 1 point" if count == 1 else f"PCA of {count} points")
        assert np.isfinite(shown.places).all()
    assert view._problem.value == ""


@pytest.mark.process
def test_a_finished_model_maps_all_its_points(model, closing):
    view = closing(model.map("all"))
    assert view.figure().axes[0].get_title() == "UMAP of 120 points"
    view._plot.select(np.arange(120))
    places = view.selection.assign(cluster=lambda rows: rows["name"].str[1:].astype(int) % 4).groupby("cluster")[
        ["x", "y"]
    ]
    assert places.std().max(axis=None) < 0.5


def test_the_grid_shows_the_stored_buckets(graph, finished, closing):
    with h5py.File(graph._folder.edges_file("train"), locking=False) as file:
        stored = np.histogram2d(file["head"][:], file["tail"][:], [0, 60, 120])[0].astype(int)
    for source in (graph, finished):
        view = closing(PartitionGrid(source))
        assert [
            int(count.replace(",", "")) for count in re.findall(r": ([\d,]+) edges", view._picture.value)
        ] == stored.ravel().tolist()
        assert view.figure().axes[0].images[0].get_array().tolist() == stored.tolist()


@pytest.mark.process
def test_a_flood_of_reports_becomes_a_few_thin_updates(closing):
    def flood():
        end = time.monotonic() + 3
        while time.monotonic() < end:
            wb.report(loss=end - time.monotonic())

    run, updates = wb.submit(flood), []
    view = closing(Curves(run))
    until(lambda: view._charts.shown)
    view._charts.observe(updates.append, "packed")
    reports = len(run.wait().history)
    until(lambda: view._charts.shown[0].lines[0].x[-1] == reports)
    assert reports > 5000 and len(view._charts.shown[0].lines[0].x) <= 1200 and len(updates) < 40
    assert view.figure().axes[0].lines[0].get_xdata()[-1] == reports


def test_a_finished_run_says_that_its_last_frame_is_coming(graph, closing, monkeypatch):
    finished = wb.train(graph, wb.Embedding(dim=16, epochs=6, seed=1)).wait()  # its own, since its frames are replaced
    monkeypatch.setattr(RunMap, "keep_projecting", lambda source: None)
    folder = MapFolder(finished.path / "map")
    folder.write("umap", 2, Frame((flat := folder.read("pca", 2)).values, {**flat.facts, "step": 2}))
    view = closing(EmbeddingMap(finished))
    assert re.search("UMAP.*epoch 2.*last frame is on its way", caption_of(view))
    last, kept = folder.steps("pca")[-1], finished.progress.best["epoch"]
    folder.write("umap", last, Frame((flat := folder.read("pca", last)).values, {**flat.facts, "step": last}))
    until(lambda: f"epoch {kept}" in caption_of(view) and "on its way" not in caption_of(view))


@pytest.mark.process
def test_a_run_that_is_stopped_within_an_epoch_shows_the_epochs_that_it_finished(closing):
    ring = np.arange(100_000)
    graph = wb.read_edges(np.stack([ring % 3000, ring * 7 % 2999], axis=1))
    run = wb.train(graph, wb.Embedding(dim=200, epochs=50, holdout=0), threads=1)
    until(lambda: (now := run.progress).last_row and now.work["epoch"] > now.last_row["epoch"])
    assert f"<b>{len(run.stop().history)} of 50</b>" in closing(Dashboard(run))._status.value


@pytest.mark.process
def test_the_resume_button_applies_the_remedy(closing):
    hog = wb.submit(lambda: len(b"x" * 400 * 2**20), memory="100MB").wait()
    view = closing(Dashboard(hog))
    view._resume.click()
    assert hog.result() == 400 * 2**20


@pytest.mark.process
def test_a_busy_view_holds_up_no_other(closing):
    def count():
        for _ in range(3000):
            wb.report(loss=1.0)
            time.sleep(0.1)

    slow, other = (closing(Dashboard(wb.submit(count))) for _ in range(2))
    is_busy, may_go_on = threading.Event(), threading.Event()
    slow._status.observe(lambda _: (is_busy.set(), may_go_on.wait(60)), "value")
    try:
        assert is_busy.wait(60)
        for _ in range(3):
            until(lambda shown=other._status.value: other._status.value != shown, timeout=20)
    finally:
        may_go_on.set()


def test_a_graph_that_was_stored_without_a_sentence_starts_with_its_sizes_and_its_first_row(closing, tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "stored" / "format-1.zip", tmp_path)
    graph = wb.Graph(tmp_path / "exports" / "embedding" / "graph")
    top = closing(graph_view(graph)).children[2].value
    assert re.match(f"<div[^>]*>[^<]*{graph.num_entities} entities.*head.*tail", top) and top.count("<tr>") == 2


def start(launcher):
    launcher._start.click()
    return launcher.run.stop()


@pytest.mark.process
def test_the_launcher_starts_on_the_file_as_it_is_now(closing, home, tmp_path):
    (file := tmp_path / "edges.csv").write_text("a,b\nb,c\n")
    view = closing(Launcher({"cells": wb.read_cells(pd.DataFrame(np.eye(9) + 1), cells_in="rows")}))
    assert start(view).settings["model"] == "dot" and "model=&#x27;dot&#x27;" in view._code.value
    view._data.value, view._file.path.value = "An edge list file", str(file)
    file.write_text("a,b\nb,c\nc,d\nd,e\n")
    assert start(view).data.num_entities == 5 and "5 entities" in view._estimate.value


TOWNS = ("Москва", "Тверь", "Казань")


def run_code_of(launcher):
    exec(html.unescape(re.search("<pre.*?>(.*)</pre>", launcher._code.value, re.DOTALL)[1]), variables := {})
    return variables["run"].stop()


def choose(launcher, python):
    offers = (offer.children for offer in launcher._file.question.children[1:])
    next(button for button, meaning in offers if html.escape(python) in meaning.value).click()


@pytest.mark.process
def test_the_launcher_takes_an_answer_for_one_file_and_gives_its_python(closing, graph, tmp_path, recwarn):
    (file := tmp_path / "towns.csv").write_bytes("{0},{1}\n{1},{2}\n{2},{0}\n".format(*TOWNS).encode("cp1251"))
    view = closing(Launcher({"graph": graph}))
    view._data.value, view._file.path.value = "An edge list file", str(file)
    asked = view._file.question.children
    assert 2 <= len(asked) <= 5 and view._reading.value == ""
    view._fields["dim"].value, view._file.options.value = "8", "directed=False"
    assert view._file.question.children == asked, "a click that leaves a field must still find its button"
    choose(view, 'encoding="cp1251"')
    assert view._file.options.value == 'directed=False, encoding="cp1251"' and not view._file.question.children
    assert "Москва" in view._reading.value and "3 entities" in view._estimate.value
    view._name.value = "Ann's towns"
    by_code = run_code_of(view)
    assert by_code.data.path == start(view).data.path and not view.run.data.directed
    assert by_code.name == view.run.name == "Ann's towns"
    assert not [warning for warning in recwarn if warning.category is UserWarning]
    view._file.path.value = str(tmp_path / "other.csv")
    assert view._file.options.value == view._reading.value == "" and "other.csv" in view._problem.value


def test_the_launcher_starts_nothing_while_a_question_is_open(closing, graph, tmp_path):
    (file := tmp_path / "wide.csv").write_text("".join(f"{HOSTILE[:10]}{n},b{n},c{n},d{n},e{n}\n" for n in range(9)))
    view = closing(Launcher({"graph": graph}))
    view._data.value, view._file.path.value = "An edge list file", str(file)
    view._start.click()
    assert view.run is None and "Choose how" in view._title.value and view._reading.value == view._code.value == ""
    problem, *offers = view._file.question.children
    assert "&lt;img" in problem.value and 1 <= len(offers) <= 4
    for shown in (problem, *(offer.children[1] for offer in offers)):
        assert "<img" not in shown.value


def test_the_launcher_takes_an_answer_about_a_side_table(closing, graph, tmp_path):
    (edges := tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\n")
    (nodes := tmp_path / "nodes.csv").write_bytes("id,town\na,{}\nb,{}\nc,{}\n".format(*TOWNS).encode("cp1251"))
    view = closing(Launcher({"graph": graph}))
    view._data.value, view._file.path.value = "An edge list file", str(edges)
    view._file.options.value = f"nodes={str(nodes)!r}"
    choose(view, 'encoding="cp1251"')
    assert view._file.options.value == f'nodes=wb.table("{nodes}", encoding="cp1251")'
    assert "3 entities" in view._estimate.value and "wb.table(" in view._code.value


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        *((text, "plain values") for text in ("header", "header=", "nodes=open('x')", "**{}", "a=1)(b=2", "a=1) #")),
        ("heder=True", "Did you mean 'header'"),
        ("header='yes'", "True or False"),
    ],
)
def test_the_launcher_explains_options_that_it_cannot_use(closing, graph, typed, message):
    view = closing(Launcher({"graph": graph}))
    view._file.options.value, view._file.path.value, view._data.value = typed, "edges.csv", "An edge list file"
    assert message in html.unescape(view._problem.value) and view._code.value == ""


@pytest.mark.process
@pytest.mark.parametrize("label", ["my graph", "class"])
def test_the_launchers_python_runs_whatever_a_graph_is_called(graph, closing, label):
    assert run_code_of(closing(Launcher({label: graph}))).data.path == graph.path


@pytest.mark.process
def test_the_run_browser_explains_sweeps_keeps_ticks_and_compares_data(graph, closing, home, monkeypatch):
    monkeypatch.setattr("workbench_widgets.runs.run_list.PAGE_SIZE", 2)
    other, spec = wb.read_edges(clustered_edges(60), valid=0.05), wb.Embedding(dim=8, epochs=1, seed=0)
    runs, view = [wb.train(data, spec).stop() for data in (graph, other)], closing(RunBrowser())
    for run in runs:
        view._rows[run.id].tick.value = True
    assert re.search("data.*60 entities.*120 entities", view._differences.value)
    sweep = wb.sweep(other, spec, {"lr": [0.1, 0.2]}, name="search").wait()
    view._show_more_button.click()
    assert all(view._rows[run.id].tick.value for run in runs)
    assert view._rows[sweep.id].cells["valid_mrr"].startswith("0.")
    assert not any(trial.id in view._rows for trial in sweep.runs)
    view._rows[sweep.id]._buttons["Trials"].click()
    assert all("in the sweep “search”" in view._rows[trial.id]._line.value for trial in sweep.runs)
    view._rows[sweep.id]._buttons["Delete"].click()
    assert "its 2 trials too, with the best model" in view._rows[sweep.id]._delete_warning.value


def test_a_log_shows_the_last_state_of_a_redrawn_line_however_long_its_lines_are():
    long = "z" * 2_000_000  # an hour's work, if the cost grew with its square
    assert summary.log_box(f"\x1b[1m10%\r50%\r\x1b[1mdone\r\n{long}").endswith(f">done\r\n{long}</pre></div>")
