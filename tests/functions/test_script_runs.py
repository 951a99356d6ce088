"""A script's folder, environment, files, variables, resumes and sweeps."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import workbench as wb
from support import until
from workbench.functions import main_function
from workbench.functions.script import Script
from workbench.runs.sweeps.command_lines import arguments_for

SECRET = "made-up-4f9a1c77"
WRITING = """
import multiprocessing, os, subprocess, sys, time
import h5py, numpy, torch

def write(name):
    with open(name, "w") as file:
        file.write("text")

if __name__ == "__main__":
    open("input.txt", "r+").close()
    h5py.File("input.h5").close()
    torch.save(torch.ones(3), "torch.pt")
    numpy.save("numpy", numpy.ones(3))
    h5py.File("hdf5.h5", "w").close()
    write("gone.txt"), os.remove("gone.txt")
    os.mkdir("partial"), write("partial/moved.txt"), os.rename("partial", "whole")
    os.system("echo text > shell.txt")
    subprocess.run(["sh", "helper.sh"], check=True)
    child = "import time; open('python.txt', 'w').write('text'); print('ready', flush=True); time.sleep(600)"
    subprocess.run([sys.executable, "-c", child])
"""
TRAINING = """
import os, sys, time
from pathlib import Path

checkpoint = Path("ckpt.txt")
first = int(checkpoint.read_text()) if "--continue" in sys.argv else 0
for step in range(first + 1, int(sys.argv[2]) + 1):
    print(f"step {step} loss {1 / step:.3f}")
    checkpoint.write_text(str(step))
if "--hang" in sys.argv:
    print("ready")
    time.sleep(600)
"""
IN_MAIN = """
import sys
import numpy as np

RATE = 0.5

def train(size):
    weights = np.ones(size)
    huge = np.zeros(2**30, "uint8")
    words = [str(number) for number in range(400_000)]
    unclosed = open("log.txt", "w")
    unclosed.write("flushed")
    assert sys.getprofile() is None

def main():
    size = RATE = 3
    train(size)

if __name__ == "__main__":
    main()
    print(f"{len(sys.argv)} arguments")
    np.zeros(1)
    sys.exit(0)
"""
BEFORE_THE_ENDING = """
import gc, logging, time

class Model:
    def fit(self):
        self.is_fitted = True

def load():
    rows = [1]

def train():
    model, log = Model(), open("log.txt", "w")
    model.fit()
    log.write("text")

def cleanup():
    model = None

def main():
    load()
    train()
    cleanup()
"""
CONFIGURATOR = """
import sys
for word in sys.argv[1:]:
    name, value = word.split('=')
    globals()[name[2:]] = eval(value)
