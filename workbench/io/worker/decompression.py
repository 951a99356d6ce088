"""A file's content, whether or not it is compressed, within the limit on expansion."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from xopen import xopen

from workbench.errors import InputError
from workbench.units import MB

MOST_EXPANSION = 200  # compressed input may grow by this factor, once it is past FREE_EXPANSION
FREE_EXPANSION = 32 * MB
ZIP = b"PK\x03\x04"


def unpacked(path: Path, label: str, size: int) -> Iterator[tuple[bytes, int]]:
    """The content in pieces of that size, each with how many of the file's own bytes have been read."""
    total = 0
    with _opened(path, label) as (raw, content):
        while piece := content.read(size):
            total += len(piece)
            check_expansion(label, raw.tell(), total)
            yield piece, raw.tell()


def is_packed(path: Path) -> bool:
    with _opened(path, path.name) as (raw, content):
        return content is not raw


def check_expansion(label: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION, MOST_EXPANSION * packed):
        raise InputError(
            f"{label} unpacks to more than {MOST_EXPANSION} times its size, which is the limit. "
            "If that is as it should be, unpack it yourself and give the plain text."
        )


@contextmanager
def _opened(path: Path, label: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    try:
        # Opened by its number, the file has no name, so xopen goes by the content and not by the suffix.
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as raw:
            is_archive = raw.peek(4).startswith(ZIP)
            with _only_member(raw, label) if is_archive else xopen(raw, "rb", threads=0) as content:
                yield raw, content
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise InputError(
            f"{label} cannot be read to its end ({error}). It may be cut short: copy or download it again."
        ) from None


def _only_member(raw: IO[bytes], label: str) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    members = [m for m in archive.infolist() if not m.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", m.filename)]
    if len(members) != 1 or members[0].flag_bits & 1:
        names = ", ".join(member.filename for member in members[:6])
        raise InputError(
            f"{label} must hold one file, with no password, and it holds {names or 'none'}. "
            "Unpack it, and give the files that you mean."
        )
    return archive.open(members[0])
