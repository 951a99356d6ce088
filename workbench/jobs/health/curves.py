"""Find divergence, a loss that does not fall, and overfitting in a run's curves. No I/O.

Each rule returns its evidence as a sentence, or "". Most compare with where the loss began, and not with its best, so
that a restart of the schedule or another fold raises no alarm.
"""

import math
from itertools import accumulate, pairwise
from statistics import fmean, median, pstdev

from workbench.jobs.health.losses import (
    Curves,
    accuracy,
    counterpart,
    in_parts,
    is_regression_error,
    main_loss,
    noise_of,
    show,
    values_of,
)
from workbench.jobs.progress import Curve

DIVERGED_RATIO = 3  # to where the loss began
UNTRAINED_LOSS = 0.65  # about ln 2: an untrained classifier has no less
WORST_UNTRAINED_LOSS = 12  # and a language model about this much
ABSURD_LOSS = 1e20  # whose square no float32 holds
FEWEST_POINTS = 6  # to call a curve flat, or overfitted
FLAT_SHARE = 0.015  # a loss that falls by less has not learnt
DOUBT_SHARE = 0.12  # and its noise must be too small to hide a fall by this much, or by half that while it goes on
OVERFITTED_RISE = 0.15  # of the loss at the start
OVERFITTED_DROP = 0.05  # of held-out accuracy
CLASS_COUNTS = (*range(2, 13), 20, 26, 100, 1000)


