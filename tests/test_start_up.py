"""What a new user meets first: the command line, and the manual's samples."""

import re
import subprocess
import sys

import pytest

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
    slow = command("train", edges, "--dim", 8, "--epochs", 1, "--partitions", 16)
    assert re.search(r"workbench: In 16 partitions.* --partitions=1\.", slow.stderr), slow.stderr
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


SAMPLE_FILES = """
import gzip, pathlib, sys, types
import anndata, distributed, numpy as np, pandas as pd

for split, rows in (("train", EDGES[200:]), ("valid", EDGES[:100]), ("test", EDGES[100:200])):
    pathlib.Path(f"{split}.tsv.gz").write_bytes(gzip.compress("\\n".join(map("\\t".join, rows)).encode()))

counts = pd.DataFrame(np.random.default_rng(0).poisson(2, (60, 20))).add_prefix("gene").add_prefix("cell", axis=0)
study = anndata.AnnData(counts, pd.DataFrame({"donor": ["a", "b"] * 30}, counts.index))
for name, part in (("study", study), ("ctrl", study[:30]), ("stim", study[30:])):
    part.copy().write_h5ad(f"{name}.h5ad")

def stand_in_for_slurm(**_):
    return distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")

distributed.LocalCluster.scale = lambda *_, **__: None
sys.modules["dask_jobqueue"] = types.SimpleNamespace(SLURMCluster=stand_in_for_slurm)
"""


def test_every_python_sample_in_the_manual_runs(kernel):
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]  # test_plugins.py runs CONTRIBUTING.md's
    samples = [code for page in pages for code in re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8"))]
    kernel.run(f"EDGES = {clustered_edges()!r}{SAMPLE_FILES}")
    ratings = ROOT / "tests" / "cases" / "edges" / "ratings-with-timestamp" / "ratings.csv"
    kernel.run(f"pathlib.Path('ratings.csv').write_text({ratings.read_text()!r})")
    for code in samples:
        kernel.run(code)
    assert len(samples) >= 5 and {run.wait().status for run in wb.runs()} == {"finished"}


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
