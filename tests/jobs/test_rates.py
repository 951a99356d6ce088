"""A rate that is set in a pause scales the rest of the schedule, whatever makes that."""

import linecache
import math

import pytest
import torch
from torch.optim import lr_scheduler as lrs

from workbench.errors import SpecError
from workbench.jobs.worker import rates

STEPS, CHANGE = 40, 7


class Noam(lrs.LRScheduler):
    def get_lr(self):
        step = self.last_epoch + 1
        return [size * min(step**-0.5, step * 10**-1.5) for size in (1, 2)]


def by_hand(rate_after):
    """Return a schedule that sets each group's rate to `rate_after(step, group)`, unless that is None."""

    def make(optimizer):
        steps = iter(range(STEPS))
        for group in optimizer.param_groups:
            group["base"] = group["lr"]

        def advance():
            step = next(steps)
            for group in optimizer.param_groups:
                if (rate := rate_after(step, group)) is not None:
                    group["lr"] = rate

        return advance

    return make


def plateau(optimizer):
    scheduler = lrs.ReduceLROnPlateau(optimizer, patience=8, min_lr=0.002)
    return lambda: scheduler.step(1.0)


SCHEDULES = {
    "none": lambda _: lambda: None,
    "step": lambda o: lrs.StepLR(o, 10).step,
    "lambda": lambda o: lrs.LambdaLR(o, lambda step: 0.1 ** (step // 10)).step,
    "cosine": lambda o: lrs.CosineAnnealingLR(o, 25, eta_min=0.01).step,
    "restarts": lambda o: lrs.CosineAnnealingWarmRestarts(o, 10).step,
    "one cycle": lambda o: lrs.OneCycleLR(o, [0.1, 0.2], total_steps=STEPS + 1).step,
    "cyclic": lambda o: lrs.CyclicLR(o, 0.01, 0.1, step_size_up=5).step,
    "sequential": lambda o: (
        lrs.SequentialLR(o, [lrs.LinearLR(o, 0.1, total_iters=10), lrs.CosineAnnealingLR(o, 40)], [10]).step
    ),
    "chained": lambda o: lrs.ChainedScheduler([lrs.ExponentialLR(o, 0.9), lrs.StepLR(o, 10)]).step,
    "plateau": plateau,
    "own class": lambda o: Noam(o).step,
    "nanoGPT": by_hand(lambda step, group: group["base"] * min((step + 1) / 10, 0.55 + 0.45 * math.cos(step / 13))),
    "constant": by_hand(lambda step, group: group["base"]),
    "drops, set each step": by_hand(lambda step, group: group["base"] * 0.1 ** (step // 15)),
    "drops, set each epoch": by_hand(lambda step, group: None if step % 5 else group["base"] * 0.1 ** (step // 25)),
    "decay in place": by_hand(lambda step, group: group["lr"] * 0.99),
    "halved in place": by_hand(lambda step, group: None if step % 10 else group["lr"] * 0.5),
    "warm-up, then in place": by_hand(lambda step, g: g["base"] * (step + 1) / 12 if step < 12 else g["lr"] * 0.98),
}


def updates(schedule, factors, lr=0.1):
    """Return the size of each step's updates, which for these gradients are the rates that were used."""
    weights = [torch.zeros(1, dtype=torch.float64) for _ in range(2)]
    optimizer = torch.optim.SGD([{"params": weights[:1]}, {"params": weights[1:], "lr": 2 * lr}], lr=lr)
    advance, sizes = SCHEDULES[schedule](optimizer), []
    for step in range(STEPS):
        optimizer.state.clear()  # of the momentum that cyclic schedules turn on
        for weight in weights:
            weight.zero_().grad = torch.ones_like(weight)
        optimizer.step()
        sizes.append([-weight.item() for weight in weights])
        if step in factors:
            rates.set_rate([optimizer], factors[step] * float(optimizer.param_groups[0]["lr"]))
        advance()
    return torch.tensor(sizes)


@pytest.mark.parametrize("factor", [0.003, 0.1, 2, 10])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_the_rest_of_the_schedule_is_scaled(schedule, factor, monkeypatch):
    line = 'group["lr"] *= 0.5' if "in place" in schedule else 'group["lr"] = rate'
    monkeypatch.setattr(linecache, "cache", {"<a cell>": (len(line), None, [line], "<a cell>")})
    expected = updates(schedule, {})
    expected[CHANGE + 1 :] *= factor

    torch.testing.assert_close(updates(schedule, {CHANGE: factor}), expected, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("schedule", ["cosine", "nanoGPT"])
def test_changes_add_up_also_for_a_rate_that_is_a_tensor(schedule):
    expected = updates(schedule, {})
    expected[4:] *= 0.1
    expected[21:] *= 0.5
    lr = torch.tensor(0.1) if schedule == "cosine" else 0.1

    torch.testing.assert_close(updates(schedule, {3: 0.1, 20: 0.5}, lr), expected, rtol=1e-4, atol=1e-12)


def test_other_optimizers_follow_the_first_and_a_rate_of_zero_is_refused():
    first, second, idle = (torch.optim.SGD([torch.zeros(1)], lr=lr) for lr in (0.2, 0.4, 0.0))

    assert rates.set_rate([first, second], 0.05) == 0.2

    assert (first.param_groups[0]["lr"], second.param_groups[0]["lr"]) == (0.05, 0.1)
    with pytest.raises(SpecError, match="is 0 now"):
        rates.set_rate([idle], 0.1)
