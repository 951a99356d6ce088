"""What curves alone show: sick ones are named, and generated healthy ones raise no alarm at any moment."""

import math
from pathlib import Path

import numpy as np
import pytest

from workbench.jobs.events import EventWriter
from workbench.jobs.folder import JobFolder
from workbench.jobs.health import collect, learning
from workbench.jobs.health.finding import Finding
from workbench.jobs.health.optimizing import Optimizing
from workbench.jobs.job import State
from workbench.jobs.progress import Progress

NOWHERE = JobFolder(Path("/nowhere/runs/some-run")).attempt(1)
LIVE = State(NOWHERE, "running", {})
ENDED = State(NOWHERE, "finished", {}, {"status": "finished"})


def events_of(columns):
    """A report for each second. A column that is named `epoch` says where its rows lie."""
    for index, values in enumerate(zip(*columns.values(), strict=True)):
        row = {"epoch": index + 1, "seconds": index + 1} | dict(zip(columns, map(float, values), strict=True))
        yield {"kind": "row", "row": row}


def findings(state=ENDED, **columns):
    progress = Progress()
    for event in events_of(columns):
        progress.apply(event)
    return learning.judge(progress, Optimizing(state))


def kinds(state=ENDED, **columns):
    return [finding.kind for finding in findings(state, **columns)]


def alarms(columns):
    """Return what is said at any of 25 moments while these curves grow, or at their end."""
    progress, said = Progress(), []
    length = len(next(iter(columns.values())))
    for index, event in enumerate(events_of(columns)):
        progress.apply(event)
        if index < 12 or index % max(1, length // 13) == 0:
            said += learning.judge(progress, Optimizing(LIVE))
    return said + learning.judge(progress, Optimizing(ENDED))


def falling(rng, length, start=None, floor=None):
    start = start or rng.choice([0.7, 2.3, 10.8, 40.0, 3e4])
    floor = start * rng.uniform(0.002, 0.6) if floor is None else floor
    return floor + (start - floor) * np.exp(-np.linspace(0, rng.uniform(2, 30), length))


def noisy(rng, values, most=0.05):
    return values * np.exp(rng.normal(0, rng.uniform(0, most), len(values)))


def plain(rng):
    length = rng.integers(3, 200)
    train = falling(rng, length)
    return {"train_loss": noisy(rng, train), "val_loss": noisy(rng, train + rng.uniform(0, 0.2) * train[0], 0.08)}


def minibatches(rng):
    length, size = rng.integers(100, 1500), rng.choice([1, 4, 32])
    level = falling(rng, length, floor=0.05)
    return {"loss": level * rng.chisquare(size, length) / size}


def spikes(rng):
    loss = noisy(rng, falling(rng, 300), 0.2)
    for at in rng.integers(20, 290, 3):
        loss[at : at + 2] *= rng.uniform(3, 50)
    return {"loss": loss}


def warm_up(rng):
    steps = rng.integers(20, 100)
    lr = np.r_[np.linspace(1e-7, 1e-3, steps), np.linspace(1e-3, 0, 200)]
    return {"loss": noisy(rng, np.r_[np.full(steps, 2.3), falling(rng, 200, 2.3)]), "lr": lr}


def cosine_restarts(rng):
    period, base = rng.integers(5, 40), falling(rng, 160, 2.3)
    bumps = 1 + rng.uniform(0.2, 2) * (1 + np.cos(np.pi * (np.arange(160) % period) / period)) / 2
    return {"train_loss": noisy(rng, base * bumps), "val_loss": noisy(rng, (base + 0.2) * bumps**0.5)}


def folds(rng):
    epochs = rng.integers(2, 30)
    train = [falling(rng, epochs, 2.3, rng.uniform(0.05, 0.3)) for _ in range(5)]
    held_out = [curve + rng.uniform(0.05, 0.5) for curve in train]
    counter = {"epoch": np.tile(np.arange(1, epochs + 1), 5)} if rng.random() < 0.5 else {}
    return {"loss": noisy(rng, np.concatenate(train)), "val_loss": noisy(rng, np.concatenate(held_out)), **counter}


def converged(rng):
    return {"loss": noisy(rng, np.full(rng.integers(5, 200), rng.uniform(0.001, 0.4)), 0.2)}


def converged_at_once(rng):
    return {"loss": noisy(rng, np.r_[rng.uniform(2, 9), np.full(rng.integers(5, 200), 1.0)])}


def weak_signal(rng):
    return {"loss": falling(rng, 20, 1.0, 0.0) ** 8 * 0.012 + 0.68}


def regression_that_fits_in_one_epoch(rng):
    return {"train_mse": rng.uniform(1, 500) * rng.normal(1, 0.01, 30)}


def language_model_that_ends_at_ln_10(rng):
    return {"loss": noisy(rng, 2.31 + np.exp(-np.arange(40.0)), 0.005)}


def resumed(rng):
    return {"epoch": np.arange(40, 70), "loss": noisy(rng, np.full(30, rng.uniform(0.7, 3)))}


def fine_tuned(rng):
    return {"loss": noisy(rng, np.full(30, 0.9)), "accuracy": noisy(rng, np.full(30, 85.0), 0.01)}


def negative(rng):
    return {"loss": falling(rng, 100, 5.0) - rng.uniform(2, 200) + rng.normal(0, 0.1, 100)}


def gan(rng):
    rising = np.linspace(0.7, rng.uniform(1, 30), 100)
    name = rng.choice(["g_loss", "loss_G", "lossG", "generator_loss"])
    return {name: noisy(rng, rising, 0.3), "d_loss": noisy(rng, np.full(100, 1.386))}


def reinforcement(rng):
    return {"loss": noisy(rng, np.geomspace(0.7, 500, 100), 0.5), "mean_reward": noisy(rng, np.linspace(9, 400, 100))}


def growing_term(rng):
    recon, kl = falling(rng, 50, 200.0, 90.0), np.linspace(1, 25, 50)
    return {"loss": recon + kl, "recon_loss": recon, "kl_loss": kl}


def running_sum(rng):
    return {"loss": np.cumsum(noisy(rng, falling(rng, 100)))}


def average_from_zero(rng):
    weight, level, values = rng.choice([0.9, 0.99]), 0.0, []
    for loss in noisy(rng, falling(rng, 300, 10.8, 6.0)):
        values.append(level := weight * level + (1 - weight) * loss)
    return {"loss": values}


def first_average_of_one_step(rng):
    loss = noisy(rng, falling(rng, 30, 90.0, 40.0), 0.02)
    return {"epoch": np.arange(0, 3000, 100), "loss": np.r_[loss[0] / 100, loss[1:]]}


def surer_of_its_mistakes(rng):
    train = falling(rng, 80, 2.3, 0.001)
    held_out = train + 0.07 + np.linspace(0, rng.uniform(0, 0.1), 80)
    return {"loss": train, "val_loss": noisy(rng, held_out), "val_acc": 0.98 - 0.3 * train}


def skipped_steps(rng):
    loss = falling(rng, 200)
    loss[rng.choice(np.arange(1, 200, 3), 6)] = math.inf
    return {"epoch": np.arange(200), "train_loss": loss}


HEALTHY = (
    *(plain, minibatches, spikes, warm_up, cosine_restarts, folds, converged, converged_at_once, resumed, fine_tuned),
    *(negative, gan, reinforcement, growing_term, running_sum, average_from_zero, first_average_of_one_step),
    *(surer_of_its_mistakes, skipped_steps, weak_signal, regression_that_fits_in_one_epoch),
    language_model_that_ends_at_ln_10,
)


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 300), marks=pytest.mark.slow)], ids=["few", "many"])
@pytest.mark.parametrize("curves", HEALTHY)
def test_healthy_curves_raise_no_alarm(curves, seeds):
    said = {seed: found for seed in seeds if (found := alarms(curves(np.random.default_rng(seed))))}
    assert not said


