"""Each control of the map, in JupyterLab after Run All and on the exported page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from lab import dots, lasso
from support import HOSTILE, TOPICS, blobs, until

NAME = f"</script><!--{HOSTILE}"
CELLS = [
    "import os, time, numpy as np, workbench as wb\nmodel = wb.read_vectors('v.npy', metadata='labels.csv')\nmodel",
    "model.map().to_html('map.html')",
    "model.compare(wb.read_vectors(model.vectors().iloc[::2] + np.random.default_rng(0).normal(size=(400, 16))))",
    "while not os.path.exists('go'): time.sleep(0.1)",
]


@pytest.fixture
def book(lab, notebook):
    vectors, table = blobs(800)
    table.loc[0, "name"], table[NAME] = NAME, [NAME, "plain", None, "plain"] * 200
    np.save(lab[0] / "v.npy", vectors)
    table.to_csv(lab[0] / "labels.csv", index=False)
    (opened := notebook(*CELLS, "sorted(set(model.selection['topic']))")).run_all()
    return opened


def use_what_needs_no_kernel(view):
    search, summary, mouse = view.get_by_placeholder("Search by name"), view.locator(".summary b"), view.page.mouse
    expect(view.locator(".caption")).to_contain_text(re.compile(r"UMAP of 800 points. \d+% of a point's 15"))
    expect(view.get_by_label("Projection").locator("option:checked")).to_have_text("UMAP")
    expect(view.locator(".cluster-title")).to_have_count(4)
    assert sorted(view.locator(".cluster-title").all_inner_texts()) == TOPICS
    view.get_by_role("button", name="Titles").click()
    expect(view.locator(".cluster-title")).to_have_count(0)

    expect(view.locator(".legend .entry")).to_have_text([f"{topic}200" for topic in TOPICS])
    drawn = len(dots(view))
    for topic in TOPICS[1:]:
        view.get_by_role("button", name=f"Hide {topic}").click()
    until(lambda: 0 < len(dots(view)) < drawn / 2)
    lasso(view, shift=True)
    expect(summary).to_have_text("200 selected")
    view.get_by_role("button", name="Clear").click()
    expect(summary).to_have_count(0)
    mouse.move(*(spot := dots(view)[len(dots(view)) // 2]), steps=3)
    expect(view.get_by_role("tooltip")).to_contain_text(re.compile("topicbirds.*size0"))
    mouse.click(*spot)
    expect(summary).to_have_text("1 selected")
    view.locator(".legend .label", has_text="music").click()
    expect(summary).to_have_text("200 selected")
    expect(view.locator(".rows .on-map").first).to_contain_text("p1music")

    search.fill(" </SCRIPT> ")
    expect(summary).to_have_text("200 found")  # one has it in its name, and all of them in a column
    search.fill(NAME)
    search.press("Enter")
    expect(summary).to_have_text("1 found")
    expect(view.locator(".plot .name").first).to_have_text(NAME)
    search.fill("p7")
    expect(summary).to_have_text("111 found")
    search.press("Enter")
    expect(summary).to_have_text("1 found")
    search.fill("absent")
    expect(view).to_contain_text("None of the points has “absent”")
    search.fill("")

    for column in ("size", "trust"):
        view.get_by_label("Colour").select_option(column)
        expect(view.locator(".legend .scale")).to_be_visible()
    view.get_by_label("Colour").select_option(NAME)
    entries, still_hidden = [f"{NAME}200", "plain400", "missing200"], ["topic: rivers", "topic: tools"]
    expect(view.locator(".legend .entry")).to_have_text(entries + still_hidden)
    for name in still_hidden:
        view.locator(".legend .entry", has_text=name).get_by_role("button").first.click()
    expect(view.locator(".legend .entry")).to_have_text(entries)

    view.get_by_label("Projection").select_option("PCA")
    expect(view.locator(".caption")).to_contain_text("PCA of 800")
    expect(view.locator(".plot")).to_have_attribute("aria-busy", "false")
    before = dots(view).mean(axis=0)
    mouse.move(*before)
    mouse.down()
    mouse.move(before[0] + 80, before[1], steps=3)
    mouse.up()
    until(lambda: 60 < dots(view).mean(axis=0)[0] - before[0] < 100)
    view.get_by_role("button", name="Titles").click()
    mouse.move(*dots(view)[len(dots(view)) // 3])
    view.locator(".plot canvas").first.focus()
    for _ in range(2):
        mouse.wheel(0, -300)
    expect(view.locator(".cluster-title.finer").first).to_be_visible()
    view.get_by_role("button", name="Show all").click()
    expect(view.locator(".cluster-title.finer")).to_have_count(0)


@pytest.mark.browser
def test_each_control_works_under_a_blocked_kernel_and_on_the_page_and_python_adds_its_answers(book):
    view, compared = book.output(0), book.output(2)
    expect(compared.get_by_text("Only in v", exact=True)).to_be_visible()
    use_what_needs_no_kernel(view)
    assert book.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.status") == "busy"
    book.path.with_name("go").touch()
    book.wait_for_cells()

    view.get_by_label("Colour").select_option("topic")
    view.locator(".legend .label", has_text="rivers").click()
    expect(view.locator(".apart")).to_contain_text("topic is rivers: 100%, against 0%")
    expect(book.run(4)).to_contain_text("['rivers']")

    expect(compared.locator(".wb-map:visible")).to_have_count(2)
    compared.get_by_role("button", name="that moved most").click()
    expect(compared.locator(".summary b")).to_have_text(["20 selected"] * 2)
    compared.get_by_placeholder("Search by name").last.fill("</script>")
    expect(compared.locator(".summary b")).to_have_text(["1 selected", "1 found"])
    expect(compared).to_contain_text(f"{NAME} has an overlap of")
    expect(book.run(4)).to_contain_text("['birds']")

    page, requests = book.page.context.browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.route(re.compile("^http"), lambda route: route.abort())
    page.goto(address := book.path.with_name("map.html").as_uri())
    use_what_needs_no_kernel(page.locator("body"))
    assert [url for url in requests if not url.startswith("blob:")] == [address]
    assert not page.evaluate("window.hacked || document.images.length")
    page.close()


def test_a_replay_keeps_each_class_its_colour_in_the_notebook_and_in_the_report(notebook):
    book = notebook(
        "import numpy as np, workbench as wb\n"
        "def fit():\n"
        "    for classes in ('bc', 'abc', 'ac'):\n"
        "        wb.report(loss=1)\n"
        "        wb.report_vectors(np.eye(12), list(classes * 6)[:12])\n"
        "(run := wb.submit(fit).wait()).to_html('replay.html')\nrun"
    )
    shown, page = book.run(0), book.page.context.browser.new_page()
    page.goto(book.path.with_name("replay.html").as_uri())
    for view in (shown, page.locator("body")):
        expect(view.locator(".legend .label")).to_have_text(["a", "c"])
        color = view.get_by_role("button", name="Hide c").get_attribute("style")
        view.get_by_label("Replay").press("Home")
        expect(view.locator(".legend .label")).to_have_text(["b", "c"])
        assert view.get_by_role("button", name="Hide c").get_attribute("style") == color
        for key, epoch in (("ArrowRight", "epoch 2"), ("ArrowLeft", "epoch 1")):
            view.get_by_label("Replay").press(key)
            expect(view.locator(".caption")).to_contain_text(epoch)
        view.get_by_role("button", name="Play").press("Enter")
        expect(view.locator(".caption")).to_contain_text("epoch 3")
    page.close()
