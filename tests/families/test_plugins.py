"""Families that come from other packages: installed, broken and missing."""

import inspect
import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import ROOT, install_example
from workbench.models.family import installed
from workbench.models.worker import training
from workbench.widgets import Dashboard

RECIPE = """
import json, pathlib, re, sys
import workbench as wb

exec(re.search(r"(?s)```python\\n(.*?)```", pathlib.Path(sys.argv[1]).read_text("utf-8"))[1])
sweep = wb.sweep(table, Autoencoder(epochs=3), {"dim": [1, 8]}, stop_early=False)
print(json.dumps({"r2": model.evaluate("valid")["r2"], "dim": sweep.result().settings["dim"]}))
print("torch" in sys.modules)
"""
ON_GRAPHS = """
from dataclasses import dataclass
import numpy as np
import workbench as wb

@dataclass(frozen=True)
class Degrees(wb.Spec):
    scale: int = wb.Spec.setting("Of the degrees", int, 2)
    seed: int | None = wb.Spec.setting("Unused", int)

def train(training):
    degrees = training.data.edges()["head"].value_counts() * training.settings["scale"]
    for _ in training.epochs("valid_fit"):
        with training.checkpoint([[degrees.get(name, 0), 1] for name in training.names], valid_fit=1) as folder:
            (folder / "own.txt").write_text("kept")

def run_tabs(run):
    return ["not", "a dict"]

FAMILY = wb.Family(
    name="degrees", data=wb.Graph, spec=Degrees, model=wb.Model, trainer="plugin:train", views="plugin",
    files=("own.txt",),
)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Registers a module with the given code as a family, for this process and its workers."""
    (info := tmp_path / "a_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: a-plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[workbench.families]\nplugin = plugin:FAMILY\n")

    def write(code):
        (tmp_path / "plugin.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        installed.cache_clear()

    yield write
    sys.modules.pop("plugin", None)
    installed.cache_clear()


@pytest.mark.slow
def test_the_example_installs_into_a_scratch_environment_and_its_runs_are_listed_without_it(home, tmp_path):
    venv.create(scratch := tmp_path / "scratch")
    paths = sysconfig.get_paths("venv", {"base": scratch})
    with open(f"{paths['purelib']}/ours.pth", "w") as file:  # noqa: PTH123
        print(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})", file=file)
    install_example("--python", python := f"{paths['scripts']}/python", "install")
    done = subprocess.run(
        [python, "-c", RECIPE, ROOT / "CONTRIBUTING.md"], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    found, has_torch = done.stdout.splitlines()[-2:]
    assert (json.loads(found)["r2"] > 0.5, json.loads(found)["dim"], has_torch) == (True, 8, "False")

    remedy = "'autoencoder' is not installed. Install the package workbench-autoencoder"
    assert [remedy in line for line in repr(wb.runs()).splitlines()] == [True] * 4
    run = wb.attach("Autoencoder on digits")
    assert (run.status, len(run.history)) == ("finished", 30)
    for call in (run.result, lambda: run.resume(epochs=40), lambda: wb.open_model(tmp_path / "digit-codes")):
        with pytest.raises(wb.InputError, match=remedy):
            call()
    view = Dashboard(run)
    assert "workbench-autoencoder" in view._diagnosis.value and view._problem.value == ""
    view.close()


def test_the_example_is_short_and_uses_public_names_only():
    code = "".join(path.read_text() for path in (ROOT / "examples" / "autoencoder").rglob("*.py"))
    assert len(code.splitlines()) < 150 and "from workbench" not in code and "._" not in code


def test_the_guide_lists_the_public_members_of_training_and_the_built_in_trainers_use_no_others():
    def members_used_in(code, name):
        return set(re.findall(rf"(?<![\w/.])(?:\w+\.)*_?{name}\.(\w+)", code))

    code = inspect.getsource(training.Training)
    public = {name for name in {*vars(training.Training), *members_used_in(code, "self")} if name[0] != "_"}
    section = (ROOT / "CONTRIBUTING.md").read_text("utf-8").partition("## Adding a model family")[2].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", section))
    assert set(re.findall(r"`(?:with )?(\w+)[^`]*`", first_cells)) == public

    trainers = [
        *ROOT.glob("workbench/families/*/worker/**/*.py"),
        ROOT / "workbench/models/worker/networks/training.py",
    ]
    used = members_used_in("".join(path.read_text("utf-8") for path in trainers), "training")
    assert {"commit", "update_panel"} <= used <= public


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("FAMILY = 3", "is not a wb.Family"),
        ("raise SystemExit", "SystemExit"),
        ("from workbench.families.gnn import FAMILY", "'gnn' is taken"),
    ],
)
def test_a_broken_plugin_costs_one_warning(code, cause, finished, install):
    install(code)
    with pytest.warns(UserWarning, match=f"'plugin' cannot be loaded.*{cause}.*uninstall the package a-plugin") as seen:
        assert len(wb.attach(finished.id).result().vectors()) == len(wb.open_model(finished.path).vectors()) == 120
    assert [warning.category for warning in seen].count(UserWarning) == 1


