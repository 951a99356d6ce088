"""Machine code on disk. Each file holds a SHA-256 checksum, and then the code.

Processes and installations of any version may share the folder without locks. A file is named by what its code was
made from, appears all at once, and is removed only when nobody has read it for a month. Code that is missing or
damaged, or cannot be written, is just compiled again.
"""

import hashlib
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from workbench.store.files import replacing
from workbench.store.home import compiled_code_folder

CHECKSUM_BYTES = 32
KEY_DIGITS = 20
FILE_NAME = re.compile(rf".+-[0-9a-f]{{{KEY_DIGITS}}}\.bin")
STALE_AFTER_SECONDS = 30 * 24 * 3600


def path_for(function_name: str, made_from: str) -> Path:
    """Return the file for a function's code. `made_from` must change whenever that code would."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or compiled_code_folder())
    key = hashlib.sha256(made_from.encode()).hexdigest()[:KEY_DIGITS]
    safe_name = re.sub(r"\W", "", function_name)  # a lambda's has brackets
    return folder / f"{safe_name}-{key}.bin"


def read(path: Path) -> bytes | None:
    """Return the code in the file and mark it as used, or return None if it is missing or damaged."""
    code = _verified_code(path)
    if code is not None:
        with suppress(OSError):  # the folder may be read-only
            os.utime(path)
    return code


def write(path: Path, code: bytes) -> None:
    """Store the code if the folder allows it, and remove stale code from that folder."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(hashlib.sha256(code).digest() + code)
        _remove_stale(path.parent)


def _verified_code(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, code = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def _remove_stale(folder: Path) -> None:
    """Remove only files that their name and checksum show to be ours, since the user may have chosen the folder."""
    oldest_kept = time.time() - STALE_AFTER_SECONDS
    for path in folder.iterdir():
        with suppress(OSError):  # another process may remove it first
            is_old = FILE_NAME.fullmatch(path.name) and path.stat().st_mtime < oldest_kept
            if is_old and _verified_code(path) is not None:
                path.unlink()
