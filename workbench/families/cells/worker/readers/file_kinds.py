"""Read a count matrix from any of its usual files, without ever making it dense."""

from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.readers.folders import read_folder
from workbench.families.cells.worker.readers.hdf5 import from_anndata, from_dense, read_hdf5
from workbench.families.cells.worker.readers.summary_rows import leave_out_counters
from workbench.families.cells.worker.readers.tables import read_table
from workbench.io.worker.decompression import is_packed, unpacked
from workbench.io.worker.matrices import BANNER
from workbench.io.worker.streams import BLOCK_BYTES
from workbench.store.files import Json

HDF5 = b"\x89HDF"
R_OBJECTS = (b"X\n\0\0\0", b"RDX2\n", b"RDX3\n")


def read_counts(files: Json, options: Json, scratch: Path) -> Counts:
    if "obs" in files:
        counts = _read_object(files, options)
    elif "barcodes" in files or "rows" in files:
        counts = read_folder(files, options)
    else:
        counts = _read_file(files["matrix"], options, scratch)
    leave_out_counters(counts)
    return counts


def _read_file(source: Json, options: Json, scratch: Path) -> Counts:
    path, label, layer = Path(source["path"]), source["label"], options["layer"]
    start = _start_of(path, label)
    if start.startswith(HDF5) and is_packed(path):
        with (plain := scratch / "unpacked.h5").open("wb") as file:
            file.writelines(piece for piece, _ in unpacked(path, label, BLOCK_BYTES))
        path = plain
    if h5py.is_hdf5(path):
        return read_hdf5(path, label, layer)
    if start.startswith(R_OBJECTS):
        raise InputError(
            f'{label} is one of R\'s own files. With its sparse counts as m, run Matrix::writeMM(m, "matrix.mtx"); '
            'writeLines(rownames(m), "genes.tsv"); writeLines(colnames(m), "barcodes.tsv") in R, and give that folder.'
        )
    if start[257:262] == b"ustar":
        raise InputError(f"{label} is a tar archive. Unpack it, and give the folder.")
    if start.startswith(BANNER):
        raise InputError(
            f"{label} is a Matrix Market file. Name it matrix.mtx, and put its barcodes.tsv and features.tsv beside it."
        )
    if layer is not None:
        raise InputError(f"layer={layer!r} does not apply to {label}, which is a table. Leave it out.")
    return read_table(source, options, scratch)


def _start_of(path: Path, label: str) -> bytes:
    """Nothing for a workbook, or for a file whose fault the reader of tables will name."""
    with suppress(InputError):
        return next(unpacked(path, label, 512), (b"", 0))[0]
    return b""


def _read_object(files: Json, options: Json) -> Counts:
    """The parts of an AnnData object, as `gathering` wrote them."""
    path, layer = Path(files["matrix"]["path"]), options["layer"]
    obs, var = (pa.ipc.open_stream(files[role]["path"]).read_pandas().set_index("") for role in ("obs", "var"))
    if "form" not in files["matrix"]:
        matrix = read_hdf5(path, files["matrix"]["label"], layer).matrix
    elif path.suffix == ".npz":
        matrix = sparse.csr_array(sparse.load_npz(path), dtype=np.float32)
    else:
        matrix = from_dense(np.load(path, mmap_mode="r"))
    if matrix.shape != (len(obs), len(var)):
        raise InputError("The AnnData's file no longer has the shape of the object. Read it again.")
    counts = from_anndata(matrix, obs, var, layer, options["elsewhere"])
    counts.column_types = dict(files["obs"]["column_types"])
    return counts
