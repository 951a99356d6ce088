import re
import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from cell_reading import read, sample
from scipy import sparse

import workbench as wb
from cell_accuracy import neighbour_accuracy
from support import data


def tissue(cells=240, seed=0):
    """Three kinds of cell. Each has ten genes of its own, and all share thirty."""
    rng, kinds = np.random.default_rng(seed), np.arange(cells) % 3
    rates = np.hstack([np.where(np.arange(30) // 10 == kinds[:, None], 3, 0.05), np.ones((cells, 30))])
    genes = [f"{'abc'[g // 10]}{g % 10}" for g in range(30)] + [f"all{g}" for g in range(30)]
    obs = pd.DataFrame(
        {"kind": np.array(list("abc"), object)[kinds]}, pd.Index([f"cell{c}" for c in range(cells)], dtype=object)
    )
    return anndata.AnnData(
        sparse.csr_matrix(rng.poisson(rates), dtype=np.float32), obs, pd.DataFrame(index=pd.Index(genes, dtype=object))
    )


def edge_set(graph):
    return set(graph.edges().itertuples(index=False))


@pytest.fixture(scope="module")
def cells():
    return wb.read_cells(tissue())


@pytest.fixture(scope="module")
def model(cells):
    run = wb.train(cells, wb.Embedding(dim=16, epochs=15, seed=0), threads=1)
    assert (run.settings["model"], run.settings["step"]) == ("dot", "fused")
    return run.result()


def test_every_form_of_a_matrix_gives_the_same_edges(cells, tmp_path):
    counts = tissue()
    counts.to_df().astype(int).T.to_csv(tmp_path / "genes-down.csv")
    counts.layers["counts"], counts.X = counts.X.tocsc(), -counts.X.toarray()
    counts.write_h5ad(tmp_path / "scaled.h5ad")
    for source, options in (
        (tmp_path / "genes-down.csv", {}),
        (tissue().to_df(), {}),
        (tmp_path / "scaled.h5ad", {"layer": "counts"}),
    ):
        assert edge_set(wb.read_cells(source, **options)) == edge_set(cells)
    with pytest.raises(wb.InputError, match=r"negative values.*layer='counts'"):
        wb.read_cells(tmp_path / "scaled.h5ad")
    edges = cells.edges()
    assert len(edges) == tissue().X.nnz
    assert edges.groupby("relation")["weight"].mean().tolist() == [1, 2, 3, 4, 5]


def test_awkward_names_empty_cells_and_binary_peaks(tmp_path):
    (path := tmp_path / "odd.tsv").write_text("\tx\tx\tsame\nsame\t1\t0\t1\nempty\t0\t0\t0\nother\t0\t1\t1\n")
    with pytest.raises(wb.InputError, match='cells_in="rows"'):
        wb.read_cells(path)
    graph = wb.read_cells(path, cells_in="rows")
    assert {edge[:3] for edge in edge_set(graph)} == {
        (cell, "level 1", gene) for cell, gene in (("same", "x"), ("same", "same"), ("other", "x-1"), ("other", "same"))
    }
    assert "Dropped 1 cell" in repr(graph) and "binary" in repr(graph)
    path.write_text("gene\tc1\tc2\ng1\t1\t2\ng2\t3\tmany\n")
    with pytest.raises(wb.InputError, match=r"line 3.*'many'"):
        wb.read_cells(path)
    path.write_text("gene;c1;c2\ng1;1;2\ng2;3;1.200\n")
    with pytest.raises(wb.InputError, match=r"line 3.*fraction or thousands"):
        wb.read_cells(path)
    path.write_text("gene;c1;c2;Sum\ng1;1;2;3\nSUMO1;3;1.5;4.5\nTotal;4;3.5;7.5\n")
    assert {edge[:3:2] for edge in edge_set(wb.read_cells(path))} == {
        (cell, gene) for cell in ("c1", "c2") for gene in ("g1", "SUMO1")
    }


def test_markers_metrics_and_scores_follow_their_definitions(model):
    markers = model.markers("kind")
    assert (markers["gene"].str[0] == markers["group"]).all() and len(markers) == 30
    lasso = pd.DataFrame({"name": ["cell1", "cell4", "cell7", "a0"], "type": ["cell"] * 3 + ["gene"]})
    assert set(model.markers(lasso, 5)["gene"].str[0]) == {"b"}
    scores = model.vectors(type="cell") @ model.vectors(type="gene").T
    shares = np.exp(scores) / np.exp(scores).sum()
    metrics = model.gene_metrics()
    np.testing.assert_allclose(metrics["std"], scores.std(), rtol=1e-3)
    np.testing.assert_allclose(metrics["entropy"], -(shares * np.log(shares)).sum(), rtol=1e-3)
    np.testing.assert_allclose(
        metrics["max"], np.log(shares * 240).apply(lambda c: c.nlargest(50).clip(0).mean()), atol=1e-3
    )
    gaps = np.abs(np.subtract.outer(*[shares["a0"].to_numpy()] * 2))
    assert (
        metrics["gini"]["a0"] == pytest.approx(gaps.sum() / 2 / 240, abs=1e-3)
        and metrics["gini"]["a0"] > metrics["gini"]["all0"]
    )
    np.testing.assert_allclose(model.cell_scores(), np.exp(scores).div(np.exp(scores).sum(axis=1), axis=0), rtol=1e-3)
    assert model.barcode(["a0", "all0"]).axes[1].get_title("left") == "all0"
    with pytest.raises(wb.InputError, match="Did you mean 'kind'"):
        model.markers("kinds")


def test_the_anndata_export_keeps_columns_whose_names_differ_only_by_a_slash(tmp_path):
    counts = tissue().to_df()
    metadata = pd.DataFrame({"cell": counts.index, "a/b": "slash", "a_b": "underscore"})
    model = wb.train(wb.read_cells(counts, metadata=metadata), wb.Embedding(dim=4, epochs=1)).result()
    stored = anndata.read_h5ad(model.export(tmp_path / "cells.h5ad"))
    assert stored.obs.iloc[0].to_dict() == {"a_b_": "slash", "a_b": "underscore"}


def test_the_anndata_export_keeps_types_and_labels(tmp_path):
    counts = tissue().to_df()
    number = np.arange(len(counts))
    metadata = pd.DataFrame({"well": [f"{n:04}" for n in number], "lane": number % 2, "ok": number > 3}, counts.index)
    model = wb.train(wb.read_cells(counts, metadata=metadata), wb.Embedding(dim=4, epochs=1)).result()
    model.set_labels("mine", {counts.index[1]: "doublet", "a0": "marker"})
    path = model.export(tmp_path / "cells.h5ad")
    again = wb.read_vectors(path, key="X_workbench").metadata
    pd.testing.assert_frame_equal(again[list(metadata)], metadata, check_names=False)
    assert again["mine"].dropna().to_dict() == {counts.index[1]: "doublet"}
    assert anndata.read_h5ad(path).var["mine"].dropna().to_dict() == {"a0": "marker"}


@pytest.mark.process
def test_the_anndata_export_has_the_vectors_and_the_expression_colours_the_map(model, tmp_path):
    stored = anndata.read_h5ad(model.export(tmp_path / "cells.h5ad"))
    np.testing.assert_array_equal(stored.obsm["X_workbench"], model.vectors(type="cell"))
    assert stored.obs["kind"].tolist() == tissue().obs["kind"].tolist()
    centres = pd.DataFrame(stored.obsm["X_workbench"]).groupby(stored.obs["kind"].to_numpy(object)).mean().to_numpy()
    nearest = np.linalg.norm(stored.varm["workbench_placed"][:30, None] - centres, axis=2).argmin(axis=1)
    assert nearest.tolist() == (np.arange(30) // 10).tolist()
    view = model.map(genes="a0")
    try:
        view.figure()
        points = view._plot.shown.points
        shown = points[points["type"] == "cell"].set_index("name")["a0"]
        assert view._plot.color == "a0"
        assert view._plot.scene.coloring(view._plot.shown, "a0").labels == ["gene (no value)"]
        np.testing.assert_array_equal(shown[stored.obs_names], stored[:, "a0"].X.toarray().ravel())
    finally:
        view.close()


@pytest.mark.process
def test_clusters_are_titled_by_marker_genes_and_a_gene_is_marked_though_the_sample_lacks_it(model, closing):
    titles = model.clusters(3)[tissue().obs_names]
    for title, kind in zip(titles, tissue().obs["kind"], strict=True):
        assert re.fullmatch(rf"kind {kind}: {kind}\d, {kind}\d", title)
    view = closing(model.map(5, genes=["a1", "b1"]))
    view.figure()
    assert [pin["title"] for pin in view._plot.shown.pins] == ["a1", "b1"]


@pytest.mark.process
def test_a_clusters_title_stands_on_its_cells_though_genes_outnumber_them(closing):
    counts = tissue(60).to_df()
    many_genes = pd.concat([counts.add_suffix(f"-{copy}") for copy in range(10)], axis=1)
    model = wb.train(wb.read_cells(many_genes, cells_in="rows"), wb.Embedding(dim=8, epochs=5, seed=0)).result()
    shown = closing(model.map())._final()
    of_cells = {tuple(place) for place in shown.places[shown.points["type"] == "cell"].tolist()}
    assert shown.titles and {(title["x"], title["y"]) for title in shown.titles} <= of_cells


@pytest.mark.process
def test_a_map_draws_the_cells_alone_and_a_genes_name_colours_them(model, closing):
    view = closing(model.map(color="a0"))
    axes, num_cells = view.figure().axes[0], tissue().n_obs
    assert len(axes.collections[0].get_offsets()) == num_cells and axes.get_title().startswith(
        f"UMAP of {num_cells} cells"
    )
    shown = view._plot.shown.points.set_index("name")
    assert view._plot.color == "a0" and shown["a0"].groupby(shown["kind"]).mean().idxmax() == "a"
    with pytest.raises(wb.InputError, match=r"no column or gene 'kinds'.*Did you mean 'kind'"):
        model.map(color="kinds")


def test_new_cells_are_placed_against_frozen_genes(model):
    new = tissue(61, seed=1)[1:].copy()
    new.obs_names = [f"cell{number}" for number in range(60)]  # old barcodes, on cells of another kind
    grown = model.embed(new).result()
    assert grown.vectors(type="gene").equals(model.vectors(type="gene"))
    old, placed = model.vectors(type="cell").to_numpy(), grown.vectors(type="cell").to_numpy()
    assert np.mean(np.linalg.norm(placed[:, None] - old, axis=2).argmin(axis=1) % 3 == np.arange(1, 61) % 3) > 0.95


@pytest.mark.parametrize(
    ("form", "normalize"), [("counts", False), ("fractions", True), ("counts", None), ("binary", None)]
)
def test_new_cells_are_scaled_as_the_models_were(form, normalize, tmp_path):
    counts = sample()
    own = {"counts": counts, "fractions": counts / 3, "binary": counts.clip(upper=1)}[form]
    trained = read(own, normalize=normalize)
    with h5py.File(tmp_path / "expression.h5", "w") as file:
        file["data"] = sparse.csr_array(trained.values).data
    recorded = [{"scaling": trained.scaling}] + [{}] * (not normalize)  # earlier imports do not record it
    for facts in recorded:
        new = read(counts if form == "binary" else own, normalize=None, more={"like": str(tmp_path), **facts})
        assert new.values.equals(trained.values)


def test_embed_keeps_normalize_false():
    graph = wb.read_cells(counts := sample(), normalize=False)
    model = wb.train(graph, wb.Embedding(dim=4, epochs=1), threads=1).result()
    assert edge_set(model.embed(counts, threads=1).wait().data) == edge_set(graph)


def test_the_10x_and_old_anndata_files_read_or_say_why_not(tmp_path):
    old, new = data("10x-examples") / "1.2.0", data("10x-examples") / "3.0.0"
    for folder, file in (
        (old / "filtered_gene_bc_matrices", old / "filtered_gene_bc_matrices_h5.h5"),
        (new / "filtered_feature_bc_matrix", new / "filtered_feature_bc_matrix.h5"),
    ):
        assert edge_set(wb.read_cells(folder, min_cells=1)) == edge_set(wb.read_cells(file, min_cells=1))
    with pytest.raises(wb.InputError, match=r"another_genome.*layer="):
        wb.read_cells(old / "multiple_genomes.h5")
    assert wb.read_cells(old / "multiple_genomes.h5", layer="hg19_chr21").num_edges == {"train": 12}
    reduced = data("pbmc68k-reduced") / "10x_pbmc68k_reduced.h5ad"
    with pytest.raises(wb.InputError, match=r"negative values.*layer='raw'"):
        wb.read_cells(reduced)
    graph = wb.read_cells(reduced, layer="raw", variable_genes=300)
    assert "logged already" in repr(graph) and "300 of 765 genes" in repr(graph)
    assert "bulk_labels" in graph._folder.manifest["labels"]
    (shutil.copytree(new / "filtered_feature_bc_matrix", tmp_path / "part") / "barcodes.tsv.gz").unlink()
    with pytest.raises(wb.InputError, match=r"no barcodes\.tsv"):
        wb.read_cells(tmp_path / "part")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The least populated class")  # one half of the cells has two platelets
def test_defaults_separate_blood_cells_and_find_their_markers():
    folder = data("pbmc3k")
    graph = wb.read_cells(folder / "filtered_feature_bc_matrix", metadata=folder / "cell_types.tsv")
    assert graph.edges().equals(wb.read_cells(folder / "pbmc3k_raw.h5ad").edges())
    model = wb.train(graph, wb.Embedding(seed=1)).result()
    print(accuracy := neighbour_accuracy(model.vectors(type="cell"), folder / "cell_types.tsv"))
    assert accuracy["all"] >= 0.87
    markers = model.markers("cell_type").groupby("group")["gene"].agg(set)
    for kind, known in (("B", {"MS4A1", "CD79A"}), ("NK", {"GNLY", "NKG7"}), ("Platelet", {"PPBP", "PF4"})):
        assert markers[kind] & known
    specificity = model.gene_metrics()[["max", "gini"]].rank(pct=True).mean(axis=1)
    assert specificity["GAPDH"] < 1 / 3 and specificity["MS4A1"] > 0.95
