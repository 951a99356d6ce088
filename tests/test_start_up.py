"""What a new user meets first: the command line, and the manual's links."""

import re
import subprocess
import sys

import pytest

import workbench as wb
from map_pictures import assert_shows_a_map
from support import ROOT, clustered_edges


def command(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "workbench", *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


@pytest.mark.process
def test_the_command_line_trains_lists_and_reports(home, tmp_path):
    (edges := tmp_path / "edges.csv").write_text("\n".join(map(",".join, clustered_edges())))
    trained = command(
        "train", edges, "--test", 0.05, "--dim", 8, "--epochs", 2, "--name", "batch", "--export", tmp_path / "model"
    )
    assert re.search(r"mrr +0\.\d+", trained.stdout), trained.stderr
    assert len(wb.open_model(tmp_path / "model").vectors()) == 120
    assert re.search("'batch'.*finished", command("runs").stdout)
    assert re.search(r"(?s)Processors.*Memory cap.*torch +2", command("doctor").stdout)
    slow = command("train", edges, "--dim", 8, "--epochs", 1, "--partitions", 16)
    assert re.search(r"workbench: In 16 partitions.* --partitions=1\.", slow.stderr), slow.stderr
    refused = command("train", tmp_path / "absent.csv")
    assert (refused.returncode, "There is no file" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)


@pytest.mark.slow
def test_the_demo_prints_metrics_and_neighbours_and_draws_the_map(home, tmp_path):
    done = command("demo", cwd=tmp_path)
    assert re.search(r"(?s)mrr.*Nearest to dog", done.stdout), done.stderr
    assert_shows_a_map(tmp_path / "wordnet-map.png")


def test_the_built_in_data_is_small_and_carries_its_licence():
    files = {path.name: path for path in (ROOT / "workbench" / "datasets" / "WordNet-3.0").iterdir()}
    assert sum(path.stat().st_size for path in files.values()) < 3 * 2**20
    assert "Princeton University" in files["LICENSE.txt"].read_text()


def test_the_manual_names_all_that_is_public_and_its_links_lead_somewhere():
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").glob("*.md")]
    assert [name for name in wb.__all__ if f"`{name}" not in (ROOT / "docs" / "api.md").read_text("utf-8")] == []
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
    assert all(getattr(wb, name) for name in wb.__all__)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setattr("workbench.extras.find_spec", lambda name: None)
    with pytest.raises(wb.WorkbenchError, match=r'needs anndata.*pip install "\.\[cells\]"'):
        wb.read_cells("cells.h5ad")
