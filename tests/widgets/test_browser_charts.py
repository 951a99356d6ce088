"""The charts' controls, in JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

from support import HOSTILE, until

# The loss leaps at epoch 20, and the norm is NaN from 30 to 32. Epoch 41 waits for a file.
CURVES = f"""
import math, os, time, workbench as wb
def fit():
    for epoch in range(1, 61):
        while epoch == 41 and not os.path.exists("more"):
            time.sleep(0.05)
        loss = 1079 if epoch == 20 else 4 - epoch / 50 + epoch % 2 / 10
        norm = math.nan if 30 <= epoch <= 32 else epoch
        wb.report(epoch=epoch, loss=loss, val_loss=5 - epoch / 50, **{{{HOSTILE!r}: norm}})
run = wb.submit(fit)
wb.widgets.Curves(run)"""
BUSY = "while not os.path.exists('idle'): time.sleep(0.05)"
STATUS = "jupyterapp.shell.currentWidget.sessionContext.session.kernel.status"


def layout(chart, path):
    return chart.locator(".wb-chart-plot").evaluate(f"plot => plot.layout?.{path}")


def spot(chart, x):
    """The place on the page of an x, half way up."""
    chart.scroll_into_view_if_needed()
    area, (left, right) = chart.locator(".nsewdrag").bounding_box(), layout(chart, "xaxis.range")
    return area["x"] + area["width"] * (x - left) / (right - left), area["y"] + area["height"] / 2


def card_at(chart, x):
    chart.page.mouse.move(*spot(chart, x), steps=2)
    return chart.get_by_role("tooltip")


def zoom(chart, left, right):
    mouse = chart.page.mouse
    mouse.move(*spot(chart, left))
    mouse.down()
    mouse.move(*spot(chart, right), steps=4)
    mouse.up()
    until(lambda: shows(chart, left, right))
    expect(chart.get_by_role("button", name="Reset zoom")).to_be_visible()


def shows(chart, left, right):
    shown = layout(chart, "xaxis.range")
    return shown and abs(shown[0] - left) < 1.5 and abs(shown[1] - right) < 1.5


def test_each_control_works_under_a_busy_kernel_and_outlasts_new_points_and_a_reload(notebook):
    book = notebook(CURVES, BUSY)
    view, folder = book.run(0), book.path.parent
    loss, norm = view.locator(".wb-chart").first, view.locator(".wb-chart").last
    lines = loss.locator("path.js-line")
    book.start(1)
    until(lambda: book.page.evaluate(STATUS) == "busy" and shows(loss, 1, 40) and shows(norm, 1, 40))
    sizes = [chart.locator(".wb-chart-plot").bounding_box() for chart in (loss, norm)]
    assert abs(sizes[0]["width"] - sizes[1]["width"]) < 1 and sizes[0]["height"] == sizes[1]["height"] >= 200
    assert norm.locator(".ytick").count() >= 4

    expect(card_at(loss, 20)).to_contain_text(re.compile(r"loss1,07920[\d.]+ s.*val_loss4\.620"))
    expect(card_at(norm, 31)).to_contain_text(f"{HOSTILE}NaN or ∞31")
    expect(norm.locator(".annotation")).to_have_text("NaN or ∞")

    expect(loss.locator(".annotation")).to_have_text("↑ 1,079")
    assert layout(loss, "yaxis.type") == "log" and 10 ** layout(loss, "yaxis.range[1]") < 7
    loss.get_by_role("button", name="Log scale").click()
    view.get_by_label("Ignore outliers").uncheck()
    until(lambda: layout(loss, "yaxis.type") == "linear" and layout(loss, "yaxis.range[1]") > 1079)
    expect(loss.locator(".annotation")).to_have_count(0)

    loss.get_by_role("button", name="val_loss").click()
    expect(lines).to_have_count(1)
    loss.get_by_role("button", name="val_loss").click()
    view.get_by_label("Smoothing").fill("0.5")
    expect(lines).to_have_count(4)  # each has its raw line behind it
    expect(card_at(norm, 2)).to_contain_text(f"{HOSTILE}21.66672")  # (2 + 1/2) / (1 + 1/2)

    view.get_by_role("button", name="Time").click()
    expect(loss).to_contain_text("loss by time")
    expect(loss.locator(".xtick").first).to_contain_text(re.compile(r"\d s"))
    view.get_by_role("button", name="Steps").click()
    until(lambda: shows(loss, 1, 40))

    loss.get_by_role("button", name="Enlarge").click()
    until(lambda: layout(loss, "width") > 1.9 * sizes[0]["width"] and layout(loss, "height") >= 400)
    zoom(loss, 5, 15)
    loss.get_by_role("button", name="Reset zoom").click()
    until(lambda: shows(loss, 1, 40))
    zoom(loss, 25, 35)
    until(lambda: layout(loss, "yaxis.range[1]") < 1079)  # the height fits what is in view

    def choices_hold():
        until(lambda: shows(norm, 0, 61) and shows(loss, 25, 35))
        assert layout(loss, "yaxis.type") == "linear" and layout(loss, "height") >= 400
        expect(lines).to_have_count(4)
        expect(view.get_by_label("Ignore outliers")).not_to_be_checked()

    (folder / "more").touch()
    choices_hold()
    assert book.page.evaluate(STATUS) == "busy"
    (folder / "idle").touch()
    book.wait_for_cells()
    book.reload()
    choices_hold()

    light = loss.locator(".xtick text").first.evaluate("text => getComputedStyle(text).fill")
    book.use_theme("Dark")
    expect(loss.locator(".xtick text").first).not_to_have_css("fill", light)
    book.use_theme("Light")
    # On a busy machine two clicks may be too far apart to count as a double one.
    until(lambda: shows(loss, 0, 61) or book.page.mouse.dblclick(*spot(loss, 30)))


LOST_LIBRARY = """
import workbench as wb
run = wb.submit(lambda: [wb.report(loss=loss) for loss in (2, 1)]).wait()
view = wb.widgets.Curves([])
view._charts.library_id = "never sent"
view._overlay([run])
view"""


@pytest.mark.slow
def test_charts_draw_on_a_slow_page_that_missed_their_library_and_go_on_updating(notebook):
    book = notebook(LOST_LIBRARY, "view._overlay([run, run])")
    book.throttle(1)
    lines = book.run(0).locator(".wb-chart path.js-line")
    expect(lines).to_have_count(1)
    book.run(1)
    expect(lines).to_have_count(2)


SICK = """
import time, workbench as wb
def fit():
    import torch
    torch.manual_seed(0)
    x, model = torch.randn(640, 8), torch.nn.Linear(8, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.002)
    for epoch in range(1, 100_000):
        if epoch == 20:
            optimizer.param_groups[0]["lr"] = 100
        total = 0
        for batch in x.split(64):
            loss = (model(batch) - 2 * batch[:, :1] + 0.1 * torch.randn(64, 1)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}, loss {total / 10:.4f}")
        time.sleep(0.05)
