"""A file's content, whether or not it is compressed, within the limit on expansion."""

import errno
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from xopen import xopen

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.limits import check_expansion
from workbench.units import MB

PIECE_BYTES = 4 * MB
ZIP = b"PK\x03\x04"
HIDDEN = re.compile(r"(^|/)(\.[^./]|__MACOSX)")  # what a file manager adds to an archive
SYSTEM_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM)  # which are no fault of the file


def unpacked(source: Source, size: int) -> Iterator[tuple[bytes, int]]:
    """Yield the content in pieces of `size` bytes, each with how many of the file's own bytes have been read."""
    total = 0
    with open_content(Path(source["path"]), source["label"]) as (raw, content):
        while piece := content.read(size):
            total += len(piece)
            # A member of an archive has the archive's size, so compression inside compression gets no more room.
            check_expansion(source["label"], min(raw.tell(), source["size"]), total)
            yield piece, raw.tell()


def content_pieces(source: Source, size: int = PIECE_BYTES) -> Iterator[bytes]:
    """Yield the content of a binary file in pieces of `size` bytes."""
    return (piece for piece, _ in unpacked(source, size))


def plain_path(source: Source, scratch: Path) -> Path:
    """Return a file with the source's content: the source's own, or one that is unpacked into `scratch`.

    A zip file that is a format of its own, such as a workbook, or that holds several files, stays as it is.
    """
    path = Path(source["path"])
    if zip_members(source) is not None:
        return path
    with open_content(path, source["label"]) as (raw, content):
        if content is raw:
            return path
    with scratch_file(scratch) as plain:
        plain.writelines(content_pieces(source))
    return Path(plain.name)


def scratch_file(scratch: Path) -> IO[bytes]:
    """Open a new file, which lasts as long as the scratch folder."""
    return tempfile.NamedTemporaryFile(dir=scratch, delete=False)


def zip_members(source: Source) -> list[str] | None:
    """Return the names of the files in a zip archive, or None if the file is none, or merely compresses one file."""
    with reporting_damage(source["label"]), Path(source["path"]).open("rb") as file:
        if file.read(len(ZIP)) != ZIP:
            return None
        names = [member.filename for member in visible_members(zipfile.ZipFile(file))]
    return None if len(names) == 1 and not names[0].endswith(".npy") else names


def visible_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [member for member in archive.infolist() if not member.is_dir() and not HIDDEN.search(member.filename)]


@contextmanager
def reporting_damage(label: str) -> Iterator[None]:
    """Turn whatever a library raises about a file's content into an InputError. Each has errors of its own."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in SYSTEM_FAULTS:
            raise
        raise InputError(
            f"{label} cannot be read to its end ({str(error)[:200]}). It may be cut short or damaged: "
            "copy or download it again."
        ) from None


@contextmanager
def open_content(path: Path, label: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the file and its content, which are the same object unless it is compressed."""
    # Opened by its number, the file has no name, so xopen goes by the content and not by the suffix.
    with reporting_damage(label), path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as raw:
        is_archive = raw.peek(len(ZIP)).startswith(ZIP)
        with _only_member(raw, label) if is_archive else xopen(raw, "rb", threads=0) as content:
            yield raw, content


def _only_member(raw: IO[bytes], label: str) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    members = visible_members(archive)
    if len(members) != 1 or members[0].flag_bits & 1:  # the flag for a password
        raise InputError(f"{label} must hold one file, with no password. Unpack it, and give the files that you mean.")
    return archive.open(members[0])
