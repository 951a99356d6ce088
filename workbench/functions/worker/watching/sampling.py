"""Follow a round when one is due, name its weights, and judge its layers."""

import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from workbench.functions.worker import stack
from workbench.functions.worker.steps import Step
from workbench.functions.worker.watching import faults, names, tracing
from workbench.functions.worker.watching.layers import Layer
from workbench.functions.worker.watching.names import Name
from workbench.functions.worker.watching.schedule import Schedule
from workbench.jobs.health.finding import Finding

MOST_FAILURES = 5


class Sampler:
    """The observer for `steps.watch`. It gives the step's number and the layers of each sample to `record`."""

    def __init__(self, record: Callable[[int, list[Layer]], None]) -> None:
        self.findings: list[Finding] = []
        self.rate: float | None = None  # the learning rate of the first group
        self.examples = 0  # that DataLoaders give for one step
        self.thread: int | None = None  # the one that trains
        self.loop: set[int] = set()  # the ids of the code that is under way during a step
        self._record = record
        self._lock = threading.RLock()
        self._round: tracing.Round | None = None
        self._is_round_over = False
        self._layers: dict[str, Layer] = {}
        self._losses: deque[float] = deque(maxlen=faults.AGREEING)
        self._names: dict[int, Name] = {}
        self._optimizers: weakref.WeakSet[Any] = weakref.WeakSet()  # whose weights the names are for
        self._schedule = Schedule()
        self._failures = 0

    def after_step(self, optimizer: Any, ends_a_round: bool) -> None:
        self._guarded(self._after_step, optimizer, ends_a_round)

    def before_round(self, step: Step) -> int:
        self._guarded(self._before_round, step)
        if self._failures >= MOST_FAILURES:
            return sys.maxsize
        return 0 if self._round else self._schedule.next_number

    def close(self) -> None:
        with self._lock:
            self._failures = MOST_FAILURES
            self._drop_round()

    def _guarded(self, act: Callable[..., None], *arguments: Any) -> None:
        with self._lock:
            try:
                if self._failures < MOST_FAILURES and not tracing.is_recording():
                    act(*arguments)
            except Exception:  # it would reach the user's code
                self._failures += 1
                self._drop_round()

    def _drop_round(self) -> None:
        if self._round:
            self._round.stop_following()
        self._round = None

    def _after_step(self, optimizer: Any, ends_a_round: bool) -> None:
        if self._round and not self._is_round_over:
            if ends_a_round:
                self._is_round_over = True
                self._round.stop_following()
            self._round.after_step(optimizer)

    def _before_round(self, step: Step) -> None:
        if self._round and self._is_round_over:
            started, ended, self._round = time.thread_time(), self._round, None
            layers = self._sum_up(ended, step)
            if ended.is_whole:
                self.findings = faults.find(layers, self._losses)
            self._record(step.number, layers)
            seconds = ended.seconds + time.thread_time() - started
            self._schedule.note(seconds, has_doubts=faults.is_doubtful(layers, self.findings))
        self.thread = threading.get_ident()
        rate = step.optimizers[0].param_groups[0].get("lr")
        self.rate = None if rate is None else float(rate)
        if not self._round and self._schedule.is_due(step.number):
            self._round, self._is_round_over = tracing.Round(step.optimizers), False
            self._round.follow()

    def _sum_up(self, ended: tracing.Round, step: Step) -> list[Layer]:
        self.loop = {id(frame.f_code) for frame in stack.frames_from(step.frame)}
        self.examples = ended.examples or self.examples
        self._name(ended, step)
        self._losses.append(ended.loss)
        by_name: dict[Name, list[tracing.Weight]] = {}
        for key, weight in ended.weights.items():
            if key in self._names:
                by_name.setdefault(self._names[key], []).append(weight)
        layers = []
        for name in sorted(by_name, key=lambda name: name.position):
            if name.layer not in self._layers:
                self._layers[name.layer] = Layer(name, [weight.shape for weight in by_name[name]])
            layer = self._layers[name.layer]
            layer.name = name
            layer.add(by_name[name])
            layers.append(layer)
        return layers

    def _name(self, ended: tracing.Round, step: Step) -> None:
        """Search the variables, unless the weights and the optimizers are those of the last search."""
        if any(optimizer not in self._optimizers for optimizer in step.optimizers):
            self._layers.clear()  # a new optimizer may well train a new network of the same name
            self._schedule.start_again(step.number)
        elif ended.weights.keys() <= self._names.keys():
            return
        self._optimizers = weakref.WeakSet(step.optimizers)
        held = {key: type(one).__name__ for one in step.optimizers for key, _ in tracing.weights_of(one)}
        self._names = names.find(step.frame, ended.weights.keys() | held.keys(), step.optimizers)
        for number, key in enumerate(held | dict.fromkeys(ended.weights)):
            if key not in self._names:
                self._names[key] = Name(f"weight {number} of {held.get(key, 'no optimizer')}", len(self._names))
