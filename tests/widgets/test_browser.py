"""Every view, as a person meets it."""

import re

from playwright.sync_api import expect

from lab import GRAPH, dots, lasso
from support import FOREVER, HOSTILE, clustered_edges, until

ENDLESS = GRAPH + f"run = wb.train(graph, wb.Embedding(dim=16, epochs={FOREVER}), name='endless', threads=1)\nrun"
EVERYWHERE = f"""
import workbench as wb
x = {HOSTILE!r}
edges = [[x if cell in ('n0', 'near') else cell for cell in row] for row in {clustered_edges(40, 400)!r}]
graph = wb.read_edges([(x, x, 'n4'), *edges], nodes=[(x, x), ('n1', '$a$ and $b$')])
run = wb.train(graph, wb.Embedding(dim=8, epochs=3), name=x)
model = run.result()
"""


def expect_live(view):
    """The curves and the map both advance."""
    for part, read in (
        (".wb-chart path.js-line", lambda it: it.get_attribute("d")),
        ("text=/(PCA|UMAP) of 120 points/", lambda it: it.inner_text()),
    ):
        first = read(view.locator(part).first)
        until(lambda part=part, read=read, first=first: read(view.locator(part).first) != first)
    until(lambda: len(dots(view)))


def test_the_dashboard_is_live_through_a_busy_cell_clicks_a_reload_and_a_restart(notebook):
    book = notebook(
        ENDLESS,
        "import pathlib\nwhile not pathlib.Path('go').exists(): time.sleep(0.1)",
        "import workbench as wb\nwb.attach('endless')",
    )
    view = book.run(0)
    view.get_by_label("Projection").select_option("PCA")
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
    expect(view.get_by_text("fused", exact=True)).to_be_visible()
    view.get_by_text("Overview").click()

    book.reload()
    expect_live(view)
    book.restart_kernel()
    expect(view.locator(".wb-still")).to_be_visible()
    expect(view.locator(".wb-still")).to_contain_text(re.compile(r'import workbench as wb; wb\.attach\("[\w-]+"\)'))
    expect(view.get_by_role("button", name="Stop")).to_be_hidden()
    expect(view.locator(".jupyter-widgets-disconnected:visible")).to_have_count(0)
    expect_live(book.run(2))


def test_a_crash_is_shown_with_its_log(notebook):
    view = notebook(
        f"import ctypes, workbench as wb\n"
        f"wb.submit(lambda: (print({HOSTILE!r}), wb.report(**{{{HOSTILE!r}: 1}}), ctypes.string_at(0)))"
    ).run(0)
    expect(view.get_by_role("alert")).to_contain_text(re.compile(r'SIGSEGV.*wb.attach\("[\w-]+"\).resume\(\)'))
    expect(view.get_by_text(f"{HOSTILE} by epoch")).to_be_visible()
    view.get_by_text("Log", exact=True).click()
    expect(view.locator(".scroll")).to_contain_text(HOSTILE)


