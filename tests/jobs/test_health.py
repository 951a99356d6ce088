"""A run's usage is recorded, and stalls and leaks are named, in any code and with no kernel watching."""

import json
import os
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pynvml
import pytest

import workbench as wb
from support import until
from workbench.jobs import gpus
from workbench.jobs.folder import JobFolder
from workbench.jobs.health import leaks, stalls, usage
from workbench.units import MB


def kinds(run):
    return [finding.kind for finding in run.findings]


def submit(source, tmp_path, **options):
    script = tmp_path / f"train{len(list(tmp_path.glob('*.py')))}.py"
    script.write_text(source)
    return wb.submit(script, **options)


# Usage


def test_days_of_usage_stay_small_and_keep_their_mean_and_peak(tmp_path):
    attempt = JobFolder(tmp_path).attempt(1)
    attempt.path.mkdir(parents=True)
    writer = usage.UsageWriter(attempt)
    for second in range(2 * 86_400):
        writer.add({"since": second, "time": second + 1, "cpu": 200 * (second % 2), "memory": 9 if second == 77 else 1})
    writer.flush()
    table = usage.table(attempt.job)
    assert 500 <= len(table) <= 1000
    assert table["seconds"].iloc[-1] == 2 * 86_400
    assert (table["cpu"] == 100).all()
    assert table["memory"].tolist() == [9] + [1] * (len(table) - 1)


def test_a_run_with_no_record_has_empty_tables_and_no_findings(graph):
    run = wb.train(graph, wb.Embedding(dim=8, epochs=1)).wait()
    assert run.usage.empty
    assert list(run.usage) == list(usage.COLUMNS)
    assert run.layers.empty
    run.state.attempt.findings.write_text('{"leak": {"from": "?"}, "stall": 1}')
    assert run.findings == []


@pytest.mark.process
def test_usage_counts_the_children_and_goes_on_across_attempts():
    def work():
        child = "kept = b'x' * 150 * 2**20\nwhile True: pass"
        subprocess.run([sys.executable, "-c", child])

    run = wb.submit(work)
    until(lambda: ((run.usage["memory"] > 150 * MB) & (run.usage["cpu"] > 5)).sum() >= 2)
    first = run.stop().usage
    until(lambda: len(run.resume().usage) > len(first))
    both = wb.attach(run.id).usage
    assert set(both["attempt"]) == {1, 2}
    assert both["seconds"].is_monotonic_increasing
    assert both[["steps_per_second", "waiting_for_data"]].isna().all().all()


@pytest.mark.parametrize(
    ("known_as", "has_cuda", "expected"), [(7, False, True), (1234, True, True), (9, False, False)]
)
def test_a_card_counts_if_the_run_uses_it(monkeypatch, known_as, has_cuda, expected):
    users = {"idle": [], "busy": [SimpleNamespace(pid=known_as, usedGpuMemory=5 * MB)]}
    monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeRunningProcesses", users.get)
    monkeypatch.setattr(
        pynvml, "nvmlDeviceGetUtilizationRates", lambda card: SimpleNamespace(gpu=80 * (card == "busy"))
    )
    monkeypatch.setattr(gpus.GpuMeter, "_cards", list(users))
    monkeypatch.setattr(gpus, "_has_started_cuda", lambda pid: has_cuda)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpus.GpuMeter().read({7}) == ({"gpu": 80, "gpu_memory": 5 * MB} if expected else {})


# Stalls


def seconds_until_idle(signs, *, of_training=True, **per_second):
    """Return how long after the last of these signs a run that uses so much each second is taken to have stalled."""
    rhythm = stalls.Rhythm()
    for now in range(2000):
        if now in signs:
            rhythm.note_sign(now, of_training=of_training)
        totals = {"cpu_seconds": 0.01, "bytes_moved": 2000, "memory": 0, "gpu": 0} | per_second
        rhythm.note_reading(stalls.Reading(now, **{name: now * rate for name, rate in totals.items()}))
        if rhythm.is_idle(now):
            return now - rhythm.last_sign
    return None


