"""Single cells: PBMC 3k, ten times its cells under a cap, and accuracy on peaks and on a multiome."""

from collections.abc import Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import workbench as wb
from cell_accuracy import accuracy_by_type, components, lsi, neighbour_accuracy
from measuring import DATA, Row, alternately, at_least, pbg_epoch_seconds, seconds
from training import our_epoch
from workbench.units import GB, MB

PBMC = DATA / "pbmc3k"
SEEDS = (0, 1, 2)


def pbmc3k(folder: Path) -> Iterator[Row]:
    graph = wb.read_cells(PBMC / "pbmc3k_raw.h5ad")
    run = wb.train(graph, wb.Embedding(seed=1), threads=2)
    took, labels = seconds(run.wait), PBMC / "cell_types.tsv"
    accuracy = neighbour_accuracy(run.result().vectors(type="cell"), labels)
    figure = ", ".join(f"{value:.3f} ({part})" for part, value in accuracy.items())
    yield "cell-type accuracy with defaults", f"{figure}; {took:.0f} s", "≥ 0.88", accuracy["all"] >= 0.88
    usual = neighbour_accuracy(components(anndata.read_h5ad(PBMC / "pbmc3k_raw.h5ad")), labels)["all"]
    yield "that of 50 principal components", f"{usual:.3f}", "below ours", usual < accuracy["all"]

    exported, config = (
        graph.export(folder / "pbg"),
        {"dimension": 48, "num_batch_negs": 50, "num_uniform_negs": 50, "lr": 0.1},
    )
    theirs, ours = alternately(
        lambda: pbg_epoch_seconds(exported, config), lambda: our_epoch(graph, wb.Embedding(epochs=3))
    )
    yield at_least("an epoch of PBMC 3k against torchbiggraph 1.0.0", ours, theirs, 5)

    anndata.concat([anndata.read_h5ad(PBMC / "pbmc3k_raw.h5ad")] * 10, index_unique="-").write_h5ad(folder / "ten.h5ad")
    importing = seconds(lambda: wb.read_cells(folder / "ten.h5ad", memory="2GB"))
    run = wb.train(wb.read_cells(folder / "ten.h5ad"), wb.Embedding(epochs=1), memory="2GB")
    figure = f"import {importing:.0f} s; an epoch {seconds(run.result):.0f} s in {run.peak_memory / MB:.0f} MB"
    yield "ten copies of its cells, under the cap", figure, "≤ 2 GB", run.peak_memory <= 2 * GB


def forebrain(_: Path) -> Iterator[Row]:
    data = anndata.read_h5ad(path := DATA / "forebrain-atac" / "forebrain.h5ad")
    types = data.obs["cell_type"]
    ours, figure = _over_seeds(wb.read_cells(path), types)
    usual = accuracy_by_type(lsi(data), types)
    yield "cell-type accuracy on forebrain-atac", figure, f"≥ {usual:.3f}, LSI's", ours >= usual


def cortex(_: Path) -> Iterator[Row]:
    data = anndata.read_h5ad(path := DATA / "cortex-multiome" / "multiome.h5ad")
    types = data.obs["cell_type"]
    ours, figure = _over_seeds(wb.read_cells(path, modalities="all"), types)
    alone, figure_alone = _over_seeds(wb.read_cells(path), types)
    usual = accuracy_by_type(components(data[:, data.var["feature_types"] == "Gene Expression"]), types)
    what = 'cell-type accuracy on cortex-multiome, with modalities="all"'
    yield what, figure, f"≥ {figure_alone}, our RNA's alone", ours >= alone
    yield what, figure, f"≥ {usual:.3f}, that of RNA's principal components", ours >= usual


def _over_seeds(cells: wb.Graph, types: pd.Series) -> tuple[float, str]:
    """Return the mean accuracy, and that in words with its range."""
    models = (wb.train(cells, wb.Embedding(seed=seed)).result() for seed in SEEDS)
    found = [accuracy_by_type(model.vectors(type="cell"), types) for model in models]
    return float(np.mean(found)), f"{np.mean(found):.3f} ({min(found):.3f} to {max(found):.3f})"


ROWS = {"pbmc3k": pbmc3k, "forebrain-atac": forebrain, "cortex-multiome": cortex}