@pytest.mark.parametrize(
    "loss",
    [
        [3.4, 412, 1079, 655, 871, 390, 204],
        [3.4, 1079, 800, 520, 330, 204],
        [0.2, 9.0, 4e3, 2e6],
        np.geomspace(1, 1e9, 30),
        2.3 + np.linspace(0, 3, 50) ** 2,
        np.r_[np.geomspace(2.3, 0.1, 2000), np.random.default_rng(0).uniform(20, 90, 900)],
        np.r_[2.3, np.random.default_rng(0).lognormal(5, 0.7, 5000)],
        [-3, -5, -6, 400, 9e4, 3e7],
        [4e25, 1e31],
    ],
)
def test_a_loss_that_has_blown_up_is_diverging(loss):
    assert kinds(loss=loss) == kinds(LIVE, train_loss=loss) == ["diverging"]


def test_the_evidence_has_the_start_the_peak_and_the_end():
    [finding] = findings(loss=[3.4, 412, 1079, 655, 871, 390, 204])
    assert "loss rose from 3.4 to 1,079, and is at 204." in finding.message


def test_a_loss_that_stays_nan_is_diverging_even_in_a_gan():
    [finding] = findings(LIVE, train_loss=[2.3, 1.9, *[math.nan] * 3])
    assert finding.kind == "diverging"
    assert "has been nan since epoch 3" in finding.message
    assert kinds(d_loss=[1.3, 1.2, math.inf], g_loss=[0.7, 0.8, 0.9]) == ["diverging"]
    assert kinds(train_loss=[math.nan] * 4) == ["diverging"]
    assert kinds(train_loss=[2, 1, 0.5], val_loss=[math.nan] * 3, aux_loss=[math.nan] * 3) == []


