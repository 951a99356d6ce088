"""Copy the sources of the user's own modules into a run.

First come the modules that the code is known to use, and all that those import. A module whose name is computed
cannot be known, so the other Python files near by follow, nearest first, within much smaller limits.
"""

import json
import os
import shutil
import sys
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from workbench.functions.notebook import imports
from workbench.functions.own_modules import importing
from workbench.jobs.own_code import is_own_file
from workbench.store import home
from workbench.units import MB

MOST_IMPORTED_FILES = 5000
MOST_IMPORTED_BYTES = 64 * MB
MOST_NEARBY_FILES = 500
MOST_NEARBY_BYTES = 4 * MB
MOST_FOLDERS = 300  # that are listed in search of nearby files
MOST_ENTRIES = 1000  # of one folder
NOT_OF_A_PROJECT = ("pyvenv.cfg", "conda-meta")  # a folder with one of these is an environment
WORKBENCH_ROOT = Path(__file__).resolve().parents[3]


class Sources:
    """The contents of files, by their real paths. `roots` are the folders in which imports are looked up."""

    def __init__(self, roots: Iterable[str | Path]) -> None:
        resolved = dict.fromkeys(Path(root).resolve() for root in roots)
        self.roots = [root for root in resolved if is_own_file(root / "module.py") and os.path.isdir(root)]  # noqa: PTH112
        self.files: dict[Path, bytes] = {}
        self.is_complete = True
        self._bytes_left = MOST_IMPORTED_BYTES
        self._files_left = MOST_IMPORTED_FILES

    def add_imported(self, files: Iterable[Path], names: Iterable[str] = ()) -> None:
        """Add these files, the modules of these names, and whatever any of them imports."""
        pending = [*files, *(file for name in names for file in _files_of(name, self.roots))]
        looked_up: set[object] = set()
        for file in pending:  # the list grows as it is read
            for name in imports.in_source(self._add(file)):
                level = len(name) - len(name.lstrip("."))
                roots = list(file.parents[level - 1 : level]) if level else self.roots
                if (name, *roots) not in looked_up:
                    looked_up.add((name, *roots))
                    pending += _files_of(name.lstrip("."), roots)

    def add_nearby(self) -> None:
        """Add the other Python files in the packages so far, and then in the roots and their subfolders."""
        self._bytes_left, self._files_left = MOST_NEARBY_BYTES, MOST_NEARBY_FILES
        packages = [file.parent for file in self.files if file.name == "__init__.py"]
        folders = list(dict.fromkeys([*packages, *(root for root in self.roots if root != WORKBENCH_ROOT)]))
        skipped = {*folders, home.area("runs").parent.resolve()}
        for folder in islice(folders, MOST_FOLDERS):  # the list grows as it is read
            for entry in self._list(folder):
                with suppress(OSError):
                    if entry.name.endswith(".py") and entry.is_file() and is_own_file(Path(entry)):
                        self._add(Path(entry))
                    elif Path(entry) not in skipped and _may_be_imported(entry):
                        folders.append(Path(entry))
        self.is_complete &= len(folders) <= MOST_FOLDERS

    def _list(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as listing:
                entries = list(islice(listing, MOST_ENTRIES))
        except OSError:
            return []
        self.is_complete &= len(entries) < MOST_ENTRIES
        if folder not in self.roots and any(entry.name in NOT_OF_A_PROJECT for entry in entries):
            return []
        return sorted(entries, key=lambda entry: entry.name)

    def _add(self, file: Path) -> bytes:
        """Read the file, and return its content. That is empty if it was read before, cannot be, or does not fit."""
        with suppress(OSError):
            if self._files_left and (path := Path(os.path.realpath(file))) in self.files:
                return b""
            if not self._files_left or path.stat().st_size > self._bytes_left:
                self.is_complete = False
                return b""
            source = self.files[path] = path.read_bytes()
            self._files_left -= 1
            self._bytes_left -= len(source)
            return source
        return b""


def _may_be_imported(folder: os.DirEntry[str]) -> bool:
    has_a_modules_name = folder.name.isidentifier() and not folder.name.startswith("__")
    return has_a_modules_name and folder.is_dir() and is_own_file(Path(folder, "__init__.py"))


def _files_of(name: str, roots: Iterable[Path]) -> Iterator[Path]:
    """Yield the user's files that importing this dotted name may run, which include those of its packages."""
    for place in roots:
        for part in name.split("."):
            place /= part
            for file in (place / "__init__.py", place.with_name(f"{place.name}.py")):
                if os.path.isfile(file) and is_own_file(file):  # noqa: PTH113
                    yield file
            if not os.path.isdir(place):  # noqa: PTH112
                break


def write(archive: Path, files: Iterable[Path], names: Iterable[str], folders: Iterable[Path]) -> None:
    """Write the copy, for code that uses these files, imports these names, and may look in these further folders."""
    inherited = importing.active
    if inherited and not inherited.rewritten.exists():  # this is a worker, such as the one that leads a sweep
        _link(inherited.archive, archive)
        return
    started = time.time()
    sources = Sources([*folders, *map(str, sys.path)])
    sources.add_imported(files, names)
    sources.add_nearby()
    if inherited:
        sources.files |= {path: text for path, text in inherited.sources.items() if not inherited.was_rewritten(path)}
    cut_short = [] if sources.is_complete else [str(root) for root in sources.roots if root != WORKBENCH_ROOT]
    index = {"paths": list(map(str, sources.files)), "time": started, "cut_short": cut_short}
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as written:
        written.writestr(importing.INDEX, json.dumps(index))
        for number, source in enumerate(sources.files.values()):
            written.writestr(str(number), source)


def _link(original: Path, copy: Path) -> None:
    try:
        copy.hardlink_to(original)
    except OSError:
        shutil.copyfile(original, copy)
