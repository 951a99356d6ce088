"""What watching costs, and how soon views show what happens. Only the filter is measured in a browser."""

import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil

import workbench as wb
from measuring import Row, alternately, epoch_seconds, knowledge_graph, seconds, until
from workbench.maps.shown import Shown
from workbench.units import MB
from workbench.widgets import Curves, Dashboard, EmbeddingMap
from workbench_widgets.map import front_end
from workbench_widgets.map.scene import Scene

# The milliseconds from a change of a control until the frame after the one that draws it.
TIME_TO_SHOW = """async (control, value) => {
    const started = performance.now(), frame = () => new Promise(requestAnimationFrame);
    if (control.type === "checkbox") control.click();
    else Object.assign(control, {value}).dispatchEvent(new Event("change"));
    await frame();
    await frame();
    return performance.now() - started;
}"""


def report_the_time() -> None:
    for _ in range(20):
        wb.report(sent=time.time())
        time.sleep(0.37)


def report_a_million() -> None:
    for step in range(1_000_000):
        wb.report(loss=1 / (1 + step))


def throughput(_: Path) -> Iterator[Row]:
    graph = knowledge_graph()

    def pace(epochs: int, is_watched: bool) -> float:
        run = wb.train(graph, wb.Embedding(dim=200, epochs=epochs, uniform_negatives=100, cross_negatives=False))
        views = [Dashboard(run)] if is_watched else []
        run._job.wait()
        for view in views:
            view.close()
        return 1 / epoch_seconds(run)

    rate = pace(3, False)
    for length in (10, 30):
        epochs = max(3, round(length * rate))
        alone, watched = alternately(partial(pace, epochs, False), partial(pace, epochs, True))
        what = f"throughput under an open dashboard, over {epochs} epochs in {epochs / alone:.0f} s"
        yield what, f"{watched / alone:.0%}", "≥ 85%", watched >= 0.85 * alone


def delays_and_memory(folder: Path) -> Iterator[Row]:
    run, delays = wb.submit(report_the_time), []
    view = Curves(run)
    until(lambda: view._charts.shown)
    view._charts.observe(lambda _: delays.append(time.time() - view._charts.shown[0].lines[0].y[-1]), "packed")
    run.wait()
    view.close()
    yield "from an event to its widget, at worst", f"{max(delays):.2f} s", "≤ 0.5 s", max(delays) <= 0.5

    graph = knowledge_graph()
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "cold")):
        run = wb.train(graph, wb.Embedding(epochs=100, step="torch"))
        view = EmbeddingMap(run)
        until(lambda: run.progress.last_row)
        delay = seconds(lambda: until(lambda: view._plot.shown))
    view.close()
    run.stop()
    yield "from the first epoch to the first map, numba's cache cold", f"{delay:.1f} s", "≤ 10 s", delay <= 10

    run, sizes = wb.submit(report_a_million), []
    view = Dashboard(run)
    for reports in (200_000, 1_000_000):
        until(lambda reports=reports: time.sleep(0.2) or run.progress.last_row.get("epoch", 0) >= reports)
        sizes.append(psutil.Process().memory_info().rss / MB)
    view.close()
    yield (
        "kernel's growth from 200,000 to 1,000,000 events",
        f"{sizes[1] - sizes[0]:.0f} MB",
        "flat",
        sizes[1] - sizes[0] < 20,
    )
    opening = seconds(lambda: Dashboard(wb.attach(run.id)).close())
    yield "opening a run of a million events", f"{opening:.2f} s", "< 2 s", opening < 2


def filtering(folder: Path) -> Iterator[Row]:
    """On an exported page, which has the notebook's own scripts. Without a GPU, Chromium draws on the CPU."""
    from playwright.sync_api import expect, sync_playwright

    rng, count = np.random.default_rng(0), 100_000
    groups = rng.integers(20, size=count)
    columns = {"name": np.arange(count).astype(str), "group": groups.astype(str), "price": rng.lognormal(size=count)}
    places = rng.normal(size=(20, 2))[groups] + rng.normal(0, 0.2, (count, 2))
    scene = Scene()
    scene.arrange({"": [scene.add(Shown("frame", "table", pd.DataFrame(columns), places))]})
    (file := folder / "filter.html").write_text(front_end.page(scene, "Filters"), encoding="utf-8")
    with sync_playwright() as playwright:
        chromium = os.environ.get("WORKBENCH_CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"]).new_page()
        page.goto(file.as_uri())
        for column in ("price", "group"):
            page.get_by_label("Filter", exact=True).select_option(column)
        limits = np.linspace(0.5, 4, 9)
        by_range = [page.get_by_label("price to").evaluate(TIME_TO_SHOW, limit) for limit in limits.tolist()]
        ticks = [page.get_by_role("checkbox", name=str(group), exact=True) for group in range(9)]
        by_both = [tick.evaluate(TIME_TO_SHOW) for tick in ticks]
        passing = np.count_nonzero((columns["price"] <= limits[-1]) & (groups < len(ticks)))
        expect(page.locator(".summary b")).to_have_text(f"{passing:,} selected")
    for what, times in (("a range", by_range), ("a category and a range", by_both)):
        delay = float(np.median(times)) / 1000
        yield f"from a filter by {what} to its picture, 100,000 points", f"{delay:.2f} s", "≤ 0.2 s", delay <= 0.2


ROWS = {"filter": filtering, "throughput": throughput, "delays": delays_and_memory}