def test_a_stall_is_judged_by_the_runs_own_rhythm():
    assert seconds_until_idle(range(20)) == 30
    assert seconds_until_idle([]) == seconds_until_idle([1, 2, 3], of_training=False) == 55
    assert seconds_until_idle([*range(10), *range(30, 40)]) == 53
    assert seconds_until_idle([0, 50, 150, 250, 350]) == 250


@pytest.mark.parametrize("use", [{"cpu_seconds": 0.1}, {"bytes_moved": MB}, {"memory": MB}, {"gpu": 0.01}])
def test_a_quiet_run_that_computes_or_downloads_is_not_idle(use):
    assert seconds_until_idle(range(20), **use) is None


RHYTHM = """
import ctypes, multiprocessing, os, queue, re, time
import numpy as np
import workbench as wb
def rhythm(steps=range(20)):
    for step in steps:
        print(f"step {step} loss {1 / (step + 1):.3f}")
        time.sleep(0.15)
"""
STALLS = {
    "queue.Queue().get()": "rhythm()\nqueue.Queue().get()",
    "queue.SimpleQueue().get()": "queue.SimpleQueue().get()",
    "ctypes.PyDLL(None).sleep(900)": "rhythm()\nctypes.PyDLL(None).sleep(900)",
    "pool.map(os._exit, [1])": "rhythm()\nwith multiprocessing.Pool(1) as pool:\n    pool.map(os._exit, [1])",
    "while draw < 2": "for _ in range(3):\n  rhythm()\n  draw = 0.0\n  while draw < 2:\n    draw = np.random.rand()",
    're.match("(a+)+b", "a" * 99)': 'rhythm()\nre.match("(a+)+b", "a" * 99)',
}
QUIET_BUT_WELL = {
    "validation": "while True:\n    rhythm()\n    for batch in range(10**12):\n        np.ones(999).sum()",
    "episodes": "rhythm()\nfor n in range(10**9):\n  end = False\n  while not end:\n    end = np.random.rand() < 1e-4",
    "counting": "rhythm()\nat = 0\nwhile at < 10**15:\n    at += 1",
    "paused": "for step in range(10**9):\n    wb.report(loss=1 / (step + 1))\n    time.sleep(0.05)",
}


def longest_wait(run):
    """Return the seconds from the run's last output to the supervisor's record of its stall."""
    attempt = run.state.attempt
    until(lambda: attempt.findings.exists(), timeout=240)
    return json.loads(attempt.findings.read_text())["stall"]["quiet"]


@pytest.mark.process
def test_a_hang_is_named_with_its_line_and_goes_away_when_it_ends(tmp_path):
    flag = tmp_path / "go-on"
    os.mkfifo(flag)
    run = submit(f"{RHYTHM}rhythm(range(8))\nopen({str(flag)!r}).read()\nrhythm(range(8, 10**6))", tmp_path)
    assert longest_wait(run) <= 60
    [finding] = wb.attach(run.id).findings
    assert finding.kind == "stalled"
    assert "train0.py, line 10: open(" in finding.message
    assert run.status == "running"
    assert "[stalled]" in repr(run)
    flag.write_text("go")
    until(lambda: not run.findings)


@pytest.mark.slow
@pytest.mark.process
def test_each_kind_of_stall_is_named_and_no_quiet_work_is(tmp_path):
    well = {name: submit(RHYTHM + code, tmp_path, memory="200MB") for name, code in QUIET_BUT_WELL.items()}
    until(lambda: len(well["paused"].history) > 20)
    well["paused"].pause()
    sick = {line: submit(RHYTHM + code, tmp_path, memory="200MB") for line, code in STALLS.items()}
    for line, run in sick.items():
        assert longest_wait(run) <= 60, line
        assert (kinds(run), run.status) == (["stalled"], "running")
        assert line in run.findings[0].message
        assert "When it ended" in run.stop().findings[0].message
    for name, run in well.items():
        until(lambda run=run: run.usage["seconds"].iloc[-1] > 70)
        assert not run.state.attempt.findings.exists(), name
    well["paused"].resume()
    until(lambda: well["paused"].usage["seconds"].iloc[-1] > 73)
    assert not well["paused"].state.attempt.findings.exists()


