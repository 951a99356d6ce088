"""Controls while a cell awaits or blocks."""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from lab import GRAPH, dots, lasso, running_lab
from support import ROOT, clustered_edges, end_jobs, until

# While a cell awaits, no other can run. So a thread tells what Python sees. It imports nothing beside the cells.
PROBE = """
import json, os, pathlib, sys, threading, time
def probe():
    while True:
        time.sleep(0.1)
        try:
            view = sys.modules["workbench_widgets.runs.dashboard"]._dashboards[run]
            controls = {**view._map._plot.choices, "search": view._map._plot.request.get("search")}
            seen = {**controls, "tab": view._tabs.selected_index, "measure": view._tabs.children[1]._measure.label}
            seen |= {"selection": list(run.selection["name"]), "status": run.status, "pid": run.pid}
            pathlib.Path("seen.new").write_text(json.dumps({**seen, "epochs": len(run.history)}))
            os.replace("seen.new", "seen.json")
        except Exception:
            pass
threading.Thread(target=probe, daemon=True).start()
"""


@contextmanager
def slowed_to_a_crawl(pid):
    """So that a run of a few seconds lasts as long as a test needs. Its supervisor keeps waking it."""
    worker, is_done = psutil.Process(pid), threading.Event()

    def hold():
        while not is_done.wait(0.002):
            worker.suspend()

    (holder := threading.Thread(target=hold)).start()
    try:
        yield
    finally:
        is_done.set()
        holder.join()
        worker.resume()


def use_each_control_thrice(view, seen):
    def arrives(**values):
        until(lambda: values.items() <= seen().items(), timeout=30)

    search, slider = view.get_by_placeholder("Search by name"), view.get_by_label("Replay")
    for turn in range(3):
        view.get_by_label("Projection").select_option(track := ("PCA", "UMAP")[seen().get("track") == "PCA"])
        arrives(track=track)
        color = ("degree", "category")[seen().get("color") == "degree"]
        view.get_by_label("Colour", exact=True).select_option(color)
        arrives(color=color)
        if track == "PCA":  # UMAP may not have two frames yet
            for key, step in (("Home", 1), ("End", None), ("Home", 1)):
                slider.press(key)
                arrives(step=step)
        search.fill(text := ("tree", "fish", "ball")[turn])
        search.press("Enter")
        arrives(search=text)
        until(lambda text=text: (names := seen()["selection"]) and all(text in name for name in names), timeout=30)
    view.get_by_role("button", name="Lasso").click()
    search.fill("dog.n.01 ")
    search.press("Enter")
    arrives(selection=["dog.n.01"])
    expect(view.locator(".plot .name").first).to_have_text("dog.n.01")
    expect(view.locator(".ring.added")).to_have_count(1)
    for share in (0.5, 1, 0.55):
        before = seen()["selection"]
        lasso(view, share)
        until(lambda before=before: len(now := seen()["selection"]) > 100 and now != before, timeout=30)
    view.get_by_role("button", name="Pan").click()
    for spot in dots(view)[:: len(dots(view)) // 3 + 1]:
        before = seen()["selection"]
        view.page.mouse.move(*spot, steps=3)
        view.page.mouse.click(*spot)
        until(lambda before=before: len(now := seen()["selection"]) == 1 and now != before, timeout=30)
    for tab, title in ((5, "Log"), (6, "Settings"), (1, "Partitions")):
        view.get_by_text(title, exact=True).click()
        arrives(tab=tab)
    for measure in ("loss", "time", "edges"):
        view.get_by_label("Colour by").select_option(measure)
        arrives(measure=measure)
    view.get_by_text("Overview").click()
    arrives(tab=0)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["6.29.5", "7.3.0"])
def test_under_an_older_ipykernel_controls_act_when_the_cell_ends(version, tmp_path):
    """It has a lab of its own, so it comes before the tests that share one."""
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "older"]
    subprocess.run([*install, f"ipykernel=={version}", "nest-asyncio"], check=True)
    (tmp_path / "clusters.csv").write_text("\n".join(map(",".join, clustered_edges())))
    start = "run = wb.train(graph, wb.Embedding(dim=8, epochs=2)).wait()\nview = wb.widgets.PartitionGrid(run)\nview"
    waiting = "await wb.submit(lambda: [time.sleep(0.1) for _ in iter(lambda: os.path.exists('go'), True)] and None)"
    with running_lab(tmp_path, PYTHONPATH=str(tmp_path / "older")) as open_notebook:
        book = open_notebook(
            [f"import ipykernel, os\n{GRAPH}{start}", waiting, "ipykernel.__version__, view._measure.label"]
        )
        try:
            measure = book.run(0).get_by_label("Colour by")
            book.start(1)
            until(lambda: len(list(tmp_path.glob("home/runs/*"))) == 2)
            for label in ("loss", "validation MRR", "time"):
                measure.select_option(label)
            (tmp_path / "go").touch()
            book.wait_for_cells()
            expect(book.output(0).locator("svg.grid")).to_contain_text("edges, seconds")
            for label, word in (("loss", "loss"), ("validation MRR", "valid_mrr"), ("time", "seconds")):
                measure.select_option(label)
                expect(book.output(0).locator("svg.grid")).to_contain_text(f"edges, {word}")
            expect(book.run(2)).to_contain_text(f"('{version}', 'time')")
            book.close()
        finally:
            end_jobs(tmp_path)


def test_after_run_all_the_quick_starts_controls_work_during_training_and_after(notebook):
    book = notebook(ROOT / "notebooks" / "01-quick-start.ipynb")
    book.execute(PROBE)
    book.run_all()
    file, view = book.path.with_name("seen.json"), book.output(1)

    def seen():
        return json.loads(file.read_text())

    until(lambda: book.errors() or (file.exists() and seen()["epochs"] >= 2), timeout=180)
    assert not book.errors()
    with slowed_to_a_crawl(seen()["pid"]):
        use_each_control_thrice(view, seen)
        assert seen()["status"] == "running"
        assert book.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.status") == "busy"
    book.wait_for_cells()
    expect(view).to_contain_text(re.compile("PCA of 5,000 .* epoch 1\\."))
    use_each_control_thrice(view, seen)
    assert seen()["status"] == "finished"