def test_the_map_searches_hovers_clicks_and_lassoes(notebook):
    book = notebook(
        EVERYWHERE + "view = wb.widgets.EmbeddingMap(run)\nview",
        "print(len(view.selection), x in set(view.selection['name']))",
    )
    view, mouse = book.run(0), book.page.mouse
    view.get_by_label("Projection").select_option("PCA")
    expect(view).to_contain_text("PCA of 40 points, epoch 3")
    expect(view.locator(".legend .label")).to_have_text(["$a$ and $b$", HOSTILE, "missing"])
    view.get_by_label("Replay").press("Home")
    expect(view).to_contain_text("epoch 1")

    book.page.wait_for_timeout(1500)
    spot = dots(view)[len(dots(view)) // 2]
    mouse.move(*spot, steps=5)
    mouse.click(*spot)
    expect(view).to_contain_text(re.compile("Nearest to .* among all entities, in the full space"))
    view.get_by_placeholder("Search by name").fill("IMG src")
    view.get_by_placeholder("Search by name").press("Enter")
    expect(view).to_contain_text(f"Nearest to {HOSTILE}")

    view.get_by_role("button", name="Lasso").click()
    lasso(view)
    expect(view).to_contain_text("40 selected")
    expect(book.run(1)).to_contain_text("40 True")


def test_graph_explorer_and_saved_picture_show_names_as_text(notebook):
    book = notebook(EVERYWHERE + "graph", "model", "run", "print(run.to_html('report.html'))")
    graph = book.run(0)
    expect(graph.locator(".title")).to_contain_text("directed edges of 2 relations")
    expect(graph.locator(".wb .first-rows tr").nth(1).locator("td")).to_have_text([HOSTILE, HOSTILE, "n4"])
    expect(graph.locator(".wb .first-rows tr")).to_have_count(6)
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
    explorer.get_by_label("Hide known links").check()
    expect(explorer.locator(".wb .links table")).not_to_contain_text("✓ known")
    expect(explorer.locator(".wb .paths")).to_contain_text(HOSTILE)
    expect(explorer.locator(".wb").first).to_contain_text("no validation or test edges")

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
    report.get_by_placeholder("Search by name").fill("<img")
    expect(report.locator(".rows")).to_contain_text(HOSTILE)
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
    expect(done).to_contain_text(re.compile(f"{re.escape(HOSTILE)}.*finished"))
    expect(view.locator(".run-titles button").nth(3)).to_have_text("valid_mrr")
    expect(done.locator(".run-cells > div > span").nth(3)).to_have_text(re.compile(r"^0\.\d+$"))
    for line in (going, done):
        line.get_by_role("checkbox").check()
    expect(view.locator("tr", has_text="dim")).to_have_text("dim128")
    expect(view.locator(".wb-chart").first.locator("path.js-line")).to_have_count(2)
    for action, status in (("Stop", "stopped"), ("Resume", "running")):
        going.get_by_role("button", name=action).click()
        expect(going.locator(".badge")).to_have_text(status)
    done.get_by_role("button", name="Open").click()
    expect(view.get_by_text("Overview")).to_be_in_viewport()
    done.get_by_role("button", name="Close").click()
    expect(view.get_by_text("Overview")).to_have_count(0)
    for action in ("Delete", "Keep", "Delete", "Delete for good"):
        expect(view.locator(".run-row")).to_have_count(2)
        going.get_by_role("button", name=action, exact=True).click()
    expect(view.locator(".run-row")).to_have_count(1)


def test_typing_a_note_goes_on_while_a_new_run_appears(notebook):
    start = "[run.delete() for run in wb.runs()]\nwb.submit(print, name='older').wait()\nwb.runs()"
    book = notebook("import workbench as wb\n" + start)
    view = book.run(0)
    view.get_by_role("button", name="Open").click()
    book.page.evaluate("""jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute(
        {code: "import threading; threading.Timer(3, lambda: wb.submit(print, name='newer')).start()"}).done""")
    view.get_by_label("Notes").press_sequentially("before ")
    expect(view.locator(".run-row")).to_have_count(2)
    book.page.keyboard.type("after")
    book.page.keyboard.press("Tab")
    expect(view.locator(".run-row .notes")).to_have_text("before after")


def test_the_launcher_checks_estimates_starts_and_gives_the_python(notebook):
    book = notebook(GRAPH + "before = len(wb.runs())\nwb.widgets.Launcher({'graph': graph})", "len(wb.runs()) - before")
    view = book.run(0)
    for name, value, expected in (
        ("dim", "7", "must be even"),
        ("dim", "8", "about 3"),
        ("epochs", "2", "wb.Embedding(model='complex', dim=8, epochs=2)"),
    ):
        view.get_by_label(name, exact=True).fill(value)
        view.get_by_label(name, exact=True).press("Enter")
        expect(view).to_contain_text(expected)
    view.get_by_role("button", name="Start").dblclick()
    expect(view.locator(".badge")).to_have_text("finished")
    expect(book.run(1)).to_have_text(re.compile(r"\b1$"))

    view.get_by_label("dim", exact=True).fill("9")
    view.get_by_label("dim", exact=True).press("Enter")
    expect(view).to_contain_text("must be even")
    view.get_by_label("dim", exact=True).fill("10")
    view.get_by_role("button", name="Start").click(delay=400, force=True)
    expect(book.run(1)).to_have_text(re.compile(r"\b2$"))

    rows = (f"{n % 7}\t{n % 11}\t{1 + n % 5}\t{978_300_000 + 997 * n}\n" for n in range(60))
    book.path.with_name("ratings.dat").write_text("".join(rows))
    view.get_by_label("data", exact=True).select_option("An edge list file")
    view.get_by_label("file", exact=True).fill("ratings.dat")
    view.get_by_label("file", exact=True).press("Enter")
    expect(view.get_by_role("alert").filter(has_not_text="Still improving")).to_contain_text(
        "ratings.dat has 4 columns"
    )
    expect(view).to_contain_text("Choose how the file is to be read")
    view.get_by_label("dim", exact=True).fill("12")
    offer = view.locator(".offer", has_text='columns=["head", "tail", "weight", None], types=').first
    offer.get_by_role("button").click(delay=400)
    code = view.locator(".wb pre.code", has_text="import workbench")  # the form's hidden picture has a copy
    expect(code).to_contain_text(re.compile(r"'ratings.dat', columns=.*types=.*dim=12", re.DOTALL))
    expect(view).to_contain_text(re.compile(r"7 [\w ]+ → 11 [\w ]+, weighted"))
    expect(view.get_by_role("alert").filter(has_not_text="Still improving")).to_have_count(0)


EVERY_KIND = """
import numpy as np, pandas as pd
nodes = pd.DataFrame({"name": [f"n{n}" for n in range(120)], "label": [f"class {n % 49}" for n in range(120)]})
labelled = wb.read_edges("clusters.csv", nodes=nodes, features=np.eye(120))
with open("s.fa", "w") as file:
    file.writelines(f">n{n}\\n{''.join(np.random.choice(list('ACGT'), 21))}\\n" for n in range(120))
dna = wb.read_sequences("s.fa", targets=nodes.assign(label=nodes.index % 2))
gnn, cnn = wb.train(labelled, wb.GNN(epochs=2), threads=1), wb.train(dna, wb.SequenceCNN(epochs=1), threads=1)
sweep = wb.sweep(graph, wb.Embedding(dim=8, epochs=2), {"lr": [0.1, 1e30]}).wait()
run = sweep.best
model = run.result()
"""
VIEWS = ["graph", "dna", "run", "sweep", "model", "model.map()", "gnn.result()", "cnn.result()", "wb.runs()"]
VIEWS += [f"wb.widgets.{view}" for view in ("Curves([run, gnn])", "PartitionGrid(run)", "Launcher({'graph': graph})")]
VIEWS += ["import ipywidgets\nipywidgets.HBox([ipywidgets.Label('mine'), wb.widgets.Curves(run)])"]
BROKEN_WORDS = """table => [...table.querySelectorAll('td, th')].filter(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    const lines = new Set([...range.getClientRects()].map(box => Math.round(box.top / 8)));
    return !cell.innerText.trim().includes(' ') && lines.size > 1 && range.getBoundingClientRect().height > 26;
}).map(cell => cell.innerText)"""


def test_every_kind_of_view_leaves_a_picture_and_a_reload_does_not_lose_the_last(notebook):
    waiting = "wb.report(loss=2)\n    while not os.path.exists('finish'): time.sleep(0.1)\n    wb.report(loss=1)"
    book = notebook(GRAPH + EVERY_KIND, *VIEWS, f"import os\ndef slow():\n    {waiting}\nwb.submit(slow)")
    book.run_all()
    book.wait_for_cells()
    for name, text in (("sweep", "diverged"), ("gnn.result()", "class 48")):
        expect(table := book.output(1 + VIEWS.index(name)).locator(".wb table").first).to_contain_text(text)
        assert table.evaluate(BROKEN_WORDS) == []
    last = len(VIEWS) + 1
    until(lambda: "running" in (html := book.saved_html(last)) and "<img" in html)
    book.reload()
    expect(book.output(last).locator(".badge")).to_have_text("running")
    expect(book.page.locator(".wb-still:visible")).to_have_count(0)
    (book.path.parent / "finish").touch()
    until(lambda: "finished" in book.saved_html(last))

    book.reopen_without_a_kernel()
    for index in range(1, last + 1):
        expect(picture := book.output(index).locator("img").first).to_be_visible(timeout=20_000)
        assert picture.evaluate("image => image.naturalWidth") > 200
    expect(book.output(last)).to_contain_text("finished")
    assert not re.search("model not found|Loading widget", book.page.inner_text("body"))


UNEDITED = """%%worker
import pathlib, time
import numpy as np, matplotlib.pyplot as plt

weights, losses = np.ones((3, 4), "float32"), []
for epoch in range(1, 6):
    losses.append(1 / epoch)
    print(f"Epoch {epoch}/5 | train loss: {losses[-1]:.3f} | val_acc={1 - 0.5 / epoch:.2f}")
plt.plot(losses)
plt.show()
while not pathlib.Path("fail").exists():
    time.sleep(0.1)
np.save("weights.npy", wieghts)"""


def test_an_unedited_cell_has_curves_a_figure_and_then_its_variables(notebook):
    book = notebook("import workbench as wb", UNEDITED, "print(wb.attach('cell').variables()['weights'].sum())")
    book.run(0)
    view = book.start(1)
    expect(view.locator(".wb-chart path.js-line")).to_have_count(2)
    expect(view.locator(".facts")).to_contain_text("5 of 5")
    expect(view.locator("[data-mime-type='image/png'] img")).to_be_visible()
    expect(view.locator(".wb .outputs img")).to_have_count(0)  # the cell shows the figure, and once is enough
    expect(view.locator(".badge")).to_have_text("running")
    (book.path.parent / "fail").touch()
    expect(view.locator(".wb .post-mortem")).to_contain_text("shape (3, 4), float32, finite")
    expect(book.run(2)).to_contain_text("12.0")


BEFORE_TRAINING = """import time, torch, workbench as wb
torch.manual_seed(0)
X, model = torch.randn(64, 3), torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.3)"""
ENDLESS_TRAINING = """%%worker
for epoch in range(1, 100_000):
    optimizer.zero_grad()
    loss = (model(X) - X[:, :1]).square().mean()
    loss.backward()
    optimizer.step()
    if epoch > 50:
        print(f"epoch {epoch}, loss {loss:.4f}")
        time.sleep(0.2)"""


def test_a_training_cell_is_stopped_by_its_button_and_the_next_cell_has_the_model(notebook):
    book = notebook(BEFORE_TRAINING, ENDLESS_TRAINING, "print(f'{model.weight[0, 0]:.2f}', epoch > 50)")
    book.run(0)
    view = book.start(1)
    expect(view.locator(".wb-chart path.js-line")).to_have_count(1)
    view.get_by_role("button", name="Stop").click()
    expect(view.locator(".badge")).to_have_text("stopped")
    expect(view).to_contain_text("The variables are as the cell left them")
    expect(book.run(2)).to_contain_text("1.00 True")


def test_the_controls_of_dna_figures_draw_them_anew(notebook):
    book = notebook(
        """
import numpy as np, pandas as pd, workbench as wb
rng, names = np.random.default_rng(0), pd.Index([f"s{n}" for n in range(200)], name="name")
open("long.fa", "w").write("".join(f">{name}\\n{''.join(rng.choice(list('ACGT'), 200))}\\n" for name in names))
targets = pd.DataFrame(rng.integers(2, size=(200, 12)), names).add_prefix("type ")
model = wb.train(wb.read_sequences("long.fa", targets=targets), wb.SequenceCNN(conv_filters=2, epochs=1)).result()
model.curves()""",
        "model.mutagenesis_map('s0', window=(0, 40))",
    )
    curves = book.run(0).locator(".wb")
    before = curves.locator("img").get_attribute("src")
    curves.locator("select").select_option(index=1)
    expect(curves.locator("img")).not_to_have_attribute("src", before)
    changes = book.run(1).locator(".wb")
    before = changes.locator("img").get_attribute("src")
    changes.locator(".noUi-base").click()
    expect(changes.locator("img")).not_to_have_attribute("src", before)
    assert "<img" in book.saved_html(1)
