"""The manual shows before it tells, and what it shows runs as pasted, in an empty folder."""

import re

import pytest

import workbench as wb
from pages import DOWNLOAD, PAGES, examples_in, fresh_kernel, run_example
from support import ROOT, STARTS_A_RUN

QUICK = {"architecture", "choosing", "data", "failures", "reading", "your-code"}  # the others are left to `make verify`
NEED_NO_EXAMPLE = {"README", "api", "installation", "performance"}
LISTS_TOP_K = re.compile(r"\.(neighbors|predict|paths|markers|top_\w+)\(")


def words_in(text):
    """Without the numbers, which differ a little between processors."""
    return re.findall(r"\b[^\W\d]+\b", re.sub(r"\d{8}-\d{6}-\w+", "", text))


def assert_same_words(printed, example):
    """Line by line. In a model's top k, close scores may change places, so only the header of those is compared."""
    found, shown = ([words_in(line) for line in text.splitlines()] for text in (printed, example.printed))
    assert len(found) == len(shown) > 0, printed
    compared = 1 if LISTS_TOP_K.search(example.code) else len(shown)
    assert found[:compared] == shown[:compared], printed


@pytest.mark.course
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=() if page.stem in QUICK else pytest.mark.slow)
        for page in PAGES
        if examples_in(page)
    ],
)
def test_a_pages_examples_run_and_print_what_it_shows(page, home, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    with fresh_kernel(page, folder, home) as kernel:
        for example in examples_in(page):
            printed = run_example(example, kernel, folder)
            if example.printed is not None:
                assert_same_words(printed, example)
        starts_runs = any(STARTS_A_RUN.search(example.code) for example in examples_in(page))
        assert {run.wait().status for run in wb.runs()} == ({"finished"} if starts_runs else set())


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem not in NEED_NO_EXAMPLE], ids=lambda p: p.stem)
def test_a_page_opens_with_a_whole_example_and_its_result(page):
    before, first = page.read_text("utf-8").partition("```python")[0], examples_in(page)[0]
    assert len(before.strip().split("\n\n")) <= 2  # the title, and at most one paragraph
    assert "import workbench as wb" in first.code and (first.printed or first.picture)
    assert not DOWNLOAD.search(first.code) or "fallback=True" in first.code


def test_no_python_block_is_passed_over():
    for page in PAGES:
        assert len(examples_in(page)) == len(re.findall(r"(?m)^\s*```py", page.read_text("utf-8"))), page.name


def test_each_picture_comes_from_an_example_and_is_small():
    shown = {page.parent / example.picture for page in PAGES for example in examples_in(page) if example.picture}
    assert shown == set((ROOT / "docs" / "pictures").glob("*.png"))
    assert [path.name for path in shown if path.stat().st_size >= 100_000] == []
