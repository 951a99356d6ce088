"""Whether a validation curve was still rising when its run ended, and what to say then."""

from math import ceil

from workbench.jobs.progress import Curve

LAST_STRETCH = 0.2  # of the epochs
# A falling learning rate lifts the last epochs by a hair, and noise does as much.
LEAST_RISE, LEAST_SHARE = 0.003, 0.02


def advice_on(curve: Curve, criterion: str, handle: str) -> str:
    """A sentence with the call that continues the run, if its end is well above all before the last stretch."""
    epochs, last = curve[-1] if curve else (0, 0)
    stretch = ceil(LAST_STRETCH * epochs)
    before = max((value for epoch, value in curve if epoch <= epochs - stretch), default=last)
    if last - before < max(LEAST_RISE, LEAST_SHARE * abs(before)):
        return ""
    rise = f"rose from {before:.3f} to {last:.3f} in the last {f'{stretch} epochs' if stretch > 1 else 'epoch'}"
    return f"Still improving at its end: {criterion} {rise}. To go on: {handle}.resume(epochs={2 * int(epochs)})"
