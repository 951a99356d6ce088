"""What moved between two models' vectors, as the kernel asks for it. A worker measures it once, into the cache.

facts.json          the counts
table.parquet       a row for each name that both have: its overlap, its nearest in each model, and its entity in each
neighbors-0.npy     for each of those rows, the rows of its k nearest in the first model, or -1
neighbors-1.npy     the same in the second
"""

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

FACTS, TABLE, NEIGHBORS = "facts.json", "table.parquet", ("neighbors-0.npy", "neighbors-1.npy")
ENTITIES = ("__first", "__second")
MOST_NEIGHBORS = 200


@dataclass(frozen=True)
class Changes:
    """Rows of the table, nearest first."""

    kept: list[int]
    lost: list[int]
    gained: list[int]


class Differences:
    def __init__(self, first: Model, second: Model, k: int) -> None:
        if (k := whole_number("k", k, 1)) > MOST_NEIGHBORS:
            raise InputError(f"k={k} is more neighbours than are compared. Pass k={MOST_NEIGHBORS} or less.")
        self.models = first, second
        alike = first._name == second._name
        self.titles = tuple(f"{m._name} ({n})" if alike else m._name for n, m in enumerate(self.models, 1))
        files = first._vectors, second._vectors
        size = first.data._folder.num_entities * (100 + 8 * k)
        self._folder = home.cached("comparison", files, first._written, second._written, k, size=size)
        if find_damage(self._folder, [FACTS, TABLE, *NEIGHBORS]):
            write_in_worker("The comparison", self._folder, partial(calls.compare, *files, k), "Nothing was changed.")
        facts = read_json(checked(self._folder / FACTS))
        self.k: int = facts["k"]
        self.chance: float = facts["chance"]  # the mean overlap of unrelated vectors
        self.candidates: int = facts["candidates"]  # how many of the shared names may be neighbours
        self.only: list[int] = facts["only"]
        self.rows = pd.read_parquet(self._folder / TABLE)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = self.rows.drop(columns=list(ENTITIES))
        return rows.set_index("name" if rows["name"].is_unique else ["type", "name"])

    def overlaps(self, side: int) -> pd.DataFrame:
        """As a column for a map of that model."""
        return self.rows.set_index(ENTITIES[side])[["overlap"]]

    def rows_of(self, side: int, entities: np.ndarray) -> np.ndarray:
        """The row of each of that model's entities, or -1."""
        return pd.Index(self.rows[ENTITIES[side]]).get_indexer(entities)

    def changes(self, row: int) -> Changes:
        before, after = (self._neighbors(name, row) for name in NEIGHBORS)
        gained = [other for other in after if other not in before]
        return Changes([n for n in before if n in after], [n for n in before if n not in after], gained)

    def turned(self, entities: tuple[np.ndarray, np.ndarray], places: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """The 2 × 2 matrix that turns or mirrors the second model's map to lie as the first one does."""
        rows = [self.rows_of(side, own) for side, own in enumerate(entities)]
        shared, *positions = np.intersect1d(rows[0], rows[1], return_indices=True)
        first, second = (own[at[shared >= 0]] for own, at in zip(places, positions, strict=True))
        return geometry.rotation(second - second.mean(axis=0), first) if len(first) > 2 else np.eye(2, dtype=np.float32)

    def _neighbors(self, name: str, row: int) -> list[int]:
        with checked(self._folder / name).open("rb") as file:
            file.seek(4 * self.k * (row - len(self.rows)), 2)
            return [other for other in np.frombuffer(file.read(4 * self.k), np.int32).tolist() if other >= 0]
