"""Turn what a run's curves show into findings, with remedies. What else is known of the run may excuse a curve."""

import math
from itertools import pairwise
from statistics import fmean, median

from workbench.jobs.events import read_events
from workbench.jobs.folder import Attempt
from workbench.jobs.health import curves as rules
from workbench.jobs.health.finding import Finding
from workbench.jobs.health.losses import (
    Curves,
    accuracy,
    has_lately_risen,
    in_parts,
    is_loss,
    is_regression_error,
    main_loss,
    need_not_fall,
    show,
    values_of,
)
from workbench.jobs.health.optimizing import Optimizing
from workbench.jobs.job import State
from workbench.jobs.metric_names import direction, is_scheduled, split_of
from workbench.jobs.progress import Curve, Progress
from workbench.store.files import Json

TAIL_BYTES = 2**17  # of the events, in which the start of another fit is looked for
FLAT_SECONDS = 15  # for which the loss of a live run must have been flat
FLAT_SHARE_DONE = 0.3  # and for this much of its work, or for
FLAT_LONG_SECONDS = 600
TINY_UPDATE = 3e-6  # of a weight, in a step; about 1e-3 is usual
HUGE_UPDATE = 0.25
HUGE_RATE = 0.5


def findings(state: State, progress: Progress) -> list[Finding]:
    if state.verdict.get("cause") == "diverged":
        cause = state.verdict["message"]
        return [Finding("diverging", f"It diverged: {cause}. Lower the learning rate, or check the inputs.")]
    optimizing = Optimizing(state)
    found = judge(progress, optimizing)
    if found and (latest_fit := _latest_fit(state.attempt, progress)):
        kinds = {finding.kind for finding in judge(latest_fit, optimizing)}
        return [finding for finding in found if finding.kind in kinds or finding.kind == "not_learning"]
    return found


def judge(progress: Progress, optimizing: Optimizing) -> list[Finding]:
    """Return at most one finding: a loss that has diverged is no news for not falling too."""
    curves = progress.curves
    if evidence := _not_finite(progress, optimizing):
        advice = "Start again with a lower learning rate or with clipped gradients, and check the inputs for NaN, and "
        return [Finding("diverging", f"{evidence} {advice}the loss for a logarithm of 0 or a division by 0.")]
    name = main_loss(curves, "train", "val", "test")
    if not name or not curves[name] or need_not_fall(curves):
        return []
    if evidence := rules.diverging(name, curves[name]) or _wrecked_at_once(name, curves[name], optimizing):
        if _has_recovered(progress, name):
            return []
        remedy = optimizing.change_rate(0.01, "Start again with one 10 to 100 times lower")
        return [Finding("diverging", f"{evidence} The usual cause is too high a learning rate. {remedy}")]
    if message := _not_learning(progress, name, optimizing):
        return [Finding("not_learning", message)]
    keeps_its_best = bool(progress.criterion)
    if not keeps_its_best and (evidence := rules.overfitting(curves, progress.axes)):
        advice = "Stop earlier, or keep the weights from that point. More data, weight decay or dropout put it off."
        return [Finding("overfitting", f"{evidence} It is learning its training data by heart. {advice}")]
    return []


def _not_finite(progress: Progress, optimizing: Optimizing) -> str:
    """Find a training loss that has become NaN or infinite. With mixed precision, one now and then is normal."""
    names: Curves = {name: [] for name in progress.gaps} | progress.curves
    whole = main_loss(names, "train")
    for name, gaps in progress.gaps.items():
        if name != whole and (whole or not is_loss(name) or split_of(name) in ("val", "test")):
            continue
        curve = progress.curves.get(name, [])
        in_a_row = [x for x, _ in gaps if not curve or x > curve[-1][0]]
        ended_so = optimizing.is_over and len(in_a_row) == len(gaps)
        value = progress.last_row.get(name, math.nan)
        if (len(in_a_row) >= 3 or (in_a_row and ended_so)) and not math.isfinite(value):
            if not curve:
                return f"{name} has been {value} from the start."
            axis = progress.axes.get(name, "epoch")
            since = f" since {axis} {in_a_row[0]:,g}" if axis in ("epoch", "step") else ""
            return f"{name} went from {show(curve[0][1])} to {show(curve[-1][1])}, and has been {value}{since}."
    return ""


def _wrecked_at_once(name: str, curve: Curve, optimizing: Optimizing) -> str:
    """Find a loss that had risen before it was first logged. A large loss alone may be a sum, or in large units."""
    values = values_of(curve)
    swings = any(later > 1.1 * earlier for earlier, later in pairwise(values))
    if not swings or max(values[:3]) < 2 * rules.WORST_UNTRAINED_LOSS or min(values[-5:]) < rules.UNTRAINED_LOSS:
        return ""
    if (optimizing.lr or 0) < HUGE_RATE or optimizing.first_update < HUGE_UPDATE:
        return ""
    first, level = show(max(values[:3])), show(median(values[-5:]))
    return (
        f"{name} was {first} as soon as it was logged, and swings around {level}. "
        f"The first steps each moved the weights by {optimizing.first_update:.0%} of their size, where 0.1% is usual."
    )


