"""A kill, a crash or the memory cap leaves the last whole snapshot, and a stop leaves everything."""

import os
import random
import re
import signal
import threading
import time
import warnings
from pathlib import Path

import psutil
import pytest
import torch
import training_loops
from training_loops import STYLES, digest

import workbench as wb
from support import FOREVER, until
from workbench.functions import results, snapshots

pytestmark = pytest.mark.process

LOOPS = Path(training_loops.__file__)
# Snapshots follow each other at once, so that most kills fall within one.
RESTLESS = f"""
import workbench.functions.worker.snapshots.saving as saving
import os, workbench.functions.worker.steps as steps
saving.SHARE_OF_TIME = 1
steps.LOOK_SECONDS = float(os.environ.get("LOOK_SECONDS", 0))
{LOOPS.read_text()}"""


def snapshot_step(run):
    snapshot = snapshots.latest(run.state.attempt)
    return int(snapshot.name) if snapshot else 0


def wait_for_snapshot(run, step=1):
    until(lambda: snapshot_step(run) >= step or run.state.is_over)
    assert not run.state.is_over, run


def kill(run):
    psutil.Process(run.pid).kill()
    return run.wait()


def variables_of(run):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out")
        return run.variables()


def step_in(text):
    return int(re.search(r"snapshot after optimizer step ([\d,]*\d)", text)[1].replace(",", ""))


def check_random_kills(folder, monkeypatch, style, kills):
    (script := folder / "restless.py").write_text(RESTLESS)
    monkeypatch.setattr(results, "_measure", lambda *_: 0)  # a trial in a worker would import torch for each kill
    found = []
    for number in range(kills):
        look = "0.1" if number % 5 == 0 else "0"  # with a gap, the steps in between are only counted
        run = wb.submit(script, style, FOREVER, threads=1, env={"LOOK_SECONDS": look})
        wait_for_snapshot(run, 10)
        time.sleep(random.random() / 2)
        step, variables = step_in(kill(run).diagnosis.message), variables_of(run)
        found.append((step, digest(*(variables[name] for name in STYLES[style][1])), run.log().split()))
        assert not run._job.folder.leftovers()

    monkeypatch.setenv("WORKBENCH_WATCH", "0")
    undisturbed = wb.submit(LOOPS, style, max(step for step, *_ in found) + 50, threads=1).wait().log().split()
    for step, state, printed in found:
        assert state == undisturbed[step - 1] and printed[: step - 1] == undisturbed[: step - 1]


@pytest.mark.parametrize("style", ["accumulating", "gan"])
def test_a_kill_leaves_a_step_of_an_undisturbed_run(style, tmp_path, monkeypatch):
    check_random_kills(tmp_path, monkeypatch, style, 2)


@pytest.mark.slow
@pytest.mark.parametrize(("style", "kills"), [("accumulating", 13), ("gan", 13), ("closure", 12), ("method", 12)])
def test_none_of_fifty_kills_tears_a_snapshot(style, kills, tmp_path, monkeypatch):
    check_random_kills(tmp_path, monkeypatch, style, kills)


def until_saved():
    """Return a generator function for a worker, which counts from 1 until there is a snapshot."""

    def steps():
        from workbench.jobs.context import this_job

        count = 0
        while not snapshots.latest(this_job().attempt):
            yield (count := count + 1)

    return steps


