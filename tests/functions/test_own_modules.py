"""A run uses the user's modules as they were at its start, with the values that the notebook set in them."""

import sys
import zipfile
from importlib import import_module, invalidate_caches, reload
from pathlib import Path

import pytest

import workbench as wb
from support import until
from workbench.functions.own_modules import copying

WAIT = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    invalidate_caches()


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    yield folder
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


@pytest.mark.process
def test_a_script_its_children_and_its_resume_see_no_later_edit(project):
    script = f"""{WAIT}
import importlib, multiprocessing, subprocess, sys
def rate():
    from pack import inner
    return inner.RATE
if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(print("started again", rate()))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print("spawned", pool.apply(rate))
    subprocess.run([sys.executable, __file__, "again"], check=True)
    import gone.away
    print("computed", importlib.import_module("zoo." + "small").SIZE, "data", gone.away.DATA)
    gone.away.fail()
"""
    away = "import pathlib\nDATA = pathlib.Path(__file__).parents[1].joinpath('data.txt').read_text()\n"
    write({"train.py": script, "pack/__init__.py": "", "pack/inner.py": "from .deep import RATE", "data.txt": "old"})
    write({"pack/deep.py": "RATE = 1", "zoo/small.py": "SIZE = 2", "gone/away.py": f"{away}def fail(): 1 / 0"})
    run = wb.submit("train.py")
    Path("gone/away.py").unlink()
    Path("gone").rmdir()
    write({"train.py": "no Python", "pack/deep.py": "RATE = 9", "zoo/small.py": "SIZE = 9", "data.txt": "new"})
    Path("go").touch()

    message = run.wait().diagnosis.message
    assert str(project / "gone" / "away.py") in message and "def fail(): 1 / 0" in message
    assert "RATE = 1" in run.origin["source"]
    log = run.resume().wait().log()
    assert [log.count(line) for line in ("spawned 1", "started again 1", "computed 2 data new")] == [2, 2, 2]


@pytest.mark.process
def test_all_trials_have_the_first_code_and_the_notebooks_values(project):
    write({"knobs.py": "SCALE = 1", "late.py": "SHIFT = 0"})
    write({"scoring.py": "import knobs\ndef score(x):\n    import late\n    return x * knobs.SCALE + late.SHIFT"})
    score = import_module("scoring").score
    import_module("knobs").SCALE = 10
    sweep = wb.sweep(score, grid={"x": [1, 2]}, minimize="result")
    write({"scoring.py": "def score(x): return -1", "late.py": "SHIFT = 500"})
    assert sorted(run.result() for run in sweep.wait().runs) == [10, 20]
    assert sweep.origin["arguments"]["knobs.SCALE"] == 10


SETTINGS = """
import threading
from os import environ
RATE, MISSING, LOG, TOKEN, writer = 1, object(), [], environ.get("MY_TOKEN"), None
SHARED = {"size": 1, "lock": threading.Lock()}
class Config:
    depth = 1
def read(log=LOG, marker=MISSING):
    with SHARED["lock"]:
        return [RATE, Config.depth, SHARED["size"], log is LOG, LOG, marker is MISSING, len(TOKEN), bool(writer)]
"""


@pytest.mark.kernel
def test_values_reach_functions_and_cells_through_other_modules(kernel, tmp_path, home):
    (tmp_path / "settings.py").write_text(SETTINGS)
    (tmp_path / "front.py").write_text("def read():\n    import settings\n    return settings.read()")
    kernel.run("import os; os.environ['MY_TOKEN'] = 'hunter' + '2hunter2'")
    kernel.run("import settings; from front import read")
    kernel.run("settings.RATE = settings.Config.depth = settings.SHARED['size'] = 2; settings.LOG.append(3)")
    expected = "[2, 2, 2, True, [3], True, 14, False]"
    assert kernel.run("print(wb.submit(lambda: read()).result())").endswith(expected)

    kernel.run("%%worker\nseen = str(read())\nread()[4].append(4)")
    assert kernel.run("print(seen)") == expected
    assert kernel.run("print(read())") == expected.replace("[3]", "[3, 4]")
    assert not [file for file in home.rglob("*.pickle") if b"hunter2" in file.read_bytes()]

    kernel.run("settings.writer = open(os.devnull)")
    assert "This was an open file" in kernel.run("print(wb.submit(read).wait().diagnosis.message)")


@pytest.mark.process
def test_an_edit_after_the_import_is_run_unless_its_values_are_in_doubt(project):
    write({"edited.py": "RATE = 1\ndef rate():\n    return RATE"})
    module = import_module("edited")
    write({"edited.py": "RATE = 1\n\n\ndef rate():\n    return RATE + 10"})
    run = wb.submit(module.rate)
    assert run.result() == 11 and run.origin["source"] == "def rate():\n    return RATE + 10\n"

    write({"edited.py": "RATE = 2\ndef rate():\n    return RATE + 200"})
    message = wb.submit(module.rate).wait().diagnosis.message
    assert "disagree on RATE" in message and "importlib.reload(edited)" in message
    assert wb.submit(reload(module).rate).result() == 202


@pytest.mark.process
def test_a_module_that_the_run_writes_is_imported_as_written(project):
    def generate():
        Path("generated.py").write_text("VALUE = 'new'")
        return import_module("generated").VALUE

    write({"generated.py": "VALUE = 'old'"})
    assert wb.submit(generate).result() == "new"


@pytest.mark.process
def test_of_a_huge_folder_the_imports_are_copied_and_an_edit_elsewhere_is_an_error(project, monkeypatch):
    monkeypatch.setattr(copying, "MOST_NEARBY_FILES", 5)
    write({f"m{number:02}.py": "" for number in range(30)})
    write({"env/pyvenv.cfg": "", "env/inside.py": "", "z/needed.py": "print('needed')"})
    write({"train.py": f"{WAIT}import z.needed\n__import__('m' + '29')"})
    run = wb.submit("train.py")
    with zipfile.ZipFile(run.path / "inputs" / "modules.zip") as copy:
        assert len(copy.namelist()) == 1 + 2 + 5
    until(lambda: run.status == "running")
    write({"m29.py": "1", "z/needed.py": "1 / 0", "go": ""})
    assert "m29.py has changed since the run started" in run.wait().diagnosis.message
    assert run.log().startswith("needed")
