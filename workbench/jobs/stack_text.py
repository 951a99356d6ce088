"""Write the stacks of threads as Python writes a traceback, with the user's lines marked and ours left out."""

import json
import linecache
import os
import re
import site
import sysconfig
import zipfile
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from workbench.jobs.folder import Attempt
from workbench.store.files import Json, read_json

OUR_FOLDER = f"{Path(__file__).parent.parent}{os.sep}"
LIBRARY_FOLDERS = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"), "<frozen")
CHILD_START = str(Path("multiprocessing", "process.py"))
MARK = ">"  # before each of the user's frames
MARKED_FRAME = re.compile(rf'^ {MARK} File "(.*)", line (\d+), in (.*)(?:\n {{7}}(.*))?', re.MULTILINE)
JOINING = re.compile(r'File "threading.py", line \d+, in join$', re.MULTILINE)
MOST_IN_A_ROW = 4  # of libraries' frames
MOST_FRAMES = 60  # of a thread, as in a deep recursion


class Frame(NamedTuple):
    file: str
    line: int
    function: str

    @property
    def is_ours(self) -> bool:
        return self.file.startswith(OUR_FOLDER)

    @property
    def is_users(self) -> bool:
        return not is_installed(self.file) and not self.is_ours and self.file != "<string>"


@cache
def is_installed(file: str) -> bool:
    """Return whether a file is of Python or of a package that pip has put somewhere, as also with `--target`."""
    if file.startswith(LIBRARY_FOLDERS) or "-packages" in file:
        return True
    with suppress(OSError):
        packages = [folder for folder in Path(file).parents if (folder / "__init__.py").exists()]
        return any(any(package.parent.glob("*.dist-info")) for package in packages)
    return False


class Sources:
    """The code as the worker has it: notebook cells, the run's copy of the user's modules, and else files."""

    def __init__(self, attempt: Attempt) -> None:
        self._cells: dict[str, list[str]] = read_json(attempt.request).get("params", {}).get("sources", {})
        self._archive = attempt.job.modules

    def name_of(self, file: str) -> str:
        """Return a library's file from its package on, and a name for a cell's, which does not exist."""
        if file in self._cells and "ipykernel" in file:
            return "<notebook cell>"
        for folder in (*LIBRARY_FOLDERS, Path(OUR_FOLDER).parent):
            if file.startswith(f"{folder}{os.sep}") and not Frame(file, 0, "").is_users:
                return file.removeprefix(f"{folder}{os.sep}")
        return file

    def line_at(self, frame: Frame) -> str:
        copied = self._cells.get(frame.file) or (self._copy_of(frame.file) if frame.is_users else None)
        lines = copied or linecache.getlines(frame.file)
        return lines[frame.line - 1].strip()[:200] if 0 < frame.line <= len(lines) else ""

    def _copy_of(self, file: str) -> list[str] | None:
        """See `workbench.functions.own_modules.importing` for the layout of the archive."""
        with suppress(OSError, ValueError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(self._archive) as archive:
            number = json.loads(archive.read("index.json"))["paths"].index(os.path.realpath(file))
            return [line.decode(errors="replace") for line in archive.read(str(number)).splitlines()]
        return None


def describe_threads(threads: list[Json], sources: Sources) -> str:
    """Describe the threads of a process. The first is its main thread."""
    lines, of_libraries = [], []
    for number, thread in enumerate(threads):
        frames = [Frame(*frame) for frame in thread["frames"]]
        title = f"Thread {thread['name'] or number + 1}:"
        if number == 0 or any(frame.is_users for frame in frames):
            lines += [title, *_describe_frames(_without_scaffolding(frames), sources)]
        elif not _is_our_helper(frames):
            of_libraries += [title, *_describe_frames(frames[-2:], sources)]
    return "\n".join(lines + of_libraries)


def _is_our_helper(frames: list[Frame]) -> bool:
    """Return whether the thread was started on a function of ours."""
    target = next((frame for frame in frames if Path(frame.file).name != "threading.py"), None)
    return bool(target and target.is_ours)


def _without_scaffolding(frames: list[Frame]) -> list[Frame]:
    """Drop what a forked child has from its parent, what leads up to the user's code, and our hooks within that."""
    starts = [at for at, frame in enumerate(frames) if frame.file.endswith(CHILD_START) and frame.function == "run"]
    frames = frames[starts[-1] + 1 :] or frames if starts else frames
    users = [at for at, frame in enumerate(frames) if frame.is_users]
    if not users:
        return [frame for frame in frames if frame.file != "<frozen runpy>"]
    end = next((at for at in range(users[-1], len(frames)) if frames[at].is_ours), len(frames))
    return [frame for frame in frames[users[0] : end] if not frame.is_ours]


def _describe_frames(frames: list[Frame], sources: Sources) -> list[str]:
    entries = []
    for is_users, group in groupby(frames, key=lambda frame: frame.is_users):
        described = [_describe_frame(frame, sources) for frame in group]
        entries += _shortened(described, MOST_FRAMES if is_users else MOST_IN_A_ROW)
    return _shortened(entries, MOST_FRAMES)


def _shortened(entries: list[str], most: int) -> list[str]:
    """Keep the first entry, and as many of the last as may be."""
    if len(entries) <= most + 1:
        return entries
    return [entries[0], f"   ... {len(entries) - most} more calls", *entries[1 - most :]]


def _describe_frame(frame: Frame, sources: Sources) -> str:
    place = f'File "{sources.name_of(frame.file)}", line {frame.line}, in {frame.function}'
    source = sources.line_at(frame)
    return f" {MARK if frame.is_users else ' '} {place}" + (f"\n       {source}" if source else "")


def users_line(text: str) -> str:
    """Return the innermost line of the user's in the first thread that has one, or "" if none has.

    A thread that only waits for another comes last.
    It reads like "train.py, line 12, in main: batch = queue.get()".
    """
    threads = re.split(r"^Thread ", text, flags=re.MULTILINE)
    for thread in sorted(threads, key=lambda thread: bool(JOINING.search(thread))):
        if marked := MARKED_FRAME.findall(thread):
            file, line, function, source = marked[-1]
            place = f"{Path(file).name.strip('<>')}, line {line}" + (
                "" if function == "<module>" else f", in {function}"
            )
            return f"{place}: {source}" if source else place
    return ""
