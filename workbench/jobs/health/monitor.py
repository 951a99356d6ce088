"""The thread of a run's supervisor that records its usage, and looks for a stall or a leak.

It works whether or not a kernel is watching. It is apart from the supervisor's own loop, so that neither a slow look
nor a fault here can keep the memory cap from holding. It writes what it has found to `attempt.findings`, as the keys
`stall` and `leak`, and the kernel puts those into words.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from workbench.jobs import pauses, stacks
from workbench.jobs.folder import Attempt
from workbench.jobs.gpus import GpuMeter
from workbench.jobs.health import leaks, stalls
from workbench.jobs.health.meter import Meter
from workbench.jobs.health.signs import Signs
from workbench.jobs.health.usage import UsageWriter
from workbench.store.files import Json, read_json, remove, write_json

LOOK_SECONDS = 0.1  # between two looks for signs of life
SAMPLE_SECONDS = 1.0
LONGEST_LOOK = 5.0  # if more time has passed, the whole job was suspended, or the machine slept
ASK_AFTER_SECONDS = 10  # of silence, the worker is asked what it is busy with
UNANSWERED_SECONDS = 30
STACK_SECONDS = 120  # how often the line of a lasting stall is looked up again


class Monitor:
    def __init__(self, attempt: Attempt, pid: int, status: Json, tree: Callable[[], set[psutil.Process]]) -> None:
        """status: the supervisor's own, which it keeps up to date. tree: gives the worker and its descendants."""
        self._attempt, self._pid, self._status, self._tree = attempt, pid, status, tree
        self._meter, self._gpus, self._usage = Meter(), GpuMeter(), UsageWriter(attempt)
        self._signs, self._rhythm, self._growth = Signs(attempt), stalls.Rhythm(), leaks.Growth()
        self._clock = 0.0  # seconds, without those in which the run was held
        self._is_held = False
        self._sampled_at = time.time()
        self._answer: Json = {}  # the worker's latest, and when it came or was first asked for
        self._answered_at: float | None = None
        self._stack, self._stack_taken_at = "", 0.0
        self._found: Json = {}
        self.is_judging = True  # the supervisor ends this when the run is ending, or if other runs do its work
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def close(self, *, is_short_of_memory: bool) -> Json:
        """Write the last records, and describe any leak that went on until the end, for the diagnosis."""
        self._closed.set()
        self._thread.join(LONGEST_LOOK)
        self._usage.flush()
        leak = self._leak(0 if is_short_of_memory else leaks.ENDED_SECONDS, is_short_of_memory=is_short_of_memory)
        self._record(stall=self._found.get("stall"), leak=leak)
        remove(self._attempt.quiet)
        return {"evidence": leaks.evidence(leak), "advice": leaks.ADVICE} if leak else {}

    def _watch(self) -> None:
        looked_at = time.monotonic()
        next_sample = looked_at  # at once, so that a short run has one too
        while not self._closed.wait(LOOK_SECONDS):
            now = time.monotonic()
            if not self._is_held and now - looked_at < LONGEST_LOOK:
                self._clock += now - looked_at
            looked_at = now
            with suppress(OSError):  # the disk is full, or the run's folder is gone
                self._look()
                if now >= next_sample:
                    next_sample = now + SAMPLE_SECONDS
                    self._sample()
                    self._judge()

    def _look(self) -> None:
        sign = self._signs.look()
        if sign.is_alive:
            self._rhythm.note_sign(self._clock, of_training=sign.has_trained)
        if sign.has_trained and self.is_judging:
            self._growth.note(self._clock, self._status["memory"], self._signs.rounds)

    def _sample(self) -> None:
        tree, meter, memory = self._tree(), self._meter, self._status["memory"]
        since, self._sampled_at = self._sampled_at, time.time()
        before = meter.cpu_seconds
        meter.read(tree)
        gpu = self._gpus.read({process.pid for process in tree})
        cpu = 100 * (meter.cpu_seconds - before) / max(self._sampled_at - since, LOOK_SECONDS)
        self._usage.add({"since": since, "time": self._sampled_at, "cpu": cpu, "memory": memory, **gpu})
        self._is_held = pauses.is_held(self._attempt) or bool(self._status.get("frozen"))
        if not self._is_held:
            reading = stalls.Reading(self._clock, meter.cpu_seconds, meter.bytes_moved, memory, gpu.get("gpu", 0))
            self._rhythm.note_reading(reading)

    def _judge(self) -> None:
        if self.is_judging and not self._attempt.stop.exists():
            self._record(stall=self._stall(), leak=self._leak(leaks.LIVE_SECONDS))

    def _leak(self, least_seconds: float, *, is_short_of_memory: bool = False) -> Json:
        if self._signs.is_reinforcement:  # it fills a replay buffer, which has an end
            return {}
        return self._growth.leak(least_seconds, is_short_of_memory=is_short_of_memory)

    def _stall(self) -> Json:
        rhythm, now = self._rhythm, self._clock
        self._listen()
        if self._is_held or self._attempt.storing.exists():
            return {}
        how = "idle" if rhythm.is_idle(now) else self._how_it_is_busy()
        if not how:
            return {}
        if self._stack_taken_at <= rhythm.last_sign or now - self._stack_taken_at > STACK_SECONDS:
            self._stack, self._stack_taken_at = stacks.take(self._attempt, self._pid), now
        if how == "native" and stalls.is_in_a_library(self._stack):
            return {}
        quiet = int(now - rhythm.last_sign)
        return {
            "how": how,
            "line": stacks.users_line(self._stack),
            "loop": self._answer.get("loop", ""),
            "quiet": quiet - quiet % (5 if quiet < 120 else 60),
            "longest_gap": rhythm.longest_gap if rhythm.is_known else 0,
        }

    def _listen(self) -> None:
        """For as long as the run is quiet, ask its worker what it is busy with; see functions/worker/pulse.py."""
        if self._is_held or self._clock - self._rhythm.last_sign < ASK_AFTER_SECONDS:
            if self._answered_at is not None:
                remove(self._attempt.quiet)
            self._answered_at = None
            return
        answer = read_json(self._attempt.pulse)
        if self._answered_at is None:
            self._attempt.quiet.touch()
        if self._answered_at is None or answer != self._answer:
            self._answer, self._answered_at = answer, self._clock

    def _how_it_is_busy(self) -> str:
        """Return "loop" or "native" if a quiet run is busy to no purpose, and else ""."""
        rhythm, now = self._rhythm, self._clock
        is_overdue = rhythm.is_known and rhythm.is_overdue(now, stalls.BUSY_PATIENCE_SECONDS)
        if not is_overdue or not self._answer or self._answered_at is None:
            return ""
        if now - self._answered_at < UNANSWERED_SECONDS:
            return "loop" if self._answer["loop"] else ""
        return "native" if rhythm.stands_still(now) else ""

    def _record(self, **records: Json | None) -> None:
        found = {name: record for name, record in records.items() if record}
        if found != self._found:
            with suppress(OSError):
                write_json(self._attempt.findings, found)
                self._found = found
