"""Give each type of node a dense table of bounded width, whose rows have a length of about one.

Wide features are reduced by a truncated SVD. That may come out turned on another machine, so a run stores it.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from workbench.families.gnn.settings import ENCODING
from workbench.families.gnn.worker.features import Rows, to_dense
from workbench.store.checksums import checked, find_damage, seal
from workbench.store.files import replacing

MOST_FITTED_VALUES = 20_000_000  # of dense features, from which a projection is fitted
ROWS_AT_ONCE = 20_000

Encoding = dict[str, np.ndarray]  # under "projection/TYPE" and "offset/TYPE"; or, without features, "vectors/TYPE"


def stored_encoding(run: Path, fit: Callable[[], Encoding], is_resumed: bool = False) -> Encoding:
    """Return the encoding in a run's folder. Until an epoch is saved, it is fitted and stored if need be."""
    path = run / ENCODING
    if not is_resumed and find_damage(path):  # which includes its absence
        with replacing(path, durable=True) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **fit())
        seal(run, [ENCODING])
    return read_encoding(run)


def read_encoding(run: Path) -> Encoding:
    with np.load(checked(run / ENCODING)) as file:
        return dict(file)


def fit_projection(rows: Rows, width: int, type_name: str) -> Encoding:
    """Fit the map from a type's features to at most `width` centred columns.

    Dense columns are standardised. Sparse rows get unit length, and their columns count the more the rarer they are.
    """
    if isinstance(rows, np.ndarray):
        sample = np.array(rows[:: 1 + rows.size // MOST_FITTED_VALUES], np.float32)
        spread = sample.std(axis=0, dtype=np.float64)
        weights = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        weighted = (sample - sample.mean(axis=0)) * weights
    else:
        sample = _unit_rows(rows)
        uses = np.bincount(rows.indices, minlength=rows.shape[1])
        weights = np.log((1 + rows.shape[0]) / (1 + uses)) + 1
        weighted = sample * weights
    if len(weights) <= width:
        basis = np.eye(len(weights))
    else:
        basis = randomized_svd(weighted.astype(np.float32), width, n_iter=3, random_state=0)[2].T
    projection = (weights[:, None] * basis).astype(np.float32)
    projected = sample @ projection
    length = np.sqrt(projected.var(axis=0, dtype=np.float64).sum()) or 1
    offset = projected.mean(axis=0, dtype=np.float64) / length
    return {f"projection/{type_name}": projection / np.float32(length), f"offset/{type_name}": np.float32(offset)}


def encode(encoding: Encoding, rows: Rows, type_name: str) -> np.ndarray:
    projection, offset = encoding[f"projection/{type_name}"], encoding[f"offset/{type_name}"]
    blocks = (rows[start : start + ROWS_AT_ONCE] for start in range(0, rows.shape[0], ROWS_AT_ONCE))
    return np.concatenate([to_dense(_unit_rows(block) @ projection) - offset for block in blocks])


def _unit_rows(rows: Rows) -> Rows:
    """Scale sparse rows to unit length, and leave dense ones as they are."""
    if isinstance(rows, np.ndarray):
        return rows
    lengths = np.sqrt((rows * rows).sum(axis=1)).clip(1e-12)
    return sparse.csr_array(sparse.diags_array(1 / lengths) @ rows)
