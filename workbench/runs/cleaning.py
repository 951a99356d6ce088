"""`wb.clean`: remove the imports, caches and leftovers that nothing needs."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workbench.errors import Damaged, WorkbenchError
from workbench.jobs import processes, tasks
from workbench.jobs.folder import PICKLE, JobFolder
from workbench.jobs.job import Job
from workbench.store import areas, home, leases
from workbench.store.files import partial_name, read_json, remove, size_of
from workbench.units import MB, counted, show_bytes

KEY = re.compile(areas.KEY_PATTERN)
# The files of a run in which the key of an import may occur. That key is the hash that names the import's folder.
MENTIONING = (
    "attempts/*/request*.json",
    "origin.json",
    "inputs/origin.json",
    f"*/{PICKLE}",
    f"attempts/*/variables/*/{PICKLE}",
)


def clean(*, dry_run: bool = False) -> None:
    """Say which imports, caches and leftovers nothing needs, and remove them. Reading a file again imports it anew.

    It spares all runs and their data, whatever any kernel has open, models from `read_vectors`, your labels,
    downloads, and your files in `checkpoint_dir()`.

    dry_run: only say what would go.

    >>> wb.clean(dry_run=True)  # doctest: +ELLIPSIS
    In ...
    """
    root = home.locate()
    if not root.is_dir():
        print(f"In {root} there is nothing to remove.")
        return
    gc.collect()  # a handle that was deleted may linger in a cycle
    if not dry_run:
        tasks.remove_orphans()
    mentions = Mentions(root)
    mentions.search()  # the long search, before the lock is taken, so that it holds up no other kernel
    renamed = []
    try:
        with leases.locked(root):
            removable, notes = _find_removable(root, mentions)
            sizes = {path: size_of(path) for path in removable}
            print(_summary(root, sizes, notes, dry_run), flush=True)
            if not dry_run:  # renaming is atomic, so nothing can open a folder that is half removed
                renamed = [path.rename(partial_name(path)) for path in removable if path.exists()]
    except OSError as error:
        raise WorkbenchError(f"Cannot clean {root}: {error.strerror}. Check that you may write there.") from error
    for path in renamed:
        remove(path)


class Mentions:
    """Finds the imports whose keys occur in no run's files, not even in a handle among a function's arguments."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._searched: set[tuple[Path, int]] = set()  # files, with the size that they had
        self.unmentioned = [
            path for area in areas.REBUILDABLE for path in sorted((root / area).glob("*")) if KEY.fullmatch(path.name)
        ]

    def search(self) -> None:
        """Search the files that are new since the last search, and drop what they mention from `unmentioned`."""
        for run in _run_folders(self._root):
            for file in _files_to_search(run):
                with suppress(FileNotFoundError):  # its run may be deleted meanwhile
                    self._search_file(file)

    def _search_file(self, file: Path) -> None:
        with file.open("rb") as content:
            version = (file, os.fstat(content.fileno()).st_size)
            if version in self._searched:
                return
            self._searched.add(version)
            overlap = b""  # a key may lie across two blocks
            while self.unmentioned:
                block = content.read(8 * MB)
                if not block:
                    return
                text = overlap + block
                self.unmentioned = [path for path in self.unmentioned if path.name.encode() not in text]
                overlap = text[-20:]


def _run_folders(root: Path) -> Iterator[Path]:
    return (root / areas.RUNS).glob("[!.]*")


def _files_to_search(run: Path) -> list[Path]:
    with suppress(FileNotFoundError):
        return [file for pattern in MENTIONING for file in run.glob(pattern)]
    return []


