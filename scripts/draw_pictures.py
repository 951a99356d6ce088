"""Run the manual's examples, and write their pictures and what they print: `python scripts/draw_pictures.py [PAGE...]`.

`tests/pages.py` says how a page marks them. Downloads come from the test data, as they do for the tests.
"""

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from pages import EXAMPLE, PAGES, examples_in, fresh_kernel, run_example
from support import KERNEL_SIDE

MOST_BYTES = 100_000
# In the page's kernel, where `_` is what the example displayed.
SAVE = """
{kernel_side}

def _save(shown, path):
    from matplotlib.figure import Figure

    import workbench as wb
    from workbench_widgets.runs.figures import run_figure

    if isinstance(shown, wb.Run):
        kernel_side.wait_for_umap(shown)
        shown = run_figure(shown)
    (shown if isinstance(shown, Figure) else shown.figure()).savefig(path, dpi=90)

_save(_, {path!r})
"""


def shrink(source: Path, target: Path) -> None:
    """Writes the picture with as many colours as keep it small."""
    target.parent.mkdir(exist_ok=True)
    with Image.open(source) as picture:
        for colours in (256, 128, 64, 32):
            picture.convert("RGB").quantize(colours, Image.Quantize.FASTOCTREE).save(target, optimize=True)
            if target.stat().st_size < MOST_BYTES:
                return
    sys.exit(f"{target} takes over {MOST_BYTES:,} bytes. Let its example show fewer points.")


def redraw(page: Path, folder: Path) -> None:
    examples, printed = examples_in(page), dict[str, str]()
    while examples and examples[-1].printed is None and not examples[-1].picture:
        examples.pop()
    if not examples:
        return
    os.environ["WORKBENCH_HOME"] = str(home := folder / "workbench-runs")
    with fresh_kernel(page, folder, home) as kernel:
        for example in examples:
            lines = run_example(example, kernel, folder).replace(f"{folder}{os.sep}", "").splitlines()
            printed[example.code] = "".join(f"{line.rstrip()}\n" for line in lines)
            if example.picture:
                kernel.run(SAVE.format(kernel_side=KERNEL_SIDE, path=str(folder / "picture.png")), timeout=400)
                shrink(folder / "picture.png", page.parent / example.picture)
    text = page.read_text("utf-8")
    for found in reversed([found for found in EXAMPLE.finditer(text) if found["printed"] is not None]):
        text = text[: found.start("printed")] + printed[found["code"]] + text[found.end("printed") :]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or PAGES:
        print(page.name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            redraw(page, Path(folder).resolve())
