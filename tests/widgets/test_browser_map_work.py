"""Working on a map in JupyterLab and on its page: search, filters, lists, labels, and what Python selects and adds."""

import re

import pytest
from playwright.sync_api import expect

from lab import lasso
from support import HOSTILE, end_jobs, until

# Three groups of 40 in a row. s7 has a wrong kind, s8 and s9 have none, and s11 is a copy of s10.
SHOPS = f"""
import os, time, numpy as np, pandas as pd, workbench as wb
rows = np.arange(120)
vectors = 6 * np.eye(8)[rows // 40] + np.random.default_rng(0).normal(size=(120, 8)) / 2
vectors[11] = vectors[10]
table = pd.DataFrame({{
    "name": [f"s{{row}}" for row in rows],
    "kind": np.repeat(["bakery", "florist", {HOSTILE!r}], 40).astype(object),
    "review": [f"Visit number {{row}} was fine" for row in rows],
    "price": rows + 0.5,
    "opened": pd.date_range("2020-01-01 09:30", periods=120),
}})
table.loc[[7, 8, 9], "kind"] = ["florist", None, None]
table.loc[[3, 50], "review"] = ["Asked for a REFUND in Zürich", "Long ago. " * 60 + "A refund at the Straße"]
model = wb.read_vectors(vectors, metadata=table)
view = model.map()
view.to_html("work.html")
view"""
BLOCK = "open('held', 'w').close()\nwhile os.path.exists('held'): time.sleep(0.05)"


@pytest.fixture(scope="module")
def shared_book(lab):
    folder, open_notebook = lab
    book = open_notebook([SHOPS, BLOCK])
    expect(book.run(0).locator(".caption")).to_contain_text("UMAP")
    yield book
    book.close()
    end_jobs(folder)


@pytest.fixture
def book(shared_book):
    yield shared_book
    shared_book.path.with_name("held").unlink(missing_ok=True)
    for button in reversed(shared_book.output(0).get_by_role("button", name=re.compile("Remove the|Close the")).all()):
        button.click()
    python(shared_book, "setattr(view, 'selection', [])")
    expect(shared_book.output(0).locator(".summary b")).to_have_count(0)
    assert shared_book.outside_requests == []
    assert not shared_book.page.evaluate("window.hacked || document.querySelectorAll('img[src=x]').length")


def python(book, expression):
    """Return the repr of an expression, once the kernel has handled all that the page has sent."""
    reply = book.page.evaluate(
        """value => jupyterapp.shell.currentWidget.sessionContext.session.kernel
            .requestExecute({code: "", user_expressions: {value}}).done.then(reply => reply.content)""",
        expression,
    )["user_expressions"]["value"]
    assert reply["status"] == "ok", reply
    return reply["data"]["text/plain"]


def block(book):
    book.start(1)
    until(book.path.with_name("held").exists)


def free(book):
    book.path.with_name("held").unlink()
    book.wait_for_cells()


def type_end(view, label, text):
    view.get_by_label(label).fill(text)
    view.get_by_label(label).press("Enter")


def search_and_filter(view):
    """Leaves the florists of a price up to 49.5 selected."""
    search, count, menu = (
        view.get_by_placeholder("Search"),
        view.locator(".summary b"),
        view.get_by_label("Filter").first,
    )
    for text, names in (("refund", ["s3", "s50"]), ("zurich", ["s3"]), ("STRASSE", ["s50"]), ("ZÜRICH", ["s3"])):
        search.fill(text)
        expect(view.locator(".on-map td:first-child")).to_have_text(names)
    search.fill("")
    expect(count).to_have_count(0)

    expect(menu.locator("option", has_text="review")).to_have_count(0)
    menu.select_option("price")
    (histogram := view.get_by_label("Histogram of price")).hover()
    box, mouse = histogram.bounding_box(), view.page.mouse
    mouse.down()
    mouse.move(box["x"] - 5, box["y"] + 9, steps=3)
    expect(count).to_have_text("60 selected")  # before the drag has ended
    mouse.up()
    type_end(view, "price to", "49.5")
    expect(count).to_have_text("50 selected")

    menu.select_option("opened")
    type_end(view, "opened to", "2020-01-10")
    expect(count).to_have_text("10 selected")  # with all of that day
    view.get_by_role("button", name="Remove the filter on opened").click()
    expect(count).to_have_text("50 selected")

    search.fill("refund")
    expect(count).to_have_text("1 found")
    search.fill("strasse")
    expect(view).to_contain_text("None of the points that pass the filters has")
    lasso(view, shift=True)
    expect(count).to_have_text("50 selected")
    view.locator(".legend .label", has_text="bakery").click()
    expect(count).to_have_text("37 selected")

    menu.select_option("kind")
    view.get_by_role("checkbox", name="florist").check()
    expect(view).to_contain_text("No point passes the filters")
    view.get_by_role("button", name="Clear").click()
    expect(count).to_have_count(0)
    for kind in ("florist", "missing"):
        view.get_by_role("checkbox", name=kind).check()
    expect(count).to_have_text("43 selected")
    view.get_by_role("checkbox", name="missing").uncheck()
    type_end(view, "price to", "49.5")
    expect(count).to_have_text("11 selected")


