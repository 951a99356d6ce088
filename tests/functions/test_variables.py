"""What an exception leaves: the frames in brief, and the variables."""

import os
import threading

import numpy as np
import pytest

import workbench as wb
from support import HOSTILE
from workbench.widgets import Dashboard
from workbench_widgets.runs import user_code

pytestmark = pytest.mark.process


def test_a_network_and_its_optimizer_outlive_a_typo(closing):
    def evaluate(net, loss):
        return net.scoer

    def fit(title):
        import torch

        net, data, lock = torch.nn.Linear(2, 1), torch.ones(1_000_000, 2), threading.Lock()  # noqa: F841
        optimizer, batch, odd = torch.optim.SGD(net.parameters(), lr=0.1), data[:4], np.array([1, np.nan])  # noqa: F841
        big, batches = np.ones((5000, 1000)), list(data[:40].split(4))  # noqa: F841
        loss = net(batch).sum()
        loss.backward()
        evaluate(net, 0.5)

    run = wb.submit(fit, HOSTILE).wait()
    assert run.diagnosis.cause == "exception" and ".variables()" in run.diagnosis.message
    with pytest.warns(UserWarning, match=r"Left out: lock \(it cannot be pickled"):
        found = run.variables()
    assert found["optimizer"].param_groups[0]["params"][0] is found["net"].weight
    assert (found["loss"], found["fit.loss"].item()) == (0.5, found["net"](found["batch"]).sum().item())
    assert (
        not isinstance(found["big"], np.ndarray) and found["big"].mean() == 1 and found["big"].T.shape == (1000, 5000)
    )
    assert wb.runs().table().loc[run.id, "disk"] < 50 * 2**20  # the views do not each bring all of `data`
    shown = closing(Dashboard(run))._diagnosis.value
    assert "shape (4, 2), float32, cpu, finite" in shown and "not finite in 1 place" in shown
    assert "Linear: 3 parameters" in shown and "Variables in evaluate" in shown and HOSTILE not in shown


class Fatal:
    def __reduce__(self):
        os._exit(9)


def test_a_trainer_is_kept_as_it_was_at_the_error_with_stand_ins_for_its_handles(tmp_path):
    def fit():
        import queue

        import torch

        class Trainer:
            def __init__(self):
                self.net, self.data = torch.nn.Linear(1, 1), torch.ones(1_000_000)
                self.optimizer = torch.optim.LBFGS(self.net.parameters())
                self.log, self.events, self.epoch = (tmp_path / "log").open("w"), queue.Queue(), 7

        trainer = Trainer()  # noqa: F841
        raise ValueError

    trainer = wb.submit(fit).wait().variables()["trainer"]
    assert (trainer.epoch, trainer.data.sum()) == (7, 1_000_000) and trainer.optimizer._params[0] is trainer.net.weight
    for use in (lambda: trainer.log.write("more"), trainer.events.get):
        with pytest.raises(wb.WorkbenchError, match="Create it again"):
            use()


def test_nothing_in_a_post_mortem_hides_the_error_or_passes_the_cap():
    class Bloats:
        def __reduce__(self):
            return bytes, (b"x" * 2**29,)

    def fit(kind):
        small, zz = 1, [kind() for _ in range(9)]  # noqa: F841
        raise KeyError("typo")

    for run in [wb.submit(fit, kind, memory="200MB") for kind in (Fatal, Bloats)]:
        assert (run.wait().diagnosis.cause, "KeyError" in run.diagnosis.message) == ("exception", True)
        with pytest.warns(UserWarning, match="Left out: zz"):
            assert run.variables() == {"small": 1}


def test_a_result_that_cannot_be_sent_keeps_its_other_parts():
    run = wb.submit(lambda: {"weights": [1, 2], "lock": threading.Lock()})
    with pytest.warns(UserWarning, match="Left out: lock"):
        assert run.variables() == {"weights": [1, 2]}


def test_the_environment_is_stored_nowhere(monkeypatch, home):
    monkeypatch.setenv("MY_TOKEN", secret := "hunter2-" + "x" * 9)

    def fit():
        token, copy, kept = os.environ["MY_TOKEN"], {"env": dict(os.environ)}, 3  # noqa: F841
        raise ValueError

    with pytest.warns(UserWarning, match="token .it comes from the environment"):
        assert wb.submit(fit).variables() == {"kept": 3}
    assert [path for path in home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()] == []


def test_a_long_list_of_variables_says_how_it_goes_on(tmp_path):
    (script := tmp_path / "many.py").write_text("".join(f"x{n} = {n}\n" for n in range(203)) + "1 / 0")
    run = wb.submit(script).wait()
    first, _, folded = user_code.post_mortem(run.state).partition("<summary>188 more variables</summary>")
    assert first.count("<tr>") == 12 and folded.count("<tr>") == 188
    with pytest.warns(UserWarning, match=r"x200, x201, x202 \(a frame keeps 200 variables\)"):
        assert len(run.variables()) == 200


def test_a_run_without_variables_says_why(finished):
    for run, words in ((wb.submit(int), "it is finished"), (finished, "your own code")):
        with pytest.raises(wb.WorkbenchError, match=words):
            run.variables()
