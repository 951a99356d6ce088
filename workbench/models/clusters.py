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

LEVEL = "level "  # the prefix of those columns. Level 0 is the coarsest
MOST_CLUSTERS = 500
NAMES_AT_ONCE = 20_000
TITLES_VERSION = 2  # part of the key in the cache


def clusters_file(model: ModelFiles, written: object, k: int | None = None) -> Path:
    """Return where the clusters are cached. `written` is a stamp that changes when the model is written again."""
    return home.cached("clusters", model, written, k, TITLES_VERSION).with_suffix(".parquet")


def read_levels(file: Path, entities: np.ndarray) -> list[pa.DictionaryArray]:
    """Return these entities' clusters, as one array for each level."""
    with pq.ParquetFile(file) as stored:
        levels = [name for name in stored.schema_arrow.names if name.startswith(LEVEL)]
        table = stored.read([ENTITY, *levels], use_threads=False)
    rows = np.argsort(table[ENTITY].to_numpy())[entities]
    return [table[name].combine_chunks().take(rows) for name in levels]


def clusters_of(model: ModelFiles, written: object, k: int | None) -> pd.Series:
    """Return the title of each entity's cluster, by name. A worker finds the clusters unless they are cached."""
    if k is not None:
        k = whole_number("k", k, 1)
        if k > MOST_CLUSTERS:
            raise InputError(f"k={k} is more clusters than can be given titles. Pass k={MOST_CLUSTERS} or less.")
    file = clusters_file(model, written, k)
    if find_damage(file):  # a missing file counts as damaged
        tasks.run_task("The clustering", calls.find_clusters(model, k, file))
    with pq.ParquetFile(file) as stored:
        names = np.empty(stored.metadata.num_rows, object)  # filled in parts, since a copy of a million is large
        for number, batch in enumerate(stored.iter_batches(NAMES_AT_ONCE, columns=["name"], use_threads=False)):
            start = number * NAMES_AT_ONCE
            names[start : start + len(batch)] = batch["name"].to_numpy(zero_copy_only=False)
        rows = stored.read(["type", f"{LEVEL}0"], use_threads=False).to_pandas(use_threads=False)
    index = pd.Index(names, name="name", copy=False)
    if "type" in rows and not index.is_unique:
        index = pd.MultiIndex.from_arrays([rows["type"], index])
    return pd.Series(rows[f"{LEVEL}0"].array, index, name="cluster")
