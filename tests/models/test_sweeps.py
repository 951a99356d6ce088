"""A sweep outlives any one trial, resumes those that died, and shows the settings that each really had."""

import os
import re
import shutil
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import psutil
import pytest

import workbench as wb
from support import until
from workbench.runs.sweeps.trials import Trial
from workbench.runs.sweeps.worker import leader as leading
from workbench.widgets import Dashboard

pytestmark = pytest.mark.process


def test_resuming_takes_up_a_killed_trial(graph):
    sweep = wb.sweep(graph, wb.Embedding(dim=8, epochs=3), {"lr": [0.1, 0.3]})
    psutil.Process(until(lambda: sweep.runs and sweep.runs[0].pid)).kill()
    assert sweep.wait().leaderboard["status"].sort_index().tolist() == ["failed", "finished"]
    view = Dashboard(sweep)
    assert "1 of 2 trials failed" in view._heading.value and view._resume.layout.display is None
    view.close()
    assert sweep.resume().wait().leaderboard["status"].tolist() == ["finished"] * 2 and len(sweep.runs) == 2


@pytest.mark.parametrize("remedy", ["as printed", "a larger cap"])
def test_a_sweep_whose_trials_all_lack_memory_has_failed_and_resumes_with_more(graph, remedy):
    sweep = wb.sweep(graph, wb.Embedding(dim=8, epochs=1), {"lr": [0.1, 0.3]}, memory="100MB").wait()
    assert (sweep.status, sweep.diagnosis.cause) == ("failed", "out_of_memory")
    with pytest.raises(wb.RunFailed, match="Every trial failed"):
        sweep.result()
    printed = re.search(r"call (\S+\.resume\(.*?\))", sweep.diagnosis.message)[1]
    eval(printed) if remedy == "as printed" else sweep.resume(memory="1GB")
    assert sweep.wait().status == "finished" and sweep.leaderboard["note"].tolist() == ["", ""]


def test_a_trial_too_large_for_the_disk_fails_alone(home):
    ring = np.arange(200_000)
    graph = wb.read_edges(np.stack([ring, (ring + 1) % len(ring)], axis=1))
    dim = 2 * (shutil.disk_usage(home).free // (len(ring) * 4 * 3 * 2) + 1000)
    spec = wb.Embedding(epochs=3, batch_negatives=2, uniform_negatives=2, holdout=10)
    board = wb.sweep(graph, spec, {"dim": [dim, 2]}).wait().leaderboard
    assert board["status"].sort_index().tolist() == ["failed", "finished"]
    assert re.search("needs about .* of (disk|memory)", board["note"][1])  # whichever this machine has less of


def test_the_leaderboard_shows_what_a_trial_was_resumed_with(graph):
    sweep = wb.sweep(graph, wb.Embedding(dim=8, epochs=2, seed=0), {"lr": [1e30, 1e-9]}).wait()
    assert sweep.resume().runs[0].diagnosis.cause == "diverged"
    sweep.runs[0].resume(lr=0.3, epochs=3).wait()
    assert sweep.leaderboard[["lr", "epochs"]].to_numpy().tolist() == [[0.3, 3], [1e-9, 2]]
    view = Dashboard(sweep)
    assert "trial 1: lr=0.3, epochs=3" in view._curves._legend.value
    view.close()


def test_a_winner_whose_checkpoints_are_gone_is_not_passed_over_in_silence(graph):
    sweep = wb.sweep(graph, wb.Embedding(dim=8, epochs=1), {"lr": [0.1, 0.3]}).wait()
    shutil.rmtree(gone := sweep.best.path / "checkpoints")
    with pytest.raises(wb.WorkbenchError, match=f"may be the best. {re.escape(str(gone))} is damaged") as raised:
        sweep.result()
    assert sweep.leaderboard["status"].tolist() == ["finished", "failed"]
    eval(re.search(r"call (\S+\.delete\(\))", str(raised.value))[1])
    assert sweep.result().settings["lr"] == sweep.runs[0].settings["lr"]


def test_trials_with_other_seeds_and_negatives_are_ranked_on_the_same_edges():
    graph = wb.read_edges(np.random.default_rng(0).integers(2000, size=(12_000, 2)))
    spec, grid = wb.Embedding(dim=4, epochs=1, holdout=1500), {"seed": [1, 2], "uniform_negatives": [50, 1000]}
    sweep = wb.sweep(graph, spec, grid, trials=3).wait()  # any three differ in both
    first, *others = ((run.settings["validation"], run.settings["baseline"]) for run in sweep.runs)
    assert others == [first, first]
    with pytest.raises(wb.SpecError, match="holdout in the grid, each trial would be measured on other"):
        wb.sweep(graph, spec, {"holdout": [100, 200]})


@pytest.mark.parametrize(
    ("device", "uses_gpu", "cards", "most_at_once"),
    [("auto", True, {"4", "7"}, 2), ("cuda:1", True, {"4,7"}, 1), ("auto", False, None, 5), ("cpu", False, None, 5)],
)
def test_a_gpu_takes_one_trial_at_a_time(monkeypatch, tmp_path, device, uses_gpu, cards, most_at_once):
    """The real leader, on a host with eight threads and two cards, whose trials end after a few looks at them."""
    going, peaks, seen = [], [], set()

    class FakeRun:
        id = "id"
        _job = SimpleNamespace(request=lambda: {"params": {"device_estimate": int(uses_gpu)}})

        def __init__(self, *_, **__):
            self.card, self.looks = os.environ["CUDA_VISIBLE_DEVICES"], 0
            assert not (uses_gpu and self.card in [run.card for run in going])
            going.append(self)
            peaks.append(len(going))
            seen.add(self.card)

        @property
        def state(self):
            self.looks += 1
            if is_over := self.looks > 1 + (self.card == "4"):
                going.remove(self)
            return SimpleNamespace(is_over=is_over)

    context, sweep = MagicMock(), MagicMock()
    context.params = {"each": {"threads": 1, "device": device}, "settings": {}, "has_own_code": 0, "stop_early": 0}
    context.attempt.read_request.return_value, context.folder.trials = {"cluster": None}, tmp_path / "trials.json"
    context.attempt.commands, context.seconds.return_value = tmp_path, 0.0
    sweep._records.return_value, sweep._trials.return_value = {}, [Trial(number, {}, {}) for number in range(5)]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    monkeypatch.setattr(leading, "Sweep", {Any: lambda _: sweep})
    monkeypatch.setattr(leading, "_gpus_here", lambda: [2**33, 2**33])
    monkeypatch.setattr(leading, "train", FakeRun)
    monkeypatch.setattr(leading.limits, "cpus", lambda: 8)
    leading.SpecLeader(context).lead()
    assert (len(peaks), max(peaks)) == (5, most_at_once) and cards in (seen, None)
