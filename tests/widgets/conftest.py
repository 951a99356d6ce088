from pathlib import Path

import pytest

from lab import running_lab
from support import clustered_edges, end_jobs


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with running_lab(folder) as open_notebook:
        (folder / "clusters.csv").write_text("\n".join(map(",".join, clustered_edges())))
        yield folder, open_notebook


@pytest.fixture
def notebook(lab):
    """Open notebooks, from a path or from cells. Afterwards, check for outside requests and injected HTML."""
    folder, open_notebook = lab
    opened = []

    def open_and_remember(*cells):
        book = open_notebook(cells[0] if isinstance(cells[0], Path) else cells)
        opened.append(book)
        return book

    yield open_and_remember
    try:
        for book in opened:
            assert book.outside_requests == []
            assert not book.page.evaluate("window.hacked || document.querySelectorAll('img[src=x]').length")
            assert "could not be updated" not in book.page.inner_text("body")
            book.close()
    finally:
        end_jobs(folder)
