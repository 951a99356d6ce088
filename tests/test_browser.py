"""Every view, as a person meets it."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from conftest import end_jobs
from lab import running_lab
from support import FOREVER, HOSTILE, clustered_edges, until

GRAPH = "import time, workbench as wb\ngraph = wb.read_edges('clusters.csv', valid=0.05, partitions=3)\n"
ENDLESS = GRAPH + f"run = wb.train(graph, wb.Embedding(dim=16, epochs={FOREVER}), name='endless', threads=1)\nrun"
EVERYWHERE = f"""
import workbench as wb
x = {HOSTILE!r}
edges = [[x if cell in ('n0', 'near') else cell for cell in row] for row in {clustered_edges(40, 400)!r}]
graph = wb.read_edges([(x, x, 'n4'), *edges], nodes=[(x, x), ('n1', '$a$ and $b$')])
run = wb.train(graph, wb.Embedding(dim=8, epochs=3), name=x)
model = run.result()
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(folder := tmp_path_factory.mktemp("lab")) as open_notebook:
        (folder / "clusters.csv").write_text("\n".join(map(",".join, clustered_edges())))
        yield folder, open_notebook


@pytest.fixture
def notebook(lab):
    (folder, open_notebook), opened = lab, []
    yield lambda *cells: opened.append(open_notebook(cells)) or opened[-1]
    try:
        for book in opened:
            assert book.outside_requests == []
            assert not book.page.evaluate("window.hacked || document.querySelectorAll('img[src=x]').length")
            assert "could not be updated" not in book.page.inner_text("body")
            book.close()
    finally:
        end_jobs(folder)


def expect_live(view):
    """The curves and the map both advance."""
    for part, read in (
        (".bqplot path.line", lambda it: it.get_attribute("d")),
        ("text=/(PCA|UMAP) of 120 of 120/", lambda it: it.inner_text()),
    ):
        first = read(view.locator(part).first)
        until(lambda part=part, read=read, first=first: read(view.locator(part).first) != first)
    until(lambda: len(dots(view)))


def dots(view):
    """Page coordinates of the coloured pixels on a map."""
    canvas = view.locator(".plot canvas").first
    canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    box = canvas.bounding_box()
    pixels = np.asarray(Image.open(io.BytesIO(view.page.screenshot(clip=box))).convert("RGB"), int)
    pixels[:, :40] = 0  # the toolbar
    return np.argwhere(np.ptp(pixels, axis=2) > 60)[:, ::-1] + [box["x"], box["y"]]


def test_the_dashboard_is_live_through_a_busy_cell_clicks_a_reload_and_a_restart(notebook):
    book = notebook(
        ENDLESS,
        "import pathlib\nwhile not pathlib.Path('go').exists(): time.sleep(0.1)",
        "import workbench as wb\nwb.attach('endless')",
    )
    view = book.run(0)
    view.locator(".plot select, .wb select").first.select_option("PCA")
    book.start(1)
    expect_live(view)
    (book.path.parent / "go").touch()
    view.get_by_role("button", name="Stop").click()
    expect(view.locator(".badge")).to_have_text("stopped")
    view.get_by_role("button", name="Resume").click()
    expect(view.locator(".badge")).to_have_text("running")

    view.get_by_text("Partitions", exact=True).click()
    expect(view.locator("svg.grid rect.active")).to_be_visible()
    view.get_by_label("Colour by").select_option("loss")
    expect(view.locator("svg.grid")).to_contain_text(re.compile(r"edges, loss \d"))
    view.get_by_text("Settings", exact=True).click()
    expect(view.get_by_text("fused")).to_be_visible()
    view.get_by_text("Overview").click()

    book.reload()
    expect_live(view)
    book.restart_kernel()
    expect_live(book.run(2))


def test_a_crash_is_shown_with_its_log(notebook):
    view = notebook(
        f"import ctypes, workbench as wb\n"
        f"wb.submit(lambda: (print({HOSTILE!r}), wb.report(**{{{HOSTILE!r}: 1}}), ctypes.string_at(0)))"
    ).run(0)
    expect(view.get_by_role("alert")).to_contain_text(re.compile("SIGSEGV.*run.resume"))
    expect(view.get_by_text(f"{HOSTILE} by epoch")).to_be_visible()
    view.get_by_text("Log", exact=True).click()
    expect(view.locator(".scroll")).to_contain_text(HOSTILE)


