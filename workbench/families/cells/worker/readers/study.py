"""Join several count matrices into one study, and find each cell's batch."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata.utils import make_index_unique
from scipy import sparse

from workbench.errors import InputError, suggest
from workbench.families.cells.modalities import FEATURE_TYPES, GENE, PEAK, PROTEIN
from workbench.families.cells.worker.counts import Counts, listing
from workbench.io.column_types import TEXT
from workbench.io.questions import literal
from workbench.store.files import Json
from workbench.units import counted

SOURCE_COLUMN, SUFFIX_COLUMN = "batch", "barcode suffix"
MAX_BATCHES, MIN_CELLS = 500, 10
MIN_IN_COMMON, FEW_IN_COMMON = 0.1, 0.5  # as shares of the genes of the narrowest source, and of the widest
AS_MODALITIES = (
    'If they are modalities of the same cells, say which, as in wb.read_cells({"rna": ..., "atac": ..., "protein": '
    '...}, modalities="all").'
)
NAME_ALIKE = {
    GENE: f"Name the genes alike in all sources: all by symbol or all by id, and in the same case. {AS_MODALITIES}",
    PEAK: "Peaks that were called in each sample apart never match. Count all samples on one set of peaks, as "
    "cellranger-arc aggr and Signac's FeatureMatrix do, or leave the peaks out of modalities=.",
    PROTEIN: "Name the proteins alike in all sources, or leave them out of modalities=.",
}


def join(sources: dict[str, Counts]) -> Counts:
    """Return the cells of all sources, with the features that all have, in the first one's order."""
    joined = Counts(sparse.csr_array((0, 0)), [], [], "")
    columns = [_common_columns(sources, modality, joined) for modality in _common_modalities(sources)]
    for key, counts in sources.items():
        kept = np.concatenate([of_modality[key] for of_modality in columns])
        if not np.array_equal(kept, np.arange(len(counts.genes))):
            counts.keep_genes(kept)
        joined.cells += counts.cells
        joined.kinds = joined.kinds or counts.kinds
        joined.notes += [note for note in counts.notes if note not in joined.notes]
        joined.doubts |= counts.doubts
        joined.warnings += counts.warnings
    first = next(iter(sources.values()))
    joined.unread = [modality for modality in first.unread if all(modality in one.unread for one in sources.values())]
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
    return joined


def _common_modalities(sources: dict[str, Counts]) -> list[str]:
    """Return the modalities that were chosen, which must be the same in all sources."""
    held = {key: list(dict.fromkeys(counts.kinds or [GENE])) for key, counts in sources.items()}
    first_key, first = next(iter(held.items()))
    for key, own in held.items():
        if own != first:
            common = [FEATURE_TYPES[one] for one in first if all(one in other for other in held.values())]
            remedy = "Make one MuData of each batch's modalities, with its cells named alike in all, and give those"
            raise InputError(
                f"Batches need the same modalities, but {first_key!r} has {'s and '.join(first)}s, and {key!r} has "
                f"{'s and '.join(own)}s. {f'Pass modalities={literal(common)}' if common else remedy}."
            )
    return first


def _common_columns(sources: dict[str, Counts], modality: str, joined: Counts) -> dict[str, np.ndarray]:
    """Add to `joined` the features of this modality that all sources have, and return their columns in each source."""
    columns, features = {}, {}
    for key, counts in sources.items():
        columns[key] = np.flatnonzero(np.array(counts.kinds or []) == modality)
        features[key] = make_index_unique(pd.Index(counts.genes, dtype=object)[columns[key]])
    common = _common_features(features, modality)
    joined.genes += common.tolist()
    widest = max(map(len, features.values()))
    sizes = ", ".join(f"{key!r} has {len(names):,}" for key, names in list(features.items())[:8])
    if len(common) < FEW_IN_COMMON * widest:
        joined.warnings.append(
            f"The sources have few {modality}s in common: {len(common):,}, where {sizes}. Only those are used, so some "
            f"cell types may not be told apart. If a source was cut down to some {modality}s, give all of its counts."
        )
    elif len(common) < widest:
        joined.notes.append(f"Took the {len(common):,} {modality}s that all sources have: {sizes}.")
    return {key: columns[key][names.get_indexer(common)] for key, names in features.items()}


def _common_features(features: dict[str, pd.Index], modality: str) -> pd.Index:
    """Return the features that all sources have. Raise if they are so few that the sources must name them otherwise."""
    first_key, first = next(iter(features.items()))
    common, required = first, max(1, MIN_IN_COMMON * min(map(len, features.values())))
    for key, names in features.items():
        before, common = common, common[common.isin(names)]
        if len(common) < required:
            raise InputError(
                f"The sources have only {counted(len(common), modality)} in common. {key!r} has {len(names):,}, such "
                f"as {listing(names[~names.isin(before)][:3].tolist())}, and {first_key!r} has {len(first):,}, such as "
                f"{listing(first[~first.isin(names)][:3].tolist())}. {NAME_ALIKE[modality]}"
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
