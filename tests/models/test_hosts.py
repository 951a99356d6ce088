"""Real separate hosts and a real Slurm, in namespaces that reach no other network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

pytestmark = pytest.mark.slow
UNSHARE = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]


def in_namespaces(name, folder, *programs):
    for program in (program for program in ("unshare", "ip", *programs) if not shutil.which(program)):
        pytest.skip(f"needs {program}; Debian has it in iproute2, slurmctld, slurmd or slurm-client")
    if subprocess.run([*UNSHARE, "ip", "link", "add", "lan", "type", "bridge"], capture_output=True).returncode:
        pytest.skip("cannot make network namespaces here, which takes root")
    path = os.pathsep.join([str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {"WORKBENCH_HOME": str(folder / "home"), "PYTHONPATH": path}
    command = [*UNSHARE, sys.executable, Path(__file__).with_name("hosts.py"), name, folder]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=500)
    print(done.stdout)
    assert done.stdout.endswith("passed\n"), done.stderr[-5000:]


def test_a_run_outlasts_a_host_that_is_cut_off_and_resumes_after_losing_its_leaders(tmp_path):
    in_namespaces("cut_off", tmp_path)


def test_the_manuals_recipe_runs_on_slurm(tmp_path):
    pytest.importorskip("dask_jobqueue")
    in_namespaces("slurm", tmp_path, "slurmctld", "slurmd", "sbatch")