def _has_recovered(progress: Progress, name: str) -> bool:
    """Return whether the loss has come well down since the user changed the rate, though it may have far to go."""
    if not progress.marks:
        return False
    curve = progress.curves[name]
    before = sum((seconds or 0) <= progress.marks[-1]["seconds"] for seconds in progress.times_of(name, curve))
    values = values_of(curve)
    if before == 0 or len(values) - before < 3:
        return False
    return max(values[-3:]) < fmean(values[:before][-10:]) / 4 and values[-1] <= 1.5 * min(values[before:])


def _not_learning(progress: Progress, name: str, optimizing: Optimizing) -> str:
    curves = progress.curves
    evidence = rules.flat(name, curves[name], is_whole=optimizing.is_over) or rules.stuck_at_guessing(curves, name)
    if not evidence or not _has_had_its_chance(progress, name, optimizing) or _does_well(progress):
        return ""
    classes, update = rules.classes_guessed(curves, name), optimizing.largest_update
    is_frozen = update is not None and update < TINY_UPDATE
    # A flat loss may have converged before it was first logged. These are the reasons to think not.
    is_high = update is None and _looks_untrained(progress, name)
    if not (classes or is_frozen or is_high):
        return ""
    if classes:
        evidence += f" That is what a guess among {classes} classes gives."
    elif not is_frozen and not progress.criterion and progress.axes.get(name) != "step":
        evidence += " If the first epoch may have been enough to fit, log the loss once before training too."
    if is_frozen and update:
        factor = max(10, min(1e-3 / update, 0.1 / (optimizing.lr or 1)))
        remedy = optimizing.change_rate(factor, "Start again with a much higher one")
        return (
            f"{evidence} No step has moved a layer by over {update:.0e} of its size, where 1e-03 is usual, so the "
            f"learning rate is too low. {remedy}"
        )
    return (
        f"{evidence} Check that the labels still belong to their inputs, that each step calls backward() and step(), "
        "and that the learning rate is neither tiny nor huge. A sound loop can learn one small batch by heart."
    )


def _looks_untrained(progress: Progress, name: str) -> bool:
    """Return whether a flat loss is too high to have converged, as far as its curve can tell."""
    curve = progress.curves[name]
    values = values_of(curve)
    # A regression's error has the data's units. A first epoch may take it down to their noise, where it then wavers.
    wavers = values not in (sorted(values), sorted(values, reverse=True))
    may_be_noise = wavers and is_regression_error(name) and progress.axes.get(name) != "step"
    return fmean(values) >= rules.UNTRAINED_LOSS and not may_be_noise and not rules.has_settled(curve)


def _has_had_its_chance(progress: Progress, name: str, optimizing: Optimizing) -> bool:
    """Return whether the curve shows training from its start, and enough of it."""
    curve = progress.curves[name]
    first, last = curve[0][0], curve[-1][0]
    is_continued = first > 1 and first > 2.5 * (last - first) / min(len(curve) - 1, 50)
    rates = [values_of(curve) for name, curve in progress.curves.items() if is_scheduled(name)]
    is_warming_up = optimizing.is_warming_up or any(map(has_lately_risen, rates))
    if is_continued or is_warming_up or optimizing.began_trained:
        return False
    if optimizing.is_over:
        return True
    work = progress.work
    is_well_along = not work.get("total") or work["done"] >= FLAT_SHARE_DONE * work["total"]
    return len(curve) >= 10 and progress.seconds >= (FLAT_SECONDS if is_well_along else FLAT_LONG_SECONDS)


def _does_well(progress: Progress) -> bool:
    """Return whether the accuracy is high, or another metric has clearly improved."""
    _, shares = accuracy(progress.curves, "val", "test", "train")
    if shares and shares[-1] > 0.7:
        return True
    for name, curve in progress.curves.items():
        if direction(name) and len(curve) >= 4:
            first, *_, last = in_parts([direction(name) * value for value in values_of(curve)], 3)
            if min(last) > max(first) and fmean(last) - fmean(first) > 0.25 * max(abs(fmean(first)), abs(fmean(last))):
                return True
    return False


def _latest_fit(attempt: Attempt, progress: Progress) -> Progress | None:
    """If training has lately begun anew, as for another fold or model, return the progress since then."""
    name = main_loss(progress.curves, "train", "val", "test")
    try:
        start = max(0, attempt.events.stat().st_size - TAIL_BYTES)
    except OSError:
        return None
    fit, previous = None, None
    for events, _ in read_events(attempt.events, start):
        for event in (event for event in events if event["kind"] in ("row", "captured")):
            if name in event["row"]:
                if previous and _begins_anew(previous, event):
                    fit = Progress()
                previous = event
            if fit:
                fit.apply(event)
    return fit


def _begins_anew(previous: Json, event: Json) -> bool:
    before, row = previous["row"], event["row"]
    counter = "epoch" if "epoch" in row else "step"
    has_gone_back = counter in row and counter in before and row[counter] < before[counter]
    return has_gone_back or event.get("fold") != previous.get("fold") or row.get("fold") != before.get("fold")
