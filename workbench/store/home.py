"""Find the folder that holds runs and imported data."""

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
from workbench.store import leases
from workbench.store.files import working_directory

FOLDER_NAME = "workbench-runs"
IN_A_HOME = re.compile(
    r"/(((graphs|sequences|datasets|vectors|models)/[0-9a-f]{20}|runs/\d{8}-\d{6}-[0-9a-f]{6})(/.*)?)$"
)
LEAST_ROOM = 2**19  # for a job's own files


def locate() -> Path:
    """`WORKBENCH_HOME`, or else the user's nearest `workbench-runs`. It need not exist yet."""
    chosen = os.environ.get("WORKBENCH_HOME")
    return _resolved(chosen) if chosen else _nearest()


def area(name: str) -> Path:
    """One of the home's subfolders, made if need be."""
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
    """A folder for what is not kept: in the home or, while that is full or read-only, among the temporary files."""
    with suppress(InputError):
        if _has_room(folder := area(name), need):
            return folder
    user = getattr(os, "getuid", str)()  # on Windows each user has a temporary folder already
    for place in (tempfile.gettempdir, lambda: "/dev/shm"):
        with suppress(OSError):
            (spare := Path(place()) / f"embedding-workbench-{user}").mkdir(mode=0o700, exist_ok=True)
            if _is_own_folder(spare) and not spare.is_symlink() and _has_room(spare, need):
                (spare / name).mkdir(exist_ok=True)
                return spare / name
    return area(name)


def _has_room(folder: Path, need: int) -> bool:
    """Only a write finds out about quotas, permissions and read-only mounts alike."""
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".") as probe:
            probe.write(bytes(LEAST_ROOM))
        return shutil.disk_usage(folder).free >= need + LEAST_ROOM
    except OSError:
        return False


def followed(path: Path) -> Path:
    """Where an import, a run or a part of one is now, if the home that it was pickled in has been moved."""
    if not path.exists() and (inner := IN_A_HOME.search(path.as_posix())) and (moved := locate() / inner[1]).exists():
        return moved
    return path


def compiled_code_folder() -> str:
    import platformdirs

    return str(platformdirs.user_cache_path("embedding-workbench") / "numba")


def cached(kind: str, *identity: object, size: int = 0) -> Path:
    """A name for something of about `size` bytes, which can be made again from whatever `identity` describes."""
    name = f"{kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}"
    leases.hold(own := locate() / "cache" / name)
    return own if own.exists() else temporary_area("cache", size) / name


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
