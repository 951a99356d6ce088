import warnings

import anndata
import numpy as np
import pandas as pd
import psutil
import pytest
from cell_reading import read, sample

import workbench as wb
from cell_accuracy import mixing_and_transfer, purity
from support import data
from workbench.families.cells.views import model_view
from workbench.families.cells.worker.scores import StoredCells
from workbench.graphs.worker.named import NamedGraph

SPEC = wb.Embedding(dim=16, epochs=12, seed=0)
GENES = [f"{'abcd'[g // 10]}{g % 10}" for g in range(40)] + [f"all{g}" for g in range(50)] + ["IFN1", "IFN2", "IFN3"]


def batch(seed, kinds="abc", cells=180, treated=False):
    """Each kind has ten genes of its own, and each batch finds each gene at a rate of its own."""
    rng, own = np.random.default_rng(seed), np.resize(list(kinds), cells)
    rates = np.where(np.array([gene[0] for gene in GENES[:40]]) == own[:, None], 3, 0.05)
    rates = np.hstack([rates, np.full((cells, 50), 0.7), np.full((cells, 3), 8 if treated else 0.05)])
    counts = rng.poisson(rates * rng.lognormal(0, 0.9, len(GENES))).astype(np.float32)
    obs = pd.DataFrame({"kind": own.astype(object)}, pd.Index([f"cell{c}" for c in range(cells)], dtype=object))
    return anndata.AnnData(counts, obs, pd.DataFrame(index=pd.Index(GENES, dtype=object)))


def sources():
    """They have the same barcodes, and only the second has the kind d. Its first cell is empty."""
    second = batch(1, "abcd", 200, treated=True)
    second.X[0] = 0
    return {"ctrl": batch(0), "stim": second[:, ::-1].copy()}


@pytest.fixture(scope="module")
def whole():
    return anndata.concat(sources(), label="batch", index_unique="-")


@pytest.fixture(scope="module")
def model():
    return wb.train(wb.read_cells(sources()), SPEC, threads=1).result()


def test_batches_mix_and_a_kind_that_only_one_has_stays_apart(model, whole):
    vectors = model.vectors(type="cell")
    assert list(vectors.index) == list(whole.obs_names.drop("cell0-stim"))
    mixing, transfer = mixing_and_transfer(vectors, whole.obs["batch"], whole.obs["kind"])
    assert mixing > 0.8 and transfer > 0.97
    assert purity(vectors, whole.obs["kind"][vectors.index], "d") > 0.95
    nearest = (vectors @ vectors.loc["cell1-ctrl"]).nlargest(6).index[1:]
    assert model.neighbors("cell1-ctrl", 5)["name"].tolist() == list(nearest)


def test_markers_tell_kinds_apart_and_conditions_when_asked(model):
    by_kind = model.markers("kind", 3)
    assert (by_kind["gene"].str[0] == by_kind["group"]).all()
    assert model.markers("batch", 1).set_index("group")["gene"]["stim"].startswith("IFN")


def test_the_displayed_model_shows_each_clusters_mixing(model, closing):
    table = model.mixing()
    alone = table[table["mixing"].isna()]
    assert alone["largest_batch"].tolist() == ["stim"] and alone["cells"].sum() == pytest.approx(50, abs=3)
    assert table["mixing"].min() > 0.7 and table["cells"].sum() == 379
    shown = closing(model_view(model))._draw_snapshot()
    assert f"{table['mixing'].max():.2f}" in shown and "stay apart in 1 cluster" in shown


def test_samples_that_part_are_pointed_out_and_the_remedy_works(whole, closing):
    run = wb.train(cells := wb.read_cells(whole), SPEC, threads=1).wait()
    assert "batch='batch'" in repr(cells) and "The cells part by 'batch'" in repr(run)
    assert "The cells part by" in closing(model_view(run.result()))._draw_snapshot()
    assert "part by" not in repr(wb.train(wb.read_cells(whole, batch="batch"), SPEC, threads=2).wait())


def test_exports_are_integrated(model, tmp_path):
    vectors = model.vectors(type="cell")
    assert wb.open_model(model.export(tmp_path / "whole")).vectors(type="cell").equals(vectors)
    np.testing.assert_array_equal(anndata.read_h5ad(model.export(tmp_path / "x.h5ad")).obsm["X_workbench"], vectors)
    table = (
        pd.read_parquet(model.export(tmp_path / "x.parquet")).set_index("name").drop(columns=["type", *model.metadata])
    )
    np.testing.assert_array_equal(table.loc[vectors.index], vectors)