@pytest.mark.process
def test_a_family_of_graphs_gets_its_rows_in_order_and_keeps_its_own_files(graph, install, tmp_path):
    install(ON_GRAPHS)
    run = wb.train(graph, import_module("plugin").Degrees())
    model, degrees = wb.open_model(run.result().export(tmp_path / "model")), graph.edges()["head"].value_counts()
    assert model.vectors(degrees.index)[0].tolist() == (2 * degrees).tolist()
    assert model.file("own.txt").read_text() == "kept" and isinstance(run.settings["seed"], int)
    assert wb.train(graph).stop().family.name == "embedding"
    with pytest.warns(UserWarning, match=r"plugin\.run_tabs is left out.*not a mapping"):
        Dashboard(run).close()
    del sys.modules["plugin"]
    install("import absent_library")
    with pytest.warns(UserWarning, match="absent_library"):
        assert "cannot be loaded. Fix the package a-plugin" in repr(wb.attach(run.id))
    run.delete()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            'epochs("valid_fit")',
            'epochs("valid_fat")',
            "'valid_fat' is not among the metrics. Did you mean 'valid_fit'",
        ),
        ('training.epochs("valid_fit")', "()", "must end each of training.epochs"),
        ('folder / "own.txt"', 'folder / "other.txt"', "lists 'own.txt' under files="),
        ("files=", "plan=lambda *_: ({}, 10**9), files=", "plan of the family 'degrees' must give a dict"),
        ("files=", 'plan=lambda *_: {"settings": {"n": np.int64(1)}, "estimate": "9TB"}, files=', "needs about 9,216"),
    ],
)
def test_a_newcomers_mistake_in_a_family_is_named(right, wrong, message, graph, install, home):
    install(ON_GRAPHS.replace(right, wrong))
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.train(graph, import_module("plugin").Degrees()).result()


def test_a_family_says_what_to_advise_after_diverging_and_what_resuming_may_change(graph, install, home):
    code = ON_GRAPHS.replace('"Of the degrees", int, 2', '"Of the degrees", int, 2, changeable=True')
    code = code.replace("valid_fit=1", 'valid_fit=1, loss=np.inf if training.settings["scale"] > 1 else 0')
    install(code.replace("files=", 'advice=lambda _: {"after_diverging": {"scale": 1}}, files='))
    run = wb.train(graph, import_module("plugin").Degrees()).wait()
    assert (run.diagnosis.cause, run.remedy) == ("diverged", {"scale": 1})
    assert run.resume(**run.remedy).wait().status == "finished"


def test_data_of_an_outside_family_is_checked_stored_and_reused():
    class Images(wb.Dataset): ...

    rows, pixels = pd.DataFrame({"digit": [7, 1], "name": ["x", None]}, [10, 11]), np.arange(8).reshape(2, 2, 2)
    data = Images.create("images", rows, pixels=pixels)
    np.testing.assert_array_equal(Images(data.path).array("pixels"), pixels)
    assert Images.create("images", rows, pixels=pixels).path == data.path
    assert Images.create("images", rows, pixels=pixels + 1).path != data.path
    for call, message in (
        (lambda: Images.create("x", rows.set_axis([1, "1"]), pixels=pixels), "a name of its own"),
        (lambda: Images.create("x", rows, pixels=pixels[:1]), "pixels= must be an array with one row"),
        (lambda: data.array("pixel"), "Did you mean 'pixels'"),
        (lambda: wb.train(data), "No installed model family trains on"),
    ):
        with pytest.raises(wb.InputError, match=message):
            call()
