"""Curves from TensorBoard, W&B and Trackio: with stand-ins and, in the slow suite, with the libraries, all offline."""

import sys
from importlib import import_module
from importlib.util import find_spec

import pytest

import workbench as wb
from workbench.runs.table import metrics_of

pytestmark = pytest.mark.process

STAND_INS = {
    "tensorboardX": """
class SummaryWriter:
    def __init__(self, logdir): self.logdir = logdir
    def add_scalar(self, tag, scalar_value, global_step=None, walltime=None): pass
    def add_scalars(self, main_tag, tag_scalar_dict, global_step=None, walltime=None): pass
    def close(self): pass
""",
    "wandb": """
class Run:
    def log(self, data, step=None, commit=None): pass
    def finish(self): pass

def init(project=None):
    global log
    run = Run()
    log = run.log
    return run
""",
    "trackio": """
class Run:
    def log(self, metrics, step=None): pass
    def finish(self): pass

def init(project):
    global current
    current = Run()
    return current

def log(metrics, step=None):
    current.log(metrics=metrics, step=step)
""",
}


@pytest.fixture(params=["stand-ins", pytest.param("real", marks=pytest.mark.slow)])
def submit(request, tmp_path, monkeypatch):
    """Return a function that runs `fit` to its end, in a worker that can import the packages."""
    if request.param == "stand-ins":
        for name, source in STAND_INS.items():
            (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.chdir(tmp_path)

    def submit(fit, *packages, mode="disabled", status="finished"):
        for package in packages:
            if request.param == "real" and not find_spec(package):
                pytest.skip(f"needs {package}")
            if request.param == "stand-ins" and (package not in STAND_INS or mode != "disabled"):
                pytest.skip("only with the library itself")

        def offline():
            import os

            sys.path.insert(0, str(tmp_path))
            for name in [name for name in os.environ if name.startswith(("WANDB_", "TRACKIO_"))]:
                del os.environ[name]
            os.environ.update(WANDB_MODE=mode, WANDB_ERROR_REPORTING="false", HF_HUB_OFFLINE="1")
            for name in ("TRACKIO_DIR", "WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
                os.environ[name] = str(tmp_path)
            fit()

        run = wb.submit(offline).wait()
        assert run.status == status, run.log()
        return run

    return submit


@pytest.mark.parametrize(
    ("module", "package"), [("tensorboardX", "tensorboardX"), ("torch.utils.tensorboard", "tensorboard")]
)
def test_summary_writers(submit, module, package):
    def fit():
        import numpy as np

        train, val = (import_module(module).SummaryWriter(f"runs/{name}") for name in ("train", "val"))
        for step in (10, 20):
            train.add_scalar("loss", np.float32(5 / step), step)
            train.add_scalars("acc", {"train": step / 40, "val": 2 / step}, global_step=np.int64(step))
            val.add_scalar(tag="loss", scalar_value=step, global_step=step)
        train.add_scalar("acc/test", 0.75)
        train.close(), val.close()

    run = submit(fit, package)
    rows = run.history[["step", "loss", "acc/train", "acc/val", "val/loss"]].dropna()
    assert rows.to_numpy().tolist() == [[10, 0.5, 0.25, 0.2, 10], [20, 0.25, 0.5, 0.1, 20]]
    assert metrics_of(run) == {"loss": 0.5, "acc/train": 0.25, "acc/val": 0.2, "val/loss": 10, "acc/test": 0.75}


@pytest.mark.parametrize("mode", ["disabled", "offline"])
def test_wandb_counts_steps_as_it_does_itself(submit, mode):
    def fit():
        import wandb

        run = wandb.init(project="test")
        for epoch in (1, 2):
            wandb.log({"loss": 1 / epoch, "note": "text"}, commit=False)
            run.log({"epoch": epoch, "val": {"acc": epoch / 4}})
        wandb.log({"epoch": 3, "loss": 0.25}, step=10)
        run.log({"val": {"acc": 0.75}}, 10)
        run.finish()

    history = submit(fit, "wandb", mode=mode).history.drop(columns="seconds")
    expected = {"epoch": [1, 2, 3], "step": [0, 1, 10], "loss": [1, 0.5, 0.25], "val.acc": [0.25, 0.5, 0.75]}
    assert history.to_dict("list") == expected


def test_trackio_and_a_second_run_as_another_fold(submit):
    def fit():
        import trackio

        for _ in range(2):
            run = trackio.init(project="test")
            trackio.log({"loss": 0.75})
            trackio.log(metrics={"loss": 0.5}, step=5)
            run.log({"loss": 0.25})
            run.finish()

    run = submit(fit, "trackio")
    assert run.history[["step", "loss"]].to_numpy().tolist() == [[0, 0.75], [5, 0.5], [6, 0.25]] * 2
    assert metrics_of(run) == {}


@pytest.mark.parametrize("prints_first", [True, False])
def test_a_metric_from_several_sources_has_one_curve(submit, prints_first):
    def fit():
        import tensorboardX
        import wandb

        writer, run = tensorboardX.SummaryWriter("runs"), wandb.init(project="test")
        for epoch in (1, 2, 3):
            loss, acc = 1 / (epoch + 6), epoch / 7
            line = f"Epoch {epoch}/3 loss {loss:.4f} ppl {epoch}.5 val accuracy {acc:.1%} lr {epoch / 8}\n"
            sys.stdout.write(line if prints_first else "")
            writer.add_scalar("Loss/train", loss, epoch)
            writer.add_scalar("val_acc", acc, epoch)
            wandb.log({"train/loss": loss, "lr": epoch / 8}, step=epoch)
            sys.stdout.write("" if prints_first else line)
        writer.close(), run.finish()

    run = submit(fit, "tensorboardX", "wandb")
    expected = {
        "Loss/train": [[epoch, 1 / (epoch + 6)] for epoch in (1, 2, 3)],
        "val_acc": [[epoch, epoch / 7] for epoch in (1, 2, 3)],
        "lr": [[epoch, epoch / 8] for epoch in (1, 2, 3)],
        "ppl": [[epoch, epoch + 0.5] for epoch in (1, 2, 3)],
    }
    history = run.history
    assert run.progress.curves == expected and set(history) == {"epoch", "step", "seconds", *expected}
    assert {name: history[["epoch", name]].dropna().to_numpy().tolist() for name in expected} == expected
    assert metrics_of(run) == {name: curve[-1][1] for name, curve in expected.items()}
    assert run.progress.work["done"] == 3


def test_a_printed_curve_gives_way_only_to_a_logged_curve(submit):
    def fit():
        import wandb

        run = wandb.init(project="test")
        for step in range(1, 7):
            print(f"step {step} loss {step}.5 acc {step}.25")
            if step % 3 == 0:
                wandb.log({"loss": step}, step=step)
        wandb.log({"acc": 6.25})
        run.finish()

    curves = submit(fit, "wandb").progress.curves
    assert curves == {"loss": [[3, 3], [6, 6]], "acc": [[step, step + 0.25] for step in range(1, 7)]}


def test_a_resume_keeps_the_logged_rows_before_it(submit):
    def fit():
        import tensorboardX

        is_resumed = (mark := wb.checkpoint_dir() / "mark").exists()
        mark.touch()
        writer = tensorboardX.SummaryWriter("runs")
        for step in (3, 4) if is_resumed else (1, 2, 3):
            print(f"step {step} loss {step}.0")
            writer.add_scalar("loss", step, step)
        writer.close()
        if not is_resumed:
            raise KeyError

    run = submit(fit, "tensorboardX", status="failed").resume().wait()
    assert run.history["loss"].tolist() == run.history["step"].tolist() == [1, 2, 3, 4]
