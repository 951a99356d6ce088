"""Find the home: the folder that holds runs and imported data. Its subfolders are called areas."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from workbench.errors import InputError
from workbench.store import areas, leases
from workbench.store.files import working_directory

FOLDER_NAME = "workbench-runs"
_KEYED_AREA = "|".join([*areas.REBUILDABLE, areas.VECTORS])
# Matches a path in any home. Group 1 is the part below the home, such as "runs/ID/checkpoints" or "graphs/KEY".
IN_A_HOME = re.compile(rf"/((({_KEYED_AREA})/{areas.KEY_PATTERN}|{areas.RUNS}/{areas.RUN_ID_PATTERN})(/.*)?)$")
LEAST_ROOM = 2**19  # bytes of disk for a job's own files


def locate() -> Path:
    """Return `WORKBENCH_HOME`, or else the user's nearest `workbench-runs`. It need not exist yet."""
    chosen = os.environ.get("WORKBENCH_HOME")
    return _resolved(chosen) if chosen else _nearest()


def area(name: str) -> Path:
    """Return one of the home's subfolders, and create it if needed."""
    home = locate()
    try:
        if not home.is_dir():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / ".gitignore").write_text("*\n")
        (home / name).mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot keep runs in {home}: {error.strerror}. Set WORKBENCH_HOME to a folder that you can write to."
        ) from None
    return home / name


def temporary_area(name: str, need: int = 0) -> Path:
    """Return a folder for temporary files with room for `need` bytes.

    It is in the home or, while that is full or read-only, in the system's temporary folder or in shared memory.
    """
    with suppress(InputError):
        folder = area(name)
        if _has_room(folder, need):
            return folder
    user = ""  # on Windows each user has a temporary folder already
    if sys.platform != "win32":
        user = str(os.getuid())
    for find_parent in (tempfile.gettempdir, lambda: "/dev/shm"):
        with suppress(OSError):
            fallback = Path(find_parent()) / f"embedding-workbench-{user}"
            fallback.mkdir(mode=0o700, exist_ok=True)
            if _is_own_folder(fallback) and not fallback.is_symlink() and _has_room(fallback, need):
                (fallback / name).mkdir(exist_ok=True)
                return fallback / name
    return area(name)


def _has_room(folder: Path, need: int) -> bool:
    """Try a small write, since nothing else detects quotas, permissions and read-only mounts alike."""
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".") as probe:
            probe.write(bytes(LEAST_ROOM))
        return shutil.disk_usage(folder).free >= need + LEAST_ROOM
    except OSError:
        return False


def followed(path: Path) -> Path:
    """Return where an import, a run or a part of one is now, if the home that it was pickled in has been moved."""
    if path.exists():
        return path
    match = IN_A_HOME.search(path.as_posix())
    if not match:
        return path
    moved = locate() / match[1]
    return moved if moved.exists() else path


def compiled_code_folder() -> str:
    import platformdirs

    return str(platformdirs.user_cache_path("embedding-workbench") / "numba")


def cached(kind: str, *identity: object, size: int = 0) -> Path:
    """Return the path in the cache for a result of about `size` bytes. `identity` says what it is computed from."""
    name = f"{kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}"
    path = locate() / areas.CACHE / name
    leases.hold(path)  # marks it as in use, so that `wb.clean` leaves it
    return path if path.exists() else temporary_area(areas.CACHE, size) / name


# Both are cached, so that changing the working directory does not hide a kernel's runs from it.
@cache
def _resolved(chosen: str) -> Path:
    return Path(chosen).expanduser().resolve()


@cache
def _nearest() -> Path:
    here = working_directory()
    for folder in (here, *here.parents):
        if _is_own_folder(folder / FOLDER_NAME):
            return folder / FOLDER_NAME
    if (here / FOLDER_NAME).exists():
        raise InputError(
            f"{here / FOLDER_NAME} is not a folder of yours. Set WORKBENCH_HOME to the folder to keep runs in."
        )
    return here / FOLDER_NAME


def _is_own_folder(path: Path) -> bool:
    try:
        return path.is_dir() and (sys.platform == "win32" or path.stat().st_uid == os.getuid())
    except OSError:
        return False
