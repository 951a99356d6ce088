"""A sweep outlives any one trial, resumes those that died, and shows the settings that each really had."""

import re
import shutil

import numpy as np
import psutil
import pytest

import workbench as wb
from support import until
from workbench.widgets import Dashboard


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
    with pytest.warns(UserWarning, match=f"is left out. {re.escape(str(gone))} is damaged"):
        sweep.result()
    assert sweep.leaderboard["status"].tolist() == ["finished", "failed"]
