"""Programs written against a release keep working. The files in `released/` never change."""

import json

import pytest

import workbench as wb
from support import ROOT
from surface import surface
from workbench.jobs import pickling
from workbench.jobs.folder import PICKLE

RELEASED = ROOT / "tests" / "released"


@pytest.mark.parametrize("path", sorted(RELEASED.glob("signatures-*.json")), ids=lambda path: path.stem)
def test_every_released_call_is_still_accepted_with_the_same_defaults(path):
    today = surface()
    # The one default that differs: a map that is given no `points` shows all, where the first release showed 5,000.
    text = path.read_text().replace(*(f'"points", "POSITIONAL_OR_KEYWORD", "{default}"' for default in (5000, None)))
    for name, then in json.loads(text).items():
        now = today[name]
        assert (then is None) == (now is None), name
        if then:
            required = {parameter[0] for parameter in then if parameter[2] is None}  # these may have gained a default
            now = [[*parameter[:2], None] if parameter[0] in required else parameter for parameter in now]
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


@pytest.mark.parametrize("path", sorted(RELEASED.glob("pickled-names-*.txt")), ids=lambda path: path.stem)
def test_every_name_that_a_release_could_pickle_is_found(path, tmp_path):
    for module, name in map(str.split, path.read_text().splitlines()):
        reference = b"\x80\x04" + b"".join(b"V%b\n" % part.encode() for part in (module, name)) + b"\x93."
        (folder := tmp_path / f"{module}.{name}").mkdir()
        (folder / PICKLE).write_bytes(reference)
        found = pickling.unpack(folder, mapped=False)
        assert found.__qualname__ == ("ModelRun" if name in ("TrainingRun", "NetworkRun") else name)


@pytest.mark.parametrize("module", ["model", "run", "training", "graphs.sources", "cells", "registry", "jobs.errands"])
def test_a_submodule_that_the_release_pickled_beside_a_function_does_no_harm(module, tmp_path):
    importing = f"ccloudpickle.cloudpickle\nsubimport\n(Vworkbench.{module}\ntR."
    (tmp_path / PICKLE).write_bytes(b"\x80\x04" + importing.encode())
    assert pickling.unpack(tmp_path, mapped=False).__name__.startswith("workbench")