def diverging(name: str, curve: Curve) -> str:
    values = values_of(curve)
    if values and min(values[-3:]) >= ABSURD_LOSS and values[0] >= ABSURD_LOSS:
        return f"{name} is {show(values[-1])}, and was {show(values[0])} when it was first logged."
    if len(values) < 2 or _starts_from_zero(curve):
        return ""
    early = values[: min(values.index(min(values)), 9) + 1]
    start = max(map(abs, early))
    bar = DIVERGED_RATIO * start
    if min(values) <= 0 or (len(early) < 5 and start < UNTRAINED_LOSS):
        bar = max(10 * start, WORST_UNTRAINED_LOSS)
    elif start < UNTRAINED_LOSS:  # another phase, with another kind of loss, may have begun
        bar = max(10 * start, DIVERGED_RATIO)
    recent = values[-max(3, min(10, len(values) // 10)) :]
    has_exploded = values[-1] > 1000 * bar and (len(values) <= 3 or values[-1] > values[-2] > bar)
    if not has_exploded and (min(recent) <= bar or (len(early) < 5 and _began_low_by_chance(values, start))):
        return ""
    if max(values) > 1.5 * values[-1]:
        return f"{name} rose from {show(values[0])} to {show(max(values))}, and is at {show(values[-1])}."
    return f"{name} rose from {show(values[0])} to {show(values[-1])}."


def _began_low_by_chance(values: list[float], start: float) -> bool:
    """Return whether the first values may just have been those of easy batches."""
    if start < 0.05 and values[-1] < 10 * max(values[1:3]):  # almost 0, and level from then on
        return True
    later_half = sorted(values[len(values) // 2 :])
    if min(values) <= 0 or (len(values) >= 100 and later_half[len(later_half) // 25] > 10 * max(start, 1)):
        return False
    noise = noise_of([math.log(value) for value in values[1:]])
    if len(values) < 30:  # too few to be sure of their noise
        noise = max(2 * noise, 0.5 if len(values) < 8 else 0)
        if UNTRAINED_LOSS <= start <= WORST_UNTRAINED_LOSS:  # any batch gives an untrained classifier much the same
            noise = min(noise, 0.9)
        elif noise > 0.3:
            noise = max(noise, 1.8)
    elif noise > 1.2:  # as with batches of one, whose loss is now and then almost 0
        noise *= 1.5
    return math.log(median(values[-max(3, len(values) // 10) :]) / start) < 4 * noise


def _starts_from_zero(curve: Curve) -> bool:
    """Return whether the curve rises only because it is a running sum or average, which had little in it at first."""
    values = values_of(curve)
    first, second = values[:2]
    if first <= 0:
        return False
    rises = [later - earlier for earlier, later in pairwise(values)]
    if 1.4 < second / first < 2.6 and max(rises) <= 1.5 * first:
        return True
    steps = curve[1][0] - curve[0][0]  # as in `if step % 100 == 0: print(running_loss / 100)`
    return steps >= 5 and steps / 3 < second / first <= 1.1 * steps and max(values) <= 1.1 * second


def flat(name: str, curve: Curve, *, is_whole: bool) -> str:
    """Find that the loss has never fallen. Whether it had anywhere to fall is for the caller to say."""
    values = values_of(curve)
    if len(values) < FEWEST_POINTS or min(values) <= 0:
        return ""
    parts = in_parts(values, 3)
    first, last, level = fmean(parts[0]), fmean(parts[-1]), fmean(values)
    noise = pstdev(values[len(values) // 3 :])
    error = noise * math.sqrt(2 / len(parts[0]))
    has_fallen = first - last > max(FLAT_SHARE * level, 2 * error)
    error_without_spikes = noise_of(values) * math.sqrt(3 / len(parts[0]))
    has_fallen |= median(parts[0]) - median(parts[-1]) > max(FLAT_SHARE * level, 2 * error_without_spikes)
    moved_at_once = any(
        abs(fmean(values[:count]) - last) > max(4 * FLAT_SHARE * level, 3 * noise / math.sqrt(count))
        for count in (1, 4)
    )
    might_have_moved = abs(first - last) + 2 * error > DOUBT_SHARE * level / (1 if is_whole else 2)
    comes_and_goes = noise > max(2.5 * noise_of(values), 2 * FLAT_SHARE * level)  # as with folds that each learn
    if has_fallen or moved_at_once or might_have_moved or comes_and_goes:
        return ""
    return f"{name} has not fallen: it averaged {show(first)} in the first third, and {show(last)} in the last."


def has_settled(curve: Curve) -> bool:
    """Return whether the loss came down, by however little, and then came to rest. Too low a rate never does that."""
    values = values_of(curve)
    later = values[len(values) // 3 :]
    return values[0] - max(later) > 4 * (max(later) - min(later))


def stuck_at_guessing(curves: Curves, name: str) -> str:
    """Find a loss that fell only to that of a guess. A sound one may end there too, so the accuracy must agree."""
    curve = curves[name]
    _, shares = accuracy(curves, "train", "val", "test")
    if len(shares) < FEWEST_POINTS or not flat(name, curve[len(curve) // 3 :], is_whole=True):
        return ""
    level, share = (fmean(in_parts(values, 2)[-1]) for values in (values_of(curve), shares))
    if not classes_guessed(curves, name) or share > fmean(in_parts(shares, 3)[0]) + 0.02:
        return ""
    return f"{name} went from {show(curve[0][1])} to {show(level)} and stays there, with an accuracy of {share:.0%}."


def classes_guessed(curves: Curves, name: str) -> int:
    """Return k if the loss has lately been that of a guess among k classes, and any accuracy agrees. Else return 0."""
    if is_regression_error(name):
        return 0
    level = fmean(in_parts(values_of(curves[name]), 2)[-1])
    _, shares = accuracy(curves, "train", "val", "test")
    for classes in CLASS_COUNTS:
        if -0.01 <= level - math.log(classes) <= 0.035:
            return classes if not shares or fmean(in_parts(shares, 2)[-1]) < 1 / classes + 0.08 else 0
    return 0


def overfitting(curves: Curves, axes: dict[str, str]) -> str:
    """Find that a held-out metric has long been getting worse, while the training loss went on falling."""
    train = main_loss(curves, "train")
    if not train or len(curves[train]) < FEWEST_POINTS:
        return ""
    loss = counterpart(curves, train)
    name, shares = accuracy(curves, "val", "test")
    best = _worsened_loss(values_of(curves[loss]), shares, curves[train][0][1]) if loss else None
    if best is not None:
        name = loss
    elif not loss:
        best = _worsened_accuracy(shares)
    if best is None:
        return ""
    held_out = curves[name]
    trained = values_of(curves[train])
    axis = axes.get(name, "epoch")
    if axis == axes.get(train, "epoch") and axis in ("epoch", "step"):
        since = sum(x < held_out[best][0] for x, _ in curves[train])
    else:
        since = len(trained) * best // len(held_out)
    levels = [fmean(part) for part in in_parts(trained[since:], 6)]
    if len(levels) < 3 or min(trained) < 0 or levels[-1] > 0.85 * levels[0] or _begins_again(trained):
        return ""
    where = f" at {axis} {show(held_out[best][0])}" if axis in ("epoch", "step") else ""
    return (
        f"{name} was best{where}, with {show(held_out[best][1])}, and has worsened to {show(held_out[-1][1])}, while "
        f"{train} fell from {show(levels[0])} to {show(levels[-1])}."
    )


def _begins_again(values: list[float]) -> bool:
    """Return whether a training loss has gone much of the way back up, as it does for another fold."""
    levels = [median(part) for part in in_parts(values, 60)]
    return any(
        level - lowest > 0.25 * (levels[0] - lowest) and lowest < 0.7 * levels[0] and level > 1.5 * lowest
        for level, lowest in zip(levels, accumulate(levels, min), strict=True)
    )


def _worsened_loss(values: list[float], shares: list[float], first_trained: float) -> int | None:
    """Return the index of the best value, if the loss has since risen by enough to matter."""
    if len(values) < FEWEST_POINTS or min(values) <= 0:
        return None
    best, lowest, rise = _rise_since_best(values)
    if shares:
        parts = [fmean(part) for part in in_parts(shares[len(shares) * best // len(values) :], 4)]
        if parts[-1] > parts[0] + 0.02:  # it is surer of its few mistakes, but still makes ever fewer
            return None
    still_predicts_well = bool(shares) and shares[-1] > max(shares) - 0.02
    untrained = max(values[0], min(first_trained, 3 * values[0]))  # the training loss may be a sum
    has_doubled = rise > max(lowest, min(0.1 * untrained, 0.3)) and not still_predicts_well
    return best if rise > OVERFITTED_RISE * untrained or has_doubled else None


def _worsened_accuracy(shares: list[float]) -> int | None:
    if len(shares) < FEWEST_POINTS:
        return None
    best, _, drop = _rise_since_best([-share for share in shares])
    return best if drop > OVERFITTED_DROP else None


def _rise_since_best(values: list[float]) -> tuple[int, float, float]:
    """Return where the values were lowest, their level there, and the least by which all the latest are above that.

    The rise is 0 if it is within their noise, or if they are on their way down again.
    """
    reach = 0 if len(values) < 10 else max(1, min(5, len(values) // 30))
    smooth = [median(values[max(0, index - reach) : index + reach + 1]) for index in range(len(values))]
    best = smooth.index(min(smooth))
    latest = smooth[-max(3, len(values) // 10) :]
    rise = min(*latest, values[-1]) - smooth[best]
    is_coming_back = rise < 0.5 * (max(smooth[best:]) - smooth[best]) and latest[-1] < latest[0]
    is_clear = rise > 4 * noise_of(values) and not is_coming_back
    near = range(max(0, best - reach), min(len(values), best + reach + 1))
    return min(near, key=values.__getitem__), smooth[best], rise if is_clear else 0.0
