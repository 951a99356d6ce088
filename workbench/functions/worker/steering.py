"""Let a kernel pause the user's code, look at its variables and set its rate: after a step of torch, or at a report."""

import inspect
import sys
import traceback
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

import wrapt

from workbench.functions.worker import stack
from workbench.functions.worker.steps import Step
from workbench.jobs.context import Context
from workbench.jobs.stack_text import is_installed
from workbench.jobs.worker import rates
from workbench.jobs.worker.holding import Holder
from workbench.jobs.worker.scope import Scope
from workbench.store.files import Json

# The seconds for which a kernel waits for the first step, and why none may come.
UNWATCHED = 5.0, "With WORKBENCH_WATCH=0 there are no hooks, and only a call of wb.report(...) ends a step."
WITHOUT_TORCH = (
    15.0,
    "A step ends with torch's optimizer.step() or with wb.report(...), and the code has called neither.",
)
WITH_TORCH = 60.0, WITHOUT_TORCH[1]
QUIET_SECONDS = 2.0  # without a step of torch, after which a report counts as the end of a step


class Steering:
    """A listener for `steps.watch`."""

    def __init__(self, context: Context, is_watched: bool) -> None:
        self._context = context
        self._holder = Holder(context)
        self._optimizers: list[weakref.ref[Any]] = []
        self._last_step = -QUIET_SECONDS
        self._is_wanted = False
        self._holder.expect_steps(*(WITHOUT_TORCH if is_watched else UNWATCHED))
        if is_watched:
            wrapt.register_post_import_hook(self._on_torch, "torch")
        context.after_report = self._after_report

    def _on_torch(self, _: object) -> None:
        if not self._holder.has_steps and Context.of_this_process():
            self._holder.expect_steps(*WITH_TORCH)

    def is_due(self) -> bool:
        is_first = self._last_step < 0  # at which the optimizers are noted, for a pause at a report
        self._last_step = self._context.seconds()
        self._is_wanted = self._holder.is_due()
        return self._is_wanted or is_first

    def between_steps(self, step: Step) -> None:
        self._optimizers = [weakref.ref(optimizer) for optimizer in step.optimizers]
        if self._is_wanted:
            self._hold(step.frame)

    def _after_report(self) -> None:
        if self._context.seconds() >= self._last_step + QUIET_SECONDS and self._holder.is_due():
            self._hold(sys._getframe(1))

    def _hold(self, frame: FrameType) -> None:
        scope = FrameScope(frame)
        self._holder.hold(scope, lambda lr: (rates.set_rate(self._find_optimizers(scope), lr), {"lr": lr}))

    def _find_optimizers(self, scope: Scope) -> list[Any]:
        """Return those that the hooks have seen step, or else those among the variables."""
        if stepped := [optimizer for reference in self._optimizers if (optimizer := reference())]:
            return stepped
        kind = getattr(sys.modules.get("torch.optim"), "Optimizer", ())
        return [value for value in scope.read().values() if issubclass(type(value), kind)]


class FrameScope(Scope):
    """The variables of the user's frames on a stack. A name means what it does in the innermost frame that uses it."""

    def __init__(self, innermost: FrameType) -> None:
        frames = [frame for frame, _ in traceback.walk_stack(innermost) if not stack.is_ours(frame)]
        self._frames = [frame for frame in frames if not is_installed(frame.f_code.co_filename)]
        if not self._frames:  # a library's function was submitted
            self._frames = [
                frame for frame in frames if not str(frame.f_globals.get("__name__")).startswith(("torch", "runpy"))
            ]

    def _owners(self) -> Iterator[tuple[FrameType, bool, Json]]:
        """Yield each frame, whether the variables beside it are its locals, and those variables, in order of rank."""
        for frame in self._frames:
            if frame.f_code.co_flags & inspect.CO_OPTIMIZED:
                yield frame, True, stack.locals_of(frame)
            used = frame.f_code.co_names
            yield frame, False, {name: frame.f_globals[name] for name in used if name in frame.f_globals}
        for frame in self._frames:
            yield frame, False, dict(frame.f_globals)

    def read(self) -> Json:
        variables: Json = {}
        for _, _, owned in self._owners():
            variables = owned | variables
        return variables

    def assign(self, name: str, value: object) -> bool:
        for frame, is_local, owned in self._owners():
            code = frame.f_code
            if is_local and name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
                stack.assign_local(frame, name, value)
                return True
            if not is_local and name in owned:
                frame.f_globals[name] = value
                return True
        for frame in self._frames:
            if name in frame.f_code.co_names:  # the code may be about to read it
                frame.f_globals[name] = value
                return True
        return False
