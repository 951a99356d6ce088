"""The site builds from the pages as they are, needs no network, and refuses a broken link."""

import re
import shutil
import subprocess
import sys

import pytest

from support import ROOT

pytestmark = pytest.mark.slow


def build(root, site):
    """With the options of `make docs`."""
    options = re.search(r"sphinx-build (.+) \. \S+\n", (ROOT / "Makefile").read_text())[1].split()
    return subprocess.run(
        [sys.executable, "-m", "sphinx", *options, ".", site], capture_output=True, text=True, cwd=root
    )


def test_the_site_has_every_page_a_gallery_and_a_search_and_loads_nothing_from_elsewhere(tmp_path):
    done = build(ROOT, tmp_path)
    assert done.returncode == 0, done.stderr
    pages = {path.relative_to(tmp_path).as_posix(): path.read_text("utf-8") for path in tmp_path.rglob("*.html")}
    notebooks = [path.stem for path in ROOT.glob("notebooks/*.ipynb")]
    assert {"index.html", *(f"docs/{path.stem}.html" for path in ROOT.glob("docs/*.md"))} <= set(pages)
    for name in notebooks:
        assert re.search(rf'href="{name}.html">(<span[^>]*>)?<img', pages["notebooks/README.html"]), name
        assert "<img" in pages[f"notebooks/{name}.html"], name
    assert "how many parts to cut the entities into" in pages["docs/site/reference.html"]
    assert '"read_edges"' in (tmp_path / "searchindex.js").read_text("utf-8")
    fetching = re.compile(r'<(?:script|link|img|iframe)\b[^>]*(?:src|href)="(?:https?:)?//[^"]*')
    assert [found for page in pages.values() for found in fetching.findall(page)] == []


def test_a_broken_link_anchor_or_picture_fails_the_build(tmp_path):
    leave_out = shutil.ignore_patterns(".*", "build", "tests", "workbench-runs", "__pycache__")
    root = shutil.copytree(ROOT, tmp_path / "copy", ignore=leave_out)
    with (root / "docs" / "runs.md").open("a") as page:
        page.write("\n[a](no-page.md) [b](api.md#no-anchor) [c](#not-here) ![d](no-picture.png)\n")
    notebook = min(root.glob("notebooks/*.ipynb"))
    notebook.write_text(notebook.read_text("utf-8").replace('"# ', '"# [e](no-notebook.ipynb) ', 1), "utf-8")
    done = build(root, tmp_path / "site")
    assert done.returncode != 0
    assert [
        word for word in ("no-page", "no-anchor", "not-here", "no-picture", "no-notebook") if word not in done.stderr
    ] == []
