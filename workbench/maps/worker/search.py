"""Find entities that a sampled map lacks, and the points on it that they lie nearest to."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.layout import ENTITY
from workbench.data.worker.named import NamedData
from workbench.maps import calls
from workbench.maps.worker.clusters import clusters_on_map
from workbench.maps.worker.landmarks import FOLLOWED, Landmarks
from workbench.maps.worker.layout import nearest
from workbench.models.calls import ModelFiles
from workbench.models.frames.folder import unused_name
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import checked, find_damage

MOST_HITS = 50
NOT_AT_START = 1e6  # a penalty that ranks names that start with the text before all that only contain it


@calls.find_unmapped.implementation
def find_unmapped(model: ModelFiles, points: Path, text: str, clusters: Path | None) -> pa.Table:
    """Return the names and metadata of the hits, best match first.

    `__rows` has the rows of each one's nearest points in the file `points`, and `__distances` how far those are.
    """
    graph, stored = open_vectors(model)
    mapped = pq.read_table(checked(points), columns=[ENTITY])[ENTITY].to_numpy()
    hits = _best_matches(graph, text, mapped)
    if not len(hits):
        return pa.table({})
    landmarks = Landmarks(stored, mapped)
    queries = landmarks.prepared(stored.for_map(hits))
    indices, distances = nearest(queries, landmarks.vectors, min(FOLLOWED, len(landmarks.entities)))
    rows = np.argsort(mapped)[np.searchsorted(np.sort(mapped), landmarks.entities[indices])]
    table = graph.describe(hits)
    if clusters and not find_damage(clusters):
        top_level = clusters_on_map(clusters, stored, hits)[0]
        table = table.append_column(unused_name("cluster", table.column_names), top_level)
    table = table.append_column(ENTITY, pa.array(hits)).append_column("__rows", pa.array(rows.tolist()))
    return table.append_column("__distances", pa.array(distances.tolist()))


def _best_matches(data: NamedData, text: str, excluded: np.ndarray) -> np.ndarray:
    """Return entities with the text in their name or display name. A shorter name is a better match."""
    costs = np.full(data.num_entities, np.inf)
    for names in (data.names, data.display_names):
        if names is None:
            continue
        matches = pc.indices_nonzero(pc.match_substring(names, text, ignore_case=True)).to_numpy()
        matched_names = names.take(matches)
        is_inner = ~pc.starts_with(matched_names, text, ignore_case=True).to_numpy(zero_copy_only=False)
        costs[matches] = np.minimum(costs[matches], pc.utf8_length(matched_names).to_numpy() + NOT_AT_START * is_inner)
    costs[excluded] = np.inf
    hits = np.flatnonzero(np.isfinite(costs))
    return hits[np.argsort(costs[hits], kind="stable")[:MOST_HITS]]
