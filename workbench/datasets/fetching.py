"""Download an archive once, and take the files that are wanted out of it."""

import os
import shutil
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote

from workbench import home
from workbench.errors import InputError
from workbench.files import replacing

TIMEOUT_SECONDS = 20


class Unreachable(InputError):
    """A file is neither here nor to be downloaded."""


@contextmanager
def unless_unreachable(fallback: bool, stand_in: str) -> Iterator[None]:
    """With `fallback`, a failed download only ends the block, with a warning that names what comes in its place."""
    try:
        yield
    except Unreachable as error:
        if not fallback:
            raise
        warnings.warn(f"{error} Going on with a smaller set in its place: {stand_in}.", stacklevel=4)


def download(url: str, name: str) -> Path:
    if not (path := home.area("downloads") / name).is_file():
        import pooch

        if mirror := os.environ.get("WORKBENCH_MIRROR"):
            if not mirror.startswith(("http://", "https://")):
                raise InputError(f"WORKBENCH_MIRROR is {mirror!r}. Set it to an address with http:// or https://.")
            url = f"{mirror.rstrip('/')}/{quote(name)}"
        level = pooch.get_logger().level
        pooch.get_logger().setLevel("WARNING")  # it would ask for a hash, and the content is checked by its counts
        try:
            downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
            pooch.retrieve(url, None, name, path.parent, downloader=downloader)
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"the server answered {status}" if status else type(error).__name__
            raise Unreachable(
                f"Could not download {url} ({cause}). If this machine is offline, get the file "
                f"elsewhere and save it as {path}."
            ) from None
        finally:
            pooch.get_logger().setLevel(level)
    return path


def unpack(archive: Path, folder_name: str, wanted: Sequence[str]) -> Path:
    """A folder with the members of these names. No path in the archive is used, so none can lead elsewhere."""
    if not (folder := archive.with_name(folder_name)).is_dir():
        with replacing(folder) as staged:
            staged.mkdir()
            try:
                for name, content in _members(archive):
                    if name in wanted:
                        with (staged / name).open("wb") as file:
                            shutil.copyfileobj(content, file)
            except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError):
                raise InputError(f"{archive} is not a whole archive. Delete it, and try again.") from None
            for name in (name for name in wanted if not (staged / name).exists()):
                raise InputError(f"{archive} has no {name}, so it is not the expected file. Delete it, and try again.")
    return folder


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            yield from ((PurePosixPath(m.filename).name, zipped.open(m)) for m in zipped.infolist() if not m.is_dir())
    else:
        with tarfile.open(archive) as tar:
            yield from ((PurePosixPath(m.name).name, file) for m in tar if m.isfile() and (file := tar.extractfile(m)))
