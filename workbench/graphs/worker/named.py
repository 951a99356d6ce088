"""Find a graph's relations by name, and keep the data that was last opened."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import cast

from workbench.data.layout import DataFolder
from workbench.data.worker.named import NamedData
from workbench.errors import InputError, suggest
from workbench.graphs.worker.store import StoredGraph
from workbench.store.checksums import checked


class NamedGraph(NamedData, StoredGraph):
    def relation_number(self, name: str | None) -> int:
        if name is None and len(self.relation_names) == 1:
            return 0
        if name is None:
            raise InputError(f"Name the relation: this graph has several. {suggest('', self.relation_names)}")
        if name not in self._relation_numbers:
            raise InputError(f"There is no relation {name!r}. {suggest(name, self.relation_names)}")
        return self._relation_numbers[name]

    @cached_property
    def _relation_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.relation_names)}


def open_data(path: Path) -> NamedData:
    """A NamedGraph if it has edges. The time of writing is part of the key, since an export may be written again."""
    return _open(path, checked(DataFolder(path).manifest_file).stat().st_mtime_ns)


def open_graph(path: Path) -> NamedGraph:
    return cast(NamedGraph, open_data(path))


@lru_cache(2)
def _open(path: Path, _written: int) -> NamedData:
    return NamedGraph(path) if DataFolder(path).manifest["splits"] else NamedData(path)
