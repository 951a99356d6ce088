"""Programs written against a release keep working. The files in `released/` never change."""

import json

import pytest

import workbench as wb
from support import ROOT
from surface import surface

RELEASED = ROOT / "tests" / "released"


@pytest.mark.parametrize("path", sorted(RELEASED.glob("signatures-*.json")), ids=lambda path: path.stem)
def test_every_released_call_is_still_accepted_with_the_same_defaults(path):
    today = surface()
    for name, then in json.loads(path.read_text()).items():
        now = today[name]
        assert (then is None) == (now is None), name
        if then:
            positional = [parameter for parameter in then if "POSITIONAL" in parameter[1]]
            assert now[: len(positional)] == positional, name
            assert [parameter for parameter in then if parameter not in now] == [], name
            assert all(default or "VAR" in kind for _, kind, default in (p for p in now if p not in then)), name


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(RELEASED.glob("tutorials/*.ipy")), ids=lambda path: path.stem)
def test_a_released_tutorial_runs_unchanged(path, kernel):
    for cell in path.read_text("utf-8").split("# %%\n")[1:]:
        kernel.run(cell, timeout=500)
    assert {run.status for run in wb.runs()} - {"stopped"} == {"finished"}  # a sweep stops its poor trials
