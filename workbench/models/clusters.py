"""A model's clusters, as the kernel asks for them. A worker finds them once, and they are kept in the cache.

The file has a row for each entity, in the user's order: its number, name, any type, and its title at each level.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.layout import ENTITY
from workbench.errors import InputError
from workbench.jobs import tasks
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.store import home
from workbench.store.checksums import find_damage
from workbench.units import whole_number

LEVEL = "level "
MOST_CLUSTERS = 500
NAMES_AT_ONCE = 20_000


def clusters_file(model: ModelFiles, written: object, k: int | None = None) -> Path:
    return home.cached("clusters", model, written, k).with_suffix(".parquet")


def read_levels(file: Path, entities: np.ndarray) -> list[pa.DictionaryArray]:
    """These entities' clusters, at each level."""
    with pq.ParquetFile(file) as stored:
        levels = [title for title in stored.schema_arrow.names if title.startswith(LEVEL)]
        table = stored.read([ENTITY, *levels], use_threads=False)
    rows = np.argsort(table[ENTITY].to_numpy())[entities]
    return [table[title].combine_chunks().take(rows) for title in levels]


def clusters_of(model: ModelFiles, written: object, k: int | None) -> pd.Series:
    if k is not None and (k := whole_number("k", k, 1)) > MOST_CLUSTERS:
        raise InputError(f"k={k} is more clusters than can be given titles. Pass k={MOST_CLUSTERS} or less.")
    if find_damage(file := clusters_file(model, written, k)):
        tasks.run_task("The clustering", calls.find_clusters(model, k, file))
    with pq.ParquetFile(file) as stored:
        names = np.empty(stored.metadata.num_rows, object)  # filled in parts, since a copy of a million is large
        for number, batch in enumerate(stored.iter_batches(NAMES_AT_ONCE, columns=["name"], use_threads=False)):
            names[number * NAMES_AT_ONCE :][: len(batch)] = batch["name"].to_numpy(zero_copy_only=False)
        rows = stored.read(["type", f"{LEVEL}0"], use_threads=False).to_pandas(use_threads=False)
    index = pd.Index(names, name="name", copy=False)
    if "type" in rows and not index.is_unique:
        index = pd.MultiIndex.from_arrays([rows["type"], index])
    return pd.Series(rows[f"{LEVEL}0"].array, index, name="cluster")
