"""The members of a zip file, each unpacked when it is asked for, within the archive's limit on expansion."""

import shutil
import zipfile
from pathlib import Path

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decompression import reporting_damage, scratch_file, visible_members
from workbench.io.worker.limits import check_expansion


class Archive:
    """`names` has the paths of its files. Folders and hidden files are left out."""

    def __init__(self, source: Source, scratch: Path) -> None:
        self._source, self._scratch = source, scratch
        self._unpacked: dict[str, Source] = {}
        with reporting_damage(source["label"]), zipfile.ZipFile(source["path"]) as archive:
            members = visible_members(archive)
        # zipfile gives no more bytes of a member than the archive declares.
        check_expansion(source["label"], source["size"], sum(member.file_size for member in members))
        self.names = [member.filename for member in members]

    def member(self, name: str) -> Source:
        """Unpack a member, and return its record. That keeps the archive's size, which limits further unpacking."""
        label, path = self._source["label"], self._source["path"]
        if name not in self.names:
            raise InputError(f"{label} lacks {name}. Copy or download it again.")
        if name not in self._unpacked:
            with reporting_damage(label), zipfile.ZipFile(path) as archive, scratch_file(self._scratch) as file:
                shutil.copyfileobj(archive.open(name), file)
            self._unpacked[name] = {**self._source, "path": file.name, "label": f"{name} in {label}"}
        return self._unpacked[name]