@pytest.mark.browser
def test_search_and_filters_work_under_a_busy_kernel_reach_python_and_outlast_a_reload(book):
    view = book.output(0)
    block(book)
    search_and_filter(view)
    free(book)
    assert python(book, "sorted(view.selection['name']) == sorted(f's{n}' for n in [7, *range(40, 50)])") == "True"

    book.reload()
    expect(view.locator(".summary b")).to_have_text("11 selected")
    expect(view.get_by_label("price to")).to_have_value("49.5")
    view.get_by_role("checkbox", name="florist").uncheck()
    expect(view.locator(".summary b")).to_have_text("50 selected")


@pytest.mark.browser
def test_search_and_filters_work_on_the_page_which_makes_no_request(book):
    page, requests = book.page.context.browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.route(re.compile("^http"), lambda route: route.abort())
    page.goto(address := book.path.with_name("work.html").as_uri())
    search_and_filter(page.locator("body"))
    expect(page.get_by_label("Look for")).to_be_hidden()
    expect(page.get_by_role("button", name="Label", exact=True)).to_be_hidden()
    assert [url for url in requests if not url.startswith("blob:")] == [address]
    assert not page.evaluate("window.hacked || document.images.length")
    page.close()


@pytest.mark.browser
def test_lists_are_stepped_through_and_a_suggestion_is_accepted_in_one_click(book):
    view = book.output(0)
    listed, near = view.get_by_role("region", name="Review"), view.get_by_role("region", name="Neighbours")
    expect(view.get_by_label("Look for")).to_be_visible()
    view.get_by_label("Look for").focus()
    view.get_by_label("Look for").select_option(label="Duplicates")
    expect(listed.get_by_role("option")).to_have_text([re.compile("s10Visit number 10 .*2 copies")])
    expect(listed.get_by_role("listbox")).to_be_focused()
    listed.get_by_role("button", name="Next").click()
    expect(view.locator(".summary b")).to_have_text("2 selected")
    assert python(book, "sorted(view.selection['name'])") == "['s10', 's11']"

    view.get_by_label("Look for").select_option(label="Wrong labels in kind")
    expect(listed.get_by_role("option")).to_have_text([re.compile("s7Visit number 7 .*florist→ bakery")])
    expect(view.locator("path.listed")).to_have_attribute("d", re.compile("^M[^M]*$"))
    listed.get_by_role("option").click()
    expect(near).to_contain_text("Nearest to s7")
    expect(near.get_by_role("option").first).to_contain_text(re.compile(r"Visit number \d+ was fine.*0\.9"))
    near.get_by_role("listbox").press("End")
    near.get_by_role("button", name="Previous").click()
    expect(near.locator(".position")).to_have_text("9 of 10")
    ninth = near.locator("[aria-selected=true] .words small").inner_text()
    expect(view.get_by_role("tooltip")).to_contain_text(ninth)
    book.page.keyboard.press("Enter")
    expect(near).to_contain_text(f"Nearest to {ninth}")

    listed.get_by_role("button", name="Accept").click()
    expect(listed.get_by_role("button", name="Accepted")).to_be_disabled()
    expect(view.get_by_label("Colour", exact=True)).to_have_value("kind (corrected)")
    assert python(book, "list(model.metadata.loc['s7', ['kind', 'kind (corrected)']])") == "['florist', 'bakery']"

    view.get_by_label("Look for").select_option(label="Missing labels in kind")
    expect(listed.get_by_role("option")).to_have_text([re.compile("s[89].*bakery")] * 2)
    for key in ("ArrowDown", "Enter", "Enter"):
        listed.get_by_role("listbox").press(key)
    expect(listed.get_by_role("button", name="Accepted")).to_have_count(2)
    assert python(book, "set(model.metadata['kind (corrected)'][:40])") == "{'bakery'}"
    for _ in range(3):
        view.get_by_role("button", name="Undo").click()
    expect(listed.get_by_role("button", name="Accept", exact=True)).to_have_count(2)
    expect(view.get_by_label("Colour", exact=True)).to_have_value("kind")
    assert python(book, "'kind (corrected)' in model.metadata") == "False"


