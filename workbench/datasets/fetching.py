"""Download an archive once, and take the files that are wanted out of it."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from workbench import home
from workbench.errors import InputError
from workbench.files import replacing

TIMEOUT_SECONDS = 20


def download(url: str, name: str) -> Path:
    if not (path := home.area("downloads") / name).is_file():
        import pooch

        level = pooch.get_logger().level
        pooch.get_logger().setLevel("WARNING")  # it would ask for a hash, and the content is checked by its counts
        try:
            downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
            pooch.retrieve(url, None, name, path.parent, downloader=downloader)
        except OSError as error:
            raise InputError(
                f"Could not download {url} ({type(error).__name__}). If this machine is offline, get the file "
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
            except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
                raise InputError(f"{archive} is not a whole archive ({error}). Delete it, and try again.") from None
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
