"""Find the folder that holds runs and imported data."""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path

from workbench.errors import InputError

FOLDER_NAME = "workbench-runs"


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


def compiled_code_folder() -> str:
    import platformdirs

    return str(platformdirs.user_cache_path("embedding-workbench") / "numba")


def cached(kind: str, *identity: object) -> Path:
    """A name for something that can be made again from whatever `identity` describes."""
    return area("cache") / f"{kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}"


# Both are cached, so that changing the working directory does not hide a kernel's runs from it.
@cache
def _resolved(chosen: str) -> Path:
    return Path(chosen).expanduser().resolve()


@cache
def _nearest() -> Path:
    here = Path.cwd()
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
