"""Work out which files a run of the user's code has written.

    hooks in the worker and its children, and the supervisor -> each attempt's journal -> paths that still exist

The journal is JSON Lines, written before the files themselves, so a kill loses nothing. Its kinds of event are:

    written    a `path` was opened for writing
    appended   a `path` was opened only to add to it
    moved      a file or a folder was renamed to `path`
    python     the process `pid` records its own writes
    program    a child, which was `started` and had `ended` at these times, in `cwd`, and whose command `named` paths

A program that is no Python tells nothing. Its files are taken to be those that changed while it ran: at the paths that
it named and, if it was brief, in its working directory, unless another run has recorded them.
"""

import math
import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.jobs.events import read_events
from workbench.jobs.folder import Attempt, JobFolder
from workbench.store.files import Json, read_json

if TYPE_CHECKING:
    import pandas as pd

BRIEF_SECONDS = 10  # a program that runs for longer is too likely to overlap with somebody else's writes
# A search for a program's files looks at no more entries than these, so that a huge folder does not make it slow.
MOST_SEARCHED = 20_000
MOST_IN_A_FOLDER = 2000
LOST_SECONDS = 2  # how long a worker may have outlived its supervisor's last heartbeat
CACHES = ("__pycache__", ".cache", ".nv", ".triton", "torchinductor_")  # how the names of such folders start


@dataclass
class Writes:
    """The paths that one attempt may have written. Some were only opened, and some are gone."""

    replaced: set[Path] = field(default_factory=set)
    appended: set[Path] = field(default_factory=set)
    programs: list[Json] = field(default_factory=list)


def has_gaps(folder: JobFolder) -> bool:
    """Return whether the code has run in an attempt that kept no journal."""
    return any(not attempt.writes.exists() and _has_run(attempt) for attempt in folder.attempts())


def _has_run(attempt: Attempt) -> bool:
    first_events, _ = next(read_events(attempt.events), ([], 0))
    return {"kind": "phase", "text": "running"} in first_events


def table(folder: JobFolder) -> "pd.DataFrame":
    """Return the `path`, `size` and `time` of each file that is as the run left it, by path."""
    import pandas as pd

    files = dict(_with_status(_files_under(folder.user_checkpoints)))
    for attempt in folder.attempts():
        writes = _writes_of(attempt)
        started, ended = _lifetime(attempt)
        for path, status in _with_status(writes.replaced | writes.appended):
            if _has_changed(status, since=started) and status.st_mtime <= ended:
                files[path] = status
    paths = sorted(files)
    return pd.DataFrame(
        {
            "path": pd.Series([str(path) for path in paths], dtype=str),
            "size": pd.Series([files[path].st_size for path in paths], dtype="int64"),
            "time": pd.to_datetime([files[path].st_mtime_ns for path in paths], unit="ns", utc=True),
        }
    )


def overwritable(folder: JobFolder) -> Iterator[Path]:
    """Yield the files that running the code again would probably replace, of each attempt, perhaps more than once.

    Files that it only appends to are safe, and code that uses `checkpoint_dir` expects to find its files there.
    """
    for attempt in reversed(folder.attempts()):
        started, _ = _lifetime(attempt)
        for path, status in _with_status(_writes_of(attempt).replaced):
            if status.st_size and _has_changed(status, since=started):
                yield path


def written_over(folder: JobFolder) -> Iterator[Path]:
    """Yield the files that the run wrote, and that something else has written since it ended."""
    attempts = folder.attempts()
    ended = _lifetime(attempts[-1])[1] if attempts else math.inf
    if ended < math.inf:
        for path, status in _with_status({path for attempt in attempts for path in _writes_of(attempt).replaced}):
            if status.st_mtime > ended:
                yield path


def _lifetime(attempt: Attempt) -> tuple[float, float]:
    """Return the times between which the attempt can have written. The second is infinite while it runs."""
    report = read_json(attempt.status)
    started = report.get("started", 0)
    if "verdict" in report:
        return started, report.get("time", math.inf)
    is_latest = attempt.number == attempt.job.attempts()[-1].number
    return started, math.inf if is_latest else report.get("time", math.inf) + LOST_SECONDS


def _has_changed(status: os.stat_result, since: float, until: float = math.inf) -> bool:
    """Return whether the file was last written or renamed between these times."""
    changed = max(status.st_mtime, status.st_ctime)
    has_whole_seconds = changed.is_integer()  # some file systems keep no more
    return (math.floor(since) if has_whole_seconds else since) <= changed <= until


