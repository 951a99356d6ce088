"""When two folders hold the same data, so that labels given to one belong to the other.

They do if they were read from the same content, and have the same names in the same order. The reader's version and
options that leave the names alone, such as a split, make no difference. An export has an identity of its own.
"""

import hashlib
from pathlib import Path

from workbench.data.layout import DataFolder
from workbench.store.checksums import CHECKSUMS, checked, stamps_in, was_stored
from workbench.store.files import read_json, read_record

EXPORTED_LABELS = "labels.json"  # in an export's folder of data


def identity_of(data: DataFolder) -> str:
    if was_stored(data.path / EXPORTED_LABELS):
        return read_record(checked(data.path / EXPORTED_LABELS))["identity"]
    if data.manifest["identity"]:
        return data.manifest["identity"]
    # Data from an earlier release is known only by its own files. Imported vectors lie in the folder above.
    folders = [data.path, data.path.parent] if data.path.name == "graph" else [data.path]
    return digest(*map(content_of, folders))


def content_of(folder: Path) -> object:
    """Return the folder's checksums or, if it has none, its path and its files' sizes and times."""
    return read_json(folder / CHECKSUMS) or (folder, stamps_in(folder))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
