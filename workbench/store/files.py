"""Write files so that a reader sees the old content or the new, never a part."""

import errno
import json
import os
import secrets
import shutil
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from workbench.errors import InputError, WorkbenchError
from workbench.store.damage import damaged
from workbench.store.upgrades import upgrade
from workbench.units import show_bytes

Json = dict[str, Any]
PathLike = str | os.PathLike[str]
CHECKSUM_KEY = "/checksum"
FULL_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT)
STALE_SECONDS = 10  # how long to retry a read from a stale NFS handle
T = TypeVar("T")


def partial_name(path: Path) -> Path:
    """Return a new hidden name beside `path`, for content that is still being written."""
    return path.with_name(f".{path.name[:60]}.{secrets.token_hex(4)}.partial")


def remove(path: Path) -> None:
    """Remove a file or folder if that is possible. On Windows, one that is open stays."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def open_binary(path: Path, flags: int) -> int:
    """Call `os.open` in binary mode. In text mode, Windows drops a last byte of 0x1A when it opens for writing."""
    return os.open(path, flags | getattr(os, "O_BINARY", 0))


def retrying(read: Callable[[], T]) -> T:
    """Call `read`, and retry after a transient error: a stale NFS handle, or Windows' refusal during a replace."""
    started = time.monotonic()
    pause = 0.002
    while True:
        try:
            return read()
        except OSError as error:
            is_stale = error.errno == errno.ESTALE
            waited = time.monotonic() - started
            if is_stale and waited > STALE_SECONDS:
                raise WorkbenchError(
                    f"{error.filename or 'A file'} cannot be read: its handle on the network file system stays stale. "
                    "Mount that again, or work on another host. Runs on other hosts go on."
                ) from None
            patience = 1 if sys.platform == "win32" else 0.02
            if not is_stale and not (isinstance(error, PermissionError) and waited < patience):
                raise
        pause = min(2 * pause, 0.2)
        time.sleep(pause)


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = open_binary(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(partial: Path, path: Path, *, durable: bool = True) -> None:
    """Give a finished file or folder its real name. If `durable`, it also survives a power cut."""
    if durable:
        contents = partial.rglob("*") if partial.is_dir() else []
        for part in [*contents, partial]:
            sync(part)
    # Windows refuses to replace a file for as long as a reader has it open.
    for tries_left in reversed(range(50 if sys.platform == "win32" else 1)):
        try:
            partial.replace(path)
            break
        except PermissionError:
            if not tries_left:
                raise
            time.sleep(0.02)
    if durable:
        sync(path.parent)


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a name to write to; it becomes `path` if the block ends well, and is removed if not."""
    partial = partial_name(path)
    try:
        start_private(partial, path)
        yield partial
        inherit_access(partial, path)
        publish(partial, path, durable=durable)
    finally:
        remove(partial)


def start_private(partial: Path, replaced: Path) -> None:
    """If the file to be replaced is not readable by everyone, create the new one as readable by its owner only."""
    with suppress(OSError):
        mode = replaced.stat().st_mode
        if stat.S_ISREG(mode) and not mode & stat.S_IROTH:
            partial.touch(0o600)


def inherit_access(partial: Path, replaced: Path) -> None:
    """Give a new file or folder the group and the mode of the one that it is to replace, if there is one."""
    with suppress(OSError):  # there is none, or the file system has no modes
        old = replaced.stat()
        mode = stat.S_IMODE(old.st_mode) | stat.S_IRUSR
        if sys.platform != "win32" and partial.stat().st_gid != old.st_gid:
            try:
                os.chown(partial, -1, old.st_gid)
            except OSError:
                mode &= ~stat.S_IRWXG  # what one group was allowed must not pass to another
        partial.chmod(mode)


def copy_folder(source: Path, target: Path) -> None:
    """Copy the content alone. `shutil.copytree` also copies modes, so its copy of a read-only folder is read-only."""
    target.mkdir(parents=True)
    for path in source.iterdir():
        if path.is_dir():
            copy_folder(path, target / path.name)
        else:
            shutil.copyfile(path, target / path.name)


def with_checksum(content: Json) -> Json:
    """Add a checksum to the content, so that `read_json` treats the file as unreadable if any value changes."""
    return {**content, CHECKSUM_KEY: zlib.crc32(json.dumps(content).encode())}


def write_json(path: Path, content: object, *, durable: bool = False) -> None:
    with replacing(path, durable=durable) as partial:
        partial.write_text(json.dumps(content), encoding="utf-8")


def read_json(path: Path) -> Json:
    """Return the object in a JSON file, or {} if it is missing or unreadable. `read_record` raises in that case."""
    try:
        content = json.loads(retrying(path.read_bytes))
    except (OSError, ValueError, RecursionError):
        return {}
    if not isinstance(content, dict):
        return {}
    recorded = content.pop(CHECKSUM_KEY, None)
    return content if recorded is None or recorded == with_checksum(content)[CHECKSUM_KEY] else {}


def spare_of(path: Path) -> Path:
    """Return the name of the backup copy of a small file that a run cannot do without."""
    return path.with_suffix(".spare.json")


def write_record(path: Path, content: Json) -> None:
    """Write a JSON file and its backup copy. The copy needs no sync, since the file itself survives a power cut."""
    content = with_checksum(content)
    write_json(path, content, durable=True)
    write_json(spare_of(path), content)


def read_record(path: Path, *keys: str) -> Json:
    """Return the object in a JSON file, or else in its backup copy. Raise Damaged if neither has these keys."""
    for copy in (path, spare_of(path)):
        content = read_json(copy)
        if content and content.keys() >= set(keys):
            return content
    raise damaged(path)


def read_manifest(path: Path, newest: int, *keys: str) -> Json:
    """Read the JSON file that describes a run, data or a model, in today's format. Refuse one later than `newest`."""
    check_format(read_record(path, "format")["format"], newest, path.parent)
    return upgrade(path.name, read_record(path, "format", *keys))


def check_format(version: int, newest: int, path: Path) -> None:
    if version > newest:
        raise InputError(
            f"{path} is in format {version}, and this release reads up to format {newest}. "
            "Upgrade embedding-workbench to open it."
        )


def tail(path: Path, size: int) -> str:
    """Return the last `size` bytes of a text file, or "" if it is missing."""

    def read() -> str:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read(size).decode(errors="replace")

    try:
        return retrying(read)
    except FileNotFoundError:
        return ""


def user_path(path: object) -> Path:
    """Return the absolute form of a path that a user gave."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a path, and got {type(path).__name__}.")
    given = Path(path).expanduser()
    return (given if given.is_absolute() else working_directory() / given).resolve()


def working_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError as error:
        raise InputError(
            f"The working directory has been deleted ({error.strerror}). Change to another, as with "
            f"os.chdir({str(Path.home())!r})."
        ) from error


def destination(path: object) -> Path:
    """Return the absolute form of a path that a user wants written, and create its parent folder."""
    target = user_path(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {target.parent}: {error.strerror}.") from None
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"You may not write in {target.parent}. Choose another folder.")
    return target


def new_folder(path: object) -> Path:
    """Like `destination`, for a folder. Raise if it exists and is not empty."""
    target = destination(path)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Remove it, or choose another name.")
    return target


def stamp_of(path: Path) -> list[int]:
    """Return a value that changes when the file is replaced or written to."""
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def size_of(path: Path) -> int:
    """Return the bytes in a file, or in all the files under a folder."""
    total = 0
    files = [path]
    if path.is_dir():
        files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    for file in files:
        with suppress(OSError):  # a live run replaces its files
            total += file.lstat().st_size
    return total


def is_failed_write(error: OSError, folder: Path) -> bool:
    """Whether an error comes from writing under `folder`. A write to a full disk names no file."""
    if isinstance(error.filename, str | Path):
        return Path(error.filename).is_relative_to(folder)
    return error.errno in FULL_DISK_ERRORS


def check_disk(folder: Path, need: int, what: str, remedy: str) -> None:
    """Raise InputError unless the folder's disk has `need` bytes free. `what` and `remedy` go into the message."""
    if need > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{what} needs about {show_bytes(need)} of disk, and {folder} has {show_bytes(free)} free. "
            f"Nothing was started. Free some space, or {remedy}.",
            cause="disk_full",
        )
