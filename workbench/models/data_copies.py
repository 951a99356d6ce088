"""Copy data from another home, or from an export, into this home, so that a run cannot lose it."""

import hashlib
from pathlib import Path
from typing import TypeVar

from workbench.data.dataset import Dataset
from workbench.store import home, leases
from workbench.store.checksums import CHECKSUMS, find_damage, publish_once, stamps_in
from workbench.store.damage import damaged
from workbench.store.files import check_disk, copy_folder, partial_name, read_json, remove, size_of

Data = TypeVar("Data", bound=Dataset)


def in_this_home(data: Data) -> Data:
    """Return the data itself if it is in this home, and else a copy there, which later runs share."""
    source = data.path.resolve()
    if data.path.is_relative_to(home.locate()):
        return data
    if source.is_relative_to(home.locate()):
        return type(data)(source)
    if bad := data._find_damage():
        raise damaged(bad)
    target = home.area(data._area) / _key_of(source)
    leases.hold(target, data)  # keeps `wb.clean` from removing it while it is in use
    if not target.is_dir() or find_damage(target, data._files()):
        remedy = "set WORKBENCH_HOME to a folder on another disk"
        check_disk(target.parent, size_of(source), "The run's copy of its data", remedy)
        staged = partial_name(target)
        try:
            copy_folder(source, staged)
            publish_once(staged, target)
        finally:
            remove(staged)
    return type(data)(target)


def _key_of(folder: Path) -> str:
    """Name the copy by the folder's checksums or, if it has none, by its path and its files' sizes and times."""
    identity = read_json(folder / CHECKSUMS) or (folder, stamps_in(folder))
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:20]
