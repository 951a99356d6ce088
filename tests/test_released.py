"""Programs that follow the latest release's manual keep working: its pages and notebooks run on today's code.

They are taken from git's history. `UPGRADES` applies the steps of CHANGELOG.md, and nothing else is changed.
"""

import subprocess
from pathlib import Path

import nbformat
import pytest

import archives
import workbench as wb
from course.running import execute, solutions_in
from pages import examples_in, fresh_kernel, run_example
from support import ROOT, missing

RELEASE = "e459bc0"
UPGRADES = {}  # by file: its code as it was released, and as the changelog says to write it

pytestmark = pytest.mark.slow


def git(*arguments):
    """What it prints, or nothing where there is no history."""
    try:
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8").stdout
    except FileNotFoundError:
        return ""


def released_files(*patterns):
    names = git("ls-tree", "-r", "--name-only", RELEASE).splitlines()
    return [name for name in names if any(Path("/", name).match(f"/{pattern}") for pattern in patterns)]


def released_text(name):
    text = git("show", f"{RELEASE}:{name}")
    for before, after in UPGRADES.get(name, {}).items():
        assert before in text
        text = text.replace(before, after)
    return text


def test_the_release_is_in_the_history():
    if not released_files("README.md"):
        missing(f"needs the commit {RELEASE}; run git fetch --unshallow")
    assert len(released_files("notebooks/*.ipynb")) == 12


@pytest.mark.parametrize("name", released_files("README.md", "docs/*.md"))
def test_a_released_pages_examples_run(name, home, tmp_path):
    (page := tmp_path / "page.md").write_text(released_text(name), "utf-8")
    if not examples_in(page):
        pytest.skip("this page has no examples")
    (folder := tmp_path / "empty").mkdir()
    with fresh_kernel(page, folder, home) as kernel:
        for example in examples_in(page):
            printed = run_example(example, kernel, folder)
            assert printed or not example.printed
        assert {run.wait().status for run in wb.runs()} <= {"finished"}


@pytest.mark.parametrize("name", released_files("notebooks/*.ipynb"))
def test_a_released_notebook_runs_with_its_solutions(name, tmp_path):
    notebook = nbformat.reads(released_text(name), 4)
    no_run_failed = 'assert {run.status for run in wb.runs()} <= {"finished", "stopped"}, wb.runs().table()'
    archives.write_course_data(tmp_path / "served")
    with archives.mirror(tmp_path / "served") as variables:
        execute(notebook, tmp_path, variables, [*solutions_in(notebook), no_run_failed])