# Leaks


def leak_in(megabytes, *, epochs=True):
    """Return whether a leak is found at any moment in memory that is noted once a second."""
    growth = leaks.Growth()
    for second, size in enumerate(megabytes):
        growth.note(second, int(size * MB), second if epochs is True else epochs[second])
        if second % 5 == 0 and growth.leak(leaks.LIVE_SECONDS):
            return True
    return False


def test_memory_that_keeps_growing_is_a_leak_even_if_that_begins_late():
    noise = np.random.default_rng(0).uniform(0, 60, 700)
    assert leak_in(300 + 5 * np.arange(30))
    assert leak_in(300 + np.arange(700) + noise)
    assert leak_in([300] * 600 + [300 + 4 * second for second in range(100)])


def test_memory_that_warms_up_swings_or_fills_a_cache_is_no_leak():
    seconds = np.arange(200)
    assert not leak_in(1000 - 700 * np.exp(-seconds / 8))
    assert not leak_in(300 + 40 * (seconds % 12))
    assert not leak_in(300 + 500 * (seconds > 20) + 500 * (seconds > 40))
    assert not leak_in(300 + 10 * np.minimum(seconds, 60), epochs=1 + seconds // 60)
    assert not leak_in(4000 + seconds / 2)


@pytest.mark.process
def test_a_run_that_a_leak_has_killed_is_not_told_to_lift_its_cap():
    def leak():
        kept = []
        for step in range(10**6):
            kept.append(np.ones(MB // 2))
            print(f"step {step} loss {1 / (step + 1):.4f}")
            time.sleep(0.05)

    def load():
        parts = []
        for part in range(10**6):
            parts.append(np.ones(MB // 2))
            print(f"read file {part}")
            time.sleep(0.05)

    leaking, loading = (wb.submit(function, memory="300MB") for function in (leak, load))
    assert leaking.wait().diagnosis.cause == loading.wait().diagnosis.cause == "out_of_memory"
    assert (kinds(leaking), leaking.remedy) == (["memory_growing"], None)
    assert "grew steadily as it trained" in leaking.diagnosis.message
    assert "memory=None" not in leaking.diagnosis.message
    assert repr(leaking).count("grew steadily") == 1
    assert (kinds(loading), loading.remedy) == ([], {"memory": None})


@pytest.mark.slow
@pytest.mark.process
def test_graphs_that_are_kept_are_found_while_the_run_lives():
    def fit():
        import torch

        network, kept = torch.nn.Sequential(torch.nn.Linear(8, 2000), torch.nn.ReLU(), torch.nn.Linear(2000, 1)), []
        optimizer = torch.optim.SGD(network.parameters(), lr=1e-3)
        for _ in range(10**6):
            x = torch.randn(64, 8)
            loss = (network(x) - x[:, :1]).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            kept.append(network(x).mean())
            wb.report(loss=loss)
            time.sleep(0.05)

    run = wb.submit(fit, memory="2GB")
    [finding] = until(lambda: run.findings, timeout=180)
    assert finding.kind == "memory_growing"
    assert "reaches its cap of 2.0 GB in" in finding.message
    assert run.usage["steps_per_second"].between(1, 21).sum() > 10


# Curves, in real loops


def descend(lr, steps=300, inputs=200):
    """Least squares in NumPy, with a held-out set."""
    rng = np.random.default_rng(0)
    x, truth = rng.normal(size=(inputs + 200, 40)), rng.normal(size=40) / 4
    y, weights = x @ truth + rng.normal(size=len(x)), np.zeros(40)
    with np.errstate(all="ignore"):
        for step in range(steps):
            errors = x @ weights - y
            weights -= lr * x[:inputs].T @ errors[:inputs] / inputs
            if step % (steps // 30) == 0:
                train, held_out = np.mean(errors[:inputs] ** 2), np.mean(errors[inputs:] ** 2)
                print(f"step {step} train mse {train:.4f} val mse {held_out:.4f}")


def classify(lr=0.01, epochs=12, inputs=1200, wrong_labels=0.0, shuffles=False, optimizer="Adam"):
    """A small network on digits, which reports."""
    import torch
    from sklearn.datasets import load_digits

    torch.manual_seed(0)
    x, y = (torch.tensor(part) for part in load_digits(return_X_y=True))
    x, y = x.float() / 16, torch.where(torch.rand(len(y)) < wrong_labels, torch.randint(10, y.shape), y)
    network = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.GELU(), torch.nn.Linear(128, 10))
    optimizer = getattr(torch.optim, optimizer)(network.parameters(), lr=lr)
    for _ in range(epochs):
        losses = []
        for rows in torch.randperm(inputs).split(50):
            labels = y[torch.randint(inputs, rows.shape) if shuffles else rows]
            loss = torch.nn.functional.cross_entropy(network(x[rows]), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        wb.report(loss=np.mean(losses), val_loss=torch.nn.functional.cross_entropy(network(x[1200:]), y[1200:]))


PLANTED = [
    (descend, {"lr": 1.2}, ["diverging"]),
    (descend, {"lr": 1e-9}, ["not_learning"]),
    (descend, {"lr": 0.3, "inputs": 42, "steps": 900}, ["overfitting"]),
]
MORE_PLANTED = [
    (descend, {"lr": 0.05}, []),
    (descend, {"lr": 900}, ["diverging"]),
    (classify, {"epochs": 40}, []),
    (classify, {"lr": 5}, ["diverging"]),
    (classify, {"lr": 1e30, "optimizer": "SGD"}, ["diverging"]),
    (classify, {"lr": 1e-8}, ["not_learning"]),
    (classify, {"shuffles": True, "lr": 1e-3}, ["not_learning"]),
    (classify, {"inputs": 200, "wrong_labels": 0.3, "epochs": 80}, ["overfitting"]),
]


@pytest.mark.process
@pytest.mark.parametrize(
    ("loop", "settings", "expected"),
    [*PLANTED, *(pytest.param(*case, marks=pytest.mark.slow) for case in MORE_PLANTED)],
)
def test_a_planted_fault_is_the_first_finding(loop, settings, expected):
    run = wb.submit(loop, **settings).wait()
    assert kinds(run)[:1] == expected, (run.history, run.findings)


@pytest.mark.slow
@pytest.mark.process
def test_the_remedy_for_divergence_works_as_printed_and_the_finding_goes_away():
    def fit():
        import torch

        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
        optimizer = torch.optim.Adam(network.parameters(), lr=3)
        for step in range(10**6):
            x = torch.randn(256, 8)
            loss = (network(x) - x[:, :1]).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            print(f"step {step} loss {loss.item():.4f}")
            time.sleep(0.02)

    run = wb.submit(fit)
    [message] = until(lambda: [one.message for one in run.findings if "resume(lr=0.03)" in one.message])
    exec(re.search(r"^    (.*)", message, re.MULTILINE)[1], {"wb": wb})
    assert run.progress.marks
    until(lambda: "diverging" not in kinds(run))
    assert run.status == "running"


def test_a_family_that_learns_is_healthy_and_one_with_a_useless_rate_is_not(graph, finished):
    assert finished.findings == []
    assert kinds(wb.train(graph, wb.Embedding(dim=8, epochs=8, patience=8, lr=1e-9)).wait()) == ["not_learning"]