def test_a_study_mixes_under_the_torch_step_and_resumes(whole):
    spec = wb.Embedding(dim=16, epochs=6, seed=0, edge_chunks=2, step="torch", lr_decay=False)
    run = wb.train(wb.read_cells(whole, batch="batch"), spec, threads=1).wait().resume(epochs=10)
    assert mixing_and_transfer(run.result().vectors(type="cell"), whole.obs["batch"], whole.obs["kind"])[0] > 0.8


def test_new_cells_join_the_integrated_ones(model, whole):
    new = batch(7, "abd", 90)
    old, placed = model.vectors(type="cell"), model.embed(new, threads=1).result().vectors(type="cell")
    obs = pd.concat([whole.obs.assign(batch="old"), new.obs.assign(batch="new")])
    mixing, transfer = mixing_and_transfer(pd.concat([old, placed]), obs["batch"], obs["kind"])
    assert mixing > 0.7 and transfer > 0.97


@pytest.mark.process
def test_annotate_fills_the_whole_or_one_source_and_reports_dropped_cells(model, whole):
    vectors, mine = model.vectors(type="cell"), whole[::-1].copy()
    mine.layers["own"] = mine.X
    with pytest.warns(UserWarning, match="lacks 1 of these 380 cells, such as 'cell0-stim'"):
        model.annotate(mine)
    kept = mine[mine.obs["workbench_kept"]]
    np.testing.assert_array_equal(kept.obsm["X_workbench"], vectors.loc[kept.obs_names])
    assert kept.obs["workbench_cluster"].tolist() == model.clusters()[kept.obs_names].tolist()
    assert np.isfinite(kept.obsm["X_workbench_umap"]).all() and "own" in mine.layers
    dropped = mine[~mine.obs["workbench_kept"]]
    assert dropped.obs["workbench_cluster"].isna().all() and np.isnan(dropped.obsm["X_workbench_umap"]).all()
    assert np.linalg.norm(dropped.obsm["X_workbench"]) > 5
    one = sources()["ctrl"]
    with pytest.raises(wb.InputError, match=r"Several batches have these barcodes.*batch='ctrl'"):
        model.annotate(one)
    model.annotate(one, batch="ctrl")
    np.testing.assert_array_equal(one.obsm["X_workbench"], vectors[:180])
    with warnings.catch_warnings(action="ignore"):
        model.annotate(repeating := anndata.concat(sources(), label="batch"))
    np.testing.assert_array_equal(repeating.obsm["X_workbench"], mine.obsm["X_workbench"][::-1])
    one.obs_names = "other" + one.obs_names
    with pytest.raises(wb.InputError, match="none of the model's cells"):
        model.annotate(one)


@pytest.mark.process
@pytest.mark.filterwarnings("ignore")
def test_annotate_never_gives_a_cell_anothers_results(model, whole):
    model.annotate(expected := whole.copy())
    numbered = anndata.concat(sources(), label="batch")
    with pytest.raises(wb.InputError, match="Leave batch= out"):
        model.annotate(numbered, batch="stim")
    with pytest.raises(wb.InputError, match="in the column 'batch'"):
        model.annotate(anndata.concat(sources()), batch="stim")
    numbered.obs_names_make_unique()
    for own in (numbered, anndata.concat(sources(), label="batch", index_unique="_")):
        model.annotate(own)
        np.testing.assert_array_equal(own.obsm["X_workbench"], expected.obsm["X_workbench"])
    twice = batch(0, cells=12)
    twice.obs_names = ["same", "same", *twice.obs_names[2:]]
    plain = wb.train(wb.read_cells(twice), wb.Embedding(dim=4, epochs=1)).result()
    with pytest.raises(wb.InputError, match="cannot be told apart"):
        plain.annotate(twice[::-1].copy())
    plain.annotate(twice)
    np.testing.assert_array_equal(twice.obsm["X_workbench"], plain.vectors(type="cell"))


def test_new_cells_with_few_of_the_models_genes_are_refused(model):
    example = model.vectors(type="gene").index[0]
    with pytest.raises(wb.InputError, match=f"only 20 of the model's 93 genes.*such as '{example}'"):
        model.embed(batch(3, cells=20)[:, 50:70].copy(), threads=1)