@pytest.mark.browser
def test_labels_wait_for_a_busy_kernel_stay_text_and_are_undone(book):
    view, counts = book.output(0), "model.metadata['my labels'].value_counts().to_dict()"

    def label(text):
        view.get_by_label("New label").fill(text)
        view.get_by_label("New label").press("Enter")

    block(book)
    view.locator(".legend .label", has_text="florist").click()
    view.get_by_role("button", name="Label", exact=True).click()
    label(HOSTILE)
    view.get_by_placeholder("Search").fill("refund")
    expect(view.locator(".summary b")).to_have_text("2 found")
    label("angry")
    expect(view.locator(".labeled")).to_contain_text("2 changes of labels will be saved when the kernel is free")
    free(book)
    expect(view.locator(".legend .entry")).to_have_text([f"{HOSTILE}40", "angry2", "missing78"])
    expect(view.locator(".labeled")).to_contain_text("my labels is now “angry” for 2 points")
    assert python(book, f"{counts} == {{{HOSTILE!r}: 40, 'angry': 2}}") == "True"
    assert python(book, "list(view.selection['my labels'])") == "['angry', 'angry']"

    view.get_by_label("Column of the label").fill("x")
    label("wrong")
    expect(view.locator(".labeled")).to_contain_text("Maps have a column 'x' of their own")
    view.get_by_role("button", name="Undo").click()
    expect(view.locator(".legend .entry")).to_have_text([f"{HOSTILE}41", "missing79"])
    python(book, "model.set_labels('my labels', {'s0': 'from Python'})")
    expect(view.locator(".legend")).to_contain_text("from Python")
    for _ in range(2):
        view.get_by_role("button", name="Undo").click()
    expect(view.locator(".legend .label").nth(1)).to_have_text("bakery")
    assert python(book, "'my labels' in model.metadata") == "False"


@pytest.mark.browser
def test_python_selects_and_adds_points_which_the_view_marks_and_classifies(book):
    view = book.output(0)
    python(book, "setattr(view, 'selection', ['s90', 's2', 's41'])")
    expect(view.locator(".on-map td:first-child")).to_have_text(["s90", "s2", "s41"])

    python(book, f"view.add([vectors[41] + 0.1, -vectors[:80].mean(axis=0)], names=['roses', {HOSTILE!r}])")
    expect(view.locator("path.added:not(.dimmed)")).to_be_attached()
    expect(view.locator("path.added.dimmed")).to_have_attribute("d", re.compile("^(M[^M]*){2}$"))
    expect(view.locator(".summary b")).to_have_text("3 selected")
    view.get_by_role("button", name="2 added").click()
    expect(view.locator(".on-map td:first-child")).to_have_text(["roses", HOSTILE])

    view.get_by_label("Look for").select_option(label="The kind of the added points")
    lines = view.get_by_role("region", name="Review").get_by_role("option")
    expect(lines).to_have_text([re.compile(r"rosesflorist[01]\.\d\d"), re.compile("like nothing known")])
    lines.first.click()
    expect(view.get_by_role("region", name="Neighbours").get_by_role("option").first).to_contain_text("s41")