def test_divergence_goes_away_when_the_loss_comes_back():
    sick = [2.3, 300, 900, 700, 800]
    assert kinds(LIVE, loss=sick) == ["diverging"]
    assert kinds(LIVE, loss=[*sick, 90, 9, 3]) == []


@pytest.mark.parametrize(("after", "expected"), [([300, 90, 60, 50], []), ([700, 900, 750, 600], ["diverging"])])
def test_after_a_changed_rate_it_is_enough_that_the_loss_is_well_on_its_way_down(after, expected):
    progress = Progress()
    for event in events_of({"loss": [2.3, 300, 900, 700, 800, *after]}):
        progress.apply(event)
        if event["row"]["epoch"] == 5:
            progress.apply({"kind": "mark", "text": "lr 3 → 0.01", "seconds": 5.5})
    assert [finding.kind for finding in learning.judge(progress, Optimizing(LIVE))] == expected


def test_another_model_with_a_larger_loss_is_no_divergence(tmp_path):
    attempt = JobFolder(tmp_path).attempt(1)
    attempt.path.mkdir(parents=True)
    events = EventWriter(attempt)
    for event in events_of({"epoch": [*range(5), *range(5)], "loss": [2, 1.5, 1, 0.8, 0.7, 900, 600, 400, 300, 250]}):
        events.write(event)
    events.close()
    assert learning.findings(State(attempt, "running", {}), events.progress) == []


@pytest.mark.parametrize(("length", "noise"), [(8, 0.002), (30, 0.02), (400, 0.1), (5000, 0.03)])
@pytest.mark.parametrize("level", [0.693, 2.303, 25.0])
def test_a_high_flat_loss_is_not_learning(level, length, noise):
    flat = (level * (1 + np.random.default_rng(seed).normal(0, noise, length)) for seed in range(10))
    assert sum(kinds(loss=loss) == ["not_learning"] for loss in flat) >= 9


def test_an_error_that_stands_still_or_creeps_is_not_learning():
    assert kinds(mse=[4.07] * 12) == kinds(mse=np.linspace(4.07, 4.069, 12)) == ["not_learning"]


def test_an_error_that_happens_to_be_ln_3_is_no_guess_among_classes():
    assert kinds(mse=[1.1, 1.11, 1.105] * 4) == []


def test_a_loss_that_falls_only_to_guessing_is_not_learning_if_the_accuracy_agrees():
    loss = [700, 4.7, 2.8, 2.68, 2.47, 2.42, *[2.32, 2.31, 2.33] * 6]
    [finding] = findings(loss=loss, val_acc=[0.1] * 24)
    assert finding.kind == "not_learning"
    assert "went from 700 to 2.32 and stays there, with an accuracy of 10%" in finding.message
    assert kinds(loss=loss, val_acc=[0.3] * 24) == kinds(loss=loss) == []


def test_a_flat_loss_is_compared_with_guessing_and_a_live_run_gets_some_time():
    [finding] = findings(loss=[2.31] * 20, acc=[0.1] * 20)
    assert "a guess among 10 classes" in finding.message
    assert kinds(LIVE, loss=[2.31] * 12) == []
    assert kinds(LIVE, loss=[2.31] * 20) == ["not_learning"]


@pytest.mark.parametrize("length", [10, 40, 300, 3000])
@pytest.mark.parametrize("name", ["val_loss", "test_loss", "loss/valid"])
def test_a_held_out_loss_that_turns_up_is_overfitting(name, length):
    rng, time = np.random.default_rng(0), np.linspace(0, 1, length)
    train = 2.3 * np.exp(-5 * time)
    held_out = 0.9 + 1.4 * np.exp(-15 * time) + 1.2 * time
    [finding] = findings(loss=noisy(rng, train), **{name: noisy(rng, held_out, 0.03)})
    assert finding.kind == "overfitting"
    assert finding.message.startswith(f"{name} was best at epoch")


def test_so_is_a_held_out_accuracy_that_turns_down():
    accuracy = [40, 70, 81, 83, 80, 78, 75, 73, 72, 71]
    assert kinds(loss=np.geomspace(2, 0.01, 10), val_acc=accuracy) == ["overfitting"]


def test_a_cause_comes_first_and_its_symptom_points_to_it():
    cause, symptom = collect.in_order([Finding("not_learning", "Flat."), Finding("dead_units", "Dead.")])
    assert cause == Finding("dead_units", "Dead.")
    assert "dead_units" in symptom.message
