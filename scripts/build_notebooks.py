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
from support import KERNEL_SIDE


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
        images = [image.extract()["src"].partition(",")[2] for image in page.find_all("img")]
        for part in [*page.find_all("style"), page.find_all("small")[-1]]:  # the last says where the controls are
            part.decompose()
        if page.get_text(strip=True):
            yield new_output("display_data", {"text/html": str(page)})
        yield from map(picture, images)
    elif output.output_type != "display_data" or "<table" in data.get("text/html", ""):
        yield output  # what else is displayed is a progress bar, or a view's name


def build(path: Path, folder: Path) -> None:
    notebook = nbformat.read(path, 4)
    archives.fill(folder / "workbench-runs")
    with archives.no_network() as variables:
        execute(
            notebook, folder, variables | {"WORKBENCH_STATIC": "1"}, [KERNEL_SIDE, "kernel_side.send_last_pictures()"]
        )
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs = [kept for output in cell.outputs for kept in readable(output)]
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    path.write_text(nbformat.writes(notebook).replace(f"{folder}/", "") + "\n", "utf-8")


if __name__ == "__main__":
    for path in (path for path in NOTEBOOKS if path.name.startswith(tuple(sys.argv[1:] or [""]))):
        with tempfile.TemporaryDirectory() as folder:
            build(path, Path(folder).resolve())
        print(f"{path.name}: {path.stat().st_size // 1000} KB", flush=True)
