"""Find entities by their names or text, and the points of a map that they, or new vectors, lie nearest to."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.calls import PlainName
from workbench.data.layout import ENTITY
from workbench.data.worker.named import NamedData
from workbench.graphs.worker.named import open_data
from workbench.io.column_types import TEXT
from workbench.maps import calls
from workbench.maps.worker.clusters import clusters_on_map
from workbench.maps.worker.landmarks import FOLLOWED, Landmarks
from workbench.maps.worker.layout import nearest
from workbench.models.calls import ModelFiles
from workbench.models.frames.folder import unused_name
from workbench.models.labels import Labels
from workbench.models.metadata import Metadata
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import checked, find_damage

MOST_HITS = 50
NOT_AT_START = 1e6  # a penalty that ranks names that start with the text before all that only contain it
NOT_IN_NAME = 1e7  # and one that ranks hits in other columns last
TEXTS_AT_ONCE = 50_000
# As in the browser's search.js: the accents of Latin, Greek, Cyrillic, Hebrew and Arabic; what Unicode does not split.
ACCENTS = "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]"
PLAIN_LETTERS = {
    "ß": "ss",
    "æ": "ae",
    "œ": "oe",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "\u0131": "i",
    "ς": "\u03c3",
    "\u2019": "'",
}


@calls.find_unmapped.implementation
def find_unmapped(model: ModelFiles, points: Path, text: str, clusters: Path | None, labels: Labels) -> pa.Table:
    """Return the hits as `locate` does, best match first."""
    hits = _best_matches(open_data(model.data), Metadata(labels), text, _entities_in(points))
    return locate(model, points, hits.tolist(), clusters) if len(hits) else pa.table({})


@calls.locate.implementation
def locate(model: ModelFiles, points: Path, entities: list[int], clusters: Path | None) -> pa.Table:
    """Return the entities' names and metadata.

    `__rows` has the rows of each one's nearest points in the file `points`, and `__distances` how far those are.
    """
    graph, stored = open_vectors(model)
    mapped, hits = _entities_in(points), np.array(entities)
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


@calls.describe.implementation
def describe(data: Path, entities: list[int]) -> pa.Table:
    return open_data(data).describe(np.array(entities)).append_column(ENTITY, pa.array(entities))


@calls.find_entities.implementation
def find_entities(data: Path, names: list[PlainName]) -> pa.Table:
    return pa.table({ENTITY: open_data(data).find(names)})


@calls.known_names.implementation
def known_names(data: Path, names: list[str]) -> pa.Table:
    known = open_data(data).names
    return pa.table({"name": known.filter(pc.is_in(known, pa.array(names, known.type)))})


@calls.nearest_mapped.implementation
def nearest_mapped(model: ModelFiles, points: Path, vectors: Path) -> pa.Table:
    """The search is exact, a block of the map's points at a time. On a map of cells, only cells count."""
    _, stored = open_vectors(model)
    mapped = _entities_in(points)
    is_clustered = (mapped >= stored.clustered.start) & (mapped < stored.clustered.stop)
    candidates = np.flatnonzero(is_clustered) if is_clustered.any() else np.arange(len(mapped))
    prepared = Landmarks(stored, np.sort(mapped)).prepared
    queries = prepared(np.load(vectors))
    rows, distances = np.zeros((len(queries), 0), int), np.zeros((len(queries), 0))
    for start, block in stored.blocks(mapped[candidates]):
        indices, block_distances = nearest(queries, prepared(block), min(FOLLOWED, len(block)))
        rows, distances = np.hstack([rows, candidates[start + indices]]), np.hstack([distances, block_distances])
        best = distances.argsort(axis=1, kind="stable")[:, :FOLLOWED]
        rows, distances = np.take_along_axis(rows, best, 1), np.take_along_axis(distances, best, 1)
    return pa.table({"row": rows.ravel(), "distance": distances.ravel()})


def _entities_in(points: Path) -> np.ndarray:
    return pq.read_table(checked(points), columns=[ENTITY])[ENTITY].to_numpy()


def _best_matches(data: NamedData, metadata: Metadata, text: str, excluded: np.ndarray) -> np.ndarray:
    """Return entities with the text in their name, display name or any column of text. A shorter name is better."""
    part = _folded(pa.array([text]))[0].as_py()
    costs = np.full(data.num_entities, np.inf)
    for texts, is_name in _searched(data, metadata):
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            block = _folded(texts.slice(start, TEXTS_AT_ONCE))
            places = pc.find_substring(block, part).fill_null(-1).to_numpy()
            hits = np.flatnonzero(places >= 0)
            found = pc.utf8_length(block.take(hits)).to_numpy() + NOT_AT_START * (places[hits] > 0)
            costs[start + hits] = np.minimum(costs[start + hits], found + (0 if is_name else NOT_IN_NAME))
    costs[excluded] = np.inf
    hits = np.flatnonzero(np.isfinite(costs))
    return hits[np.argsort(costs[hits], kind="stable")[:MOST_HITS]]


def _searched(data: NamedData, metadata: Metadata) -> Iterator[tuple[pa.Array, bool]]:
    """Yield each column that a search looks in, and whether it has names."""
    yield data.names, True
    for column in metadata.columns:
        if column == data.display_name or metadata.type_of(column) == TEXT:
            yield metadata.text(column), column == data.display_name


def _folded(texts: pa.Array) -> pa.Array:
    """Return the texts in lower case, and without accents."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return pc.ascii_lower(texts)
    texts = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(texts, "NFKD")), ACCENTS, "")
    for letter, plain in PLAIN_LETTERS.items():
        texts = pc.replace_substring(texts, letter, plain)
    return texts
