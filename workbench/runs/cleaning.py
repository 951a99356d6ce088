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
from workbench.store import home, leases
from workbench.store.files import partial_name, read_json, remove, size_of
from workbench.units import MB, counted, show_bytes

IMPORTS = ("graphs", "sequences", "datasets", "models")
KEY = re.compile(r"[0-9a-f]{20}")
MENTIONING = (
    "attempts/*/request*.json",
    "origin.json",
    "inputs/origin.json",
    f"*/{PICKLE}",
    f"attempts/*/variables/*/{PICKLE}",
)


def clean(*, dry_run: bool = False) -> None:
    """Say which imports, caches and leftovers nothing needs, and remove them. Reading a file again imports it anew.

    It spares all runs and their data, whatever any kernel has open, models from `read_vectors`, and downloads.

    dry_run: only say what would go.

    >>> wb.clean(dry_run=True)  # doctest: +ELLIPSIS
    In ...
    """
    place = home.locate()
    if not place.is_dir():
        print(f"In {place} there is nothing to remove.")
        return
    gc.collect()  # a handle that was deleted may linger in a cycle
    if not dry_run:
        tasks.remove_orphans()
    mentions = Mentions(place)
    mentions.search()  # the long search, which holds up no other kernel
    try:
        with leases.locked(place):
            doomed, spared = _survey(place, mentions)
            sizes = {path: size_of(path) for path in doomed}
            print(_account(place, sizes, spared, dry_run), flush=True)
            # They get other names at once, so that nothing opens half of one.
            moved = [] if dry_run else [path.rename(partial_name(path)) for path in doomed if path.exists()]
    except OSError as error:
        raise WorkbenchError(f"Cannot clean {place}: {error.strerror}. Check that you may write there.") from error
    for path in moved:
        remove(path)


class Mentions:
    """The imports whose keys occur in what runs have stored, such as a handle among a function's arguments."""

    def __init__(self, place: Path) -> None:
        self._place, self._searched = place, set[tuple[Path, int]]()
        self.unmentioned = [p for area in IMPORTS for p in sorted((place / area).glob("*")) if KEY.fullmatch(p.name)]

    def search(self) -> None:
        """Through the files that are new since the last search."""
        for file in (file for run in (self._place / "runs").glob("[!.]*") for file in _mentioning(run)):
            with suppress(FileNotFoundError), file.open("rb") as content:  # its run may be deleted meanwhile
                if (state := (file, os.fstat(content.fileno()).st_size)) not in self._searched:
                    self._searched.add(state)
                    block = b""
                    while self.unmentioned and (more := content.read(8 * MB)):
                        block = block[-20:] + more
                        self.unmentioned = [path for path in self.unmentioned if path.name.encode() not in block]


def _mentioning(run: Path) -> list[Path]:
    with suppress(FileNotFoundError):
        return [file for pattern in MENTIONING for file in run.glob(pattern)]
    return []


def _survey(place: Path, mentions: Mentions) -> tuple[list[Path], list[str]]:
    """What can go, and why other things stay. Leases are read first: a run is on disk before its data is let go."""
    held = leases.held(place)
    if not leases.has_handles():  # what this kernel's caches were for is closed
        held.pop(leases.process_name(os.getpid()), None)
    open_ = set[str]().union(*held.values())
    mentions.search()
    unused, spared = mentions.unmentioned, []
    if unused and (unknown := next(_unreadable_runs(place), None)):
        unused, spared = [], [f"All imports stay, since the run {unknown} is damaged and may need any of them."]
    doomed = [path for path in (*unused, *sorted((place / "cache").glob("[!.]*"))) if _lease_of(path) not in open_]
    if kept := [_title(path) for path in unused if path not in doomed]:
        spared.append(f"No run needs {', '.join(kept)}. That stays while a kernel or a job has it open.")
    return [*doomed, *_leftovers(place, open_)], spared


def _lease_of(path: Path) -> str:
    return f"{path.parent.name}/{path.name.lstrip('.').partition('.')[0]}"


def _unreadable_runs(place: Path) -> Iterator[str]:
    for path in (place / "runs").glob("[!.]*"):
        try:
            for attempt in JobFolder(path).attempts()[-1:]:
                attempt.read_request()
        except Damaged:
            if path.exists():
                yield path.name


def _leftovers(place: Path, open_: set[str]) -> Iterator[Path]:
    """What was half written or half removed, and runs whose kernel died before it could start them."""
    requests = "".join(str(read_json(file)) for file in (place / "jobs").glob("*/attempts/*/request.json"))
    for path in (path for area in (*IMPORTS, "vectors", "cache", "runs") for path in (place / area).glob(".*.partial")):
        if _lease_of(path) not in open_ and path.name not in requests:
            yield path
    for path in (place / "runs").glob("[!.]*"):
        with suppress(WorkbenchError, OSError, KeyError):
            is_orphan = processes.is_local(creator := Job(path).manifest["creator"]) and not processes.find(creator)
            if is_orphan and {file.name for file in path.iterdir()} <= {"job.json", "inputs"}:
                yield path


def _title(path: Path) -> str:
    manifest = read_json(path / "graph.json") or read_json(path / "graph" / "graph.json")
    return (
        f"{'the converted model' if path.parent.name == 'models' else 'the import'} {manifest.get('name', path.name)!r}"
    )


def _account(place: Path, sizes: dict[Path, int], spared: list[str], dry_run: bool) -> str:
    imports = [path for path in sizes if path.parent.name in IMPORTS and KEY.fullmatch(path.name)]
    caches = [path for path in sizes if path.parent.name == "cache" and not path.name.startswith(".")]
    lines = {f"{_title(path)} in {path.parent.name}/{path.name}": sizes[path] for path in imports}
    for noun, paths in (("cache", caches), ("leftover", sizes.keys() - {*imports, *caches})):
        lines |= {counted(len(paths), noun): sum(sizes[path] for path in paths)} if paths else {}
    total = f"{show_bytes(sum(sizes.values()))} {'would go' if dry_run else 'go'}:"
    listed = (f"  {words}, {show_bytes(size)}" for words, size in lines.items())
    return "\n".join([f"In {place}{f', {total}' if sizes else ' there is nothing to remove.'}", *listed, *spared])
