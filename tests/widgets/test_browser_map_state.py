"""What a map shows in JupyterLab: its card, its menu, and Python's selection, also on a busy machine."""

import re

import pytest
from playwright.sync_api import expect

from lab import dots, lasso
from support import until

# Under 16 points a map stays a PCA, so these tests wait for no UMAP.
SHOPS = """
import numpy as np, pandas as pd, workbench as wb
rows = np.arange(12)
table = pd.DataFrame({
    "name": [f"shop {row}" for row in rows],
    "kind": ["bakery", "florist"] * 6,
    "revenue": 73447.31 + rows,
    "postcode": [f"0{4751 + row}" for row in rows],
    "rating": np.float32(0.1) + rows.astype("float32"),
    "account": 2**53 + 1 + rows,
    "review": "Good bread, and kind people. " * 5,
    **{str(year): "yes" for year in range(2020, 2025)},
})
model = wb.read_vectors(np.random.default_rng(0).normal(size=(12, 4)), metadata=table)
"""
LAYOUT = """root => [...root.querySelectorAll('*')].filter(element => element.checkVisibility()).map(element => {
    const style = getComputedStyle(element);
    const names = ['display', 'float', 'font-weight', 'font-size', 'line-height', 'text-align', 'white-space',
        'padding', 'border-width', 'border-radius', 'overflow', 'box-sizing', 'margin-top', 'margin-left', 'gap'];
    return names.map(name => `${element.localName}.${element.classList} ${name}: ${style.getPropertyValue(name)}`);
}).flat()"""
LOSE_WEBGL = "({canvas}) => canvas.getContext('webgl').getExtension('WEBGL_lose_context').loseContext()"


def hover_over(view, name):
    """Point at the ring that a search puts on it, and return the card."""
    view.get_by_placeholder("Search by name").fill(name)
    view.get_by_placeholder("Search by name").press("Enter")
    expect(view.locator(".summary b")).to_have_text("1 found")
    expect(view.locator(".plot")).to_have_attribute("aria-busy", "false")
    view.locator(".ring:not(.small, .hovered)").hover(force=True)
    expect(card := view.get_by_role("tooltip")).to_contain_text(name)
    return card


def test_the_card_is_compact_and_shows_values_as_they_are_and_the_menu_names_what_is_drawn(notebook):
    book = notebook(SHOPS + "view = model.map()\nview.to_html('shops.html')\nview")
    view = book.run(0)
    expect(view.locator(".caption")).to_contain_text("PCA of 12")
    expect(view.get_by_label("Projection").locator("option:checked")).to_have_text("PCA")

    card = hover_over(view, "shop 0")
    values = dict(zip(card.locator("dt").all_inner_texts(), card.locator("dd").all_inner_texts(), strict=True))
    exact = {"revenue": "73447.31", "postcode": "04751", "rating": "0.1", "account": "9007199254740993"}
    assert exact.items() <= values.items()
    assert list(values)[:3] == ["kind", "revenue", "postcode"]  # the table's order, though some names are numbers
    box, plot = card.bounding_box(), view.locator(".plot").bounding_box()
    assert box["height"] < 400 and box["width"] <= 320
    assert plot["y"] <= box["y"] and box["y"] + box["height"] <= plot["y"] + plot["height"]
    assert max(label.bounding_box()["width"] for label in card.locator("dt").all()) > 50
    in_notebook = set(view.locator(".wb-map").evaluate(LAYOUT))

    page = book.page.context.browser.new_page()
    page.goto(book.path.with_name("shops.html").as_uri())
    assert hover_over(page, "shop 0").bounding_box()["height"] == pytest.approx(box["height"], abs=35)
    on_page = set(page.locator(".wb-map").evaluate(LAYOUT))
    page.close()
    assert on_page - in_notebook == set()

    book.page.evaluate(f"workbenchPainter.then({LOSE_WEBGL})")
    expect(view.get_by_role("alert")).to_contain_text("The map cannot be drawn")
    view = book.run(0)
    expect(view.locator(".caption")).to_contain_text("PCA of 12")
    until(lambda: len(dots(view)))


