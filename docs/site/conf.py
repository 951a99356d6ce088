"""Sphinx's settings for `make docs`. The sources are the repository's own pages, which stay plain Markdown.

What only a site needs is added as they are read: navigation, the gallery, and the full docstrings.
"""

import base64
import io
import re
import shutil
import sys
from pathlib import Path

import nbformat
from PIL import Image, ImageOps
from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))
import write_api_tables as api

project = html_title = "Embedding Workbench"
extensions = ["myst_nb"]
root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "docs/*.md",
    "docs/site/*.md",
    "notebooks/*.ipynb",
    "notebooks/README.md",
]
exclude_patterns = [".*", "build", "**/workbench-runs", "workbench-runs"]

myst_heading_anchors = 4
nb_execution_mode = "off"
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]  # it would need a kernel
nb_merge_streams = True
toc_object_entries_show_parents = "all"

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = False

THUMBNAIL = (480, 320)


def toctree(pages: list[str]) -> str:
    return "\n```{toctree}\n:hidden:\n\n" + "".join(f"{page}\n" for page in pages) + "```\n"


def pages_in(readme: str) -> list[str]:
    """The README's table of pages is the navigation. A page that it lacks fails the build."""
    rows = re.findall(r"(?m)^\| ([^|]+)", readme.partition("\n## Manual\n")[2])
    return [f"{title} <{page}>" for row in rows for title, page in re.findall(r"\[(.+?)\]\((.+?)\.md\)", row)]


def card(path: Path) -> str:
    """A notebook's title under a picture: that of a cell with the tag `thumbnail`, or else its richest."""
    cells = nbformat.read(path, 4).cells
    pictures = [
        ("thumbnail" in cell.metadata.get("tags", ()), len(png), png)
        for cell in cells
        for output in cell.get("outputs", ())
        if (png := output.get("data", {}).get("image/png"))
    ]
    picture = Image.open(io.BytesIO(base64.b64decode(max(pictures)[2]))) if pictures else Image.new("RGBA", THUMBNAIL)
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert("RGB")
    ImageOps.pad(flat, THUMBNAIL, color="white").save(small := io.BytesIO(), "JPEG", quality=90)
    title = cells[0].source.partition("\n")[0].lstrip("# ")
    return f"- [![](data:image/jpeg;base64,{base64.b64encode(small.getvalue()).decode()}){title}]({path.name})\n"


def with_gallery(index: str, folder: Path) -> str:
    notebooks = sorted(folder.glob("*.ipynb"))
    title, opening, rest = index.split("\n\n", 2)
    gallery = f"```{{container}} gallery\n{''.join(map(card, notebooks))}```"
    return "\n\n".join([title, opening, gallery, rest]) + toctree([path.stem for path in notebooks])


def add_to_page(app: Sphinx, name: str, source: list[str]) -> None:
    if name == root_doc:
        source[0] += toctree(pages_in(source[0]))
    elif name == "notebooks/README":
        source[0] = with_gallery(source[0], app.srcdir / "notebooks")
    elif name == "docs/api":
        source[0] = api.with_tables(source[0], link="[{call}](#{name})") + toctree(["site/reference"])
    elif name == "docs/site/reference":
        source[0] += "\n" + api.reference(api.PAGE.read_text("utf-8"))


def add_front_page(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_to_page)
    app.connect("build-finished", add_front_page)
