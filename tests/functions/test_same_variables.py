"""A notebook ends with the same variables, whether or not its marked cells have a bare `%%worker` on top."""

import json
import os
import re
from pathlib import Path

import pytest

from support import ROOT, Kernel, end_jobs

pytestmark = pytest.mark.kernel

NOTEBOOKS = sorted((Path(__file__).parent / "notebooks").glob("*.txt"))
NEEDS = {"lightning": pytest.mark.slow}  # `make verify` installs it
DESCRIBE = "print(__import__('json').dumps(__import__('namespaces').describe(globals(), get_ipython().user_ns_hidden)))"


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("notebooks"))
    kernel.run(f"import sys, workbench; sys.path.append({str(ROOT / 'tests' / 'functions')!r})")
    yield kernel
    kernel.close()
    end_jobs(os.environ["WORKBENCH_HOME"] + "/runs")


def about(number):
    """Sums differ in their last bits with the number of threads."""
    return pytest.approx(float(number), rel=1e-4, abs=1e-5)


def variables_after(kernel, notebook, magic, parse_float=float):
    kernel.run("%reset -f")
    for cell in re.split(r"(?m)^# %%", notebook.read_text()):
        said = kernel.run(f"{magic}{cell.removeprefix(' worker')}" if cell.startswith(" worker") else cell)
        assert "come back" not in said and "came back" not in said and "overridden" not in said, said
    return json.loads(kernel.run(DESCRIBE), parse_float=parse_float)


@pytest.mark.parametrize(
    "notebook", [pytest.param(path, id=path.stem, marks=NEEDS.get(path.stem, ())) for path in NOTEBOOKS]
)
def test_the_notebook_is_as_if_the_cell_had_run_in_the_kernel(shared_kernel, notebook):
    expected = variables_after(shared_kernel, notebook, "")
    assert expected and variables_after(shared_kernel, notebook, "%%worker", parse_float=about) == expected
