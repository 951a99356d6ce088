"""Call listeners between two steps of a torch training loop, through torch's global optimizer hooks.

"Between two steps" is just after `optimizer.step()`, when no optimizer of any thread is in the middle of its update.
Where several optimizers take turns, as in a GAN, it is after the last of them. Forked children call no listener.
"""

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Protocol

import wrapt

from workbench.jobs.worker import watchdog

LONGEST_TURN = 20  # if an optimizer takes more steps in a row than this, the others are not waited for
LOOK_SECONDS = 0.1  # how often the listeners are asked. The steps in between are only counted, which is much quicker
STEP_WRAPPER_FILE = str(Path("torch", "optim", "optimizer.py"))
STOP_DELAY_SECONDS = 1.0  # how long a stop waits for the step that is under way

_gate = threading.Lock()  # while it is held, no step begins
_installed: dict[str, Callable[[Any], None]] = {}


class _Tally:
    """All that a step touches between two looks at the listeners."""

    def __init__(self) -> None:
        self.count = 0
        self.next_look = 0.0
        self.next_count = 0  # at which to look, whatever the time
        self.regulars: dict[int, weakref.ref[Any]] = {}  # by id, the optimizers whose turns are known


_tally = _Tally()


@dataclass(frozen=True)
class Step:
    number: int  # counts the steps of all optimizers, from 1
    optimizers: list[Any]  # those that still exist, in the order of their first steps
    frame: FrameType  # the innermost of the training thread


class Listener(Protocol):
    """Neither method may raise, since that would reach the user's code."""

    def is_due(self) -> bool:
        """Return whether to be called now. This is asked several times a second, so it must be quick."""

    def between_steps(self, step: Step) -> None:
        """Act while training waits."""


class Observer(Protocol):
    """Follows single rounds, in each of which every optimizer has its turn. Neither method may raise."""

    def after_step(self, optimizer: Any, ends_a_round: bool) -> None:
        """Note a step, before any listener acts. Only in a round that was asked for is this called for every step."""

    def before_round(self, step: Step) -> int:
        """Get ready for the next round, after the listeners. Return the number of the next step not to be missed."""


def watch(*listeners: Listener, observer: Observer | None = None) -> None:
    """Add listeners, or set the observer. The hooks are installed when torch is imported."""
    is_first = not _hooks.listeners and not _hooks.observer
    _hooks.pid = os.getpid()
    _hooks.listeners += listeners
    _hooks.observer = observer or _hooks.observer
    if is_first:
        wrapt.register_post_import_hook(partial(_install, _hooks), "torch")


def count() -> int:
    """Return how many steps all optimizers have taken."""
    return _tally.count


def _install(hooks: "_Hooks", torch: Any) -> None:
    optimizers = import_module("torch.optim.optimizer")
    # Unlike `torch.compiler.disable`, this imports nothing yet.
    _installed["before"] = torch._disable_dynamo(lambda optimizer: hooks.before_step())
    _installed["after"] = torch._disable_dynamo(lambda optimizer: hooks.after_step(optimizer))
    optimizers.register_optimizer_step_pre_hook(_before_step)
    optimizers.register_optimizer_step_post_hook(_after_step)
    _reconnect_pickled_classes(optimizers.Optimizer, vars(optimizers))
    watchdog.safe_moment = hooks.main_thread_between_steps


# torch gets these two plain functions, since its hooks are pickled with any optimizer class of the user's own.
def _before_step(optimizer: Any, *_: Any) -> None:
    if _installed and not _may_be_one_graph(optimizer) and _gate.locked():
        _installed["before"](optimizer)


def _after_step(optimizer: Any, *_: Any) -> None:
    if not _installed or _may_be_one_graph(optimizer):
        return
    if not sys.modules["torch"].compiler.is_compiling() and time.monotonic() < _tally.next_look:
        regular = _tally.regulars.get(id(optimizer))
        if regular and regular() is optimizer and _tally.count + 1 < _tally.next_count:
            _tally.count += 1
            return
    _installed["after"](optimizer)


def _may_be_one_graph(optimizer: Any) -> bool:
    """A hook breaks the graph of `torch.compile`, which may be an error. torch's own optimizers break it anyway."""
    return not type(optimizer).__module__.startswith("torch.") and sys.modules["torch"].compiler.is_compiling()


