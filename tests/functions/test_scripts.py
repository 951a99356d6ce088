import subprocess
import sys

import pytest

import workbench as wb

SCRIPT = """
import argparse, sys
from parts import Settings

def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float)
    parser.add_argument("--name", default="")
    args = parser.parse_args()
    settings = Settings(args.lr)
    for epoch in (1, 2):
        print(f"Epoch {epoch}/2 loss: {args.lr / epoch}")
    if args.name == "typo":
        setings
    sys.exit(int(args.name or 0))

if __name__ == "__main__":
    main()
"""
LOADING = """
import multiprocessing
from torch.utils.data import DataLoader
from parts import Settings

class Squares:
    def __len__(self): return 10
    def __getitem__(self, index): return Settings(index).lr ** 2

if __name__ == "__main__":
    for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        assert sum(DataLoader(Squares(), num_workers=1, multiprocessing_context=method)) == 285
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "parts.py").write_text("class Settings:\n    def __init__(self, lr):\n        self.lr = lr\n")
    (path := tmp_path / "train.py").write_text(SCRIPT)
    return path


@pytest.mark.process
def test_a_script_runs_as_it_was_when_it_was_submitted(script):
    good, typo = wb.submit(script, "--lr", 0.5), wb.submit(str(script), "--lr=2", "--name", "typo")
    script.write_text("raise SystemExit(9)")
    assert good.result() is None and good.history["loss"].tolist() == [0.5, 0.25]
    assert (good.name, good.settings["lr"]) == ("train.py", 0.5)
    assert SCRIPT in good.origin["source"] and "class Settings" in good.origin["source"]
    assert typo.variables()["settings"].lr == 2 and "The script raised NameError" in typo.diagnosis.message


@pytest.mark.process
def test_the_command_passes_on_the_output_and_the_exit_code(script, home):
    command = [sys.executable, "-m", "workbench", "run", "--name", "mine", script, "--lr", "1", "--name", "3"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "Epoch 1/2 loss: 1.0\nEpoch 2/2 loss: 0.5\n")
    assert "The script exited with code 3" in done.stderr and wb.attach("mine").status == "failed"


@pytest.mark.process
def test_a_dataloader_with_workers(script):
    script.write_text(LOADING)
    assert wb.submit(script).wait().diagnosis is None


def test_what_is_no_script_is_refused(script, home):
    (broken := script.with_name("broken.py")).write_text("def (")
    for call, message in (
        (lambda: wb.submit(script.with_name("trian.py")), "Did you mean 'train.py'"),
        (lambda: wb.submit(f"{script} --lr 1"), "each argument by itself"),
        (lambda: wb.submit(script, lr=1), 'pass "--lr", 1'),
        (lambda: wb.submit(script, ["--lr", 1]), "each by itself"),
        (lambda: wb.submit(script, token="made-up"), r"""pass "--token", '\(hidden\)'"""),
        (lambda: wb.submit(broken), "not valid Python.*line 1"),
    ):
        with pytest.raises(wb.InputError, match=message):
            call()
    assert not wb.runs()
