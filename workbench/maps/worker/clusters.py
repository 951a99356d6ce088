"""Cluster a model's entities by their full vectors, and keep the result, so that maps and `model.clusters()` agree.

Only the landmarks are clustered, which are as many entities as fit in memory. Each other joins its nearest landmark.
"""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.layout import ENTITY
from workbench.errors import InputError
from workbench.jobs.context import this_job
from workbench.maps.worker.communities import find_levels
from workbench.maps.worker.landmarks import Landmarks, fixed_sample
from workbench.maps.worker.lifetime import end_with_kernel
from workbench.maps.worker.titles import Title, Titler
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.clusters import LEVEL, read_levels
from workbench.models.worker.queries import open_vectors
from workbench.models.worker.vectors import StoredVectors
from workbench.store.files import replacing

MOST_READ = 40_000  # entities whose names and labels are read for the titles
MOST_HUBS = 2000  # and of a graph, also so many with the most edges
TITLES = b"titles"  # the key in the file's metadata of the titles by the clusters' names


@calls.find_clusters.implementation
def find_clusters(model: ModelFiles, k: int | None, file: Path) -> None:
    end_with_kernel()
    write_clusters(landmarks_of(open_vectors(model)[1]), k, file)


def landmarks_of(stored: StoredVectors) -> Landmarks:
    """Choose landmarks among the entities that form clusters. Others, such as genes beside cells, only join them."""
    landmarks = Landmarks(stored, np.arange(stored.clustered.start, stored.clustered.stop))
    landmarks.served = np.arange(stored.graph.num_entities)
    return landmarks


def clusters_on_map(file: Path, stored: StoredVectors, entities: np.ndarray) -> list[pa.DictionaryArray]:
    """Return these entities' clusters at each level of detail, the coarsest first.

    Entities that only join clusters, such as genes, get null, so that a cluster's size on a map counts only its cells.
    """
    is_outside = (entities < stored.clustered.start) | (entities >= stored.clustered.stop)
    members = pa.array(np.arange(len(entities)), mask=is_outside)
    return [level.take(members) for level in read_levels(file, entities)]


def read_titles(file: Path) -> dict[str, Title]:
    """Return the titles of all levels, by the names of their clusters."""
    return {fields[0]: Title(*fields) for fields in json.loads(pq.read_schema(file).metadata[TITLES])}


def write_clusters(landmarks: Landmarks, k: int | None, file: Path) -> None:
    """Write a row for each entity, in the user's order, with the name of its cluster at each level."""
    graph = landmarks.stored.graph
    count = len(landmarks.entities)
    if k and k > count:
        raise InputError(f"k={k} is more clusters than there are points to form them. Pass k={count} or less.")
    neighbors = landmarks.neighbors[0]
    this_job().phase("clustering")
    levels = find_levels(landmarks.vectors, neighbors, k)

    # Titles are made from a sample, in which each cluster has a member, however small it is.
    first_members = [np.unique(level, return_index=True)[1] for level in levels]
    sample = np.unique(np.concatenate([fixed_sample(np.arange(count), MOST_READ), *first_members, _hubs(landmarks)]))
    titler = Titler(landmarks.stored, landmarks.entities[sample], landmarks.vectors[sample])

    landmark_of = np.empty(graph.num_entities, int)
    others, nearest_landmarks, _ = landmarks.followers
    landmark_of[landmarks.entities] = np.arange(count)
    landmark_of[others] = nearest_landmarks[:, 0]

    order = np.concatenate([graph.in_source_order(graph.span(type_)) for type_ in range(len(graph.type_names))])
    columns = {ENTITY: order, "name": graph.names.take(order)}
    if graph.is_typed:
        columns["type"] = graph.type_column(order).dictionary_encode()
    titles: list[Title] = []
    for depth, level in enumerate(levels):
        found = titler.titles(level[sample], {title.name for title in titles})
        titles += found
        names = [title.name for title in found]
        columns[f"{LEVEL}{depth}"] = pa.DictionaryArray.from_arrays(level[landmark_of[order]].astype(np.int16), names)
    with replacing(file) as partial:
        pq.write_table(pa.table(columns, metadata={TITLES: json.dumps(titles)}), partial, row_group_size=len(order))


def _hubs(landmarks: Landmarks) -> np.ndarray:
    """Return the rows of the landmarks with the most edges, or none if the data is no graph."""
    graph = landmarks.stored.graph
    if "degree" not in pq.read_schema(graph.entities_file).names:
        return np.zeros(0, int)
    return np.argsort(graph.column("degree").to_numpy()[landmarks.entities])[-MOST_HUBS:]