def test_the_map_searches_hovers_clicks_and_lassoes(notebook):
    book = notebook(
        EVERYWHERE + "view = wb.widgets.EmbeddingMap(run)\nview",
        "print(len(view.selection), x in set(view.selection['name']))",
    )
    view, mouse = book.run(0), book.page.mouse
    view.locator("select").first.select_option("PCA")
    expect(view).to_contain_text("PCA of 40 of 40 points, epoch 3")
    expect(view.locator(".legend").first).to_contain_text(f"$a$ and $b${HOSTILE}")
    view.locator(".noUi-handle").press("Home")
    expect(view).to_contain_text("epoch 1")

    book.page.wait_for_timeout(1500)
    spot = dots(view)[len(dots(view)) // 2]
    mouse.move(*spot, steps=5)
    mouse.click(*spot)
    expect(view).to_contain_text(re.compile("Nearest to .* among all entities, in the full space"))
    view.get_by_placeholder("Search by name").fill("IMG src")
    view.get_by_placeholder("Search by name").press("Enter")
    expect(view).to_contain_text(f"Nearest to {HOSTILE}")

    view.locator(".plot button").nth(1).click()
    box = view.locator(".plot canvas").first.bounding_box()
    corners = [
        (box["x"] + across, box["y"] + down)
        for across, down in (
            (2, 2),
            (box["width"] - 2, 2),
            (box["width"] - 2, box["height"] - 2),
            (2, box["height"] - 2),
            (2, 2),
        )
    ]
    mouse.move(*corners[0])
    mouse.down()
    for corner in corners[1:]:
        for _ in range(2):
            mouse.move(*corner, steps=4)
            book.page.wait_for_timeout(60)
    mouse.up()
    expect(view).to_contain_text("40 selected")
    expect(book.run(1)).to_contain_text("40 True")


def test_graph_explorer_and_saved_picture_show_names_as_text(notebook):
    book = notebook(EVERYWHERE + "graph", "model", "run", "print(run.to_html('report.html'))")
    graph = book.run(0)
    expect(graph).to_contain_text(f"head: {HOSTILE}")
    graph.get_by_text("Distributions").click()
    expect(graph.locator(".bars").last).to_contain_text(HOSTILE)

    explorer = book.run(1)
    explorer.get_by_placeholder("Search by name").fill("<img")
    explorer.get_by_placeholder("Search by name").press("Enter")
    expect(explorer.locator("select").first).to_contain_text(HOSTILE)
    expect(explorer).to_contain_text("✓ known")
    explorer.locator("select").nth(1).select_option("as tail of")
    expect(explorer).to_contain_text("Likeliest heads")

    dashboard = book.run(2)
    expect(dashboard.locator(".title")).to_have_text(HOSTILE)
    expect(dashboard.locator(".wb-still img")).to_be_hidden()
    book.run(3)
    book.restart_kernel()
    book.reload()
    expect(dashboard.locator(".wb-still img")).to_be_visible()

    report = book.page.context.browser.new_page()
    report.route("**/*", lambda route: route.abort())
    report.set_content((book.path.parent / "report.html").read_text())
    expect(report.locator(".title")).to_have_text(HOSTILE)
    assert report.evaluate("[window.hacked, [...document.images].map(image => image.naturalWidth > 0)]") == [
        None,
        [True],
    ]
    report.close()


def test_the_run_browser_compares_and_manages_runs(notebook):
    starts = f"wb.train(graph, wb.Embedding(dim=8, epochs=3), name={HOSTILE!r}).wait()\n"
    starts += f"wb.train(graph, wb.Embedding(dim=12, epochs={FOREVER}), threads=1)\n"
    view = notebook(GRAPH + "[run.delete() for run in wb.runs()]\n" + starts + "wb.runs()").run(0)
    going, done = view.locator(".run-row").first, view.locator(".run-row").last
    expect(done).to_contain_text(re.compile(f"{re.escape(HOSTILE)}.*finished.*valid_mrr 0"))
    for line in (going, done):
        line.get_by_role("checkbox").check()
    expect(view.locator("tr", has_text="dim")).to_have_text("dim128")
    expect(view.locator(".bqplot").first.locator("path.line")).to_have_count(2)
    for action, status in (("Stop", "stopped"), ("Resume", "running")):
        going.get_by_role("button", name=action).click()
        expect(going.locator(".badge")).to_have_text(status)
    done.get_by_role("button", name="Open").click()
    expect(view.get_by_text("Overview")).to_be_visible()
    for action in ("Delete", "Keep", "Delete", "Delete for good"):
        expect(view.locator(".run-row")).to_have_count(2)
        going.get_by_role("button", name=action, exact=True).click()
    expect(view.locator(".run-row")).to_have_count(1)


def test_the_launcher_checks_estimates_starts_and_gives_the_python(notebook):
    view = notebook(GRAPH + "wb.widgets.Launcher({'graph': graph})").run(0)
    for name, value, expected in (
        ("dim", "7", "must be even"),
        ("dim", "8", "about 3"),
        ("epochs", "2", "wb.Embedding(model='complex', dim=8, epochs=2)"),
    ):
        view.get_by_label(name, exact=True).fill(value)
        view.get_by_label(name, exact=True).press("Enter")
        expect(view).to_contain_text(expected)
    view.get_by_role("button", name="Start").click()
    expect(view.locator(".badge")).to_have_text("finished")