wb.submit(fit, threads=1)"""


def test_a_finding_appears_and_a_pause_a_look_and_a_lower_rate_cure_the_run(notebook):
    view = notebook(SICK).run(0).locator(".wb").first
    finding = view.locator(".finding", has_text="Diverging")
    expect(finding).to_contain_text("loss rose from")

    view.get_by_role("button", name="Pause").click()
    expect(view.locator(".badge")).to_have_text("paused")
    view.get_by_text("Console", exact=True).click()
    code = view.get_by_placeholder("An expression")
    code.fill("optimizer.param_groups[0]['lr'], x.shape")
    code.press("Enter")
    expect(view.locator(".console .value")).to_have_text("(100, torch.Size([640, 8]))")

    view.get_by_text("Overview", exact=True).click()
    view.get_by_placeholder("New learning rate").fill("0.3")
    view.get_by_role("button", name="Go on").click()
    expect(view.locator(".badge")).to_have_text("running")
    chart = view.locator(".wb-chart").first
    expect(chart.locator(".annotation", has_text="lr 100 → 0.3")).to_be_visible()
    plot = chart.locator(".wb-chart-plot")
    until(lambda: plot.evaluate("plot => plot.data[0].y.at(-1) < 0.1"))
    losses = plot.evaluate("plot => plot.data[0].x.map((epoch, index) => [epoch, plot.data[0].y[index]])")
    marked = layout(chart, "shapes[0].x0")
    assert marked >= 20 and all(loss > 100 for epoch, loss in losses if 20 <= epoch <= marked)
    assert layout(chart, "yaxis.type") == "log"
    expect(finding).to_have_count(0)
