"""Join several count matrices into one study, and find each cell's batch."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata.utils import make_index_unique
from scipy import sparse

from workbench.errors import InputError, suggest
from workbench.families.cells.worker.counts import Counts, listing
from workbench.io.column_types import TEXT
from workbench.store.files import Json
from workbench.units import counted

SOURCE_COLUMN, SUFFIX_COLUMN = "batch", "barcode suffix"
MAX_BATCHES, MIN_CELLS = 500, 10
MIN_IN_COMMON, FEW_IN_COMMON = 0.1, 0.5  # as shares of the genes of the narrowest source, and of the widest


def join(sources: dict[str, Counts]) -> Counts:
    """Return the cells of all sources, with the genes that all have, in the first one's order."""
    genes = {key: make_index_unique(pd.Index(counts.genes, dtype=object)) for key, counts in sources.items()}
    common = _common_genes(genes)
    joined = Counts(sparse.csr_array((0, 0)), [], common.tolist(), "")
    for key, counts in sources.items():
        if not genes[key].equals(common):
            counts.keep_genes(genes[key].get_indexer(common))
        joined.cells += counts.cells
        joined.kinds = joined.kinds or counts.kinds
        joined.doubts |= counts.doubts
        joined.warnings += counts.warnings
    joined.matrix = sparse.vstack([counts.matrix for counts in sources.values()], "csr")
    if all(len(counts.cells) == 1 for counts in sources.values()):  # a file for each cell, as STAR and HTSeq write them
        joined.cells = [key if cell == "cell1" else cell for key, cell in zip(sources, joined.cells, strict=True)]
    else:
        joined.obs[SOURCE_COLUMN] = pa.concat_arrays([pa.repeat(key, len(one.cells)) for key, one in sources.items()])
        joined.column_types[SOURCE_COLUMN] = TEXT
    for name in dict.fromkeys(name for counts in sources.values() for name in counts.obs):
        parts = [counts.obs.get(name, pa.nulls(len(counts.cells))).cast(pa.string()) for counts in sources.values()]
        title = f"{name} (own)" if name == SOURCE_COLUMN else name
        joined.obs[title] = pa.concat_arrays(parts)
        types = {counts.column_types.get(name, "") for counts in sources.values() if name in counts.obs}
        if len(types) == 1 and all(types):  # a column keeps its type if all sources that have it agree
            joined.column_types[title] = types.pop()

    widest = max(map(len, genes.values()))
    sizes = ", ".join(f"{key!r} has {len(names):,}" for key, names in list(genes.items())[:8])
    if len(common) < FEW_IN_COMMON * widest:
        joined.warnings.append(
            f"The sources have few genes in common: {len(common):,}, where {sizes}. Only those are used, so some cell "
            "types may not be told apart. If a source was cut down to some genes, give all of its counts."
        )
    elif len(common) < widest:
        joined.notes.append(f"Took the {len(common):,} genes that all sources have: {sizes}.")
    return joined


def _common_genes(genes: dict[str, pd.Index]) -> pd.Index:
    """Return the genes that all sources have. Raise if they are so few that the sources must name genes differently."""
    first_key, first = next(iter(genes.items()))
    common, required = first, max(1, MIN_IN_COMMON * min(map(len, genes.values())))
    for key, names in genes.items():
        before, common = common, common[common.isin(names)]
        if len(common) < required:
            raise InputError(
                f"The sources have only {counted(len(common), 'gene')} in common. {key!r} has {len(names):,}, such as "
                f"{listing(names[~names.isin(before)][:3].tolist())}, and {first_key!r} has {len(first):,}, such as "
                f"{listing(first[~first.isin(names)][:3].tolist())}. Name the genes alike in all sources: "
                "all by symbol or all by id, and in the same case."
            )
    return common


def keep_barcodes_apart(counts: Counts, column: str) -> Json:
    """If batches share a barcode, give each name its batch as a suffix, as anndata does. Return the facts to store."""
    pairs = pd.DataFrame({"cell": counts.cells, "batch": counts.column(column)}).dropna()
    clashes = int(pairs.drop_duplicates()["cell"].duplicated().sum())
    if not clashes:
        return {}
    for index, cell, batch in pairs.itertuples():
        counts.cells[index] = f"{cell}-{batch}"
    counts.notes.append(
        f"{counted(clashes, 'barcode')} recurred in another batch, so each name got its batch as a suffix, as in "
        f"{counts.cells[pairs.index[0]]!r}."
    )
    return {"suffixed_by": column, "suffixes": pairs["batch"].unique().tolist()}


def add_suffix_column(counts: Counts) -> None:
    """Add a column of the numbers after the barcodes, which alone mark the samples that Cell Ranger has joined."""
    suffixes = [cell.rpartition("-")[2] for cell in counts.cells if re.fullmatch(r"[ACGT]{8,}-\d+", cell)]
    if len(suffixes) == len(counts.cells) and 1 < len(set(suffixes)) <= len(suffixes) / MIN_CELLS:
        counts.obs[SUFFIX_COLUMN] = pa.array(suffixes)


def check_column(counts: Counts, column: str) -> None:
    if column not in counts.obs:
        remedy = suggest(column, counts.obs) if counts.obs else "Pass a table that has it as metadata=."
        raise InputError(f"batch={column!r} is not a column of the cells' metadata. {remedy}")


def batches_of(counts: Counts, column: str) -> list[str]:
    """Return the batches' names. Raise unless each cell has a batch, and models can be integrated over them."""
    codes, batches = pd.factorize(counts.column(column))
    lacking = np.flatnonzero(codes < 0)
    if len(lacking):
        raise InputError(
            f"The batch is missing for {counted(len(lacking), 'cell')}, such as {counts.cells[lacking[0]]!r}. Fill in "
            f"the column {column!r}, or leave those cells out."
        )
    small = {batch: size for batch, size in Counter(batches[codes]).items() if size < MIN_CELLS}
    if len(batches) > MAX_BATCHES or (len(small) > 1 and sum(small.values()) > len(codes) / 2):
        raise InputError(
            f"The column {column!r} has {len(batches):,} values among {len(codes):,} cells. Batches may number up to "
            f"{MAX_BATCHES}, and most need {MIN_CELLS} cells or more. Give as batch= a column that says which "
            "sample, donor or run a cell is from."
        )
    alike = batches[pd.Index([batch.strip().lower() for batch in batches]).duplicated(keep=False)]
    if len(alike):
        raise InputError(
            f"The batches {listing(alike.tolist())} differ only in case or blanks. In the column {column!r}, spell "
            "them alike if they are one batch, and otherwise give them different names."
        )
    if small:
        sizes = ", ".join(f"{batch!r} has {counted(size, 'cell')}" for batch, size in list(small.items())[:8])
        counts.warnings.append(
            f"Some batches are too small to measure their effect, and are hardly corrected: {sizes}. Give those cells "
            f"the value of a similar batch in the column {column!r}, or leave them out."
        )
    return list(batches)
