"""Images on a map's points, in JupyterLab and on the exported page. Each image's red is its point's number."""

import re

import pytest
from playwright.sync_api import expect

from support import HOSTILE, until

CELLS = [
    "import numpy as np, pandas as pd, workbench as wb\n"
    "from PIL import Image\n"
    "vectors = np.random.default_rng(0).normal(size=(240, 4))\n"
    "images = np.stack([np.full((12, 12, 3), [row, 7, 9], np.uint8) for row in range(240)])\n"
    f"paths = [{HOSTILE.replace('/', '')!r} + f'{{row}}.png' for row in range(240)]\n"
    "for path, image in zip(paths, images): Image.fromarray(image).save(path)\n"
    "model = wb.read_vectors(vectors, names=False, metadata=pd.DataFrame({'file': paths}), images='file')\n"
    "model.map().to_html('images.html')\n"
    "model.map()",
    "def fit():\n"
    "    for epoch in (1, 2, 3):\n"
    "        wb.report_vectors(vectors, {'loss': np.arange(240) + epoch / 10}, images=images)\n"
    "wb.widgets.EmbeddingMap(wb.submit(fit).wait())",
]
RED_OF_AN_IMAGE = """async (image) => {
    await image.decode();
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.drawImage(image, 0, 0, 1, 1);
    return context.getImageData(0, 0, 1, 1).data[0];
}"""
# For each red on the layer, the box around its pixels: left, top, right and bottom.
BOXES_ON_THE_LAYER = """(canvas) => {
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height), boxes = {};
    for (let at = 0; at < data.length / 4; at++) {
        if (data[4 * at + 1] !== 7 || data[4 * at + 2] !== 9) continue;
        const x = at % width, y = Math.floor(at / width), box = (boxes[data[4 * at]] ??= [x, y, x, y]);
        [box[2], box[3]] = [x + 1, y + 1];
    }
    return boxes;
}"""


def hover_a_thumbnail(view):
    """Zoom in, point at the corner of the thumbnail nearest to the middle, and return its number."""
    layer = view.locator("canvas.pictures")
    expect(view.locator(".plot")).to_have_attribute("aria-busy", "false")
    expect(layer).to_be_hidden()
    view.get_by_role("button", name="Zoom in").click()
    expect(layer).to_be_visible()
    layer.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")

    def is_settled():
        boxes = layer.evaluate(BOXES_ON_THE_LAYER)
        return len(boxes) > 10 and boxes

    boxes, plot = until(is_settled), layer.bounding_box()
    for one in boxes.values():
        assert sum(one[0] < b[2] and b[0] < one[2] and one[1] < b[3] and b[1] < one[3] for b in boxes.values()) == 1
    row = min(boxes, key=lambda row: abs(boxes[row][0] - plot["width"] / 2) + abs(boxes[row][1] - plot["height"] / 2))
    view.page.mouse.move(plot["x"] + boxes[row][0] + 4, plot["y"] + boxes[row][1] + 4, steps=2)
    card = view.get_by_role("tooltip")
    expect(card.locator("b")).to_have_text(row)
    assert card.locator("img").evaluate(RED_OF_AN_IMAGE) == int(row)
    return int(row)


def use_the_images(view):
    expect(view.locator(".caption")).to_contain_text("UMAP")
    row = hover_a_thumbnail(view)
    expect(view.get_by_role("tooltip")).to_contain_text(f"{HOSTILE.replace('/', '')}{row}.png")
    view.page.mouse.down()
    view.page.mouse.up()
    expect(view.locator(".summary b")).to_have_text("1 selected")
    assert view.locator(".details img").first.evaluate(RED_OF_AN_IMAGE) == row
    view.get_by_role("button", name="Images, when zoomed in").click()
    expect(view.locator("canvas.pictures")).to_be_hidden()
    return row


@pytest.mark.browser
def test_each_point_shows_its_own_image_in_the_notebook_and_on_a_page_that_makes_no_request(notebook):
    book = notebook(*CELLS)
    view = book.run(0)
    use_the_images(view)
    until(lambda: view.locator(".details img").count() > 5)  # those of the neighbours

    page, requests = book.page.context.browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.route(re.compile("^http"), lambda route: route.abort())
    page.goto(address := book.path.with_name("images.html").as_uri())
    use_the_images(page.locator("body"))
    assert [url for url in requests if not url.startswith(("blob:", "data:"))] == [address]
    assert not page.evaluate("window.hacked")
    page.close()

    live = book.run(1)
    live.get_by_label("Projection").select_option("PCA")
    expect(live.locator(".caption")).to_contain_text("PCA")
    row = hover_a_thumbnail(live)
    expect(live.get_by_role("tooltip")).to_contain_text(f"loss{row}.3")
    live.get_by_label("Replay").fill("1")
    expect(live.get_by_role("tooltip")).to_contain_text(re.compile(r"loss\d+\.2"))
