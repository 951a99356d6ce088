"""A matrix of numbers, from NumPy's or Matrix Market's files, or from dense blocks."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.arrays import check_shape, is_sparse, open_npy, open_npz
from workbench.io.worker.decompression import plain_path, reporting_damage
from workbench.io.worker.file_kinds import Kind, kind_of, wrong_kind
from workbench.io.worker.matrix_market import MatrixMarket as MatrixMarket

MATRIX_KINDS = (Kind.NPY, Kind.NPZ, Kind.MATRIX_MARKET)


def sparse_from_blocks(blocks: Iterable[np.ndarray]) -> sparse.csr_array:
    return sparse.vstack([sparse.csr_array(block.astype(np.float32)) for block in blocks], "csr")


def read_matrix(source: Source, scratch: Path) -> np.ndarray | sparse.sparray:
    """Return the numbers in a file of one of the MATRIX_KINDS: a sparse array, or a dense one mapped from the disk."""
    kind = kind_of(source)
    if kind is Kind.MATRIX_MARKET:
        return MatrixMarket(source).read()
    if kind is Kind.NPY:
        matrix = open_npy(source, scratch).mapped()
    elif kind is Kind.NPZ:
        matrix = _matrix_in_npz(source, scratch)
    else:
        raise wrong_kind(source, "a matrix of numbers")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{source['label']} holds values of the type {matrix.dtype}. Give an array of real numbers.")
    return matrix


def _matrix_in_npz(source: Source, scratch: Path) -> np.ndarray | sparse.sparray:
    arrays, label = open_npz(source, scratch), source["label"]
    if is_sparse(arrays):
        with reporting_damage(label):
            check_shape(source, tuple(arrays["shape"][:].tolist()))
            for part in arrays.values():
                part.mapped()  # since scipy would allocate whatever size a part declares
            matrix = sparse.load_npz(plain_path(source, scratch))
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)  # compiled code trusts the indices
            return sparse.csr_array(matrix)
    if len(arrays) > 1:
        raise InputError(
            f"{label} holds the arrays {list(arrays)!r:.200}. "
            f"Give the one that you mean, as in numpy.load(path)[{next(iter(arrays))!r}]."
        )
    return next(iter(arrays.values())).mapped()
