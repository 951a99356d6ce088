"""Record the README's animation: the live dashboard of a run on WordNet, in JupyterLab and Chromium."""

import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from lab import Notebook, running_lab  # noqa: E402
from support import end_jobs  # noqa: E402

TARGET = ROOT / "docs" / "dashboard.gif"
CELLS = [
    # A first dashboard loads the views' scripts, so that the second is on the page from its first epoch.
    "import workbench as wb\n\ngraph = wb.datasets.wordnet()\nfirst = wb.train(graph, wb.Embedding(dim=4, epochs=1))\n"
    "(view := wb.widgets.Dashboard(first.wait()))",
    "view.close()\nfirst.delete()",
    'wb.train(graph, wb.Embedding("dot", lr=0.02, lr_decay=True, epochs=20, seed=0), name="WordNet nouns")',
]
WIDTH, PATIENCE_SECONDS = 1350, 600
FRAMES, FRAME_MS, HOLD_MS, COLOURS, MOST_BYTES = 18, 250, 2200, 96, 1_500_000
SEARCH = "guitar"


def record(book: Notebook) -> list[tuple[Image.Image, int]]:
    """Frames and their milliseconds: the dashboard as it trains, with its final UMAP, and with a search."""
    book.run(0).locator(".plot canvas").first.wait_for()
    book.run(1)
    view, cell = book.run(2), book.page.locator(".jp-CodeCell").nth(2)
    view.get_by_text("PCA of").wait_for()
    cell.evaluate("cell => cell.scrollIntoView()")
    box, deadline = cell.bounding_box(), time.monotonic() + PATIENCE_SECONDS

    def look() -> Image.Image:
        if (status := view.locator(".badge").inner_text()) == "failed" or time.monotonic() > deadline:
            raise SystemExit(f"The run is {status}, and has no final map:\n{view.inner_text()}")
        return Image.open(io.BytesIO(book.page.screenshot(clip=box))).convert("RGB")

    def look_once_still() -> Image.Image:
        earlier, last = None, look()
        while last != earlier:
            time.sleep(5)
            earlier, last = last, look()
        return last

    live = []
    while view.locator(".badge").inner_text() != "finished":
        live.append(look())
        time.sleep(0.2)
    frames = [(live[round(at)], FRAME_MS) for at in np.linspace(0, len(live) - 1, FRAMES)]
    view.get_by_text("UMAP of").wait_for()
    view.get_by_text("on its way").wait_for(state="hidden")
    frames.append((look_once_still(), HOLD_MS))
    view.get_by_placeholder("Search by name").fill(SEARCH)
    return [*frames, (look_once_still(), HOLD_MS)]


def write(frames: list[tuple[Image.Image, int]]) -> None:
    """With one palette, so that each frame stores only what changed."""
    pictures, durations = zip(*frames, strict=True)
    width, height = pictures[0].size
    strip = Image.fromarray(np.vstack(pictures)).quantize(COLOURS, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    first, *rest = (strip.crop((0, top, width, top + height)) for top in range(0, strip.height, height))
    first.save(gif := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)
    if gif.tell() > MOST_BYTES:
        raise SystemExit(f"The animation would take {gif.tell():,} bytes. Lower FRAMES.")
    TARGET.write_bytes(gif.getvalue())


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with running_lab(Path(folder)) as open_notebook:
                frames = record(open_notebook(CELLS, WIDTH))
        finally:
            end_jobs(folder)
    write(frames)


if __name__ == "__main__":
    main()
