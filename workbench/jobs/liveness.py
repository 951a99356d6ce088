"""Whether an attempt that has no verdict is still going and, if not, how it ended."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from workbench.errors import Damaged
from workbench.jobs import processes
from workbench.jobs.diagnosis import Evidence, judge
from workbench.jobs.folder import Attempt
from workbench.store.damage import damaged
from workbench.store.files import Json, read_json, tail

SILENCE_SECONDS = 60  # after which a supervisor that cannot be seen from this host counts as lost
FROZEN_SECONDS = 10  # after which one that can be seen counts as frozen
LISTENING_SECONDS = 3  # for a heartbeat whose time stamps may come from a wrong clock
GREATEST_SKEW = 2 * 86_400

_heard: dict[Path, tuple[object, float, float]] = {}  # by attempt: the last beat, when it came, and the last look


def is_supervised(attempt: Attempt, report: Json) -> bool:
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
    """If this attempt is a copy, the folder that its supervisor was started for."""
    with suppress(KeyError, OSError):
        if not (served := Path(read_json(attempt.launch)["folder"])).samefile(attempt.path):
            return served
    return None


def _is_beating(attempt: Attempt, beat: float) -> bool:
    """Hosts' clocks differ, so what counts is whether the heartbeat changes, timed by this host's own."""
    now = time.monotonic()
    last, came, looked = _heard.get(attempt.path, (None, 0, 0))
    if beat != last:
        came = now if last and now - looked < SILENCE_SECONDS else now - _first_guess_of_age(attempt, beat)
    _heard[attempt.path] = beat, came, now
    return now - came < SILENCE_SECONDS


def _first_guess_of_age(attempt: Attempt, beat: float) -> float:
    """By the supervisor's clock or the file system's. If both call it old, listen for a moment before believing so."""
    age = abs(time.time() - beat)
    with suppress(OSError):
        age = min(age, abs(time.time() - attempt.status.stat().st_mtime))
    deadline = time.monotonic() + LISTENING_SECONDS
    while SILENCE_SECONDS / 2 <= age < GREATEST_SKEW and time.monotonic() < deadline:
        time.sleep(0.1)
        if read_json(attempt.status).get("time", beat) != beat:
            return 0
    return age


def frozen_part(attempt: Attempt, report: Json) -> str:
    """Of an attempt that is going, which of its processes is frozen, in words."""
    launch = read_json(attempt.launch)
    if "host" in launch and (supervisor := processes.find(launch)):
        if processes.is_frozen(supervisor):
            return f"its supervisor (process {supervisor.pid}) is frozen, so its memory cap does not hold"
        if (silence := time.time() - report.get("time", time.time())) > FROZEN_SECONDS:
            return f"its supervisor (process {supervisor.pid}) is frozen or cannot write: no sign for {silence:.0f} s"
    return f"its worker (process {report['worker']['pid']}) is frozen" if report.get("frozen") else ""


def verdict_without_supervisor(attempt: Attempt, report: Json) -> Json:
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
    log, is_full = "", attempt.disk_full.exists()
    with suppress(OSError):
        log = tail(attempt.supervisor_log, 4000)
        is_full |= not report and not shutil.disk_usage(attempt.path).free
    if is_full:
        return {"status": "failed", "cause": "disk_full", "where": str(attempt.path)}
    launch = read_json(attempt.launch)
    elsewhere = {"host": launch["host"]} if "host" in launch and not processes.is_local(launch) else {}
    return {"status": "failed", "cause": "lost", "log": log, **elsewhere}
