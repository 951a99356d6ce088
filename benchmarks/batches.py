"""Studies of several batches: mixing and label transfer against PCA with Harmony, and 100,000 cells under a cap.

Training never sees the cell types.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import workbench as wb
from cell_accuracy import mixing_and_transfer, purity, with_harmony
from measuring import DATA, SEEDS, Row, added_memory, seconds
from workbench.store import home
from workbench.units import GB, MB

LEVEL = 0.01  # the most by which a label transfer that is level with Harmony's lies below it
BROAD_TYPES = {"NK": "NK", "Mono": "monocyte", "Dendr": "dendritic", "DC": "dendritic", "B": "B", "Plate": "platelet"}


def study(data: anndata.AnnData, batches: object, types: object) -> anndata.AnnData:
    obs = pd.DataFrame({"batch": batches, "type": types}, data.obs_names).astype(object)
    return anndata.AnnData(sparse.csr_matrix(data.X), obs, pd.DataFrame(index=data.var_names))


def kang(column: str = "condition") -> anndata.AnnData:
    data = anndata.read_h5ad(DATA / "kang-ifnb" / "kang.h5ad")
    return study(data, data.obs[column], data.obs["cell_type"])


def pbmc() -> anndata.AnnData:
    data = anndata.read_h5ad(DATA / "pbmc3k" / "pbmc3k_raw.h5ad")
    return data[data.obs["cell_type"].notna() & (data.obs["cell_type"] != "")].copy()


def resequenced(data: anndata.AnnData, cells: int, count: int) -> anndata.AnnData:
    """Generated batches: each finds each gene's molecules at a rate of its own, and has its own depth."""
    rng = np.random.default_rng(0)
    rows, batches = np.resize(rng.permutation(len(data)), cells), rng.integers(count, size=cells)
    rates = rng.lognormal(0, 0.8, (count, data.n_vars))
    rates = (rates / np.quantile(rates, 0.8)).clip(max=1) * np.linspace(1, 0.4, count)[:, None]
    values = sparse.csr_matrix(data.X)[rows]
    of_entries = rates[np.repeat(batches, np.diff(values.indptr)), values.indices]
    values.data = rng.binomial(values.data.astype(int), of_entries).astype(np.float32)
    values.eliminate_zeros()
    made = anndata.AnnData(values, pd.DataFrame(index=[f"cell{number}" for number in range(cells)]), data.var)
    return study(made, batches.astype(str), data.obs["cell_type"].to_numpy(object)[rows])


def together(*parts: anndata.AnnData) -> anndata.AnnData:
    """With the genes in common, all logged, and with types that all the sets' labels agree on."""
    for part in (part for part in parts if not (part.X.data % 1).any()):
        part.X = sparse.csr_matrix(part.X.multiply(1e4 / part.X.sum(axis=1))).log1p()
    data = anndata.concat(parts, index_unique="-")
    broad = (next((own for word, own in BROAD_TYPES.items() if word in title), "T") for title in data.obs["type"])
    return study(data, data.obs["batch"], list(broad))


def vectors_of(data: anndata.AnnData, seed: int) -> pd.DataFrame:
    cells = wb.read_cells(anndata.AnnData(data.X, data.obs[["batch"]], data.var), batch="batch")
    return wb.train(cells, wb.Embedding(seed=seed), threads=2).result().vectors(type="cell")


def against_harmony(title: str, data: anndata.AnnData, seeds: range, least: float | None = None) -> Iterator[Row]:
    columns = data.obs["batch"], data.obs["type"]
    mixings, transfers = zip(*(mixing_and_transfer(vectors_of(data, s), *columns) for s in seeds), strict=True)
    (mixing, transfer), theirs = (
        map(fmean, (mixings, transfers)),
        mixing_and_transfer(with_harmony(data, "batch"), *columns),
    )
    figure = f"{mixing:.2f} and {transfer:.3f}; Harmony {theirs[0]:.2f} and {theirs[1]:.3f}"
    least = least or theirs[1] - LEVEL
    yield f"{title}: mixing and label transfer", figure, f"≥ 0.8 and ≥ {least:.3f}", mixing >= 0.8 and transfer >= least


def conditions(_: Path) -> Iterator[Row]:
    yield from against_harmony("Kang by condition", kang(), SEEDS, 0.92)


def missing_types(_: Path) -> Iterator[Row]:
    data = kang()
    whole = vectors_of(data, 0)
    for type_ in sorted(set(data.obs["type"])):
        part = data[(data.obs["type"] != type_) | (data.obs["batch"] == "ctrl")].copy()
        ours, theirs = (
            purity(own, part.obs["type"], type_) for own in (vectors_of(part, 0), with_harmony(part, "batch"))
        )
        figure = f"{ours:.0%}; Harmony {theirs:.0%}; with none removed {purity(whole, data.obs['type'], type_):.0%}"
        yield f"Kang with no stimulated {type_}: like neighbours of the rest", figure, "≥ 90%", ours >= 0.9


def other_studies(_: Path) -> Iterator[Row]:
    blood, older = pbmc(), anndata.read_h5ad(DATA / "pbmc68k-reduced" / "10x_pbmc68k_reduced.h5ad")
    older = study(older.raw.to_adata(), "68k", older.obs["bulk_labels"])
    for title, data in {
        "Kang by sample": kang("sample"),
        "PBMC 3k in four generated batches": resequenced(blood, len(blood), 4),
        "PBMC 3k with 68k": together(study(blood, "3k", blood.obs["cell_type"]), older),
        "PBMC 3k with Kang": together(study(blood, "3k", blood.obs["cell_type"]), kang()),
    }.items():
        yield from against_harmony(title, data, range(1))


def large(folder: Path) -> Iterator[Row]:
    def all_the_way(file: Path) -> None:
        run = wb.train(wb.read_cells(file, batch="batch", memory="4GB"), memory="4GB")
        (view := run.result().map()).figure()
        view.close()

    times = []
    for cells in (10_000, 100_000):
        resequenced(pbmc(), cells, 10).write_h5ad(file := folder / f"{cells}.h5ad")
        with added_memory(home.locate()) as peak:
            times.append(seconds(lambda file=file: all_the_way(file)))
    figure = f"{times[1] / times[0]:.1f}× ({times[1]:.0f} s against {times[0]:.0f} s), in {peak[0] / MB:,.0f} MB"
    is_met = times[1] <= 12 * times[0] and peak[0] <= 4 * GB
    yield "100,000 cells in 10 batches read, trained and mapped, against 10,000", figure, "≤ 12×, in 4 GB", is_met


ROWS = {"kang": conditions, "missing": missing_types, "others": other_studies, "large": large}
