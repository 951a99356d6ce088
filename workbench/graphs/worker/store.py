"""Read a stored graph's edges and features. NamedGraph adds the names, with libraries that training need not load."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import h5py
import numpy as np

from workbench.data.worker.store import StoredData
from workbench.errors import InputError
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.edges import EdgeFile, Edges
from workbench.store.checksums import checked


class StoredGraph(StoredData, GraphFolder):
    def edge_file(self, split: str) -> EdgeFile:
        """Open a split's edges, or raise InputError if the graph has no such split."""
        if split not in self.num_edges:
            raise InputError(
                f"This graph has no {split!r} edges, only {' and '.join(map(repr, self.num_edges))}. To have some, "
                "pass a file or a share to wb.read_edges, as in test=0.05."
            )
        return EdgeFile(checked(self.edges_file(split)))

    def all_edges(self) -> Iterator[Edges]:
        """Yield the edges of every split, in blocks."""
        for split in self.num_edges:
            yield from self.edge_file(split).blocks()

    @cached_property
    def relation_types(self) -> dict[str, np.ndarray]:
        """For "head" and "tail", an array of the entity type that each relation has on that side."""
        relations = self.manifest["relations"]
        return {side: np.array([relation[side] for relation in relations], np.int32) for side in ("head", "tail")}

    @cached_property
    def is_mirrored(self) -> np.ndarray:
        """For each relation, whether an edge also stands for its reverse.

        That is so in an undirected graph, except in a bipartite relation: there the reverse would have the wrong types.
        """
        is_within_one_type = self.relation_types["head"] == self.relation_types["tail"]
        return np.zeros_like(is_within_one_type) if self.directed else is_within_one_type

    def both_ways(self, blocks: Iterable[Edges]) -> Iterator[Edges]:
        """Yield each block and then, if the graph is undirected, the reverses that its edges stand for."""
        for edges in blocks:
            yield edges
            if not self.directed:
                has_reverse = self.is_mirrored[edges.relation] & (edges.head != edges.tail)
                yield edges.take(has_reverse).reversed()

    def feature_span(self, type_: int) -> range:
        """Return the rows that a model has for a type's features, which follow the rows of all entities.

        The range is empty unless the type is featurized, which means that its entities are bags of features.
        """
        feature_counts = [entry.get("features", 0) for entry in self.manifest["types"]]
        start = self.num_entities + sum(feature_counts[:type_])
        return range(start, start + feature_counts[type_])

    @cached_property
    def bags(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each featurized type, `offsets` and `members`: entity i has `members[offsets[i] : offsets[i + 1]]`."""
        if not self.num_features:
            return {}
        with h5py.File(checked(self.bags_file), "r", locking=False) as file:
            return {
                int(type_): (group["offsets"][:].astype(int), group["members"][:].astype(int))
                for type_, group in file.items()
            }

    def features(self, type_: int) -> list[str]:
        """Return the names of a type's features, or an empty list if it is not featurized."""
        if not self.feature_span(type_):
            return []
        with h5py.File(checked(self.bags_file), "r", locking=False) as file:
            return list(file[f"{type_}/features"].asstr()[:])
