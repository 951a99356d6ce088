"""Watch a job: start the sampler and the thread that looks at the stack, and write down what they see."""

import os
import random
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from workbench.functions.worker import stack, steps
from workbench.functions.worker.watching import waiting
from workbench.functions.worker.watching.layers import Layer
from workbench.functions.worker.watching.profiling import Profile
from workbench.functions.worker.watching.records import BoundedLog, rounded
from workbench.functions.worker.watching.sampling import Sampler
from workbench.jobs.context import Context
from workbench.jobs.redaction import Redactor
from workbench.store.files import write_json

EARLY_SECONDS = 3.0  # from the first step, in which looks are closer, so that a short run has enough
EARLY_LOOK_SECONDS, LOOK_SECONDS = 0.02, 0.12
IDLE_LOOK_SECONDS = 0.25  # while there is nothing to see
ROW_SECONDS = 1.0
PROFILE_SECONDS = 2.0
LAST_WORDS_SECONDS = 5.0  # how long the end of a job waits for the thread


@contextmanager
def watching(context: Context, *, profiles: bool = True) -> Iterator[None]:
    """Watch the code in the block, unless WORKBENCH_WATCH=0. Without `profiles`, it has none of the user's lines."""
    if os.environ.get("WORKBENCH_WATCH") == "0":
        yield
        return
    watcher = _Watcher(context, profiles)
    try:
        yield
    finally:
        watcher.close()


class _Watcher:
    def __init__(self, context: Context, profiles: bool) -> None:
        self._context = context
        self._pid = os.getpid()
        self._redactor = Redactor(context.secrets)
        self._layers_log = BoundedLog(context.attempt.layers)
        self._pace_log = BoundedLog(context.attempt.watched)
        self._sampler = Sampler(self._record_layers)
        self._profile = Profile() if profiles else None
        self._waiting = waiting.Waiting()
        self._step = 0  # of the last row
        self._seconds = self._waited = 0.0  # since then, without the time between two steps, such as a pause
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, name="workbench-watcher", daemon=True)
        steps.watch(observer=self._sampler)
        self._thread.start()

    def close(self) -> None:
        if os.getpid() == self._pid:
            self._sampler.close()
            self._is_over.set()
            self._thread.join(LAST_WORDS_SECONDS)

    def _record_layers(self, step: int, layers: list[Layer]) -> None:
        readings = [layer.latest for layer in layers]
        columns = {
            "layer": [self._redactor.values(layer.name.layer) for layer in layers],
            "gradient_norm": [rounded(reading.gradient) for reading in readings],
            "update_ratio": [rounded(reading.update_ratio) for reading in readings],
            "dead_share": [rounded(reading.dead_share) for reading in readings],
        }
        if layers:
            self._layers_log.add({"kind": "layers", "step": step, "seconds": self._context.seconds(), **columns})

    def _keep_looking(self) -> None:
        jitter = random.Random(0)  # of its own, and so that the looks do not fall in step with the loop
        last_look = last_row = last_profile = time.monotonic()
        early_until = last_look + EARLY_SECONDS
        is_over = False
        while not is_over:
            if not steps.count():
                early_until = last_look + EARLY_SECONDS
            gap = EARLY_LOOK_SECONDS if steps.count() and last_look < early_until else LOOK_SECONDS
            gap = gap if steps.count() or self._profile else IDLE_LOOK_SECONDS
            is_over = self._is_over.wait(gap * jitter.uniform(0.5, 1.5))
            now = time.monotonic()
            with suppress(Exception):  # a thread's traceback would land in the user's log
                seconds, last_look = now - last_look, now
                self._look(seconds)
                if is_over or now - last_row >= ROW_SECONDS:
                    last_row = now
                    self._write_pace()
                if self._profile and (is_over or now - last_profile >= PROFILE_SECONDS):
                    last_profile = now
                    if (summary := self._profile.summary(self._redactor))["lines"]:
                        write_json(self._context.attempt.profile, summary)

    def _look(self, seconds: float) -> None:
        step = steps.count()
        if not step and not self._profile:
            return
        tops = sys._current_frames()
        del tops[threading.get_ident()]  # it would make a cycle, which keeps the variables of all stacks alive
        frames = stack.frames_from(tops.get(self._sampler.thread or 0) or tops.get(threading.main_thread().ident or 0))
        if self._context.is_held or any(steps.is_between_steps(frame.f_code) for frame in frames):
            return
        if self._profile:
            self._profile.add(frames, seconds)
        if step:
            fetch = waiting.fetch_in(frames, self._sampler.loop) if self._sampler.loop else None
            self._waiting.add(step, fetch, seconds)
            self._seconds += seconds
            self._waited += seconds if fetch else 0

    def _write_pace(self) -> None:
        step = steps.count()
        if step == self._step:
            return
        findings = self._sampler.findings + self._waiting.findings(self._sampler.examples)
        row = {
            "kind": "pace",
            "time": time.time(),
            "seconds": self._context.seconds(),
            "step": step,
            "steps_per_second": rounded((step - self._step) / self._seconds) if self._seconds else None,
            "waiting": rounded(self._waited / self._seconds) if self._seconds else None,
            "lr": rounded(self._sampler.rate),
            "findings": {finding.kind: self._redactor.output(finding.message) for finding in findings},
        }
        self._step, self._seconds, self._waited = step, 0.0, 0.0
        self._pace_log.add(row)
