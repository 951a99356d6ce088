"""The members of a zip or tar archive, each unpacked when it is asked for, within the archive's limit on expansion."""

import shutil
import tarfile
import zipfile
from pathlib import Path
from typing import IO

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decompression import (
    HIDDEN,
    PIECE_BYTES,
    ZIP,
    check_expansion,
    plain_path,
    reporting_damage,
    scratch_file,
    visible_members,
)


class Archive:
    """`names` has the paths of its files. Links, folders and hidden files are left out."""

    def __init__(self, source: Source, scratch: Path) -> None:
        self._source, self._scratch = source, scratch
        self._unpacked: dict[str, Source] = {}
        self._path = Path(source["path"])
        with reporting_damage(source["label"]):
            if not _is_zip(self._path):
                self._path = plain_path(source, scratch)
            self._is_zip = _is_zip(self._path)
            sizes = self._declared_sizes()
        # Neither library gives more bytes of a member than the archive declares.
        check_expansion(source["label"], source["size"], sum(size for _, size in sizes))
        self.names = list(dict(sizes))

    def member(self, name: str) -> Source:
        """Unpack a member, and return its record. That keeps the archive's size, which limits further unpacking."""
        label = self._source["label"]
        if name not in self.names:
            raise InputError(f"{label} lacks {name}. Copy or download it again.")
        if name not in self._unpacked:
            with reporting_damage(label), scratch_file(self._scratch) as file:
                self._copy(name, file)
            self._unpacked[name] = {**self._source, "path": file.name, "label": f"{name} in {label}"}
        return self._unpacked[name]

    def _declared_sizes(self) -> list[tuple[str, int]]:
        if self._is_zip:
            with zipfile.ZipFile(self._path) as zipped:
                return [(member.filename, member.file_size) for member in visible_members(zipped)]
        with tarfile.open(self._path, "r:") as tar:
            return [(member.name, member.size) for member in tar if member.isfile() and not HIDDEN.search(member.name)]

    def _copy(self, name: str, target: IO[bytes]) -> None:
        if self._is_zip:
            with zipfile.ZipFile(self._path) as zipped:
                shutil.copyfileobj(zipped.open(name), target, PIECE_BYTES)
        else:
            with tarfile.open(self._path, "r:") as tar:
                member = tar.extractfile(name)
                assert member is not None
                shutil.copyfileobj(member, target, PIECE_BYTES)


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(ZIP)) == ZIP
