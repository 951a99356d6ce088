"""Tell whether stored files are intact.

A folder that is written once is sealed with `checksums.json`, which has the size and XXH3 hash of each file in it.
Where that is absent, as in what the first release stored, or is itself unreadable, a file is checked by the magic
bytes and sizes that its format has at the start and the end.

A user may replace an .npy file of an export with `numpy.save`. Ours have a longer header than NumPy writes, so a file
that is well formed and shorter by just that much was written on purpose: no damage looks like that.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import xxhash

from workbench.store.damage import damaged
from workbench.store.files import Json, publish, read_json, remove, with_checksum, write_json

CHECKSUMS = "checksums.json"
BLOCK_BYTES = 2**18  # stays in the CPU's cache between reading and hashing
WIDER_HEADER = 64  # bytes by which the headers of our .npy files exceed those of NumPy
FOLDER = "folder"  # a subfolder's entry in the checksums, in place of a size and hash. It has checksums of its own


def seal(folder: Path, names: Iterable[str] | None = None) -> None:
    """Write the checksums of a folder's files, or only of the named ones. Subfolders get their own."""
    listing: Json = {}
    if names is None:
        names = _visible(folder)
    for name in names:
        if (folder / name).is_dir():
            seal(folder / name)
            listing[name] = FOLDER
        else:
            listing[name] = fingerprint(folder / name)
    write_json(folder / CHECKSUMS, with_checksum(listing))


def checked(path: Path) -> Path:
    """Return the path if the file or folder is intact, and raise Damaged if not."""
    if bad := find_damage(path):
        raise damaged(bad)
    return path


def check_folder(folder: Path, expected: Iterable[str] = ()) -> None:
    if bad := find_damage(folder, expected):
        raise damaged(bad)


def find_damage(path: Path, expected: Iterable[str] = ()) -> Path | None:
    """Return the first damaged or missing file at or under `path`, or None. `expected` names files it must have."""
    if not path.is_dir():
        return None if _is_intact(path) else path
    listed = read_json(path / CHECKSUMS)
    unlisted = [name for name in _visible(path) if not listed or (path / name).is_dir()]
    for name in dict.fromkeys([*expected, *listed, *unlisted]):
        if bad := find_damage(path / name):
            return bad
    return None


def was_stored(path: Path) -> bool:
    """Whether an optional file exists, or is listed in its folder's checksums and so ought to."""
    return path.exists() or path.name in read_json(path.parent / CHECKSUMS)


def publish_once(staged: Path, target: Path) -> None:
    """Seal and publish a folder that is named by a hash of its content. If it exists already, only repair it."""
    seal(staged)
    try:
        publish(staged, target)
    except OSError:
        if not target.is_dir():
            raise
        files = [path.relative_to(staged) for path in staged.rglob("*") if path.is_file()]
        if find_damage(target, (file.as_posix() for file in files if file.name != CHECKSUMS)):
            for file in sorted(files, key=lambda file: file.name == CHECKSUMS):
                (target / file).parent.mkdir(exist_ok=True, parents=True)
                publish(staged / file, target / file)
        remove(staged)


def stamps_in(folder: Path) -> tuple[object, ...]:
    """Return a value that changes when any file directly in the folder is changed, replaced or removed."""
    return tuple((name, _stamp((folder / name).stat())) for name in _visible(folder))


def _visible(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("[!.]*") if path.name != CHECKSUMS)


def _stamp(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _is_intact(path: Path) -> bool:
    recorded = read_json(path.parent / CHECKSUMS).get(path.name)
    try:
        return _matches(path, _stamp(path.stat()), json.dumps(recorded))
    except OSError:
        return False


@lru_cache(1024)
def _matches(path: Path, _stamp: object, recorded: str) -> bool:
    """Compare a file with its recorded size and hash. `_stamp` keys the cache, so an unchanged file is read once."""
    if entry := json.loads(recorded):
        is_replaced = path.suffix == ".npy" and entry[0] == path.stat().st_size + WIDER_HEADER
        if not is_replaced:
            return fingerprint(path) == entry
    with path.open("rb") as file:
        try:
            return _looks_complete(file, path.suffix)
        except (ValueError, zipfile.BadZipFile):
            return False


def fingerprint(path: Path) -> list[object]:
    """Return a file's size and hash."""
    digest = xxhash.xxh3_64()
    block = memoryview(bytearray(BLOCK_BYTES))
    size = 0
    with path.open("rb", buffering=0) as file:
        while count := file.readinto(block):
            digest.update(block[:count])
            size += count
    return [size, digest.hexdigest()]


def _looks_complete(file: BinaryIO, suffix: str) -> bool:
    """Check what the file's format allows without a checksum: its magic bytes, and that it is not truncated."""
    head = file.read(48)
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - 4))
    end = file.read()
    file.seek(0)
    match suffix:
        case ".json":
            return isinstance(json.load(file), dict)
        case ".npy":
            from numpy.lib import format as npy

            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            return size >= file.tell() + math.prod(shape) * dtype.itemsize
        case ".npz":
            return zipfile.ZipFile(file).testzip() is None
        case ".parquet":
            return head[:4] == end == b"PAR1"
        case ".h5":  # the superblock, of version 0 as h5py writes it, says where the file ends
            return head.startswith(b"\x89HDF") and (head[8:9] != b"\0" or size >= int.from_bytes(head[40:], "little"))
        case ".pickle":
            return head.startswith(b"\x80") and end.endswith(b".")
    return size > 0
