"""Find entities that a sampled map lacks, and the points on it that they lie nearest to."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.layout import ENTITY
from workbench.maps import calls
from workbench.maps.worker.clusters import clusters_on_map
from workbench.maps.worker.landmarks import FOLLOWED, Landmarks
from workbench.maps.worker.layout import nearest
from workbench.models.calls import ModelFiles
from workbench.models.frames.folder import unused_name
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import checked, find_damage

MOST_FOUND = 50


@calls.find_unmapped.implementation
def find_unmapped(model: ModelFiles, points: Path, text: str, clusters: Path | None) -> pa.Table:
    """Their description, with `__rows` and `__distances` of their nearest points. The closest match is first."""
    graph, stored = open_vectors(model)
    mapped = pq.read_table(checked(points), columns=[ENTITY])[ENTITY].to_numpy()
    lengths = np.full(graph.num_entities, np.inf)
    for names in (names for names in (graph.names, graph.display_names) if names is not None):
        matches = pc.indices_nonzero(pc.match_substring(names, text, ignore_case=True)).to_numpy()
        own = names.take(matches)
        is_inner = ~pc.starts_with(own, text, ignore_case=True).to_numpy(zero_copy_only=False)
        lengths[matches] = np.minimum(lengths[matches], pc.utf8_length(own).to_numpy() + 1e6 * is_inner)
    lengths[mapped] = np.inf
    found = np.flatnonzero(np.isfinite(lengths))
    if not len(found := found[np.argsort(lengths[found], kind="stable")[:MOST_FOUND]]):
        return pa.table({})
    landmarks = Landmarks(stored, mapped)
    queries = landmarks.prepared(stored.for_map(found))
    indices, distances = nearest(queries, landmarks.vectors, min(FOLLOWED, len(landmarks.entities)))
    rows = np.argsort(mapped)[np.searchsorted(np.sort(mapped), landmarks.entities[indices])]
    table = graph.describe(found)
    if clusters and not find_damage(clusters):
        table = table.append_column(
            unused_name("cluster", table.column_names), clusters_on_map(clusters, stored, found)[0]
        )
    table = table.append_column(ENTITY, pa.array(found)).append_column("__rows", pa.array(rows.tolist()))
    return table.append_column("__distances", pa.array(distances.tolist()))
