"""A map's titles, legend and framing, and the rows of a comparison, in JupyterLab."""

import numpy as np
from playwright.sync_api import expect

from lab import dots
from support import TOPICS, blobs

CELLS = [
    "import numpy as np, workbench as wb\nmodel = wb.read_vectors('looks.npy', metadata='looks.csv')\n"
    "model.map(color='topic')",
    "comparison = model.compare(wb.read_vectors(model.vectors().iloc[:, :3]))\ncomparison",
]


def test_titles_follow_the_legend_numbers_switch_and_a_comparisons_rows_select(lab, notebook):
    vectors, table = blobs()
    np.save(lab[0] / "looks.npy", vectors)
    table.assign(year=2019 + np.arange(len(table)) % 3).to_csv(lab[0] / "looks.csv", index=False)
    (book := notebook(*CELLS)).run_all()
    view = book.output(0)
    titles = view.locator(".cluster-title")
    expect(view.locator(".caption")).to_contain_text("UMAP of 400 points", timeout=180_000)
    expect(view.locator(".plot")).to_have_attribute("aria-busy", "false")
    expect(titles).to_have_count(len(TOPICS))
    spots = dots(view)
    for box in (title.bounding_box() for title in titles.all()):
        corner = np.array([box["x"], box["y"]])
        assert ((spots > corner) & (spots < corner + np.array([box["width"], box["height"]]))).all(axis=1).mean() < 0.02
    assert len(set(titles.evaluate_all("all => all.map((title) => getComputedStyle(title).color)"))) == len(TOPICS)

    view.get_by_role("button", name=f"Hide {TOPICS[0]}").click()
    expect(titles).to_have_count(len(TOPICS) - 1)
    view.get_by_label("Colour", exact=True).select_option("year")
    expect(view.locator(".scale span")).to_have_text(["2019", "2020", "2021"])
    expect(titles).to_have_count(len(TOPICS) - 1)
    view.get_by_role("button", name="Classes", exact=True).click()
    expect(view.locator(".legend .label")).to_have_text(["2019", "2020", "2021", f"topic: {TOPICS[0]}"])
    view.get_by_role("button", name=f"Hide topic: {TOPICS[0]}").click()
    expect(titles).to_have_count(len(TOPICS))

    comparison = book.output(1)
    expect(comparison.locator(".caption").first).to_be_visible(timeout=180_000)
    row = comparison.locator(".moved tr").nth(2)
    name = row.locator("button").inner_text()
    row.locator("td").nth(1).click()
    expect(comparison).to_contain_text(f"{name} has an overlap of")
    expect(comparison.locator(".plot .name").get_by_text(name, exact=True)).to_have_count(2)
