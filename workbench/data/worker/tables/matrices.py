"""Sparse matrices from files and from dense blocks."""

from collections.abc import Iterable

import numpy as np
from scipy import io, sparse

from workbench.errors import InputError
from workbench.files import Json


def read_matrix_market(source: Json) -> sparse.coo_array:
    try:
        return sparse.coo_array(io.mmread(source["path"]), dtype=np.float32)
    except (ValueError, OSError, EOFError, OverflowError) as error:
        raise InputError(f"{source['label']} is not a whole Matrix Market file ({error}). Copy it again.") from None


def sparse_from_blocks(blocks: Iterable[np.ndarray]) -> sparse.csr_array:
    return sparse.vstack([sparse.csr_array(block.astype(np.float32)) for block in blocks], "csr")
