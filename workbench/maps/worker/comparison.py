"""The job that compares two models by the nearest neighbours of each name that both have.

Neighbours are exact, so a turned copy shows no change. They are sought among the shared names, within a type if there
are several, and among a sample of those where all of them would take too long or not fit.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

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
from workbench.maps.worker.landmarks import some_of
from workbench.maps.worker.neighbor_index import exactly_nearest
from workbench.models.calls import ModelFiles
from workbench.models.frames import geometry
from workbench.models.worker.queries import open_vectors
from workbench.models.worker.vectors import squares
from workbench.store.checksums import publish_once
from workbench.store.files import write_json

MOST_PAIRS, FEWEST_CANDIDATES, MOST_FLOATS = 10**10, 10_000, 80_000_000
FLOATS_AT_ONCE = 4_000_000
ROUNDING = 2e-6  # of float32, relative to the squared lengths that a distance is computed from


@calls.compare.implementation
def compare(first: ModelFiles, second: ModelFiles, k: int, output: Output) -> None:
    this_job().phase("comparing")
    datas, stored = zip(open_vectors(first), open_vectors(second), strict=True)
    entities = _matched(*datas)
    count, typed = len(entities[0]), int(not datas[0].is_typed)
    types = datas[typed].types_of(entities[typed])
    overlap, found = np.full(count, np.nan), np.full((2, count, k := min(k, count - 1)), -1, np.int32)
    most = min(max(FEWEST_CANDIDATES, MOST_PAIRS // count), MOST_FLOATS // max(own.dim for own in stored))
    done = candidates = 0
    chances = np.full(count, np.nan)

    def advance(rows: int) -> None:
        nonlocal done
        this_job().advance(done := done + rows, count, "names")

    for rows in (np.flatnonzero(types == type_) for type_ in np.unique(types)):
        among = some_of(np.arange(len(rows)), min(most, len(rows)))
        candidates += len(among)
        if own_k := min(k, len(among) - 1):
            spaces = [_Space(own, numbers[rows], among) for own, numbers in zip(stored, entities, strict=True)]
            overlap[rows], nearest = _overlaps(spaces, among, own_k, advance)
            found[:, rows, :own_k], chances[rows] = rows[among].astype(np.int32)[nearest], own_k / (len(among) - 1)
    if np.isnan(overlap).all():
        raise InputError("The models share no two names of one type, so there are no neighbours to compare.")
    output.staged.mkdir()
    order, names = np.argsort(overlap, kind="stable"), datas[0].names.take(entities[0])
    columns = {"name": names, **datas[1].displayed(entities[1]), **datas[0].displayed(entities[0])}
    columns |= {"type": datas[typed].type_column(entities[typed])} if datas[typed].is_typed else {}
    columns["overlap"] = pa.array(overlap)
    new_rows = np.append(np.argsort(order), -1).astype(np.int32)
    for side, title in enumerate(("nearest", "nearest_in_other")):
        columns[title] = names.take(pa.array(found[side, :, 0], mask=found[side, :, 0] < 0))
        np.save(output.staged / NEIGHBORS[side], new_rows[found[side, order]])
    pq.write_table(pa.table(columns | dict(zip(ENTITIES, entities, strict=True))).take(order), output.staged / TABLE)
    facts = {"k": k, "chance": float(np.nanmean(chances)), "candidates": candidates}
    write_json(output.staged / SUMMARY, {**facts, "only": [data.num_entities - count for data in datas]})
    publish_once(output.staged, output.target)


def _matched(first: NamedData, second: NamedData) -> tuple[np.ndarray, np.ndarray]:
    """The entities of the names that both have, in the first one's order. Types count if both have several."""
    keys = [data.names.cast(pa.string()) for data in (first, second)]
    if first.is_typed and second.is_typed and set(first.type_names) & set(second.type_names):
        types = (data.type_column(np.arange(data.num_entities)) for data in (first, second))
        keys = [pc.binary_join_element_wise(own, names, "\0") for own, names in zip(types, keys, strict=True)]
    ours, theirs = map(_without_repeats, keys)
    partners = pc.index_in(ours, theirs, skip_nulls=True).fill_null(-1).to_numpy()
    order = first.in_own_order(range(first.num_entities))
    if len(shared := order[partners[order] >= 0]) < 2:
        examples = " and ".join(repr(data.names[0].as_py()) for data in (first, second))
        raise InputError(
            f"The models have {'one name' if len(shared) else 'no name'} in common: theirs are such as {examples}. "
            "Spell them alike, as with wb.read_vectors(model.vectors(), names=...)."
        )
    return shared, partners[shared].astype(np.int64)


