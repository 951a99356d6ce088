"""Each way to install, from a clone of the last commit into a new environment, and used outside that clone."""

import os
import shutil
import subprocess
import sys

import pytest

import archives
from course.running import NOTEBOOKS
from map_pictures import assert_shows_a_map
from support import ROOT, end_jobs

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

SEES_UPDATES = """
from kernel_messages import assert_a_dashboard_updates
from jupyter_client.manager import run_kernel

with run_kernel() as client:
    assert_a_dashboard_updates(client)
"""


@pytest.fixture
def run(tmp_path):
    def run(*command, cwd=tmp_path / "elsewhere", **variables):
        inherited = {name: value for name, value in os.environ.items() if name not in ("WORKBENCH_HOME", "PYTHONPATH")}
        done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout

    (tmp_path / "elsewhere").mkdir()
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    yield run
    end_jobs(tmp_path)
    shutil.rmtree(tmp_path / "env", ignore_errors=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo_and_the_course_without_the_clone(source, run, tmp_path):
    clone, programs = tmp_path / "clone", tmp_path / "env" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    wanted = f"embedding-workbench @ git+file://localhost{clone.as_posix()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, clone)
        (wanted,) = tmp_path.glob("*.whl")
    run(programs / "pip", "install", "--quiet", "-c", ROOT / "constraints.txt", wanted)
    shutil.rmtree(clone)
    assert "mrr" in run(programs / "workbench", "demo").lower()
    assert_shows_a_map(tmp_path / "elsewhere" / "wordnet-map.png")
    run(programs / "workbench", "tutorials", "course")
    assert sorted(path.name for path in tmp_path.glob("elsewhere/course/*.ipynb")) == [path.name for path in NOTEBOOKS]
    for path in NOTEBOOKS[:6]:  # the others need extras
        with archives.no_network() as variables:
            run(programs / "jupyter", "execute", f"course/{path.name}", PATH=f"{programs}:{os.defpath}", **variables)


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_binders_files_build_though_a_download_fails_and_the_course_then_needs_no_network(run, tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "env"
    into = ["--yes", "--quiet", "--prefix", prefix]
    run("micromamba", "create", *into, "--channel", "conda-forge", "python=3.11", "ipykernel=7.0.1")  # Binder's base
    run("micromamba", "env", "update", *into, "--file", clone / "binder" / "environment.yml")
    within = ["micromamba", "run", "--prefix", prefix]
    archives.write_course_data(served := tmp_path / "served")
    (served / "umls.tar.gz").unlink()
    with archives.mirror(served) as variables:
        assert run(*within, "bash", "binder/postBuild", cwd=clone, **variables).count("is ready") == 5
    with archives.no_network() as variables:
        for name in ("01-quick-start", "09-graph-neural-networks"):
            run(*within, "jupyter", "execute", "--inplace", f"notebooks/{name}.ipynb", cwd=clone, **variables)
            assert "Going on with a smaller set" not in (clone / "notebooks" / f"{name}.ipynb").read_text("utf-8")
    assert run(*within, "python", "-c", "import torch; print(torch.version.cuda)").strip() == "None"
    run(*within, "python", "-c", SEES_UPDATES, PYTHONPATH=str(ROOT / "tests"))