def test_logged_cells_are_refused_by_a_model_of_plain_counts():
    with pytest.raises(wb.InputError, match="looks logged, and the model's cells were not"):
        read(np.log1p(sample()), more={"like": "a model", "scaling": "none"})


@pytest.mark.process
def test_integrated_vectors_leave_no_file_open_in_a_checkpoint(model):
    before = {file.fd for file in psutil.Process().open_files()}  # other tests' queries may have run in this process
    stored = StoredCells(NamedGraph(model.data.path), model._files.folder)
    assert np.linalg.norm(stored.for_map(range(5)), axis=1) == pytest.approx(1)
    stored.table.close()
    opened = [file for file in psutil.Process().open_files() if file.fd not in before]
    assert not [file for file in opened if file.path.startswith(str(stored.folder))]


def test_markers_take_masks_groups_rows_and_clusters(model, whole):
    obs = whole.obs.sample(frac=1, random_state=0)
    is_b, in_order = obs["kind"] == "b", whole.obs.drop("cell0-stim")
    expected = model.markers(list(obs.index[is_b]))
    rows = obs[is_b]
    for given in (is_b, rows, rows.reset_index(), whole[rows.index], (in_order["kind"] == "b").to_numpy(), rows.index):
        pd.testing.assert_frame_equal(model.markers(given), expected)
    pd.testing.assert_frame_equal(model.markers(pd.Series(rows.index)), expected)
    for given in (obs["kind"], obs["kind"].to_dict(), in_order["kind"].tolist()):
        pd.testing.assert_frame_equal(model.markers(given), model.markers("kind"))
    assert set(model.markers(model.clusters(4), 1)["gene"].str[0]) == set("abcd")
    with pytest.raises(wb.InputError, match=r"380 values.*379 cells.*pd.Series"):
        model.markers(is_b.to_numpy())
    with pytest.raises(wb.InputError, match="none of the model's cells"):
        model.markers(is_b.reset_index(drop=True))


def test_sources_are_matched_by_gene_and_named_by_their_files(tmp_path):
    first, second = sample(12), sample(12, seed=1)
    first.to_csv(tmp_path / "day1.csv")
    second.iloc[:, :0:-1].T.to_csv(tmp_path / "day2.csv.gz")
    kinds = pd.DataFrame({"cell": second.index, "kind": "T"})
    found = read([tmp_path / "day1.csv", tmp_path / "day2.csv.gz"], {"day2": kinds})
    pd.testing.assert_frame_equal(found.values, pd.concat([first, second]).iloc[:, 1:].astype(np.float32))
    assert found.labels == {"batch": ["day1"] * 12 + ["day2"] * 12, "kind": [None] * 12 + ["T"] * 12}
    assert found.warnings == []


@pytest.mark.parametrize("log", [np.log, np.log2, np.log10])
def test_logged_and_counted_batches_get_one_scale(log):
    counts = sample(12)
    logged = log(1 + 500 * counts.div(counts.sum(axis=1), axis=0))
    joined = pd.concat([counts, logged.add_suffix("x", axis=0)])
    batches = pd.DataFrame({"cell": joined.index, "run": ["a"] * 12 + ["b"] * 12})
    for found in (read([counts, logged], normalize=None), read(joined, batches, normalize=None, more={"batch": "run"})):
        np.testing.assert_allclose(found.values[:12], found.values[12:], rtol=1e-4)
    with pytest.raises(wb.InputError, match="Some batches look logged"):
        read([counts, logged])


def test_a_logarithm_is_undone_under_size_factors_and_refused_if_its_base_is_unknown():
    counts, rng = sample(12), np.random.default_rng(0)
    found = read([counts, np.log2(1 + counts.div(rng.uniform(0.5, 2, 12), axis=0))], normalize=None)
    np.testing.assert_allclose(found.values[:12], found.values[12:], rtol=1e-4)
    with pytest.raises(wb.InputError, match="cannot be put on the scale of the others"):
        read([counts, counts * rng.random(counts.shape)], normalize=None)


def test_labels_are_never_taken_from_several_samples_for_cells_of_one():
    counts = sample(8)
    names = [f"{'ab'[number % 2]}_{name}" for number, name in enumerate(counts.index)]
    with pytest.raises(wb.InputError, match="marks of several samples"):
        read(counts, pd.DataFrame({"cell": names, "kind": list("BT") * 4}))