def test_after_a_reload_a_map_and_a_comparison_show_pythons_selection(notebook):
    other = "wb.read_vectors(model.vectors() + np.random.default_rng(1).normal(size=(12, 4)))"
    book = notebook(
        SHOPS + "view = model.map()\nview",
        "model.map()",
        f"comparison = model.compare({other}, k=3)\ncomparison",
        "print(len(view.selection), len(comparison.selection))",
    )
    chosen, searched, compared = (book.run(index) for index in range(3))
    chosen.locator(".legend .label", has_text="florist").click()
    searched.get_by_placeholder("Search by name").fill("shop 1")
    expect(searched.locator(".summary b")).to_have_text("3 found")
    expect(compared.locator(".wb-map:visible")).to_have_count(2)
    compared.get_by_role("button", name="that moved most").click()
    expect(compared.locator(".summary b")).to_have_text(["1 selected"] * 2)
    lasso(compared, shift=True)
    expect(compared).to_contain_text("What moved most of the 12 selected")

    book.reload()
    expect(chosen.locator(".summary b")).to_have_text("6 selected")
    expect(chosen.locator(".apart")).to_contain_text("kind is florist")
    expect(searched.get_by_placeholder("Search by name")).to_have_value("shop 1")
    expect(searched.locator(".summary b")).to_have_text("3 found")
    expect(compared.locator(".summary b")).to_have_text(["12 selected"] * 2)
    expect(book.run(3)).to_contain_text("6 12")
    for view in (chosen, compared):
        view.get_by_role("button", name="Clear").last.click()
    expect(book.run(3)).to_contain_text("0 0")


REPORTING = """
import os, time, numpy as np, workbench as wb
def fit():
    for epoch in (1, 2, 3):
        while not os.path.exists(f"epoch-{epoch}"):
            time.sleep(0.1)
        os.remove(f"epoch-{epoch}")
        wb.report(loss=1 / epoch)
        names = [f"p{number}" for number in range(10 + epoch)][::-1]
        wb.report_vectors(np.random.default_rng(epoch).normal(size=(len(names), 4)), names=names)
run = wb.submit(fit)
"""


def test_with_the_cpu_throttled_a_map_draws_and_follows_its_run_when_displayed_again_and_after_a_reload(notebook):
    def next_epoch_is_drawn(epoch):
        book.path.with_name(f"epoch-{epoch}").touch()
        expect(view.locator(".caption")).to_contain_text(re.compile(f"PCA of {10 + epoch} .* epoch {epoch}"))
        until(lambda: len(dots(view)))

    book = notebook(REPORTING, "run")
    book.run(0)
    book.throttle(3)
    view = book.run(1)
    next_epoch_is_drawn(1)
    book.run(1)
    next_epoch_is_drawn(2)
    book.reload()
    expect(view.locator(".caption")).to_contain_text("epoch 2")
    next_epoch_is_drawn(3)
    expect(view.locator(".wb-still")).to_contain_text("finished")


def test_a_map_catches_up_with_frames_that_it_missed_and_keeps_its_selection_on_new_points(notebook):
    def next_epoch_is_published(epoch):
        book.path.with_name(f"epoch-{epoch}").touch()
        until(book.path.with_name(f"published-{epoch}").exists)

    watching = """
view = wb.widgets.EmbeddingMap(run)
plot, publish = view._plot, view._plot.publish
def publish_and_tell():
    plot.send_state = lambda names: None  # the page misses the new parts, as it does while it reloads
    publish()
    del plot.send_state
    plot.send_state("outline")
    open(f"published-{plot.shown and plot.shown.step}", "w").close()
plot.publish = publish_and_tell
view"""
    book = notebook(REPORTING + watching, "list(view.selection['name'])")
    view = book.run(0)
    next_epoch_is_published(1)
    view.get_by_placeholder("Search by name").fill("p3")
    view.locator(".on-map").click()
    expect(view).to_contain_text("Nearest to p3")
    expect(view.locator(".summary b")).to_have_text("1 selected")
    book.run(1)

    book.reload(meanwhile=lambda: next_epoch_is_published(2))
    expect(view.locator(".caption")).to_contain_text("epoch 2")
    expect(view.locator(".on-map td").first).to_have_text("p3")
    next_epoch_is_published(3)
    expect(view.locator(".caption")).to_contain_text("epoch 3")
    expect(view.locator(".on-map td").first).to_have_text("p3")
    expect(book.run(1)).to_contain_text("['p3']")
