"""Decide whether an attempt that has no verdict is still running and, if not, how it ended.

A supervisor on this host is looked up by its pid. One on another host is known only by its heartbeat: the `time` that
it keeps rewriting in status.json. Throughout, `report` is the content of that file.

A verdict is the record of how an attempt ended: its status and, if it failed, the cause.
"""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workbench.errors import Damaged
from workbench.jobs import processes
from workbench.jobs.diagnosis import Evidence, judge
from workbench.jobs.folder import Attempt
from workbench.store.damage import damaged
from workbench.store.files import Json, read_json, tail

SILENCE_SECONDS = 60  # with no heartbeat for this long, a supervisor on another host counts as lost
FROZEN_SECONDS = 10  # with none for this long, a supervisor on this host counts as frozen
LISTENING_SECONDS = 3  # how long to wait for the next heartbeat, if the last may have been stamped by a wrong clock
GREATEST_SKEW = 2 * 86_400  # the most seconds by which the clocks of two hosts are assumed to differ


class _Heartbeat(NamedTuple):
    stamp: float | None  # by the supervisor's clock
    changed_at: float  # by this host's monotonic clock, like `checked_at`
    checked_at: float


_last_heartbeats: dict[Path, _Heartbeat] = {}  # by attempt


def is_supervised(attempt: Attempt, report: Json) -> bool:
    """Return whether the attempt has a live supervisor, or may still get one."""
    launch = read_json(attempt.launch)
    if original_of(attempt):
        return False
    if "host" in launch and processes.is_local(launch):
        # A worker outlives its supervisor by an instant, and the attempt is over only when both are gone.
        return any(processes.find(identity) for identity in (launch, report.get("worker")) if identity)
    request: Json = {}
    with suppress(Damaged):
        request = attempt.read_request()
    if request.get("cluster") and not attempt.claim.exists():
        return not attempt.unseen.exists()  # it waits in Dask's queue
    if "time" in report:
        return _is_beating(attempt, report["time"])
    since = attempt.claim.stat().st_mtime if request.get("cluster") else request.get("time", 0)
    if request.get("cluster") and launch:  # the time of the claim is another host's
        return _is_beating(attempt, since)
    return time.time() - since < SILENCE_SECONDS


def original_of(attempt: Attempt) -> Path | None:
    """If this attempt's folder is a copy, return the folder that its supervisor was started for."""
    with suppress(KeyError, OSError):
        supervised_folder = Path(read_json(attempt.launch)["folder"])
        if not supervised_folder.samefile(attempt.path):
            return supervised_folder
    return None


def _is_beating(attempt: Attempt, stamp: float) -> bool:
    """Return whether the heartbeat's `stamp` has changed lately, by this host's clock, since hosts' clocks differ."""
    now = time.monotonic()
    last = _last_heartbeats.get(attempt.path, _Heartbeat(None, 0, 0))
    if stamp == last.stamp:
        changed_at = last.changed_at
    elif last.stamp and now - last.checked_at < SILENCE_SECONDS:
        changed_at = now
    else:
        changed_at = now - _first_guess_of_age(attempt, stamp)
    _last_heartbeats[attempt.path] = _Heartbeat(stamp, changed_at, now)
    return now - changed_at < SILENCE_SECONDS


def _first_guess_of_age(attempt: Attempt, stamp: float) -> float:
    """Estimate a heartbeat's age in seconds, by the supervisor's clock or the file system's.

    If both call it old, wait a moment for another heartbeat before believing them.
    """
    age = abs(time.time() - stamp)
    with suppress(OSError):
        age = min(age, abs(time.time() - attempt.status.stat().st_mtime))
    deadline = time.monotonic() + LISTENING_SECONDS
    while SILENCE_SECONDS / 2 <= age < GREATEST_SKEW and time.monotonic() < deadline:
        time.sleep(0.1)
        if read_json(attempt.status).get("time", stamp) != stamp:
            return 0
    return age


def frozen_part(attempt: Attempt, report: Json) -> str:
    """Say which process of a running attempt is suspended or unresponsive, or return "" if none is."""
    launch = read_json(attempt.launch)
    supervisor = processes.find(launch) if "host" in launch else None
    if supervisor:
        if processes.is_frozen(supervisor):
            return f"its supervisor (process {supervisor.pid}) is frozen, so its memory cap does not hold"
        silence = time.time() - report.get("time", time.time())
        if silence > FROZEN_SECONDS:
            return f"its supervisor (process {supervisor.pid}) is frozen or cannot write: no sign for {silence:.0f} s"
    if report.get("frozen"):
        return f"its worker (process {report['worker']['pid']}) is frozen"
    return ""


def verdict_without_supervisor(attempt: Attempt, report: Json) -> Json:
    """Work out from the attempt's files how it ended, since its supervisor left no verdict."""
    outcome = read_json(attempt.outcome)
    if "result" in outcome or "error" in outcome or attempt.stop.exists():
        return judge(Evidence(outcome=outcome, stop_requested=attempt.stop.exists()))
    if unseen := read_json(attempt.unseen):
        return judge(Evidence(1, {"error": "WorkbenchError", "message": unseen["message"], "traceback": ""}))
    if original := original_of(attempt):
        return {"status": "failed", "cause": "lost", "original": str(Attempt(original).job.path)}
    if not report and attempt.events.exists() and not attempt.disk_full.exists():
        error = damaged(attempt.status, " How the work ended is unknown.")
        return {"status": "failed", "cause": "damaged", "message": str(error)}
    log = ""
    is_full = attempt.disk_full.exists()
    with suppress(OSError):
        log = tail(attempt.supervisor_log, 4000)
        if not report and shutil.disk_usage(attempt.path).free == 0:
            is_full = True
    if is_full:
        return {"status": "failed", "cause": "disk_full", "where": str(attempt.path)}
    launch = read_json(attempt.launch)
    verdict = {"status": "failed", "cause": "lost", "log": log}
    if "host" in launch and not processes.is_local(launch):
        verdict["host"] = launch["host"]
    return verdict
