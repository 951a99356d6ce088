"""A sparse matrix as alevin writes it: each row has a bit for each column, and then a float32 for each set bit."""

from pathlib import Path

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decompression import plain_path


def read_masked_rows(source: Source, shape: tuple[int, int], scratch: Path, remedy: str) -> sparse.csr_array:
    """Return the matrix. The file does not declare its shape, so it is checked against the one given."""
    content = np.fromfile(plain_path(source, scratch), np.uint8)
    indices, values, start, mask_bytes = [], [], 0, -(-shape[1] // 8)
    for _ in range(shape[0]):
        indices.append(np.flatnonzero(np.unpackbits(content[start : start + mask_bytes])).astype(np.int32))
        values.append(content[start + mask_bytes :][: 4 * len(indices[-1])])
        start += mask_bytes + 4 * len(indices[-1])
    columns, row_starts = np.concatenate(indices), np.cumsum([0, *map(len, indices)])
    if start != len(content) or columns.max(initial=0) >= shape[1]:
        raise InputError(f"{source['label']} does not hold a matrix of shape {shape}, as its lists say. {remedy}.")
    return sparse.csr_array((np.concatenate(values).view("<f4"), columns, row_starts), shape)
