"""Store the points of `report_vectors`, so that frames share whatever stays the same: names, labels and images."""

import hashlib
import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.models.frames.folder import MapFolder
from workbench.store.checksums import find_damage
from workbench.store.files import Json, replacing


class PointRecorder:
    def __init__(self, folder: MapFolder) -> None:
        self._folder = folder
        self._hashes: dict[str, str] = {}  # of the last frame's columns
        self._changing: set[str] = set()  # the columns that have been seen to change while the names did not

    def add(self, columns: dict[str, list[Any]], single: set[str]) -> tuple[Json, bytes | None]:
        """Store the table of points, if it is new. Return the frame's facts about it, and its own columns as Parquet.

        single: the columns that were float32.
        """
        hashes = {name: _hash(values) for name, values in columns.items()}
        if hashes["name"] == self._hashes.get("name"):
            self._changing |= {name for name in hashes if self._hashes.get(name) != hashes[name]}
        self._hashes = hashes
        table = pa.table(
            {name: pa.array(one, pa.float32() if name in single else None) for name, one in columns.items()}
        )
        shared = [name for name in columns if name not in self._changing]
        key = _hash({name: hashes[name] for name in shared})
        if not self._folder.points_file(key).exists():
            self._folder.path.mkdir(exist_ok=True)
            with replacing(self._folder.points_file(key)) as partial:
                pq.write_table(table.select(shared), partial)
        facts = {"points": key, "names": hashes["name"]}
        if len(shared) == len(columns):
            return facts, None
        pq.write_table(table.drop_columns(shared), own := io.BytesIO())
        return facts, own.getvalue()

    def add_images(self, images: Any, rows: np.ndarray, warn: Callable[[str], None]) -> str:
        """Store the thumbnails of these rows of `GivenImages`, unless they are stored already. Return their key."""
        from workbench.data.images.thumbnails import Thumbnails, write_thumbnails

        key = images.digest(rows)
        if find_damage(self._folder.images_file(key)):
            maker = Thumbnails(len(rows))
            with replacing(self._folder.images_file(key)) as partial:
                write_thumbnails(partial, map(maker.make, images.pictures(rows)))
                if problem := maker.problem():
                    warn(problem)
        return key


def _hash(values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]