def test_barcode_suffixes_become_a_column_when_there_are_several():
    counts = sample(24)
    counts.index = [name[:-1] + str(1 + number % 2) for number, name in enumerate(counts.index)]
    assert read(counts, more={"batch": "barcode suffix"}).labels == {"barcode suffix": ["1", "2"] * 12}


def test_faults_of_a_study_are_named():
    counts = sample(24)

    def by(values, column="donor"):
        return read(counts, pd.DataFrame({"cell": counts.index, "donor": values}), more={"batch": column})

    with pytest.raises(wb.InputError, match=f"missing for 1 cell, such as '{counts.index[-1]}'"):
        by(["a"] * 12 + ["b"] * 11 + [None])
    assert "'c' has 1 cell" in by(["a"] * 12 + ["b"] * 11 + ["c"]).warnings[0]
    with pytest.raises(wb.InputError, match="differ only in case"):
        by(["a", "A"] * 12)
    assert "nothing is integrated" in by(["a"] * 24).warnings[0]
    with pytest.raises(wb.InputError, match="24 values among 24 cells"):
        by(list(map("{}x".format, range(24))))
    with pytest.raises(wb.InputError, match="Did you mean 'donor'"):
        by(["a", "b"] * 12, "Donor")
    with pytest.raises(wb.InputError, match=r"only 0 genes in common.*'Actb'.*'ACTB'"):
        read([counts, counts.rename(columns=str.capitalize)], cells_in="rows")
    assert "few genes in common: 4" in read([counts, counts.iloc[:, :4].add_prefix("other", axis=0)]).warnings[0]
    with pytest.raises(wb.InputError, match="name of one column"):
        wb.read_cells(counts, batch=["donor", "run"])


def test_a_scaled_source_is_named_with_a_layer_for_it_alone():
    parts = sources()
    parts["stim"].layers["counts"], parts["stim"].X = parts["stim"].X, parts["stim"].X - 1
    with pytest.raises(wb.InputError, match=r"source 'stim'.*negative.*layer=\{'stim': 'counts'\}"):
        read(parts)
    assert read(parts, layer={"stim": "counts"}).values.equals(read(sources()).values)


def test_a_batch_of_one_cell_trains():
    with pytest.warns(UserWarning, match="'lone' has 1 cell"):
        cells = wb.read_cells({"many": batch(0, cells=60), "lone": batch(1, cells=1)})
    assert np.isfinite(wb.train(cells, SPEC, threads=1).result().vectors()).all(axis=None)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scanpy_takes_an_annotated_anndata_with_a_dropped_cell(model, whole):
    scanpy = pytest.importorskip("scanpy")
    model.annotate(mine := whole.copy())
    scanpy.pp.neighbors(mine, use_rep="X_workbench")
    assert mine.obsp["distances"][:, mine.obs_names.get_loc("cell0-stim")].nnz == 0
    assert scanpy.pl.embedding(mine, "workbench_umap", color="workbench_cluster", show=False).collections


@pytest.mark.slow
def test_kangs_conditions_mix_and_its_b_cells_stay_apart_when_one_lacks_them():
    kang = anndata.read_h5ad(data("kang-ifnb") / "kang.h5ad")
    types, conditions = kang.obs.pop("cell_type"), kang.obs["condition"]
    model = wb.train(wb.read_cells(kang, batch="condition"), wb.Embedding(seed=0)).result()
    print(found := mixing_and_transfer(model.vectors(type="cell"), conditions, types))
    assert found[0] >= 0.8 and found[1] >= 0.92
    assert "ISG15" in model.markers(conditions == "stim")["gene"].tolist()
    assert {"CD79A_ENSG00000105369", "MS4A1"} <= set(model.markers(types == "B cells")["gene"])
    part = kang[(types != "B cells") | (conditions == "stim")].copy()
    vectors = wb.train(wb.read_cells(part, batch="condition"), wb.Embedding(seed=0)).result().vectors(type="cell")
    assert purity(vectors, types[vectors.index], "B cells") >= 0.9


def test_a_studys_metadata_keeps_the_types_of_its_sources(tmp_path):
    first, second = batch(0, cells=12), batch(1, cells=12)
    for source in (first, second):
        source.obs = source.obs.assign(leiden=pd.Categorical(["0", "1"] * 6), age=range(12))
    second.write_h5ad(tmp_path / "second.h5ad")
    types = wb.read_cells([first, tmp_path / "second.h5ad"])._folder.manifest["label_types"]
    assert types == {"batch": "text", "kind": "text", "leiden": "text", "age": "integer"}
