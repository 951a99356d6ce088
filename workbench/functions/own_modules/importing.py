"""Import the user's modules from a run's copy, while `__file__` and tracebacks name their real places.

The copy is a zip file. Its index lists the real paths, and the source of each is under its number in that list.
A worker's children load this file as they start, whichever Python they are: standard library only.
"""

from __future__ import annotations

import io
import json
import linecache
import os
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from typing import Any

INDEX = "index.json"
VARIABLE = "WORKBENCH_MODULES"  # in the environment: the arguments of `install`, for children
RUN_SCRIPT = (
    "import os, runpy, sys; del sys.argv[0]; sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0])); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)

active: Copy | None = None  # the copy that this process imports from
_get_code = SourceFileLoader.get_code
_open_code = io.open_code


class Copy:
    """The sources in `archive`. The file `rewritten` lists those that the run itself has written since."""

    def __init__(self, archive: Path, rewritten: Path) -> None:
        self.archive = archive
        self.rewritten = rewritten
        with zipfile.ZipFile(archive) as files:
            self.index = json.loads(files.read(INDEX))
            self.sources = {Path(path): files.read(str(number)) for number, path in enumerate(self.index["paths"])}
        self.folders = {folder for path in self.sources for folder in path.parents}
        self.names = {path.stem for path in self.sources} | {folder.name for folder in self.folders}

    def source(self, file: str | Path) -> bytes | None:
        """Return the file as it was at the start, or None if it is to be read from its real place."""
        path = Path(os.path.realpath(file))
        return self.sources[path] if path in self.sources and not self.was_rewritten(path) else None

    def was_rewritten(self, path: Path) -> bool:
        return self.rewritten.exists() and os.fsencode(path) in self.rewritten.read_bytes().splitlines()

    def check_unchanged(self, file: str) -> None:
        """Raise ImportError for a file that the copy had no room for, if it has been edited since the start."""
        path = Path(os.path.realpath(file))
        is_left_out = "-packages" not in file and any(str(parent) in self.index["cut_short"] for parent in path.parents)
        if is_left_out and path.stat().st_mtime > self.index["time"] and not self.was_rewritten(path):
            raise ImportError(
                f"{path} has changed since the run started, and its folder was too large for the run to keep a copy of "
                "every module. Name the module in an `import` statement, which has it copied, and start a new run."
            )


def install(archive: Path, rewritten: Path) -> None:
    """Make this process, and every Python process that it starts, import from the copy."""
    global active
    if active is None:
        SourceFileLoader.get_code = _get_copied_code  # type: ignore[method-assign,assignment]
        io.open_code = _open_copied_code
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
        sys.addaudithook(_note_writing)
    active = Copy(archive, rewritten)
    os.environ[VARIABLE] = json.dumps([str(archive), str(rewritten)])
    entries = [str(Path(__file__).with_name("startup")), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, entries)))


def install_in_child() -> None:
    """Use the parent's copy. If this process is `python script.py` and that was edited, start again with its copy."""
    archive, rewritten = json.loads(os.environ.get(VARIABLE, '["", ""]'))
    if not Path(archive).is_file():
        return
    install(Path(archive), Path(rewritten))
    script = Path(sys.argv[0])
    source = _copied(script)
    if source is not None and not (script.exists() and script.read_bytes() == source) and sys.platform != "win32":
        options = getattr(sys, "orig_argv", [])[1 : -len(sys.argv)]
        os.execv(sys.executable, [sys.executable, *options, "-c", RUN_SCRIPT, *sys.argv])


def _copied(file: str | Path) -> bytes | None:
    """Return the file's copy, if there is one, and have tracebacks show its lines."""
    source = active.source(file) if active and Path(file).stem in active.names else None
    if source is not None:
        with suppress(SyntaxError, UnicodeError):  # compiling it will say so
            lines = io.StringIO(decode_source(source)).readlines()
            linecache.cache[str(file)] = (len(source), None, lines, str(file))
    return source


def _get_copied_code(loader: SourceFileLoader, name: str) -> Any:
    source = _copied(loader.path)
    if source is not None:
        return loader.source_to_code(source, loader.path)
    if active and active.index["cut_short"]:
        active.check_unchanged(os.fspath(loader.path))
    return _get_code(loader, name)


def _open_copied_code(path: str) -> Any:
    """This is how `runpy` reads a script, as it does in each spawned child."""
    source = _copied(path)
    return _open_code(path) if source is None else io.BytesIO(source)


class _Finder:
    """Finds a module where it was at the start, even if it has been moved or deleted since."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        last_name = name.rpartition(".")[2]
        if not active or last_name not in active.names:
            return None
        portions = []  # of a package with no __init__.py
        for entry in sys.path if path is None else path:
            found = PathFinder.find_spec(name, [entry]) if isinstance(entry, str) else None
            if found and found.loader and not isinstance(found.loader, SourceFileLoader):
                return None  # a compiled module
            place = Path(entry, last_name).absolute()
            for file in (place / "__init__.py", place.with_suffix(".py")):
                if active.source(file) is not None:
                    return spec_from_file_location(name, str(file))
            if found and found.loader:
                return None
            if place.resolve() in active.folders:
                portions.append(str(place))
        if not portions or any(map(os.path.isdir, portions)) or PathFinder.find_spec(name, path):
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = portions
        return spec


def _note_writing(event: str, arguments: tuple[Any, ...]) -> None:
    """Note each module that the run writes. Code that generates a module means to import the new one."""
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        file = arguments[0]
    elif event == "os.rename":
        file = arguments[1]
    else:
        return
    if active and str(file).endswith(".py"):
        linecache.cache.pop(str(Path(file).absolute()), None)
        with suppress(OSError), active.rewritten.open("ab") as listing:
            listing.write(os.fsencode(os.path.realpath(file)) + b"\n")
