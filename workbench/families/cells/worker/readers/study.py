"""Join several count matrices into one study, and find each cell's batch."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique
from scipy import sparse

from workbench.errors import InputError, suggest
from workbench.families.cells.worker.counts import Counts, listing
from workbench.io.column_types import TEXT
from workbench.store.files import Json
from workbench.units import counted

SOURCE_COLUMN, SUFFIX_COLUMN = "batch", "barcode suffix"
MOST_BATCHES, FEWEST_CELLS = 500, 10
LEAST_IN_COMMON, FEW_IN_COMMON = 0.1, 0.5  # as shares of the genes of the narrowest source, and of the widest


def join(sources: dict[str, Counts]) -> Counts:
    """The genes are those that all have, in the first one's order. Each source's matrix is let go."""
    genes = {key: make_index_unique(pd.Index(own.genes, dtype=object)) for key, own in sources.items()}
    common, first = next(iter(genes.values())), next(iter(sources))
    for key, own in genes.items():
        before, common = common, common[common.isin(own)]
        if len(common) < max(1, LEAST_IN_COMMON * min(map(len, genes.values()))):
            raise InputError(
                f"The sources have only {counted(len(common), 'gene')} in common. {key!r} has {len(own):,}, such as "
                f"{listing(own[~own.isin(before)][:3].tolist())}, and {first!r} has {len(genes[first]):,}, such as "
                f"{listing(genes[first][~genes[first].isin(own)][:3].tolist())}. Name the genes alike in all sources: "
                "all by symbol or all by id, and in the same case."
            )
    joined = Counts(sparse.csr_array((0, 0)), [cell for own in sources.values() for cell in own.cells], [*common], "")
    tables = []
    for key, own in sources.items():
        places = genes[key].get_indexer(common)
        own.matrix = own.matrix if genes[key].equals(common) else own.matrix[:, places]
        joined.kinds = joined.kinds or (own.kinds and [own.kinds[place] for place in places])
        table = own.obs.reset_index(drop=True).reindex(range(len(own.cells))).astype(object)
        tables.append(table.rename(columns={SOURCE_COLUMN: f"{SOURCE_COLUMN} (own)"}).assign(**{SOURCE_COLUMN: key}))
    joined.matrix, joined.obs = sparse.vstack([own.matrix for own in sources.values()], "csr"), pd.concat(tables)
    joined.obs = joined.obs[[SOURCE_COLUMN, *joined.obs.columns.drop(SOURCE_COLUMN)]].reset_index(drop=True)
    joined.column_types = _shared_types(sources.values()) | {SOURCE_COLUMN: TEXT}
    sources.clear()
    sizes = ", ".join(f"{key!r} has {len(own):,}" for key, own in list(genes.items())[:8])
    if len(common) < FEW_IN_COMMON * max(map(len, genes.values())):
        joined.warnings.append(
            f"The sources have few genes in common: {len(common):,}, where {sizes}. Only those are used, so some cell "
            "types may not be told apart. If a source was cut down to some genes, give all of its counts."
        )
    elif len(common) < max(map(len, genes.values())):
        joined.notes.append(f"Took the {len(common):,} genes that all sources have: {sizes}.")
    return joined


def _shared_types(sources: Iterable[Counts]) -> dict[str, str]:
    """Of the columns on whose type all sources that have them agree."""
    found: dict[str, set[str | None]] = {}
    for counts in sources:
        for name in counts.obs:
            found.setdefault(name, set()).add(counts.column_types.get(name))
    return {name: type_ for name, types in found.items() if len(types) == 1 and (type_ := types.pop())}


def keep_barcodes_apart(counts: Counts, column: str) -> Json:
    """If batches share a barcode, each name gets its batch as a suffix, as anndata would give it. Returns facts."""
    pairs = pd.DataFrame({"cell": counts.cells, "batch": counts.obs[column].to_numpy(object)}).dropna()
    if not (clashes := int(pairs.drop_duplicates()["cell"].duplicated().sum())):
        return {}
    for place, cell, batch in pairs.itertuples():
        counts.cells[place] = f"{cell}-{batch}"
    counts.notes.append(
        f"{counted(clashes, 'barcode')} recurred in another batch, so each name got its batch as a suffix, as in "
        f"{counts.cells[pairs.index[0]]!r}."
    )
    return {"suffixed_by": column, "suffixes": pairs["batch"].unique().tolist()}


def add_suffix_column(counts: Counts) -> None:
    """Cell Ranger marks the samples that it has joined by numbers after their barcodes, and in no other way."""
    found = [re.fullmatch(r"[ACGT]{8,}-(\d+)", cell) for cell in counts.cells]
    if all(found) and 1 < len(set(suffixes := [match[1] for match in found if match])) <= len(found) / FEWEST_CELLS:
        counts.obs = counts.obs.reset_index(drop=True).reindex(range(len(found))).assign(**{SUFFIX_COLUMN: suffixes})


def check_column(counts: Counts, column: str) -> None:
    if column not in counts.obs:
        remedy = suggest(column, counts.obs) if counts.obs.shape[1] else "Pass a table that has it as metadata=."
        raise InputError(f"batch={column!r} is not a column of the cells' metadata. {remedy}")


def batches_of(counts: Counts, column: str) -> list[str]:
    """Their titles, once each cell is known to have one and they are fit to integrate over."""
    codes, titles = pd.factorize(counts.obs[column].to_numpy(object))
    if len(lacking := np.flatnonzero(codes < 0)):
        raise InputError(
            f"The batch is missing for {counted(len(lacking), 'cell')}, such as {counts.cells[lacking[0]]!r}. Fill in "
            f"the column {column!r}, or leave those cells out."
        )
    small = {title: size for title, size in Counter(titles[codes]).items() if size < FEWEST_CELLS}
    if len(titles) > MOST_BATCHES or (len(small) > 1 and sum(small.values()) > len(codes) / 2):
        raise InputError(
            f"The column {column!r} has {len(titles):,} values among {len(codes):,} cells. Batches may number up to "
            f"{MOST_BATCHES}, and most need {FEWEST_CELLS} cells or more. Give as batch= a column that says which "
            "sample, donor or run a cell is from."
        )
    spellings = pd.Series(titles, [title.strip().lower() for title in titles])
    if len(alike := spellings[spellings.index.duplicated(keep=False)]):
        raise InputError(
            f"The batches {listing(alike.tolist())} differ only in case or blanks. In the column {column!r}, spell "
            "them alike if they are one batch, and otherwise give them different names."
        )
    if small:
        sizes = ", ".join(f"{title!r} has {counted(size, 'cell')}" for title, size in list(small.items())[:8])
        counts.warnings.append(
            f"Some batches are too small to measure their effect, and are hardly corrected: {sizes}. Give those cells "
            f"the value of a like batch in the column {column!r}, or leave them out."
        )
    return list(titles)
