"""The tutorials, from top to bottom. Reduced, they train for two epochs and leave out the solutions."""

import re
import shutil

import nbformat
import pytest
from nbclient import NotebookClient

import workbench as wb
from support import ROOT


@pytest.mark.parametrize("is_reduced", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_from_top_to_bottom(path, is_reduced, home, tmp_path):
    notebook = nbformat.read(shutil.copy(path, tmp_path), 4)
    assert any("solution" in cell.metadata.get("tags", ()) for cell in notebook.cells)
    for cell in notebook.cells if is_reduced else ():
        cell.source = (
            ""
            if "solution" in cell.metadata.get("tags", ())
            else re.sub(r"\bepochs=(?!1\b)\d+", "epochs=2", cell.source)
        )
    NotebookClient(notebook, timeout=500, resources={"metadata": {"path": str(tmp_path)}}).execute()
    assert {run.status for run in wb.runs()} - {"stopped"} == {"finished"}  # a sweep stops its poor trials