def _find_removable(root: Path, mentions: Mentions) -> tuple[list[Path], list[str]]:
    """Return what can be removed, and notes on why other things stay."""
    held = leases.held(root)  # before the search, since a run is on disk before the lease on its data is released
    if not leases.has_handles():  # this kernel has closed everything that its caches were for
        held.pop(leases.process_name(os.getpid()), None)
    leased = set[str]().union(*held.values())
    mentions.search()
    unused = mentions.unmentioned
    notes = []
    damaged_run = next(_unreadable_runs(root), None) if unused else None
    if damaged_run:
        unused = []
        notes.append(f"All imports stay, since the run {damaged_run} is damaged and may need any of them.")
    caches = sorted((root / areas.CACHE).glob("[!.]*"))
    removable = [path for path in (*unused, *caches) if _lease_of(path) not in leased]
    if kept := [_describe(path) for path in unused if path not in removable]:
        notes.append(f"No run needs {', '.join(kept)}. That stays while a kernel or a job has it open.")
    return [*removable, *_leftovers(root, leased)], [*notes, *_notes_on_checkpoints(root / areas.CHECKPOINTS)]


def _notes_on_checkpoints(area: Path) -> list[str]:
    """Say how much the user's code has saved outside any run. Only the user knows whether that is still needed."""
    folders = [folder for folder in area.glob("*/") if any(folder.glob("*"))]
    if not folders:
        return []
    size = show_bytes(sum(map(size_of, folders)))
    return [f"Your own files from wb.checkpoint_dir() stay: {counted(len(folders), 'folder')} in {area}, {size}."]


def _lease_of(path: Path) -> str:
    """Return the name, such as "graphs/KEY", of the lease that marks this path as in use. A partial copy shares it."""
    return f"{path.parent.name}/{path.name.lstrip('.').partition('.')[0]}"


def _unreadable_runs(root: Path) -> Iterator[str]:
    for path in _run_folders(root):
        try:
            if attempts := JobFolder(path).attempts():
                attempts[-1].read_request()
        except Damaged:
            if path.exists():
                yield path.name


def _leftovers(root: Path, leased: set[str]) -> Iterator[Path]:
    """Yield what was half written or half removed, and runs whose kernel died before it could start them."""
    requests = "".join(str(read_json(file)) for file in (root / "jobs").glob("*/attempts/*/request.json"))
    for area in (*areas.REBUILDABLE, areas.VECTORS, areas.CACHE, areas.RUNS):
        for path in (root / area).glob(".*.partial"):
            if _lease_of(path) not in leased and path.name not in requests:
                yield path
    for path in _run_folders(root):
        with suppress(WorkbenchError, OSError, KeyError):
            creator = Job(path).manifest["creator"]
            is_orphan = processes.is_local(creator) and not processes.find(creator)
            if is_orphan and {file.name for file in path.iterdir()} <= {"job.json", "inputs"}:
                yield path


def _describe(path: Path) -> str:
    manifest = read_json(path / "graph.json") or read_json(path / "graph" / "graph.json")
    kind = "the converted model" if path.parent.name == areas.CONVERTED_MODELS else "the import"
    return f"{kind} {manifest.get('name', path.name)!r}"


def _summary(root: Path, sizes: dict[Path, int], notes: list[str], dry_run: bool) -> str:
    if not sizes:
        return "\n".join([f"In {root} there is nothing to remove.", *notes])
    imports = [path for path in sizes if path.parent.name in areas.REBUILDABLE and KEY.fullmatch(path.name)]
    caches = [path for path in sizes if path.parent.name == areas.CACHE and not path.name.startswith(".")]
    leftovers = [path for path in sizes if path not in imports and path not in caches]
    lines = [f"In {root}, {show_bytes(sum(sizes.values()))} {'would go' if dry_run else 'go'}:"]
    for path in imports:
        lines.append(f"  {_describe(path)} in {path.parent.name}/{path.name}, {show_bytes(sizes[path])}")
    for noun, paths in (("cache", caches), ("leftover", leftovers)):
        if paths:
            lines.append(f"  {counted(len(paths), noun)}, {show_bytes(sum(sizes[path] for path in paths))}")
    return "\n".join([*lines, *notes])
