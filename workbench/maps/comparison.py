"""What moved between two models' vectors, as the kernel asks for it. A worker measures it once, into the cache.

facts.json          k, the overlap by chance, the number of candidates, and how many names only one model has
table.parquet       a row for each name that both have: its overlap, its nearest in each model, and its entity in each
neighbors-0.npy     for each of those rows, the rows of its k nearest in the first model, or -1
neighbors-1.npy     the same in the second

A name's overlap is the share of its k nearest neighbours that are the same in both models. The table is sorted by it,
and of equal overlaps, the name whose neighbours went farthest comes first.
Side 0 is the first model, and side 1 the second.
"""

import os
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from workbench.errors import InputError
from workbench.jobs.tasks import write_in_worker
from workbench.maps import calls
from workbench.models.frames import geometry
from workbench.models.model import Model
from workbench.store import home
from workbench.store.checksums import checked, find_damage
from workbench.store.files import read_json
from workbench.units import whole_number

SUMMARY = "facts.json"
TABLE = "table.parquet"
NEIGHBORS = ("neighbors-0.npy", "neighbors-1.npy")
ENTITIES = ("__first", "__second")  # the table's columns with each side's entity numbers
MOST_NEIGHBORS = 200
VERSION = 2  # part of the key in the cache


@dataclass(frozen=True)
class Changes:
    """How one name's neighbours differ between the models. Each list has rows of the table, nearest first."""

    kept: list[int]
    lost: list[int]
    gained: list[int]


class Differences:
    """The comparison of two models, read from the cache. Making one waits for the worker if it is not there yet."""

    def __init__(self, first: Model, second: Model, k: int) -> None:
        k = whole_number("k", k, 1)
        if k > MOST_NEIGHBORS:
            raise InputError(f"k={k} is more neighbours than are compared. Pass k={MOST_NEIGHBORS} or less.")
        self.models = first, second
        self.names = first._name, second._name
        if first._name == second._name:
            self.names = f"{first._name} (1)", f"{second._name} (2)"
        files = first._vectors, second._vectors
        size = first.data._folder.num_entities * (100 + 8 * k)
        self._folder = home.cached("comparison", files, first._written, second._written, k, VERSION, size=size)
        if find_damage(self._folder, [SUMMARY, TABLE, *NEIGHBORS]):
            write_in_worker("The comparison", self._folder, partial(calls.compare, *files, k), "Nothing was changed.")
        summary = read_json(checked(self._folder / SUMMARY))
        self.k: int = summary["k"]
        self.chance: float = summary["chance"]  # the mean overlap of unrelated vectors
        self.candidates: int = summary["candidates"]  # how many of the shared names may be neighbours
        self.unshared: list[int] = summary["only"]  # for each side, how many names the other lacks
        self.rows = pd.read_parquet(self._folder / TABLE)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = self.rows.drop(columns=list(ENTITIES))
        return rows.set_index("name" if rows["name"].is_unique else ["type", "name"])

    def overlaps(self, side: int) -> pd.DataFrame:
        """Return the overlaps by entity number of one side, to colour that model's map."""
        return self.rows.set_index(ENTITIES[side])[["overlap"]]

    def rows_of(self, side: int, entities: np.ndarray) -> np.ndarray:
        """Return the table's row for each of these entities of one side, or -1 if the other side lacks it."""
        return pd.Index(self.rows[ENTITIES[side]]).get_indexer(entities)

    def changes(self, row: int) -> Changes:
        before, after = (self._neighbors(name, row) for name in NEIGHBORS)
        return Changes(
            kept=[neighbor for neighbor in before if neighbor in after],
            lost=[neighbor for neighbor in before if neighbor not in after],
            gained=[neighbor for neighbor in after if neighbor not in before],
        )

    def rotation(self, entities: tuple[np.ndarray, np.ndarray], places: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Return the 2 × 2 matrix that rotates or mirrors the second model's map to line up with the first.

        For each side, `entities` has the entity numbers of the map's points, and `places` their [points, 2] positions.
        """
        rows = self.rows_of(0, entities[0]), self.rows_of(1, entities[1])
        shared, in_first, in_second = np.intersect1d(*rows, return_indices=True)
        first = places[0][in_first[shared >= 0]]
        second = places[1][in_second[shared >= 0]]
        if len(first) <= 2:
            return np.eye(2, dtype=np.float32)
        return geometry.rotation(second - second.mean(axis=0), first)

    def _neighbors(self, file_name: str, row: int) -> list[int]:
        """Read one row of a neighbours file. It seeks from the file's end, so the .npy header need not be parsed."""
        row_bytes = 4 * self.k
        with checked(self._folder / file_name).open("rb") as file:
            file.seek(row_bytes * (row - len(self.rows)), os.SEEK_END)
            neighbors = np.frombuffer(file.read(row_bytes), np.int32).tolist()
        return [neighbor for neighbor in neighbors if neighbor >= 0]
