"""Open a stored graph together with the names of its entities and relations, and cache those last opened."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import cast

from workbench.data.layout import DataFolder
from workbench.data.worker.named import NamedData
from workbench.errors import InputError, suggest
from workbench.graphs.worker.store import StoredGraph
from workbench.store.checksums import checked


class NamedGraph(NamedData, StoredGraph):
    """A stored graph whose entities and relations can be looked up by name."""

    def relation_number(self, name: str | None) -> int:
        """Return the number of a relation. The name may be None if the graph has only one."""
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
    """Open imported data, as a NamedGraph if it has edges.

    The manifest's modification time is part of the cache's key, since an export may be written again.
    """
    return _open_cached(path, checked(DataFolder(path).manifest_file).stat().st_mtime_ns)


def open_graph(path: Path) -> NamedGraph:
    return cast(NamedGraph, open_data(path))


@lru_cache(2)
def _open_cached(path: Path, _modified_ns: int) -> NamedData:
    return NamedGraph(path) if DataFolder(path).manifest["splits"] else NamedData(path)
