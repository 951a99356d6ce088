"""The words that people use for the three splits."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

WORDS = {"train": 0, "training": 0, "valid": 1, "val": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}


def split_numbers(column: pa.Array) -> np.ndarray:
    """Return 0, 1 and 2 for train, valid and test, and -1 for anything else."""
    places = pc.index_in(pc.utf8_lower(column.cast(pa.string())), pa.array(WORDS.keys()))
    return pa.array(WORDS.values()).take(places).fill_null(-1).to_numpy()
