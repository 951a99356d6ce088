"""Find the base of the logarithm that was taken of counts: scanpy and Seurat use e, scran 2, and others 10."""

import math

import numpy as np
from scipy import sparse

BASES = (math.e, 2, 10)
MOST_CELLS = 200
LARGEST_MISFIT = 0.05
SPREAD_WEIGHT = 25  # so that totals fit if they differ by up to 0.2%


def base_of(matrix: sparse.csr_array, cells: np.ndarray) -> float | None:
    """The base under which these cells are log(1 + scaled counts), or None if there is none."""
    rows = [matrix.data[matrix.indptr[cell] : matrix.indptr[cell + 1]] for cell in cells[:MOST_CELLS]]
    misfits = [_misfit([np.expm1(row.astype(float) * math.log(base)) for row in rows]) for base in BASES]
    return BASES[int(np.argmin(misfits))] if min(misfits) < LARGEST_MISFIT else None


def _misfit(rows: list[np.ndarray]) -> float:
    """Scaled counts are whole multiples of their cell's smallest, or else sum to the same in each cell."""
    multiples = np.concatenate([row[row > row.min()] / row.min() for row in rows])
    if not len(multiples):  # then every base gives the same once the cells are scaled
        return 0
    from_whole = float(np.median(np.abs(multiples - multiples.round().clip(min=2))))
    totals = np.array([row.sum() for row in rows])
    return min(from_whole, SPREAD_WEIGHT * totals.std() / totals.mean()) if len(rows) > 2 else from_whole
