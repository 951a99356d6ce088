"""Change the learning rates of torch's optimizers so that the change holds, whatever goes on setting them.

A schedule keeps its shape, and is scaled. torch's own schedulers have their constants scaled once. Any other code
may work a rate out from constants that we cannot reach, as nanoGPT does, so what it sets is scaled before each step.
"""

import gc
import linecache
import math
import re
import sys
import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from workbench.errors import SpecError

# Where torch's schedulers keep rates: among their attributes, and in the optimizer's parameter groups.
SCHEDULER_RATES = ("base_lrs", "max_lrs", "min_lrs", "default_min_lr", "eta_min", "eps", "_last_lr")
GROUP_RATES = ("initial_lr", "max_lr", "min_lr", "swa_lr")
IN_PLACE = re.compile(r"""^[^#]*\[['"]lr['"]\]\s*([*/-]=|=[^=#]*\[['"]lr['"]\])""")
SMALL_CHANGE = 0.05  # as a logarithm


@dataclass
class _Group:
    """What is known of a parameter group whose rate was changed."""

    factor: float = 1.0  # the rate in force, over the one that the code means
    left: Any = None  # the rate as we left it. A float is known by its identity, so that setting an equal one shows
    value: float = 0.0  # of that, which may be a tensor
    steps: int = 0  # since the code last set the rate
    period: int = 0  # the steps after which it last set a rate from its constants, or 0 if it has not
    may_be_in_place: bool = False  # whether the code has a line such as `group["lr"] *= 0.5`

    def is_from_constants(self, rate: float) -> bool:
        """Return whether the code has worked this rate out anew, and not from the one in force, as by `*= 0.5`."""
        if min(rate, self.value) <= 0:
            return True
        if self.may_be_in_place and self.steps > max(self.period, 1):
            return False
        from_in_force = abs(math.log(rate / self.value))
        from_meant = abs(math.log(rate * self.factor / self.value))
        is_on_time = self.steps <= self.period and not 1e-9 < from_in_force < SMALL_CHANGE
        return from_meant <= from_in_force or is_on_time


_groups: weakref.WeakKeyDictionary[Any, dict[int, _Group]] = weakref.WeakKeyDictionary()  # by optimizer and position
_schedulers: weakref.WeakSet[Any] = weakref.WeakSet()  # those whose constants are scaled
_installed: list[Any] = []


def set_rate(optimizers: list[Any], lr: float) -> float:
    """Set the rate of the first optimizer's first group, scale all others in proportion, and return what it was."""
    optimizers = list({id(optimizer.param_groups[0]): optimizer for optimizer in reversed(optimizers)}.values())[::-1]
    if not optimizers:
        raise SpecError("No optimizer of torch has taken a step in this run, so lr= has nothing to set. Use eval.")
    if any(group.get("lr") is None for optimizer in optimizers for group in optimizer.param_groups):
        raise SpecError("This run's optimizer has no learning rate to set.")
    for optimizer in optimizers:
        _keep_scaled(optimizer)
    before = float(optimizers[0].param_groups[0]["lr"])
    if before <= 0:
        raise SpecError("The first group's rate is 0 now, so its schedule cannot be scaled. Pause a little later.")

    may_be_in_place = any(IN_PLACE.search(line) for line in _users_lines())

    def scaled(rate: Any) -> Any:
        if isinstance(rate, list):
            return [scaled(one) for one in rate]
        return rate if rate is None else rate / before * lr

    for optimizer in optimizers:
        schedulers = _own_schedulers_of(optimizer)
        _schedulers.update(schedulers)
        for scheduler in schedulers:
            vars(scheduler).update(
                {name: scaled(rate) for name, rate in vars(scheduler).items() if name in SCHEDULER_RATES}
            )
        for position, group in enumerate(optimizer.param_groups):
            if schedulers:
                group.update({name: scaled(group[name]) for name in GROUP_RATES if name in group})
            known = _groups.setdefault(optimizer, {}).setdefault(position, _Group())
            known.factor *= lr / before
            known.may_be_in_place = may_be_in_place
            _put(group, known, scaled(float(group["lr"])))
    if not _installed:
        _installed.append(sys.modules["torch"]._disable_dynamo(_keep_scaled))
        import_module("torch.optim.optimizer").register_optimizer_step_pre_hook(_before_step)
    return before


def _users_lines() -> list[str]:
    """Return the lines of the notebook's cells, the script and the user's modules. A worker has them in memory."""
    sources = [entry for entry in list(linecache.cache.values()) if len(entry) == 4 and entry[1] is None]
    return [line for _, _, lines, _ in sources for line in lines]


def _own_schedulers_of(optimizer: Any) -> list[Any]:
    """Return the optimizer's schedulers whose formula is torch's own. An optimizer does not know its schedulers."""
    base = import_module("torch.optim.lr_scheduler").LRScheduler
    return [
        scheduler
        for scheduler in gc.get_objects()
        if type.__subclasscheck__(base, type(scheduler))
        and all(str(getattr(type(scheduler), name).__module__).startswith("torch.") for name in ("get_lr", "step"))
        and _is_of(scheduler, optimizer)
    ]


def _is_of(scheduler: Any, optimizer: Any) -> bool:
    return hasattr(scheduler, "optimizer") and scheduler.optimizer.param_groups[0] is optimizer.param_groups[0]


# torch gets a plain function, since its hooks are pickled with any optimizer class of the user's own.
def _before_step(optimizer: Any, *_: Any) -> None:
    if _installed:
        _installed[0](optimizer)


def _keep_scaled(optimizer: Any) -> None:
    """Scale each rate that the code has set from its constants since the last step."""
    known_groups = _groups.get(optimizer, {}) if isinstance(optimizer, Hashable) else {}
    for (position, known), group in zip(known_groups.items(), optimizer.param_groups, strict=False):
        known.steps += 1
        rate = float(group["lr"])
        if group["lr"] is known.left and rate == known.value:
            continue
        is_unscaled = not _is_by_a_scheduler(optimizer, position, rate) and known.is_from_constants(rate)
        known.period = max(known.steps, known.period) if is_unscaled else 0
        known.steps = 0
        _put(group, known, rate * known.factor if is_unscaled else rate)


def _is_by_a_scheduler(optimizer: Any, position: int, rate: float) -> bool:
    return any(
        _is_of(scheduler, optimizer) and float(getattr(scheduler, "_last_lr", [])[position]) == rate
        for scheduler in _schedulers
        if not hasattr(scheduler, "_schedulers") and len(getattr(scheduler, "_last_lr", [])) > position
    )


def _put(group: dict[str, Any], known: _Group, rate: float) -> None:
    if hasattr(group["lr"], "fill_"):
        group["lr"].fill_(rate)
    else:
        group["lr"] = rate * 1.0  # an object that the code does not have
    known.left, known.value = group["lr"], float(group["lr"])
