"""Read a graph's edges. Names are in `named`, which training does without."""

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
        if split not in self.num_edges:
            raise InputError(
                f"This graph has no {split!r} edges, only {' and '.join(map(repr, self.num_edges))}. To have some, "
                "pass a file or a share to wb.read_edges, as in test=0.05."
            )
        return EdgeFile(checked(self.edges_file(split)))

    def all_edges(self) -> Iterator[Edges]:
        for split in self.num_edges:
            yield from self.edge_file(split).blocks()

    @cached_property
    def relation_types(self) -> dict[str, np.ndarray]:
        """For "head" and "tail", that end's type in each relation."""
        return {end: np.array([r[end] for r in self.manifest["relations"]], np.int32) for end in ("head", "tail")}

    @cached_property
    def is_mirrored(self) -> np.ndarray:
        """For each relation, whether an edge stands for its reverse too. That between two types is no edge of it."""
        return (self.relation_types["head"] == self.relation_types["tail"]) & (not self.directed)

    def both_ways(self, blocks: Iterable[Edges]) -> Iterator[Edges]:
        """Each block and then, if the graph is undirected, the reverses that its edges stand for."""
        for edges in blocks:
            yield edges
            if not self.directed:
                own = edges.take(self.is_mirrored[edges.relation] & (edges.head != edges.tail))
                yield own._replace(head=own.tail, tail=own.head)

    def feature_span(self, type_: int) -> range:
        """A model's rows for the features of a featurized type. They follow those of all entities."""
        features = [facts.get("features", 0) for facts in self.manifest["types"]]
        start = self.num_entities + sum(features[:type_])
        return range(start, start + features[type_])

    @cached_property
    def bags(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each featurized type, `offsets` and `members`: entity i has `members[offsets[i] : offsets[i + 1]]`."""
        if not self.num_features:
            return {}
        with h5py.File(checked(self.bags_file), "r", locking=False) as file:
            return {int(t): (file[t]["offsets"][:].astype(int), file[t]["members"][:].astype(int)) for t in file}

    def features(self, type_: int) -> list[str]:
        if not self.feature_span(type_):
            return []
        with h5py.File(checked(self.bags_file), "r", locking=False) as file:
            return list(file[f"{type_}/features"].asstr()[:])