def _without_repeats(keys: pa.Array) -> pa.Array:
    """A name that stands for entities of two types matches nothing."""
    first = pc.index_in(keys, keys).to_numpy()
    return pc.if_else(np.bincount(first)[first] == 1, keys, None)


class _Space:
    """One model's vectors of some entities, as points whose Euclidean distances follow its metric."""

    def __init__(self, stored: Any, entities: np.ndarray, among: np.ndarray) -> None:
        self._stored, self.entities = stored, entities
        self._scale = max(np.abs(block).max() for _, block in stored.blocks(entities[among])) or 1
        self._centre = np.zeros(stored.dim + 1, np.float32)
        self.candidates = np.empty((len(among), stored.dim + 1), np.float32)
        for start in range(0, len(among), step := max(1, FLOATS_AT_ONCE // stored.dim)):
            self.candidates[start : start + step] = self.points(among[start : start + step])
        # Vectors that all point much the same way would otherwise differ only in their last digits.
        self._centre = self.candidates.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.candidates -= self._centre

    def points(self, rows: np.ndarray) -> np.ndarray:
        """One more axis holds the vectors of zeros, whose cosine with any other is 0."""
        vectors, is_cosine = self._stored.vectors(self.entities[rows]), self._stored.metric == "cosine"
        vectors = geometry.prepare(vectors, "cosine") if is_cosine else np.nan_to_num(vectors / self._scale)
        return np.column_stack([vectors, is_cosine & ~vectors.any(axis=1)]) - self._centre

    def count_as_near(self, points: np.ndarray, own: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How many of `others` are as near as the farthest of `own`. So a tie that falls another way is no change."""
        reach = squares(self.candidates[own[:, -1]] - points)
        reach += ROUNDING * (squares(points) + reach + np.sqrt(reach) / 10) + ROUNDING**2
        return np.sum([squares(self.candidates[column] - points) <= reach for column in others.T], axis=0)


def _overlaps(
    spaces: list[_Space], among: np.ndarray, k: int, advance: Callable[[int], None]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's overlap, and [2, rows, k]: its neighbours' positions among the candidates."""
    count, width = len(spaces[0].entities), max(space.candidates.shape[1] for space in spaces)
    overlap, found = np.empty(count), np.empty((2, count, k), np.int32)
    itself = np.full(count, -1)
    itself[among] = np.arange(len(among))

    def measure(rows: np.ndarray) -> int:
        points = [space.points(rows) for space in spaces]
        for side, space in enumerate(spaces):
            near = exactly_nearest(points[side], space.candidates, k + 1)
            others_first = np.argsort(near == itself[rows, None], axis=1, kind="stable")
            found[side, rows] = np.take_along_axis(near, others_first[:, :k], axis=1)
        near = found[:, rows]
        counts = [space.count_as_near(points[n], near[n], near[1 - n]) for n, space in enumerate(spaces)]
        overlap[rows] = np.minimum(*counts) / k
        return len(rows)

    blocks = np.array_split(np.arange(count), 1 + count // min(4096, max(1, FLOATS_AT_ONCE // width)))
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(this_job().threads) as pool:
        for rows in pool.map(measure, filter(len, blocks)):
            advance(rows)
    return overlap, found
