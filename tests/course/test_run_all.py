"""Run All in a real JupyterLab: no error, no empty view and no dead control. Screenshots stay in the test's folder."""

import io

import pytest
from PIL import Image, ImageChops
from playwright.sync_api import expect

import archives
from course.running import NOTEBOOKS
from lab import dots, running_lab
from support import end_jobs, until

OUTERMOST_VIEWS = ".jp-OutputArea .wb:not(.wb .wb)"


def look_at(view, but=()):
    view.page.evaluate("document.activeElement.blur()")
    return Image.open(io.BytesIO(view.screenshot(mask=list(but)))).convert("RGB")


def assert_has_an_effect(view, control, action):
    """On anything but the control itself."""
    before = look_at(view, [control])
    action()
    until(lambda: (now := look_at(view, [control])).size != before.size or ImageChops.difference(now, before).getbbox())


def assert_shows_something(view):
    until(lambda: len(look_at(view).getcolors(1 << 24)) > 20)
    if view.locator(".plot canvas").first.is_visible():
        until(lambda: len(dots(view)) > 50)
    expect(view.locator(".alert:not(.note):visible")).to_have_count(0)


def use_the_controls(view):
    assert_shows_something(view)
    for menu in view.locator("select:enabled:visible").all():
        others = menu.evaluate("menu => [...menu.options].filter(o => !o.selected && !o.disabled).map(o => o.index)")
        if others:
            assert_has_an_effect(view, menu, lambda menu=menu, others=others: menu.select_option(index=others[0]))
    for slider in view.locator("input[type=range]:enabled:visible").all():
        if slider.get_attribute("min") != slider.get_attribute("max"):
            assert_has_an_effect(view, slider, lambda slider=slider: slider.press("Home"))
    for search in view.get_by_placeholder("Search by name").locator("visible=true").all():
        assert_has_an_effect(view, search, lambda search=search: search.fill("1"))


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_run_all_leaves_no_error_empty_view_or_dead_control(path, tmp_path):
    archives.fill(tmp_path / "home")
    try:
        with archives.no_network() as variables, running_lab(tmp_path, **variables) as open_notebook:
            book = open_notebook(path)
            book.command("notebook:clear-all-cell-outputs")
            book.run_all()
            book.wait_for_cells()
            assert book.page.locator(".jp-OutputArea [data-mime-type$='stderr']").all_inner_texts() == []
            views = book.page.locator(OUTERMOST_VIEWS).all()
            assert views
            for number, view in enumerate(views):
                assert_shows_something(view)
                view.screenshot(path=tmp_path / f"view-{number}.png")
                use_the_controls(view)
                for tab in view.locator(".lm-TabBar-tab:visible").all()[1:]:
                    assert_has_an_effect(view, tab.locator(".."), tab.click)
                    expect(view.locator(".lm-TabPanel-stackedPanel, .widget-tab-contents").first).not_to_be_empty()
                    use_the_controls(view.locator(".widget-tab-contents").first)
            book.page.locator("details summary", has_text="Solution").first.click()
            expect(book.page.locator("details[open] pre").first).to_be_visible()
            assert book.outside_requests == [] and "could not be updated" not in book.page.inner_text("body")
            book.close()
    finally:
        end_jobs(tmp_path)
