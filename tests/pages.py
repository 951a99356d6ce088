"""The examples in the manual's pages, and a kernel to run them as a reader would.

A page's `python` blocks run in order, in a kernel and a folder of their own. A `text` block right after one is what it
prints, and a picture from `pictures/` after that is what it displays. `scripts/draw_pictures.py` writes both.
"""

import gzip
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import archives
from support import ROOT, Kernel, clustered_edges, end_jobs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]  # test_plugins.py runs CONTRIBUTING.md's
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<printed>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>pictures/[\w-]+\.png)\))?",
    re.DOTALL | re.MULTILINE,
)
DOWNLOAD = re.compile(r"\bdatasets\.(?!wordnet\b)\w+\(")
STAND_IN_FOR_SLURM = """
import sys, types, distributed

def local_cluster(**_):
    return distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")

distributed.LocalCluster.scale = lambda *_, **__: None
sys.modules["dask_jobqueue"] = types.SimpleNamespace(SLURMCluster=local_cluster)
"""


@dataclass(frozen=True)
class Example:
    code: str
    printed: str | None
    picture: str | None


def examples_in(page: Path) -> list[Example]:
    return [Example(**found.groupdict()) for found in EXAMPLE.finditer(page.read_text("utf-8"))]


@contextmanager
def fresh_kernel(page: Path, folder: Path, home: Path) -> Iterator[Kernel]:
    """`home` is what `WORKBENCH_HOME` names. It gets the downloads that the page needs, and no other can succeed."""
    if any(DOWNLOAD.search(example.code) for example in examples_in(page)):
        archives.fill(home)
    with archives.no_network() as variables, patch.dict(os.environ, variables):
        kernel = Kernel(folder)
        try:
            yield kernel
        finally:
            kernel.close()
            end_jobs(home)


def run_example(example: Example, kernel: Kernel, folder: Path) -> str:
    """What it prints. Only the recipe for Slurm is given anything: a local cluster, and the reader's own files."""
    if "dask_jobqueue" in example.code:
        kernel.run(STAND_IN_FOR_SLURM)
        edges = ["\t".join(edge) for edge in clustered_edges()]
        for split, rows in (("train", edges[100:]), ("valid", edges[:100])):
            (folder / f"{split}.tsv.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    kernel.run(example.code, timeout=400)
    streams = (message["content"] for message in kernel.messages if message["msg_type"] == "stream")
    return "".join(stream["text"] for stream in streams if stream["name"] == "stdout")
