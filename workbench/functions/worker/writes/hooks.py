"""Append an event to the attempt's journal for each file that this process is about to write.

Python's own writes are seen by an audit hook. Native code passes that by, so the libraries' usual writers are wrapped.
No hook changes what the code does, or raises. `workbench.functions.written_files` describes the events.

Children load this file by its path, so it imports nothing of the workbench, and needs only the standard library.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce, wraps
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

JOURNAL_VARIABLE = "WORKBENCH_WRITES"
MOST_REMEMBERED = 100_000  # events, so that a file that is opened again and again is recorded once
MOST_WORDS = 200  # of a program's command line
SHELL_WORD = re.compile(r"""[^\s"'=<>|;&()]+""")
# By module: each function that writes from native code, with the position and the keyword of its path.
NATIVE_WRITERS = {
    "torch.serialization": [("save", 1, "f")],
    "torch.jit._script": [("ScriptModule.save", 1, "f"), ("RecursiveScriptModule.save", 1, "f")],
    "safetensors.torch": [("save_file", 1, "filename"), ("save_model", 1, "filename")],
    "safetensors.numpy": [("save_file", 1, "filename")],
    "pyarrow.parquet.core": [("ParquetWriter.__init__", 1, "where")],
    "pyarrow.feather": [("write_feather", 1, "dest")],
    "polars.dataframe.frame": [("DataFrame.write_parquet", 1, "file"), ("DataFrame.write_csv", 1, "file")],
    "xgboost.core": [("Booster.save_model", 1, "fname")],
    "lightgbm.basic": [("Booster.save_model", 1, "filename")],
    "catboost.core": [("CatBoost.save_model", 1, "fname")],
    "cv2": [("imwrite", 0, "filename")],
    "faiss": [("write_index", 1, "fname")],
}
AUDITED = frozenset({"open", "os.rename", "os.link", "sqlite3.connect"})


class Journal:
    """The file of events. All processes of a run append to it, each event in one write."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._run_folder = f"{path.parent.parent.parent}{os.sep}"
        self._recorded: set[tuple[str, str]] = set()

    def add(self, kind: str, **fields: object) -> None:
        with suppress(OSError):
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)  # the code may close one that stays open
            try:
                os.write(descriptor, json.dumps({"kind": kind, **fields}).encode() + b"\n")
            finally:
                os.close(descriptor)

    def add_path(self, kind: str, given: Any) -> None:
        """Record a path. Anything else, such as an open file or its descriptor, is passed over."""
        with suppress(Exception):
            path = str(Path(os.fsdecode(given)).absolute())
            if (kind, path) in self._recorded or path.startswith(self._run_folder) or "__pycache__" in path:
                return
            if len(self._recorded) >= MOST_REMEMBERED:
                self._recorded.clear()
            self._recorded.add((kind, path))
            self.add(kind, path=path)

    def now(self) -> float:
        """Return the time by the clock that stamps files, which lags behind that of `time.time`."""
        with suppress(OSError):
            self._path.stat()  # after this, Linux gives the file a finer stamp
            os.utime(self._path)
            return self._path.stat().st_mtime
        return 0.0


def install() -> None:
    journal = Journal(Path(os.environ[JOURNAL_VARIABLE]))
    journal.add("python", pid=os.getpid())

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in AUDITED:  # there are many others, such as each call of `id`, so this test comes first
            _on_audit(journal, event, arguments)

    sys.addaudithook(audit)
    _watch_subprocess(journal)
    _watch_os_system(journal)
    with suppress(ImportError):
        import wrapt

        wrapt.register_post_import_hook(partial(_watch_h5py, journal), "h5py")
        for module, writers in NATIVE_WRITERS.items():
            wrapt.register_post_import_hook(partial(_watch_native_writers, journal, writers), module)


def _on_audit(journal: Journal, event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        if flags & (os.O_WRONLY | os.O_RDWR):
            journal.add_path("appended" if flags & os.O_APPEND else "written", path)
    elif event == "sqlite3.connect":
        journal.add_path("appended", arguments[0])
    else:
        journal.add_path("moved", arguments[1])


def _watch_native_writers(journal: Journal, writers: list[tuple[str, int, str]], module: Any) -> None:
    for name, position, keyword in writers:
        *owners, attribute = name.split(".")
        with suppress(AttributeError):  # another version of the library
            owner = reduce(getattr, owners, module)
            setattr(owner, attribute, _recording(journal, getattr(owner, attribute), position, keyword))


def _recording(journal: Journal, write: Callable[..., Any], position: int, keyword: str) -> Callable[..., Any]:
    @wraps(write)
    def record_and_write(*args: Any, **kwargs: Any) -> Any:
        journal.add_path("written", args[position] if position < len(args) else kwargs.get(keyword))
        return write(*args, **kwargs)

    return record_and_write


def _watch_h5py(journal: Journal, h5py: Any) -> None:
    open_file = h5py.File.__init__

    @wraps(open_file)
    def open_and_record(file: Any, name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> None:
        open_file(file, name, mode, *args, **kwargs)
        if mode != "r":
            journal.add_path("written", name)

    h5py.File.__init__ = open_and_record


class Program:
    """A child that may be no Python, so that its writes can only be inferred. Create it just before the child."""

    def __init__(self, journal: Journal, cwd: Any = None) -> None:
        self._journal = journal
        self._cwd = cwd
        self._started = journal.now()
        with suppress(Exception):
            self._cwd = Path(os.fsdecode(cwd or ".")).absolute()

    def record_end(self, command: Any, pid: int | None = None) -> None:
        """Record when it ran, and the existing paths that its command names. Its other words may be secrets."""
        ended = self._journal.now()
        with suppress(Exception):
            parts = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
            texts = [os.fsdecode(part) for part in parts]
            words = [*texts, *(word for text in texts for word in SHELL_WORD.findall(text))]
            paths = [str(self._cwd / word) for word in list(dict.fromkeys(words))[:MOST_WORDS]]
            named = list(filter(os.path.exists, paths))
            self._journal.add("program", pid=pid, started=self._started, ended=ended, cwd=str(self._cwd), named=named)


def _watch_subprocess(journal: Journal) -> None:
    popen: Any = subprocess.Popen
    start = popen.__init__
    running: WeakKeyDictionary[Any, Program] = WeakKeyDictionary()

    @wraps(start)
    def start_and_remember(process: Any, *args: Any, **kwargs: Any) -> None:
        program = Program(journal, kwargs.get("cwd"))
        start(process, *args, **kwargs)
        running[process] = program

    def recording_the_end(check: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(check)
        def check_and_record(process: Any, *args: Any, **kwargs: Any) -> Any:
            exit_code = check(process, *args, **kwargs)
            program = None if exit_code is None else running.pop(process, None)
            if program:
                program.record_end(process.args, process.pid)
            return exit_code

        return check_and_record

    popen.__init__ = start_and_remember
    popen.wait = recording_the_end(popen.wait)
    popen.poll = recording_the_end(popen.poll)


def _watch_os_system(journal: Journal) -> None:
    run = os.system

    @wraps(run)
    def system(command: Any) -> int:
        program = Program(journal)
        try:
            return run(command)
        finally:
            program.record_end(command)

    system.__module__ = "os"  # where pickle looks it up
    os.system = system