def _reconnect_pickled_classes(kind: type, torchs_globals: dict[str, Any]) -> None:
    """An optimizer class from the notebook has arrived with a copy of torch's hooks. Give it the real ones."""
    step_globals = getattr(vars(kind).get("step"), "__globals__", {})
    for name in ("_global_optimizer_pre_hooks", "_global_optimizer_post_hooks"):
        if name in step_globals:
            step_globals[name] = torchs_globals[name]
    subclasses: list[type] = type.__subclasses__(kind)
    for subclass in subclasses:
        _reconnect_pickled_classes(subclass, torchs_globals)


class _Hooks:
    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.observer: Observer | None = None
        self.pid = 0
        self._optimizers: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()  # an ordered set
        self._wrapped: weakref.WeakSet[Any] = weakref.WeakSet()  # those that step within a step, perhaps their own
        self._turns = _Turns()

    def before_step(self) -> None:
        if os.getpid() == self.pid and _steps_under_way(sys._getframe()) == 1:
            self.wait_at_gate()

    def wait_at_gate(self) -> None:
        while _gate.locked():
            time.sleep(0.002)

    def after_step(self, optimizer: Any) -> None:
        if os.getpid() != self.pid or not isinstance(optimizer, Hashable):  # the second cannot be kept track of
            return
        _tally.next_look = 0.0  # so that each step comes here until the round has ended
        if _steps_under_way(sys._getframe()) > 1:
            self._wrapped.add(optimizer)
            return
        _tally.count += 1
        self._optimizers[optimizer] = None
        ends_a_round = self._turns.ends_a_round(optimizer)
        if self.observer:
            self.observer.after_step(optimizer, ends_a_round)
        if not ends_a_round:
            return
        _tally.regulars = {id(one): weakref.ref(one) for one in self._turns.members if one not in self._wrapped}
        _tally.next_look = time.monotonic() + LOOK_SECONDS
        step = Step(_tally.count, list(self._optimizers), sys._getframe(1))
        due = [listener for listener in self.listeners if listener.is_due()]
        if due and not _gate.locked():
            with _gate:
                if not _threads_in_a_step():
                    for listener in due:
                        listener.between_steps(step)
        _tally.next_count = self.observer.before_round(step) if self.observer else sys.maxsize

    @contextmanager
    def main_thread_between_steps(self) -> Iterator[None]:
        """Keep the main thread out of a step, so that an interrupt leaves no half of the weights updated."""
        if not _gate.acquire(blocking=False):  # a listener has it, so this is such a moment
            yield
            return
        try:
            deadline = time.monotonic() + STOP_DELAY_SECONDS
            while threading.main_thread().ident in _threads_in_a_step() and time.monotonic() < deadline:
                time.sleep(0.002)
            yield
        finally:
            _gate.release()


class _Turns:
    """Learns the order in which optimizers take turns. The one that joined last ends a round."""

    def __init__(self) -> None:
        self._steps_in_round: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._last_id = 0
        self._steps = 0

    @property
    def members(self) -> list[Any]:
        return list(self._steps_in_round)

    def ends_a_round(self, optimizer: Any) -> bool:
        """Count a step of this optimizer, and return whether all have now had their turn."""
        counts = self._steps_in_round
        if len(counts) == 1 and self._steps and id(optimizer) == self._last_id:  # the usual case, kept quick
            return True
        if counts.get(optimizer, 0) >= LONGEST_TURN:
            counts.clear()
        if optimizer not in counts:
            self._last_id = id(optimizer)
        counts[optimizer] = counts.get(optimizer, 0) + 1
        self._steps += 1
        is_first_round = self._steps <= len(counts)  # in which it is unknown whether another optimizer will follow
        if id(optimizer) != self._last_id or is_first_round:
            return False
        counts.update(dict.fromkeys(counts, 0))
        return True


_hooks = _Hooks()


def is_between_steps(code: CodeType) -> bool:
    """Return whether a frame with this code means that training waits for the listeners or the observer."""
    return code is _Hooks.after_step.__code__ or code is _Hooks.wait_at_gate.__code__


def _steps_under_way(frame: FrameType | None) -> int:
    """Return how many calls of an optimizer's `step` are on a stack. One that waits at the gate has not begun."""
    count = 0
    while frame:
        code = frame.f_code
        if code is _Hooks.wait_at_gate.__code__:
            return 0
        if code.co_name == "wrapper" and code.co_filename.endswith(STEP_WRAPPER_FILE):
            count += 1
        frame = frame.f_back
    return count


def _threads_in_a_step() -> set[int]:
    """Return the ids of the other threads that are in the middle of a step."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]  # it would make a cycle, which keeps the variables of the whole stack alive
    return {thread for thread, frame in frames.items() if _steps_under_way(frame)}
