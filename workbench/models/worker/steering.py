"""Let a kernel pause a family's trainer, look at its variables and set its rate. `Training` is the interface to this.

A trainer that says nothing about it is held after a step of any torch optimizer, among the variables of its own code.
"""

import math
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from workbench.errors import SpecError
from workbench.jobs.context import Context
from workbench.jobs.worker import rates
from workbench.jobs.worker.holding import Holder
from workbench.jobs.worker.scope import Scope
from workbench.store.files import Json


class TrainerSteering:
    """`settings` is the dict that the trainer has, and `package` the top-level package of its code."""

    def __init__(self, context: Context, settings: Json, package: str) -> None:
        self._holder = Holder(context)
        self._holder.expect_steps(math.inf)  # the end of an epoch comes in any case
        self._settings = settings
        self._package = package
        self._thread = threading.get_ident()
        self._set_lr: Callable[[float], Json | None] | None = None
        self._variables: Callable[[], Json] | None = None
        self._optimizers: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()
        self._hooks: ExitStack | None = None
        self._turn = threading.Condition()  # over the next two
        self._steps_under_way = 0
        self._is_holding = False

    def take_over(self, set_lr: Callable[[float], Json | None], variables: Callable[[], Json]) -> None:
        self._set_lr, self._variables = set_lr, variables

    def close(self) -> None:
        if self._hooks:
            self._hooks.close()

    @contextmanager
    def step(self) -> Iterator[None]:
        if threading.get_ident() == self._thread:  # it is held only where it says
            yield
            return
        with self._turn:
            self._turn.wait_for(lambda: not self._is_holding)
            self._steps_under_way += 1
        try:
            yield
        finally:
            with self._turn:
                self._steps_under_way -= 1
                self._turn.notify_all()

    def between_steps(self) -> None:
        """Hold the trainer if a kernel wants that, once its other threads have ended their steps."""
        if threading.get_ident() != self._thread or self._is_holding or not Context.of_this_process():
            return
        if not self._set_lr and not self._hooks and "torch.optim" in sys.modules:
            self._hooks = ExitStack()
            hook = sys.modules["torch"]._disable_dynamo(lambda optimizer, *_: self._after_step_of_torch(optimizer))
            self._hooks.enter_context(import_module("torch.optim.optimizer").register_optimizer_step_post_hook(hook))
        if not self._holder.is_due():
            return
        try:
            with self._turn:
                self._is_holding = True
                self._turn.wait_for(lambda: not self._steps_under_way)
            variables = self._variables() if self._variables else self._trainers_variables()
            self._holder.hold(Scope(variables), lambda lr: self._set_rate(lr, variables))
        finally:
            with self._turn:
                self._is_holding = False
                self._turn.notify_all()

    def _after_step_of_torch(self, optimizer: Any) -> None:
        if not self._set_lr:
            self._optimizers[optimizer] = None
            self.between_steps()

    def _trainers_variables(self) -> Json:
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
        own = [frame for frame in frames if str(frame.f_globals.get("__name__")).partition(".")[0] == self._package]
        variables: Json = {}
        for namespace in [*(frame.f_locals for frame in own), *(frame.f_globals for frame in own)]:
            variables = dict(namespace) | variables
        return variables

    def _set_rate(self, lr: float, variables: Json) -> tuple[float, Json]:
        if self._settings.get("lr") is None:
            raise SpecError("This kind of model has no setting lr.")
        before = self._settings["lr"]
        changed = {"lr": lr}
        if self._set_lr:
            changed |= self._set_lr(lr) or {}
        else:
            kind = getattr(sys.modules.get("torch.optim"), "Optimizer", ())
            optimizers = list(self._optimizers) or [value for value in variables.values() if isinstance(value, kind)]
            if not optimizers:
                raise SpecError("This kind of model cannot change its rate as it trains. Stop it, and resume(lr=...).")
            rates.set_rate(optimizers, float(optimizers[0].param_groups[0]["lr"]) / before * lr)
        self._settings.update(changed)
        return before, changed
