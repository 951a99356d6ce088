"""The course's notebooks, and a way to run one as a student would."""

import os
import re
from unittest.mock import patch

import nbformat
from nbclient import NotebookClient

from support import ROOT, end_jobs

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def solutions_in(notebook):
    """The code of each, which is folded in a Markdown cell so that Run All passes over it."""
    folded = [cell.source for cell in notebook.cells if "solution" in cell.metadata.get("tags", ())]
    return [re.search(r"(?ms)^```python\n(.*?)^```$", source)[1] for source in folded]


def execute(notebook, folder, variables, more=()):
    """Fills in the outputs, and then runs `more` code, which leaves no cell. The home is made in the folder."""
    home, cells = folder / "workbench-runs", len(notebook.cells)
    notebook.cells += map(nbformat.v4.new_code_cell, more)
    options = {"timeout": 500, "record_timing": False, "coalesce_streams": True}
    client = NotebookClient(notebook, resources={"metadata": {"path": str(folder)}}, **options)
    try:
        with patch.dict(os.environ, variables, WORKBENCH_HOME=str(home)):
            client.execute()
    finally:
        end_jobs(home)
        del notebook.cells[cells:]
