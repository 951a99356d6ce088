"""Read a count matrix from any of its usual files, without ever making it dense."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.readers import features, hdf5
from workbench.families.cells.worker.readers.folders import read_folder
from workbench.families.cells.worker.readers.lists import columns_of
from workbench.families.cells.worker.readers.tables import read_table
from workbench.io.source import Source
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.matrices import read_matrix
from workbench.io.worker.tables import open_table
from workbench.store.files import Json

ADVICE = {
    Kind.R_DATA: 'With its sparse counts as m, run Matrix::writeMM(m, "matrix.mtx"); writeLines(rownames(m), '
    '"genes.tsv"); writeLines(colnames(m), "barcodes.tsv") in R, and give that folder.',
    Kind.MATRIX_MARKET: "Name it matrix.mtx, and put its barcodes.tsv and features.tsv beside it.",
    Kind.ARCHIVE: "Unpack it, and give the folder.",
}


def read_counts(files: dict[str, Source], options: Json, scratch: Path) -> Counts:
    """Return the counts of one source, whose `files` are by role."""
    source = files["matrix"]
    if "obs" in files:
        counts = _read_staged_anndata(files, options, scratch)
    elif "barcodes" in files or "rows" in files:
        counts = read_folder(files, options, scratch)
    elif (kind := kind_of(source)) in ADVICE:
        raise InputError(f"{source['label']} is {kind.value}. {ADVICE[kind]}")
    elif kind == Kind.HDF5:
        counts = hdf5.read_hdf5(source, options["layer"], scratch)
    else:
        counts = read_table(source, options["cells_in"], options["layer"], scratch)
    features.leave_out_unassigned(counts)
    features.mark_other_features(counts)
    return counts


def _read_staged_anndata(files: dict[str, Source], options: Json, scratch: Path) -> Counts:
    """Read the parts of an AnnData object, as `inputs` wrote them."""
    if "form" in files["matrix"]:
        values = read_matrix(files["matrix"], scratch)
        matrix = sparse.csr_array(values, dtype=np.float32) if sparse.issparse(values) else hdf5.from_dense(values)
    else:
        matrix = hdf5.read_hdf5(files["matrix"], options["layer"], scratch).matrix
    tables = (open_table(files[role], scratch) for role in ("obs", "var"))
    obs, var = (
        pd.DataFrame(dict(columns_of(table, table.used_columns)), dtype=object).set_index("") for table in tables
    )
    counts = hdf5.from_anndata(matrix, obs, var, options["layer"], options["elsewhere"])
    counts.column_types = dict(files["obs"]["column_types"])
    return counts