def test_a_snapshot_has_what_is_small_and_no_secret_and_changes_nothing(home, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", secret := "hunter2-" + "x" * 9)
    steps = until_saved()

    def fit(rate):
        import copy
        import gc
        import weakref

        class Dice:
            def __getstate__(self):
                return torch.rand(1)

        config = locals()
        names = list(config)
        gc.disable()
        net, data, dice, lock = torch.nn.Linear(1200, 1000), torch.ones(2_000_000), Dice(), threading.Lock()
        net.header, token = f"Bearer {os.environ['MY_TOKEN']}", os.environ["MY_TOKEN"]
        optimizer, best = torch.optim.SGD(net.parameters(), rate), copy.deepcopy(net.state_dict())
        dropped, random_state = torch.ones(3), torch.get_rng_state()
        for step in steps():  # noqa: B007
            optimizer.step()
        is_alive = weakref.ref(dropped)
        del dropped
        assert not is_alive() and list(config) == names and torch.equal(random_state, torch.get_rng_state())
        hoard = []
        while True:
            hoard.append(b"x" * 2**25)

    run = wb.submit(fit, 0.1, memory="900MB").wait()
    assert run.diagnosis.cause == "out_of_memory", run.diagnosis
    with pytest.warns(UserWarning, match=r"Left out: lock .*data \(it is too large.*token \(it comes from the env"):
        found = run.variables()
    assert found["step"] == step_in(run.diagnosis.message) and found["rate"] == 0.1 and "dice" not in found
    assert found["optimizer"].param_groups[0]["params"][0] is found["net"].weight
    assert torch.equal(found["best"]["weight"], found["net"].weight) and found["net"].header == f"Bearer {secret}"
    assert [path for path in home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()] == []


def test_a_resumed_run_keeps_the_earlier_snapshot_until_it_has_a_later_state(tmp_path):
    steps = until_saved()

    def fit():
        attempt = len(list(wb.checkpoint_dir().glob("*"))) + 1
        (wb.checkpoint_dir() / str(attempt)).touch()
        if attempt == 2:
            os.abort()
        if attempt == 3:
            return
        optimizer = torch.optim.SGD(torch.nn.Linear(1, 1).parameters())
        for _ in steps():
            optimizer.step()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        (tmp_path / "deaf").touch()
        time.sleep(FOREVER)

    run = wb.submit(fit)
    until((tmp_path / "deaf").exists)
    assert run.stop().status == "stopped"
    with pytest.warns(UserWarning, match="from the snapshot after optimizer step"):
        assert run.variables()["attempt"] == 1

    assert "of attempt 1, before the run was resumed" in run.resume().wait().diagnosis.message
    with pytest.warns(UserWarning, match="before the run was resumed"):
        assert run.variables()["attempt"] == 1
    assert run.resume().wait().status == "finished" and not list(run.path.glob("attempts/*/*snapshots*"))


def kept_as_advised(run):
    assert run.wait().remedy == {}
    exec(re.search(r"first run `(.*?)`", repr(run))[1], namespace := {"wb": wb})
    return namespace["kept"]


def test_no_remedy_loses_a_snapshot_unsaid(monkeypatch):
    def fit(rate):
        net = torch.nn.Linear(3, 1)
        optimizer = torch.optim.SGD(net.parameters(), rate)
        while True:
            optimizer.step()

    monkeypatch.setattr(results, "_measure", lambda *_: 0)  # a trial in a worker would import torch again
    sweep = wb.sweep(fit, {"rate": [0.1]}, minimize="loss")
    until(lambda: sweep.runs)
    wait_for_snapshot(run := sweep.runs[0])
    assert kept_as_advised(kill(run))["net"].in_features == kept_as_advised(sweep)[0]["net"].in_features == 3


def test_no_remedy_loses_the_model_of_a_stopped_run_unsaid():
    class Model:
        def fit(self):
            self.weight = 3
            print("ready", flush=True)
            time.sleep(FOREVER)

    run = wb.submit(Model().fit)
    until(lambda: "ready" in run.log())
    assert kept_as_advised(run.stop())["self"].weight == 3


SLOW_STEPS = """
import pathlib, sys, time, torch

class Halves(torch.optim.Optimizer):
    def step(self):
        for weight in self.param_groups[0]["params"]:
            weight.data += 1
            sum(range(10_000))

class SlowToStore:
    def __reduce__(self):
        time.sleep(7)
        return str, ("stored",)

data, slow, weights = torch.ones(2_000_000), SlowToStore(), [torch.zeros(1) for _ in range(20)]
optimizer = Halves(weights, {})
while True:
    optimizer.step()
"""


def test_a_stop_comes_between_two_steps_and_keeps_everything_however_long_that_takes(tmp_path):
    (script := tmp_path / "train.py").write_text(SLOW_STEPS)
    run = wb.submit(script)
    wait_for_snapshot(run)
    found = run.stop().variables()
    assert found["slow"] == "stored" and len(found["data"]) == 2_000_000 and not snapshot_step(run)
    assert len({weight.item() for weight in found["weights"]}) == 1


def test_an_optimizer_of_the_users_own_has_snapshots_and_can_be_returned():
    steps = until_saved()

    class Rising(torch.optim.Optimizer):
        def step(self):
            self.param_groups[0]["params"][0].data += 1

    def fit(optimizer):
        for _ in steps():
            optimizer.step()
        return optimizer

    weight = wb.submit(fit, Rising([torch.zeros(1)], {})).wait(90).stop().result().param_groups[0]["params"][0]
    assert weight.item() >= 2


def test_a_forked_child_saves_nothing_and_an_error_keeps_a_network_that_is_a_global():
    def fit():
        import multiprocessing

        from workbench.jobs.context import this_job

        globals()["net"] = torch.nn.Linear(1, 1)
        optimizer = torch.optim.SGD(globals()["net"].parameters())
        child = multiprocessing.get_context("fork").Process(target=lambda: [optimizer.step() for _ in range(50)])
        child.start()
        child.join()
        outcome = child.exitcode, this_job().attempt.snapshots.exists()  # noqa: F841
        raise KeyError

    found = variables_of(wb.submit(fit))
    assert found["outcome"] == (0, False) and found["net"].in_features == 1


def test_a_killed_cell_comes_back_from_its_snapshot(kernel):
    kernel.run("""import os, torch
net, data, history, large, rate = torch.nn.Linear(2, 1), torch.ones(2_000_000), [], "stale", "the kernel's"
opt, alias, start = torch.optim.SGD(net.parameters(), lr=1), net, net.bias.item()""")
    with pytest.raises(AssertionError, match="as they were before the cell") as caught:
        kernel.run("""%%worker
from workbench.functions import snapshots
from workbench.jobs.context import this_job
large = data + 1
def fit(rate=0.5):
    head = torch.nn.Linear(3, 3)
    while not snapshots.latest(this_job().attempt):
        history.append(len(history))
        opt.zero_grad(); net(data[:2]).sum().backward(); opt.step()
    history.clear()
    os.kill(os.getpid(), 9)
fit()""")
    step = step_in(str(caught.value))
    assert kernel.run("print(history)") == "[]"
    said = kernel.run(str(caught.value).splitlines()[-1])
    assert step_in(said) == step and "large did not come back" in said
    check = "print(round(start - alias.bias.item()), len(history), rate, 'large' in dir(), 'head' in dir())"
    assert kernel.run(check) == f"{step} {step} the kernel's False False"
    found = variables_of(wb.attach("cell"))
    assert (found["rate"], found["head"].in_features, len(found["history"])) == (0.5, 3, step)

    kernel.restart()
    kernel.run("import workbench as wb")
    kernel.run("%worker")
    assert kernel.run("print(len(history), opt.param_groups[0]['params'][1] is net.bias)") == f"{step} True"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*LeafSpec:FutureWarning")  # torch's, on unpickling a Trainer
@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_lightning_keeps_its_model(ending):
    pytest.importorskip("lightning")

    def fit():
        import lightning

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(2, 1)

            def training_step(self, batch):
                return self.layer(batch).square().mean()

            def configure_optimizers(self):
                optimizer = torch.optim.Adam(self.parameters())
                return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1)]

        model = Model()
        trainer = lightning.Trainer(max_epochs=FOREVER, logger=False, enable_checkpointing=False)
        trainer.fit(model, torch.utils.data.DataLoader(torch.ones(1_000_000, 2)))

    run = wb.submit(fit)
    wait_for_snapshot(run)
    found = variables_of(kill(run) if ending == "kill" else run.stop())
    assert found["model"].layer.in_features == 2
    if ending == "kill":
        optimizer = found["trainer.Adam"]
        assert optimizer.state[found["model"].layer.bias]["step"] == step_in(run.diagnosis.message)
        assert found["trainer.StepLR"].optimizer is optimizer
    else:
        assert not snapshot_step(run)
