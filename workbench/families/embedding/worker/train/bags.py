"""Featurized entities. Training moves their features; a checkpoint also holds each entity's mean of them."""

from pathlib import Path

import numpy as np

from workbench.arrays.worker.rows import RowFile
from workbench.families.embedding.settings import Settings
from workbench.graphs.worker.store import StoredGraph

BAGS_AT_ONCE = 5000


def write_bag_vectors(graph: StoredGraph, settings: Settings, folder: Path) -> None:
    for type_, (offsets, members) in graph.bags.items():
        with RowFile(folder, "vectors", "r+b") as file:
            span = graph.feature_span(type_)
            features = file.read_into(span.start, np.empty((len(span), settings.dim), np.float32))
            if settings.max_norm:
                features /= np.maximum(1, np.linalg.norm(features, axis=1, keepdims=True) / settings.max_norm)
            for start in range(0, len(offsets) - 1, BAGS_AT_ONCE):
                bounds = offsets[start : start + BAGS_AT_ONCE + 1]
                lengths = np.diff(bounds)
                sums = np.zeros((len(lengths), settings.dim), np.float32)
                np.add.at(sums, np.repeat(np.arange(len(lengths)), lengths), features[members[bounds[0] : bounds[-1]]])
                file.write(graph.starts[type_] + start, sums / np.maximum(lengths, 1)[:, None])
