"""The standard sets that are made of several published files."""

import gzip
import re
import warnings
import zlib
from pathlib import Path

from workbench.datasets import calls
from workbench.errors import InputError
from workbench.jobs.calls import Output

# The number of peaks taken for each transcription factor, and the overlap at which two windows count as one.
PEAKS, SHARED_BASES = 2000, 50


@calls.join_blood.implementation
def join_blood(counts: Path, reduced: Path, output: Output) -> None:
    """Join the 3k cells, from the 10x folder `counts`, to the labelled 68k sample in the .h5ad file `reduced`.

    The counts are scaled to 10,000 for each cell and logged. Only the genes that both sets have are kept.
    """
    import anndata
    import pandas as pd
    from scipy import io, sparse

    try:
        with warnings.catch_warnings(action="ignore"):  # its layout is an old one
            labelled = anndata.read_h5ad(reduced).raw.to_adata()
        labelled.obs = pd.DataFrame({"cell_type": labelled.obs["bulk_labels"].astype(object)})
    except (OSError, KeyError, AttributeError) as error:
        raise InputError(f"{reduced} is not the published file ({error}). Delete it, and try again.") from None
    cells, genes = (pd.read_table(counts / f"{name}.tsv", header=None) for name in ("barcodes", "genes"))
    values = sparse.csr_matrix(io.mmread(counts / "matrix.mtx").T)
    logged = sparse.csr_matrix(values.multiply(1e4 / values.sum(axis=1))).log1p().astype("float32")
    fresh = anndata.AnnData(logged, pd.DataFrame({"cell_type": "unknown"}, cells[0].rename(None)))
    fresh.var_names = anndata.utils.make_index_unique(pd.Index(genes[1].rename(None)))
    both = anndata.concat({"3k": fresh, "68k": labelled}, label="batch", index_unique="-")
    anndata.AnnData(both.X, both.obs, both.var).write_h5ad(output.staged)
    output.publish()


@calls.join_peaks.implementation
def join_peaks(files: dict[str, Path], output: Output) -> None:
    """Write a table of each factor's strongest peaks.

    Windows that overlap become one, so that no stretch of DNA is both trained and tested on.
    """
    import pandas as pd

    rows: list[dict[str, object]] = []
    row_of_kmer: dict[str, int] = {}
    for factor, path in files.items():
        for rank, window in enumerate(_strongest(path), 1):
            kmers = [window[start : start + SHARED_BASES] for start in range(len(window) - SHARED_BASES + 1)]
            row = next((row_of_kmer[kmer] for kmer in kmers if kmer in row_of_kmer), None)
            if row is None:
                row = len(rows)
                rows.append({"name": f"{factor} peak {rank}", "sequence": window, **dict.fromkeys(files, 0)})
                row_of_kmer.update(dict.fromkeys(kmers, row))
            rows[row][factor] = 1
    pd.DataFrame(rows).to_csv(output.staged, sep="\t", index=False)
    output.publish()


def _strongest(path: Path) -> list[str]:
    """Return the first PEAKS bound sequences of a gzipped peak file: those of 101 bases with the label 1."""
    try:
        windows = re.findall(rb"\b([ACGTN]{101})\t1\b", gzip.decompress(path.read_bytes()))[:PEAKS]
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{path} is truncated or is no archive. Delete it, and try again.") from None
    if len(windows) < PEAKS:
        raise InputError(f"{path} is not the published file: it has {len(windows):,} peaks. Delete it, and try again.")
    return [window.decode() for window in windows]
