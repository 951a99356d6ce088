"""Run the course, and save its outputs for those who only read it: `python scripts/build_notebooks.py [PREFIX...]`.

A live view becomes its picture and plain HTML, which GitHub shows too. Downloads come from the test data.
"""

import base64
import io
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup
from nbformat import NotebookNode
from nbformat.v4 import new_output
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import archives
from course.running import NOTEBOOKS, execute

# Views redraw their pictures from threads, and nbclient hears only what the running cell sends.
LAST_PICTURES = """
import time
from IPython.display import update_display
from ipywidgets.widgets.widget import _instances
from workbench.models.maps.sources import RunMap
from workbench_widgets.dashboard import _dashboards
from workbench_widgets.figures import wait_for
from workbench_widgets.live import View

views = [view for view in list(_instances.values()) if isinstance(view, View)]
for shown in _dashboards:
    wait_for(RunMap(shown))
for view in views:
    if view._still and hasattr(view, "figure"):
        view.figure()  # waits for UMAP
time.sleep(3)
for still in (view._still for view in views if view._still):
    still._not_before = 0
    still.keep_up()
    update_display(still._updater.bundle, raw=True, metadata=still._metadata, display_id=still._updater.key)
"""


def picture(encoded: str) -> NotebookNode:
    with Image.open(io.BytesIO(base64.b64decode(encoded))) as image, io.BytesIO() as file:
        image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(file, "PNG", optimize=True)
        return new_output("display_data", {"image/png": base64.b64encode(file.getvalue()).decode()})


def readable(output: NotebookNode) -> Iterator[NotebookNode]:
    data = output.get("data", {})
    if "image/png" in data:
        yield picture(data["image/png"])
    elif "workbench_still" in output.get("metadata", {}):
        page = BeautifulSoup(data["text/html"], "html.parser")
        page.find_all("small")[-1].string = "Run the cell to get the live view."
        images = [image.extract()["src"].partition(",")[2] for image in page.find_all("img")]
        for style in page.find_all("style"):
            style.decompose()
        yield from map(picture, images)
        yield new_output("display_data", {"text/html": str(page)})
    elif output.output_type != "display_data" or "<table" in data.get("text/html", ""):
        yield output  # what else is displayed is a progress bar, or a view's name


def build(path: Path, folder: Path) -> None:
    notebook = nbformat.read(path, 4)
    archives.fill(folder / "workbench-runs")
    with archives.no_network() as variables:
        execute(notebook, folder, variables | {"WORKBENCH_STATIC": "1"}, [LAST_PICTURES])
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs = [kept for output in cell.outputs for kept in readable(output)]
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    path.write_text(nbformat.writes(notebook).replace(f"{folder}/", "") + "\n", "utf-8")


if __name__ == "__main__":
    for path in (path for path in NOTEBOOKS if path.name.startswith(tuple(sys.argv[1:] or [""]))):
        with tempfile.TemporaryDirectory() as folder:
            build(path, Path(folder).resolve())
        print(f"{path.name}: {path.stat().st_size // 1000} KB", flush=True)
