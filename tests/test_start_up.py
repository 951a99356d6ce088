"""What a new user meets first: the command line, the notebooks and the manual's samples."""

import re
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

import workbench as wb
from support import ROOT, clustered_edges


def command(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "workbench", *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


def test_the_command_line_trains_lists_and_reports(home, tmp_path):
    (edges := tmp_path / "edges.csv").write_text("\n".join(map(",".join, clustered_edges())))
    trained = command(
        "train", edges, "--test", 0.05, "--dim", 8, "--epochs", 2, "--name", "batch", "--export", tmp_path / "model"
    )
    assert re.search(r"mrr +0\.\d+", trained.stdout), trained.stderr
    assert len(wb.open_model(tmp_path / "model").vectors()) == 120
    assert re.search("'batch'.*finished", command("runs").stdout)
    assert re.search(r"(?s)Processors.*Memory cap.*torch +2", command("doctor").stdout)
    refused = command("train", tmp_path / "absent.csv")
    assert (refused.returncode, "There is no file" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)


@pytest.mark.slow
def test_the_demo_prints_metrics_and_neighbours_and_draws_the_map(home, tmp_path):
    done = command("demo", cwd=tmp_path)
    assert re.search(r"(?s)mrr.*Nearest to dog", done.stdout), done.stderr
    assert (tmp_path / "wordnet-map.png").stat().st_size > 50_000


def test_the_built_in_data_is_small_and_carries_its_licence():
    files = {path.name: path for path in (ROOT / "workbench" / "datasets" / "WordNet-3.0").iterdir()}
    assert sum(path.stat().st_size for path in files.values()) < 3 * 2**20
    assert "Princeton University" in files["LICENSE.txt"].read_text()


@pytest.mark.parametrize("is_reduced", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_from_top_to_bottom(path, is_reduced, home, tmp_path):
    notebook = nbformat.read(shutil.copy(path, tmp_path), 4)
    for cell in notebook.cells if is_reduced else ():
        cell.source = re.sub(r"\bepochs=\d+", "epochs=2", cell.source)
    NotebookClient(notebook, timeout=500, resources={"metadata": {"path": str(tmp_path)}}).execute()
    assert {run.status for run in wb.runs()} == {"finished"}
