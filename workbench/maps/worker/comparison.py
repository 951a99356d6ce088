"""The job that compares two models by the nearest neighbours of each name that both have.

A name's overlap is the share of its k neighbours that are the same in both. Neighbours are exact, so a rotated copy
shows no change. They are sought among the shared names, within a type if there are several, and among a sample of
those (the candidates) where all of them would take too long or not fit.

A row is one shared name. Side 0 is the first model, and side 1 the second.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from workbench.data.worker.named import NamedData
from workbench.errors import InputError
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.maps import calls
from workbench.maps.comparison import ENTITIES, NEIGHBORS, SUMMARY, TABLE
from workbench.maps.worker.landmarks import fixed_sample
from workbench.maps.worker.neighbor_index import exactly_nearest
from workbench.models.calls import ModelFiles
from workbench.models.frames import geometry
from workbench.models.worker.queries import open_vectors
from workbench.models.worker.vectors import StoredVectors, squares
from workbench.store.checksums import publish_once
from workbench.store.files import write_json

# The number of candidates is limited by time, though never below a minimum, and by memory.
MOST_PAIRS = 10**10  # rows × candidates
FEWEST_CANDIDATES = 10_000
MOST_FLOATS = 80_000_000  # candidates × dimensions, for one model

FLOATS_AT_ONCE = 4_000_000
ROUNDING = 2e-6  # of float32, relative to the squared lengths that a distance is computed from


class _Measured(NamedTuple):
    overlap: np.ndarray  # of each row; NaN for a name that is alone in its type
    drift: np.ndarray  # how much farther off its neighbours of one model lie in the other, which orders equal overlaps
    neighbors: np.ndarray  # [2, rows, k]: the rows of each one's nearest on each side, or -1
    chance: np.ndarray  # the overlap that each row would have if the vectors were unrelated
    num_candidates: int


@calls.compare.implementation
def compare(first: ModelFiles, second: ModelFiles, k: int, output: Output) -> None:
    this_job().phase("comparing")
    datasets, vectors = zip(open_vectors(first), open_vectors(second), strict=True)
    entities = _match_names(*datasets)
    count = len(entities[0])
    k = min(k, count - 1)
    typed_side = _typed_side(datasets)
    measured = _measure(vectors, entities, datasets[typed_side].types_of(entities[typed_side]), k)
    if np.isnan(measured.overlap).all():
        raise InputError("The models share no two names of one type, so there are no neighbours to compare.")
    output.staged.mkdir()
    _write_rows(output.staged, datasets, entities, measured)
    summary = {
        "k": k,
        "chance": float(np.nanmean(measured.chance)),
        "candidates": measured.num_candidates,
        "only": [data.num_entities - count for data in datasets],
    }
    write_json(output.staged / SUMMARY, summary)
    publish_once(output.staged, output.target)


def _typed_side(datasets: Sequence[NamedData]) -> int:
    """Return the side whose entity types are used: the first, unless it has only one type."""
    return 0 if datasets[0].is_typed else 1


def _match_names(first: NamedData, second: NamedData) -> tuple[np.ndarray, np.ndarray]:
    """Return each side's entities of the shared names, in the first one's order. Types count if both have several."""
    keys = [data.names.cast(pa.string()) for data in (first, second)]
    if first.is_typed and second.is_typed and set(first.type_names) & set(second.type_names):
        for side, data in enumerate((first, second)):
            keys[side] = pc.binary_join_element_wise(data.type_column(np.arange(data.num_entities)), keys[side], "\0")
    first_keys, second_keys = map(_without_repeats, keys)
    partners = pc.index_in(first_keys, second_keys, skip_nulls=True).fill_null(-1).to_numpy()
    order = first.in_source_order(range(first.num_entities))
    shared = order[partners[order] >= 0]
    if len(shared) < 2:
        examples = " and ".join(repr(data.names[0].as_py()) for data in (first, second))
        raise InputError(
            f"The models have {'one name' if len(shared) else 'no name'} in common: theirs are such as {examples}. "
            "Spell them alike, as with wb.read_vectors(model.vectors(), names=...)."
        )
    return shared, partners[shared].astype(np.int64)


def _without_repeats(keys: pa.Array) -> pa.Array:
    """Replace repeated keys by nulls, so that a name that stands for entities of two types matches nothing."""
    first = pc.index_in(keys, keys).to_numpy()
    return pc.if_else(np.bincount(first)[first] == 1, keys, None)


def _measure(vectors: Sequence[StoredVectors], entities: Sequence[np.ndarray], types: np.ndarray, k: int) -> _Measured:
    """Find each row's neighbours on both sides, among the rows of its type."""
    count = len(types)
    overlap = np.full(count, np.nan)
    drift = np.zeros(count)
    chance = np.full(count, np.nan)
    neighbors = np.full((2, count, k), -1, np.int32)
    most_in_time = max(FEWEST_CANDIDATES, MOST_PAIRS // count)
    most_in_memory = MOST_FLOATS // max(stored.dim for stored in vectors)
    num_candidates = 0
    done = 0

    def advance(num_rows: int) -> None:
        nonlocal done
        done += num_rows
        this_job().advance(done, count, "names")

    for type_ in np.unique(types):
        rows = np.flatnonzero(types == type_)
        candidates = fixed_sample(np.arange(len(rows)), min(most_in_time, most_in_memory, len(rows)))
        num_candidates += len(candidates)
        k_in_type = min(k, len(candidates) - 1)
        if not k_in_type:
            continue
        spaces = [_Space(vectors[side], entities[side][rows], candidates) for side in (0, 1)]
        overlap[rows], drift[rows], nearest = _overlaps(spaces, candidates, k_in_type, advance)
        neighbors[:, rows, :k_in_type] = rows[candidates].astype(np.int32)[nearest]
        chance[rows] = k_in_type / (len(candidates) - 1)
    return _Measured(overlap, drift, neighbors, chance, num_candidates)


def _write_rows(
    folder: Path, datasets: Sequence[NamedData], entities: Sequence[np.ndarray], measured: _Measured
) -> None:
    """Write the table and the two files of neighbours, with the rows that moved most first."""
    order = np.lexsort((np.where(measured.overlap < 1, -measured.drift, 0), measured.overlap))
    sorted_row = np.append(np.argsort(order), -1).astype(np.int32)  # its last item keeps -1 as -1
    names = datasets[0].names.take(entities[0])
    columns = {"name": names, **datasets[1].displayed(entities[1]), **datasets[0].displayed(entities[0])}
    typed_side = _typed_side(datasets)
    if datasets[typed_side].is_typed:
        columns["type"] = datasets[typed_side].type_column(entities[typed_side])
    columns["overlap"] = pa.array(measured.overlap)
    for side, column in enumerate(("nearest", "nearest_in_other")):
        nearest = measured.neighbors[side, :, 0]
        columns[column] = names.take(pa.array(nearest, mask=nearest < 0))
        np.save(folder / NEIGHBORS[side], sorted_row[measured.neighbors[side, order]])
    columns |= dict(zip(ENTITIES, entities, strict=True))
    pq.write_table(pa.table(columns).take(order), folder / TABLE)


class _Space:
    """One model's vectors of some entities, as points whose Euclidean distances follow its metric."""

    def __init__(self, stored: StoredVectors, entities: np.ndarray, candidates: np.ndarray) -> None:
        """`candidates` are positions among `entities`. Their points are kept in memory."""
        self._stored = stored
        self.entities = entities
        self._scale = max(np.abs(block).max() for _, block in stored.blocks(entities[candidates])) or 1
        self._centre = np.zeros(stored.dim + 1, np.float32)
        self.candidates = np.empty((len(candidates), stored.dim + 1), np.float32)
        step = max(1, FLOATS_AT_ONCE // stored.dim)
        for start in range(0, len(candidates), step):
            self.candidates[start : start + step] = self.points(candidates[start : start + step])
        # Vectors that all point much the same way would otherwise differ only in their last digits.
        self._centre = self.candidates.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.candidates -= self._centre
        self._spread = float(squares(self.candidates).mean()) or 1.0

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Return these rows' points. An extra dimension holds the zero vectors, whose cosine with any other is 0."""
        vectors = self._stored.vectors(self.entities[rows])
        is_cosine = self._stored.metric == "cosine"
        vectors = geometry.prepare(vectors, "cosine") if is_cosine else np.nan_to_num(vectors / self._scale)
        return np.column_stack([vectors, is_cosine & ~vectors.any(axis=1)]) - self._centre

    def count_as_near(
        self, points: np.ndarray, neighbors: np.ndarray, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Count, for each point, the other model's neighbours that are as near here as its own farthest neighbour.

        Distances are compared, and not identities, so that a tie that is broken another way is no change.
        Also return how far beyond that neighbour they lie on average, relative to the spread of all points.
        """
        radius = squares(self.candidates[neighbors[:, -1]] - points)  # squared
        radius += ROUNDING * (squares(points) + radius + np.sqrt(radius) / 10) + ROUNDING**2
        beyond = np.array([squares(self.candidates[column] - points) - radius for column in others.T])
        return (beyond <= 0).sum(axis=0), beyond.clip(0).mean(axis=0) / self._spread


def _overlaps(
    spaces: list[_Space], candidates: np.ndarray, k: int, advance: Callable[[int], None]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's overlap, its drift, and [2, rows, k]: its neighbours' positions among the candidates."""
    count = len(spaces[0].entities)
    overlap, drift = np.empty((2, count))
    neighbors = np.empty((2, count, k), np.int32)
    as_candidate = np.full(count, -1)  # each row's own position among the candidates
    as_candidate[candidates] = np.arange(len(candidates))

    def measure(rows: np.ndarray) -> int:
        points = [space.points(rows) for space in spaces]
        for side, space in enumerate(spaces):
            nearest = exactly_nearest(points[side], space.candidates, k + 1)  # one more, since it may find itself
            others_first = np.argsort(nearest == as_candidate[rows, None], axis=1, kind="stable")
            neighbors[side, rows] = np.take_along_axis(nearest, others_first[:, :k], axis=1)
        first, second = neighbors[:, rows]
        kept_in_first, drift_in_first = spaces[0].count_as_near(points[0], first, second)
        kept_in_second, drift_in_second = spaces[1].count_as_near(points[1], second, first)
        overlap[rows] = np.minimum(kept_in_first, kept_in_second) / k
        drift[rows] = drift_in_first + drift_in_second
        return len(rows)

    width = max(space.candidates.shape[1] for space in spaces)
    block_rows = min(4096, max(1, FLOATS_AT_ONCE // width))
    blocks = np.array_split(np.arange(count), 1 + count // block_rows)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(this_job().threads) as pool:
        for num_rows in pool.map(measure, filter(len, blocks)):
            advance(num_rows)
    return overlap, drift, neighbors
