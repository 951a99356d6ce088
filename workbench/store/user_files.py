"""Remember which of the user's files were read, and refuse to overwrite those.

Whatever reads a user's file calls `note_input`, and whatever writes one takes its path from `new_file`. The record is
a set of marks: empty files in the home's `sources/`, so later kernels share it and exports hold none of it. An input is
known both by its path and by its stamp (inode, size and time), so it stays known when it is edited or renamed.
"""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import InputError
from workbench.store import home
from workbench.store.checksums import CHECKSUMS
from workbench.store.files import destination, read_json, remove, stamp_of, write_json

AREA = "sources"

_marks_of_this_process: set[str] = set()  # these count even where the home cannot be written


@dataclass(frozen=True)
class ImportedFrom:
    """The folder of imported data, and the bare names of the files that its manifest says it came from."""

    folder: Path
    file_names: Collection[str]


def note_input(path: Path) -> Path:
    """Remember that this file is an input, and return its path."""
    with suppress(OSError):  # the reader reports a file that is absent
        _set_mark(_key("stamp", stamp_of(path)))
        _set_mark(_key("path", path.resolve()))
    return path


def note_import(folder: Path) -> None:
    """Remember that all inputs of this import were noted. Its data is the folder itself, or a folder in it."""
    _set_mark(_key("import", folder))


def new_file(path: object, *, writer: str = "", data: ImportedFrom | None = None) -> Path:
    """Return the absolute path of a file that a user wants written. Raise if that would replace an input.

    writer: the name of what writes it, such as "export". A writer may replace its own output even after that was read,
        so that a notebook which exports a file and reads it back can run twice.
    data: the import that the output is computed from, whose source files count as inputs.
    """
    target = destination(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is a folder or a device. Give the name of a file.")
    if not target.exists():
        return target
    sealed = read_json(target.with_name(CHECKSUMS))
    if target.name in sealed or (sealed and target.name == CHECKSUMS):
        raise InputError(f"{target} is part of stored data or of a model. Nothing was written. Choose another name.")
    if _is_input(target, writer, data):
        raise InputError(
            f"{target} was read as an input, and writing there would destroy it. Nothing was written. "
            "Choose another name, or move that file away first."
        )
    return target


@contextmanager
def writing(path: object, writer: str, data: ImportedFrom | None = None) -> Iterator[Path]:
    """Yield `new_file`, and note it as this writer's output if the block ends well."""
    target = new_file(path, writer=writer, data=data)
    yield target
    note_output(target, writer)


def note_output(path: Path, writer: str) -> None:
    """Remember what has just written this file. Whatever was read from its path before is no longer there."""
    mark = _key("path", path)
    _marks_of_this_process.discard(mark)
    with suppress(OSError, InputError):
        remove(home.area(AREA) / mark)
        write_json(home.area(AREA) / _key("output", path), {"writer": writer, "stamp": stamp_of(path)})


def is_output_of(path: Path, writer: str) -> bool:
    """Whether this file is just as that writer left it."""
    return read_json(home.locate() / AREA / _key("output", path)) == {"writer": writer, "stamp": stamp_of(path)}


def _is_input(file: Path, writer: str, data: ImportedFrom | None) -> bool:
    was_read = _has_mark(_key("path", file)) or _has_mark(_key("stamp", stamp_of(file)))
    is_named_by_data = data is not None and file.name in data.file_names
    if is_output_of(file, writer):
        return was_read and is_named_by_data
    if data is None or any(_has_mark(_key("import", folder)) for folder in (data.folder, data.folder.parent)):
        return was_read
    return was_read or is_named_by_data  # of data from another home or an earlier release, only the names are known


def _key(kind: str, identity: object) -> str:
    digest = hashlib.sha256(str(identity).encode(errors="backslashreplace")).hexdigest()
    return f"{kind}-{digest[:20]}"


def _set_mark(key: str) -> None:
    _marks_of_this_process.add(key)
    with suppress(OSError, InputError):
        (home.area(AREA) / key).touch()


def _has_mark(key: str) -> bool:
    with suppress(OSError):
        return key in _marks_of_this_process or (home.locate() / AREA / key).exists()
    return False
