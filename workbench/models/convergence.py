"""Tell the user if a run ended before it had converged, with its validation metric still rising."""

from math import ceil

from workbench.jobs.progress import Curve

LAST_STRETCH = 0.2  # the share of the epochs in which the rise is measured
# A smaller rise does not count, since a falling learning rate lifts the last epochs a little, and so does noise.
LEAST_RISE = 0.003
LEAST_RELATIVE_RISE = 0.02


def advice_on(curve: Curve, criterion: str, handle: str) -> str:
    """Advise more epochs if the curve ends well above all its values before the last stretch. Else return "".

    `curve` has the (epoch, value) pairs of the metric named `criterion`. `handle` is Python code that gives the run.
    """
    epochs, last = curve[-1] if curve else (0, 0)
    stretch = ceil(LAST_STRETCH * epochs)
    before = max((value for epoch, value in curve if epoch <= epochs - stretch), default=last)
    if last - before < max(LEAST_RISE, LEAST_RELATIVE_RISE * abs(before)):
        return ""
    period = f"{stretch} epochs" if stretch > 1 else "epoch"
    rise = f"rose from {before:.3f} to {last:.3f} in the last {period}"
    return f"Still improving at its end: {criterion} {rise}. To go on: {handle}.resume(epochs={2 * int(epochs)})"