def _with_status(paths: Iterable[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the paths that are regular files now."""
    for path in paths:
        with suppress(OSError, ValueError):
            status = path.stat()
            if stat.S_ISREG(status.st_mode):
                yield path, status


def _writes_of(attempt: Attempt) -> Writes:
    has_ended = "verdict" in read_json(attempt.status)
    return _remembered_writes(attempt.path) if has_ended else _find_writes(attempt.path)


def _find_writes(attempt_folder: Path) -> Writes:
    attempt = Attempt(attempt_folder)
    recorded = _read_journal(attempt)
    replaced = recorded.replaced | _inferred_files(attempt, recorded)
    cwd = Path(read_json(attempt.request).get("params", {}).get("cwd", attempt_folder))
    home = attempt.job.path.parent.parent
    holds_output = cache(lambda folder: _holds_output(folder, cwd, home))
    return Writes(
        {path for path in replaced if holds_output(path.parent)},
        {path for path in recorded.appended if holds_output(path.parent)},
    )


_remembered_writes = lru_cache(256)(_find_writes)  # views ask again and again


def _holds_output(path: Path, cwd: Path, home: Path) -> bool:
    """Return False for a folder of the workbench's, of the system's, or of a library's cache."""
    if path.is_relative_to(cwd) and not (path.is_relative_to(home) and home.is_relative_to(cwd)):
        folders = path.relative_to(cwd).parts
    elif any(path.is_relative_to(place) for place in (home, "/proc", "/sys")):
        return False
    else:
        folders = path.parts
    return not any(name.startswith(CACHES) for name in folders)


def _read_journal(attempt: Attempt) -> Writes:
    writes = Writes()
    pythons = set()
    for events, _ in read_events(attempt.writes):
        for event in events:
            match event["kind"]:
                case "written":
                    writes.replaced.add(_resolved(event["path"]))
                case "appended":
                    writes.appended.add(_resolved(event["path"]))
                case "moved":
                    target = _resolved(event["path"])
                    writes.replaced.update([target, *_files_under(target)])
                case "python":
                    pythons.add(event["pid"])
                case "program" if event["pid"] not in pythons:
                    writes.programs.append(event)
    return writes


def _resolved(path: str) -> Path:
    return Path(os.path.realpath(path))


def _inferred_files(attempt: Attempt, recorded: Writes) -> set[Path]:
    """Return the files that the attempt's programs seem to have written."""
    periods: dict[str, list[tuple[float, float]]] = {}  # by path, when a program may have written there
    for program in recorded.programs:
        is_brief = program["ended"] - program["started"] <= BRIEF_SECONDS
        for place in {*program["named"], *([program["cwd"]] if is_brief else [])}:
            periods.setdefault(place, []).append((program["started"], program["ended"]))

    found = set()
    for place, times in periods.items():
        root = _resolved(place)
        candidates = [root, *_files_under(root, MOST_SEARCHED, MOST_IN_A_FOLDER, attempt.job.path.parent.parent)]
        for path, status in _with_status(candidates):
            if any(_has_changed(status, since=started, until=ended) for started, ended in times):
                found.add(path)
    named = {_resolved(path) for program in recorded.programs for path in program["named"]}
    found -= recorded.appended
    if found - named:
        found -= _recorded_by_other_runs(attempt) - named
    return found


def _recorded_by_other_runs(attempt: Attempt) -> set[Path]:
    """Return the paths that runs of this home have written or named, if they overlapped with this attempt."""
    started, ended = _lifetime(attempt)
    paths: set[Path] = set()
    for journal in attempt.job.path.parent.glob(f"*/attempts/*/{attempt.writes.name}"):
        other = Attempt(journal.parent)
        if other.job.path == attempt.job.path:
            continue
        other_started, other_ended = _lifetime(other)
        if other_started <= ended and started <= other_ended:
            writes = _read_journal(other)
            paths |= writes.replaced | writes.appended
            paths |= {_resolved(path) for program in writes.programs for path in program["named"]}
    return paths


def _files_under(
    root: Path, most: float = math.inf, most_in_a_folder: int | None = None, home: Path | None = None
) -> Iterator[Path]:
    """Yield the files in a folder and below it, the nearest first. Links, hidden folders and `home` are passed over."""
    folders = deque([root])
    seen = 0
    while folders and seen < most:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in islice(entries, most_in_a_folder):
                seen += 1
                path = Path(entry.path)
                if entry.is_file(follow_symlinks=False):
                    yield path
                elif entry.is_dir(follow_symlinks=False) and not entry.name.startswith(".") and path != home:
                    folders.append(path)
