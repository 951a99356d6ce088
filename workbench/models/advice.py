"""What a family advises after one of its runs has failed. The diagnosis puts it into its message."""

from typing import TypedDict

from workbench.store.files import Json

SAFE_LR = 0.01  # the highest learning rate that `default_advice` suggests


class Advice(TypedDict, total=False):
    after_diverging: Json  # the settings to resume with; empty if none would help
    for_a_full_gpu: str  # what to start again with, in words such as "smaller batches"


def default_advice(settings: Json) -> Advice:
    """Advise a lower `lr` after diverging, if the run has one."""
    lr = settings.get("lr")
    if isinstance(lr, int | float) and lr:
        return {"after_diverging": {"lr": lowered(lr, SAFE_LR)}}
    return {}


def lowered(lr: float, at_most: float) -> float:
    """Return a tenth of a learning rate, or `at_most` if that is lower, rounded so that it prints well."""
    return float(f"{min(lr / 10, at_most):g}")
