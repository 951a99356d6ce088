"""Download a file once, and take what is wanted out of an archive.

A proxy may answer with a page of its own, and call that success. So a file from its public address must have its
known hash. A download with no hash to check is marked as unread until a reader accepts it, and is removed if it
turns out not to be the data set.
"""

import os
import shutil
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from urllib.parse import quote

from workbench.errors import InputError
from workbench.store import home
from workbench.store.files import remove, replacing

TIMEOUT_SECONDS = 20


class Unreachable(InputError):
    """A file is not in the downloads folder, and could not be downloaded."""


class WrongFile(InputError):
    """A file among the downloads is not what its name says."""


class Published(NamedTuple):
    """A file's public address, its name among the downloads, and its SHA-256 if that is known."""

    url: str
    name: str
    sha256: str | None = None


@contextmanager
def unless_unreachable(fallback: bool, stand_in: str) -> Iterator[None]:
    """If `fallback` is set, turn a failed download into a warning that names `stand_in`, the substitute data set."""
    try:
        yield
    except Unreachable as error:
        if not fallback:
            raise
        warnings.warn(f"{error} Going on with a smaller set in its place: {stand_in}.", stacklevel=4)


@contextmanager
def downloaded(*files: Published) -> Iterator[list[Path]]:
    """Download the files and yield their paths. If the block raises `WrongFile`, new unverified ones are deleted."""
    paths = [home.area("downloads") / file.name for file in files]
    try:
        for file, path in zip(files, paths, strict=True):
            if not path.is_file():
                _download(file, path)
        yield paths
    except (Unreachable, WrongFile) as error:
        unread = [path for path in paths if _unread_mark(path).exists()]
        for path in unread:
            remove(path)
            remove(_unread_mark(path))
        if unread == paths and isinstance(error, WrongFile):  # or else a file that was here before may be at fault
            raise _not_as_published(unread) from error
        raise
    for path in paths:
        remove(_unread_mark(path))


@contextmanager
def blaming_the_files() -> Iterator[None]:
    """Turn an InputError into WrongFile, around a reader that gets no arguments from the user."""
    try:
        yield
    except InputError as error:
        if error._cause != "exception":  # the machine is at fault and not the file, as with a full disk
            raise
        raise WrongFile(*error.args) from None


def _download(file: Published, path: Path) -> None:
    import pooch

    url, sha256 = file.url, file.sha256
    if mirror := os.environ.get("WORKBENCH_MIRROR"):
        if not mirror.startswith(("http://", "https://")):
            raise InputError(f"WORKBENCH_MIRROR is {mirror!r}. Set it to an address with http:// or https://.")
        url, sha256 = f"{mirror.rstrip('/')}/{quote(file.name)}", None  # its archives may have other hashes
    level = pooch.get_logger().level
    pooch.get_logger().setLevel("WARNING")  # it would ask for a hash where none is known
    try:
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
        pooch.retrieve(url, sha256, file.name, path.parent, downloader=downloader)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the server answered {status}" if status else type(error).__name__
        raise Unreachable(
            f"Could not download {url} ({cause}). If this machine is offline, get the file "
            f"elsewhere and save it as {path}."
        ) from None
    except ValueError as error:  # the hash differs
        raise _not_as_published([path]) from error
    finally:
        pooch.get_logger().setLevel(level)
    if sha256 is None:
        _unread_mark(path).touch()


def _unread_mark(path: Path) -> Path:
    return path.with_name(f".{path.name}.unread")


def _not_as_published(paths: Sequence[Path]) -> InputError:
    return InputError(
        f"What was downloaded as {', '.join(path.name for path in paths)} is not the published data set, and was not "
        "kept. A proxy or a login page may have answered in the server's place. Try again, or get the same elsewhere "
        f"and save it in {paths[0].parent}."
    )


def unpack(archive: Path, folder_name: str, wanted: Sequence[str]) -> Path:
    """Extract the files with these names into a folder. The archive's paths are ignored, so none leads elsewhere."""
    folder = archive.with_name(folder_name)
    if not folder.is_dir():
        with replacing(folder) as staged:
            staged.mkdir()
            try:
                for name, content in _members(archive):
                    if name in wanted:
                        with (staged / name).open("wb") as file:
                            shutil.copyfileobj(content, file)
            except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError):
                raise WrongFile(f"{archive} is truncated or is no archive. Delete it, and try again.") from None
            if missing := [name for name in wanted if not (staged / name).exists()]:
                raise WrongFile(
                    f"{archive} has no {missing[0]}, so it is not the expected file. Delete it, and try again."
                )
    return folder


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the base name and the content of each file in a zip or tar archive."""
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield PurePosixPath(entry.filename).name, zipped.open(entry)
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                content = tar.extractfile(member) if member.isfile() else None
                if content:
                    yield PurePosixPath(member.name).name, content
