"""The course runs from top to bottom, can be read without running, and says only what is true.

`claims/<notebook>.py` runs in the notebook's namespace, after its solutions, and calls `claim(words, holds, *figures)`.
"""

import ast
import re
from pathlib import Path

import nbformat
import pytest

import archives
from course.running import NOTEBOOKS, execute, solutions_in
from support import KERNEL_SIDE, ROOT, STARTS_A_RUN

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
ALL_ENDED_WELL = """
assert {run.status for run in wb.runs()} <= {"finished", "stopped"}, wb.runs().table()  # a sweep stops its poor trials
"""
CLAIMING = """
false_claims = []

def claim(words, holds, *figures):
    if not holds:
        false_claims.append(f"{words}: {figures}")
"""


def check_of_runs(path):
    """A cell that checks that the notebook's runs ended well and, if it starts any, that one finished."""
    starts_runs = bool(STARTS_A_RUN.search(" ".join(code_of(path))))
    return f"{ALL_ENDED_WELL}assert any(run.status == 'finished' for run in wb.runs()) is {starts_runs}"


def code_of(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def claims_of(path):
    return (Path(__file__).with_name("claims") / f"{path.stem}.py").read_text("utf-8")


def needs_a_download(path):
    return "fallback=True" in path.read_text("utf-8")


def edited(path, pattern, replacement):
    return nbformat.reads(re.sub(pattern, replacement, path.read_text("utf-8")), 4)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


@pytest.mark.course
@each_notebook
def test_a_notebook_runs_at_reduced_size_with_no_network(path, tmp_path):
    notebook = edited(path, r"\bepochs=(?!1\b)\d+", "epochs=2")
    with archives.no_network() as variables:
        execute(notebook, tmp_path, variables, [check_of_runs(path)])
    said = "".join(output.get("text", "") for output in outputs_of(notebook))
    assert ("Going on with a smaller set" in said) == needs_a_download(path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@each_notebook
def test_a_notebooks_claims_are_true(path, seed, tmp_path):
    notebook = edited(path, r"(\bseed=|manual_seed\()0\b", rf"\g<1>{seed}")
    checks = [KERNEL_SIDE, CLAIMING, claims_of(path), "assert not false_claims, false_claims", check_of_runs(path)]
    archives.write_course_data(tmp_path / "served")
    with archives.mirror(tmp_path / "served") as variables:
        execute(notebook, tmp_path, variables, [*solutions_in(notebook), *checks])


@pytest.mark.slow
@pytest.mark.parametrize("path", list(filter(needs_a_download, NOTEBOOKS)), ids=lambda path: path.stem)
def test_a_notebook_and_its_solutions_run_on_the_stand_in(path, tmp_path):
    notebook = nbformat.read(path, 4)
    with archives.no_network() as variables:
        execute(notebook, tmp_path, variables, [*solutions_in(notebook), check_of_runs(path)])


@each_notebook
def test_each_check_quotes_its_notebook(path):
    text = " ".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    calls = [node for node in ast.walk(ast.parse(claims_of(path))) if isinstance(node, ast.Call)]
    quotes = [call.args[0].value for call in calls if getattr(call.func, "id", "") == "claim"]
    assert quotes and [words for words in quotes if words not in text] == []


@each_notebook
def test_a_notebook_is_saved_with_its_pictures_and_has_exercises(path):
    notebook, text = nbformat.read(path, 4), path.read_text("utf-8")
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    (thumbnail,) = (cell for cell in code if "thumbnail" in cell.metadata.get("tags", ()))
    assert any("image/png" in output.get("data", {}) for output in thumbnail.outputs)
    assert path.stat().st_size < 500_000
    assert not [output for output in outputs_of(notebook) if output.get("name") == "stderr"]
    assert not re.findall(r"widget-view|<progress|(?<![\w+/])/(?:tmp|home|root|work|Users|var)/\S*", text)
    assert re.findall(r"\*\*(\w+)\.\*\*", text) == ["Predict", "Change", "Explain"] and len(solutions_in(notebook)) == 3


def test_the_index_lists_each_notebook_and_marks_the_downloads():
    rows = re.findall(r"(?m)^\| \[.+?\]\((.+?)\)(.*)$", (ROOT / "notebooks" / "README.md").read_text("utf-8"))
    assert [(name, "↓" in rest) for name, rest in rows] == [(path.name, needs_a_download(path)) for path in NOTEBOOKS]