"""


@pytest.fixture
def write(tmp_path, monkeypatch, home):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)

    def write(text, name="train.py"):
        (folder / name).write_text(text)
        return name

    return write


def names_in(run):
    return {Path(path).relative_to(Path.cwd()).as_posix() for path in run.files()["path"]}


@pytest.mark.process
def test_cwd_and_env_hold_on_resuming_and_secrets_stay_hidden(write):
    Path("work/library").mkdir(parents=True)
    write("", "work/library/extra.py")
    script = write(
        "import os, sys, extra\n"
        "print(os.path.basename(os.getcwd()), os.environ['OMP_NUM_THREADS'], os.environ['HF_TOKEN'], *sys.argv[1:])\n"
        f"assert len(os.environ['HF_TOKEN']) == {len(SECRET)} and 'PATH' in os.environ\n"
        "raise ValueError(os.environ['HF_TOKEN'])"
    )
    env = {"OMP_NUM_THREADS": 3, "HF_TOKEN": SECRET, "PYTHONPATH": "library"}
    run = wb.submit(script, "--old", 1, cwd="work", env=env, threads=1).wait()
    run.resume(argv=["--new", 2, "--api-key", SECRET[::-1]]).wait().resume().wait()

    printed = [line for line in run.log().splitlines() if line.startswith("work")]
    assert printed == ["work 3 (hidden) --old 1", *["work 3 (hidden) --new 2 --api-key (hidden)"] * 2]
    assert run.origin["arguments"] == {"argv": "--new 2 --api-key '(hidden)'", "new": 2, "api_key": "(hidden)"}
    assert run.settings["new"] == 2 and "old" not in run.settings
    assert "ValueError: (hidden)" in run.diagnosis.message and run.remedy == {}
    holding = {
        file.parent.name for file in run.path.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    }
    assert holding == {"inputs", "private"}
    for changes, message in (({"argv": "--new 2"}, "takes a list"), ({"lr": 1}, "only argv")):
        with pytest.raises(wb.WorkbenchError, match=message):
            run.resume(**changes)


@pytest.mark.process
def test_a_function_gets_cwd_and_env_as_its_own():
    assert wb.submit(dict, cwd="a", env="b").result() == {"cwd": "a", "env": "b"}


def test_bad_options_are_refused(write):
    script = write("")
    for call, message in (
        (lambda: wb.submit(script, cwd="nowhere"), "folder that exists"),
        (lambda: wb.submit(script, env=["A=1"]), "takes a dict"),
        (lambda: wb.submit(script, env={"A": None}), "holds a NoneType"),
        (lambda: wb.submit(script, env={"A=1": ""}), "names of variables"),
        (lambda: wb.sweep(script, grid={"lr": [1]}, minimize="loss"), 'Write "--lr"'),
        (lambda: wb.sweep(script, "--fast", {"--lr": [1]}, minimize="loss"), "as a list"),
        (lambda: wb.sweep(abs, grid={"x": [1]}, minimize="loss", cwd="."), "for a script"),
    ):
        with pytest.raises(wb.InputError, match=message):
            call()
    assert not wb.runs()


@pytest.mark.process
@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX shell")
def test_files_are_those_of_this_run_alone_also_after_a_kill(write):
    import h5py

    h5py.File("input.h5", "w").close()
    write("text", "input.txt")
    write("echo text > unnamed.txt", "helper.sh")
    run = wb.submit(write(WRITING), threads=1)
    until(lambda: "ready" in run.log() or run.state.is_over)
    other = wb.submit(write("open('other.txt', 'w').write('text')", "other.py"), threads=1).wait()
    write("text", "users.txt")
    psutil.Process(run.pid).kill()

    expected = {"torch.pt", "numpy.npy", "hdf5.h5", "whole/moved.txt", "shell.txt", "unnamed.txt", "python.txt"}
    assert names_in(run.wait()) == expected
    assert other.files().to_dict("list") | {"time": 0} == {"path": [f"{Path.cwd()}/other.txt"], "size": [4], "time": 0}
    until(lambda: write("another's", "other.txt") and not names_in(other))


@pytest.mark.process
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_file_that_native_code_holds_open_is_found(write):
    run = wb.submit(write("import ctypes, time\nctypes.CDLL(None).fopen(b'native.bin', b'w')\ntime.sleep(600)"))
    until(lambda: names_in(run) == {"native.bin"})
    assert run.stop().remedy == {}  # an empty file is no loss


@pytest.mark.process
def test_no_remedy_overwrites_a_checkpoint_unsaid_and_no_row_is_lost(write, closing):
    run = wb.submit(write(TRAINING), "--steps", 5, "--hang")
    until(lambda: "ready" in run.log() and len(run.history) == 5)
    psutil.Process(run.pid).kill()
    message = run.wait().diagnosis.message
    assert "may overwrite what it saved: ckpt.txt" in message and ".resume(argv=[...])" in message
    assert run.remedy is None

    run.resume(argv=["--steps", 7, "--continue", "--hang"])
    until(lambda: run.log().count("ready") == 2)
    assert run.stop().history["step"].tolist() == [1, 2, 3, 4, 5, 6, 7] and "attempt" not in run.history
    dashboard = closing(wb.widgets.Dashboard(run))
    dashboard.refresh()
    assert "ckpt.txt" in repr(run) and "ckpt.txt" in dashboard._diagnosis.value
    assert dashboard._resume.layout.display == "none"
    with pytest.raises(wb.WorkbenchError, match=r"may overwrite what it saved: ckpt\.txt"):
        run.result()

    history = run.resume(argv=["--steps", 3]).wait().history
    assert history["step"].tolist() == [1, 2, 3, 4, 5, 6, 7, 1, 2, 3]
    assert history["attempt"].tolist() == [1] * 5 + [2] * 2 + [3] * 3


@pytest.mark.process
def test_a_script_that_succeeds_keeps_the_variables_of_main_but_not_its_bulk(write):
    run = wb.submit(write(IN_MAIN))
    with pytest.warns(UserWarning, match=r"words \(it has over.*huge \(a script that succeeds keeps"):
        variables = run.variables()
    assert variables.pop("weights").tolist() == [1, 1, 1]
    assert variables == {"size": 3, "RATE": 3, "__main__.RATE": 0.5}
    assert run.status == "finished" and Path("log.txt").read_text() == "flushed"


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        ("main(); print(f'took {time.time()}')", ["main", "train"]),
        ("main(); logging.info('done'); gc.collect(); cleanup()", ["main", "train"]),
        ("load(); train(); assert open('log.txt').read() == 'text'; cleanup()", ["train"]),
        ("if not time: cleanup()\nelse: train()\nfor _ in range(2): cleanup()", ["train"]),
        ("load(); print(time.time()); gc.collect()", ["load"]),
        ("load(); Model().fit()", []),
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_function_that_trains_is_kept_whatever_follows_it(write, ending, kept):
    tree = ast.parse(BEFORE_THE_ENDING + ending)
    main_function.add_hooks(tree)
    hooks = {main_function.EXPECT: main_function.expect, main_function.FLUSH: main_function.flush}
    try:
        exec(compile(tree, "train.py", "exec"), hooks)
        assert list(main_function.frames) == kept
        assert "train" not in kept or main_function.frames["train"].f_locals["model"].is_fitted
    finally:
        main_function.frames.clear()


def test_a_grid_becomes_command_lines(write):
    choice = {"--lr": 0.1, "--amp": True, "--slow": False, "--size": [2, 3], "--low": -1e-5, "--on=": False, "a.b=": 1}
    expected = ["--lr", "0.1", "--amp", "--size", "2", "3", "--low=-1e-05", "--on=False", "a.b=1"]
    script = write("parser.add_argument('--slow', action='store_true')")
    assert arguments_for(Script(script, ()), [choice]) == [expected]


@pytest.mark.parametrize(
    "declaration",
    [
        "add('--amp', action='store_true')",
        "add('--amp', action=argparse.BooleanOptionalAction, default=True)",
        "add('--amp', action='store_true', default=True); add('--no-amp', dest='amp', action='store_false')",
    ],
)
def test_false_turns_a_flag_off(write, declaration):
    source = "import argparse\nparser = argparse.ArgumentParser()\n" + declaration.replace("add", "parser.add_argument")
    exec(source, namespace := {})
    lines = arguments_for(Script(write(source), ()), [{"--amp": True}, {"--amp": False}])
    assert [namespace["parser"].parse_args(line).amp for line in lines] == [True, False]


@pytest.mark.parametrize(
    "source",
    [
        "tyro.cli(Config)",
        "parser.add_argument('--amp', nargs='?', const=True, default=True)",
        "parser.add_argument('--amp', action='store_true'); parser.set_defaults(amp=True)",
    ],
)
def test_false_is_refused_for_a_flag_that_may_stay_on(write, source):
    with pytest.raises(wb.InputError, match="how to turn it off") as refusal:
        wb.sweep(write(source), grid={"--amp": [True, False]}, minimize="loss")
    grids = ast.literal_eval("{" + ", ".join(re.findall(r'"\S+": \[.*?\]', str(refusal.value))) + "}")
    lines = [arguments_for(Script("train.py", ()), [{key: value} for value in grids[key]]) for key in grids]
    assert lines == [[["--amp"], []], [[], ["--no-amp"]], [["--amp=True"], ["--amp=False"]]]


@pytest.mark.process
def test_a_sweep_says_which_files_are_overwritten_and_which_resuming_would_overwrite(write):
    script = write(
        "import os, pathlib, sys\nrate = sys.argv[2]\nprint('epoch 1 loss', rate, flush=True)\n"
        "pathlib.Path('own.pt' if rate == '0.3' else 'best.pt').write_text(rate)\nif rate == '0.3': os._exit(1)"
    )
    sweep = wb.sweep(script, grid={"--lr": [0.1, 0.2, 0.3]}, minimize="loss").wait()
    notes = sweep.leaderboard["note"]
    assert notes[1].startswith("Overwritten since it ended: best.pt.") and notes[2] == ""
    assert "may overwrite what it saved: own.pt" in notes[3] and "may overwrite what they saved: own.pt" in repr(sweep)
    assert (sweep.status, sweep.remedy) == ("finished", None)


@pytest.mark.process
def test_a_sweep_ranks_a_script_by_what_it_prints(write):
    write(CONFIGURATOR, "configurator.py")
    script = write(
        "import os\nexec(open('configurator.py').read())\nfloor = slow + int(os.environ['N'])\n"
        "for step in (1, 2, 3):\n    print(f'step {step}: val loss {lr * scale / step + floor}')"
    )
    grid = {"--lr": [0.6, 0.3], "--slow": [False]}
    sweep = wb.sweep(script, ["--scale=10"], grid, minimize="val_loss", env={"N": 1}).wait()
    assert sweep.leaderboard[["--lr", "val_loss"]].to_numpy().tolist() == [[0.3, 2], [0.6, 3]]
    assert sweep.best.origin["arguments"]["argv"] == "--scale=10 --lr=0.3 --slow=False"
    assert sweep.best.settings["lr"] == 0.3 and sweep.best.variables()["scale"] == 10


def test_each_execution_of_a_cell_has_its_own_checkpoint_folder(kernel):
    cell = (
        "assert not any(wb.checkpoint_dir().iterdir())\n(wb.checkpoint_dir() / 'a').touch()\nprint(wb.checkpoint_dir())"
    )
    first, second = (Path(kernel.run(cell).strip()) for _ in range(2))
    assert first != second and (first / "a").exists() and (second / "a").exists()


@pytest.mark.process
def test_a_plain_process_leaves_its_checkpoint_folder_only_if_that_holds_files(home, capsys):
    for code in ("wb.checkpoint_dir()", "(wb.checkpoint_dir() / 'a').write_text('text')"):
        subprocess.run([sys.executable, "-c", f"import workbench as wb; {code}"], check=True, env=os.environ)
    wb.clean()
    [folder] = (home / "checkpoints").iterdir()
    assert (folder / "a").exists() and "wb.checkpoint_dir() stay: 1 folder" in capsys.readouterr().out
