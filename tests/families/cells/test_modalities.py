"""Peaks and proteins, alone and beside genes."""

import json

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from cell_reading import read
from scipy import io, sparse

import workbench as wb
from workbench.families.cells.annotations import _feature_vectors
from workbench.families.cells.worker.weights import SHARES, choose_shares
from workbench.io.questions import Question

KINDS = {"rna": "Gene Expression", "atac": "Peaks", "prot": "Antibody Capture"}
ALL = {"modalities": "all"}
SMALL = wb.Embedding(dim=8, epochs=8, seed=0)


def peak(number):
    return f"chr1:{1000 * number + 1000}-{1000 * number + 1500}"


def measured(cells=160, seed=0):
    """Four kinds of cell. Genes tell 0 and 1 from 2 and 3, proteins tell even from odd, and peaks tell all apart."""
    rng = np.random.default_rng(seed)
    kinds = np.arange(cells) % 4
    obs = pd.DataFrame({"kind": kinds.astype(str)}, [f"cell{seed}-{number}" for number in range(cells)])

    def part(names, groups, low, high):
        rates = np.where(np.arange(len(names)) % (groups.max() + 1) == groups[:, None], high, low)
        return anndata.AnnData(sparse.csr_matrix(rng.poisson(rates), dtype="f4"), obs, pd.DataFrame(index=names))

    return {
        "rna": part([f"CD{number}" for number in range(40)], kinds // 2, 0.2, 3),
        "atac": part([peak(number) for number in range(120)], kinds, 0.05, 0.8),
        "prot": part([f"CD{number}" for number in range(6)], kinds % 2, 5, 80),
    }


def joined(parts):
    names = [name for part in parts.values() for name in part.var_names]
    types = [KINDS[key] for key, part in parts.items() for _ in part.var_names]
    matrix = sparse.hstack([part.X for part in parts.values()], "csr")
    data = anndata.AnnData(matrix, next(iter(parts.values())).obs)
    data.var = pd.DataFrame({"feature_types": types}, names)
    return data


def write_h5mu(path, parts, obs):
    with h5py.File(path, "w") as file:
        anndata.io.write_elem(file, "obs", obs)
        for key, part in parts.items():
            anndata.io.write_elem(file.require_group("mod"), key, part)
    return path


def write_tenx(folder, data):
    """Write Cell Ranger ARC's folder and its .h5 file, and return both."""
    folder.mkdir()
    io.mmwrite(folder / "matrix.mtx", data.X.T)
    (folder / "barcodes.tsv").write_text("\n".join(data.obs_names))
    features = pd.DataFrame({"id": [f"ENSG{n:011}" for n in range(data.n_vars)], "name": data.var_names})
    features = features.assign(type=data.var["feature_types"].to_numpy(), chromosome="chr1", start=5, end=9)
    features.to_csv(folder / "features.tsv", sep="\t", header=False, index=False)
    with h5py.File(folder.with_suffix(".h5"), "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(data.X, name)
        file["matrix/barcodes"] = list(data.obs_names)
        file["matrix/features/name"], file["matrix/features/feature_type"] = (
            list(data.var_names),
            list(features["type"]),
        )
    return folder, folder.with_suffix(".h5")


def nearest_kinds(vectors, among):
    """The kind of the nearest of `among`, for each vector. A cell is not its own nearest."""
    first, second = (one.to_numpy() / np.linalg.norm(one, axis=1, keepdims=True) for one in (vectors, among))
    return np.argsort(-first @ second.T, axis=1)[:, int(vectors is among)] % 4


PARTS = measured()
KIND = np.arange(160) % 4
pytestmark = pytest.mark.filterwarnings("ignore:Variable names are not unique")


@pytest.fixture(scope="module")
def model():
    return wb.train(wb.read_cells(joined(PARTS), **ALL), SMALL, threads=1).result()


def test_every_form_of_several_modalities_reads_alike(tmp_path):
    expected = read(joined(PARTS), normalize=None, more=ALL).values
    assert list(expected.columns) == list(joined(PARTS).var_names)
    assert set(np.unique(expected.iloc[:, 40:160])) == {0, 1}
    proteins = PARTS["prot"].X.toarray()
    ratios = proteins / np.exp(np.log1p(proteins).mean(axis=1, keepdims=True))
    np.testing.assert_allclose(expected.iloc[:, 160:], np.log1p(ratios), rtol=1e-5)

    reordered = {"prot": PARTS["prot"][::-1].copy(), "atac": PARTS["atac"], "rna": PARTS["rna"]}
    h5mu = write_h5mu(tmp_path / "cells.h5mu", reordered, pd.DataFrame({"donor": KIND}, expected.index)[::-1])
    backwards = joined(dict(reversed(PARTS.items())))
    for source in (*write_tenx(tmp_path / "arc", joined(PARTS)), backwards, h5mu, reordered):
        pd.testing.assert_frame_equal(read(source, normalize=None, more=ALL).values, expected)
    assert read(h5mu).labels == {name: list(map(str, KIND)) for name in ("kind", "donor")}
    assert read(h5mu).values.equals(read(PARTS["rna"]).values)


def test_a_mudata_object_is_read_and_annotated(model):
    mudata = pytest.importorskip("mudata")
    with mudata.set_options(pull_on_update=False), pytest.warns(UserWarning, match="not unique|Cannot join"):
        data = mudata.MuData({key: part.copy() for key, part in PARTS.items()})
    assert wb.read_cells(data, **ALL).edges().equals(model.data.edges())
    np.testing.assert_array_equal(_feature_vectors(model, data), _feature_vectors(model, joined(PARTS)))


def test_the_displayed_call_reads_all_modalities(tmp_path):
    _, file = write_tenx(tmp_path / "arc", joined(PARTS))
    genes = wb.read_cells(file, min_cells=2)
    assert genes.num_entities == 200 and json.loads((genes.path / "graph.json").read_text())["format"] == 1
    whole = eval(repr(genes).partition("It also has peaks and proteins. To read all: ")[2])
    assert whole.num_entities == 326 and "To read all" not in repr(whole)
    assert json.loads((whole.path / "graph.json").read_text())["format"] == 2


@pytest.mark.parametrize(
    ("source", "modalities", "message"),
    [
        (PARTS["rna"], ["Gene Expression", "Peaks"], r"no features of the type 'Peaks'.*\[\"Gene Expression\"\]"),
        (PARTS["rna"], ["Peeks"], "Did you mean 'Peaks'"),
        (PARTS["rna"], [], 'must be "all"'),
        ([PARTS["rna"], PARTS["prot"]], "all", 'same cells.*"protein"'),
        ([PARTS["rna"], PARTS["prot"]], None, 'same cells.*"protein"'),
        ([joined(PARTS), measured(seed=1)["rna"]], "all", r'same modalities.*modalities=\["Gene Expression"\]'),
        ([joined(PARTS), joined(measured(seed=1))[:, :40]], ["Peaks"], "no features of the type 'Peaks'"),
    ],
    ids=range(7),
)
def test_doubts_about_modalities_are_named(source, modalities, message):
    with pytest.raises(wb.InputError, match=message):
        wb.read_cells(source, modalities=modalities)


def test_the_same_cells_in_two_sources_are_no_batches():
    sources = [PARTS["rna"], PARTS["atac"][10:]]
    with pytest.raises(Question, match="same cells") as asked:
        wb.read_cells(sources)
    with pytest.warns(UserWarning, match="150 cells of all modalities"):
        cells = wb.read_cells(sources, **asked.value.offers[0].arguments)
    assert cells.batch is None and cells.num_entities == 150 + 40 + 120


def test_a_cell_without_peaks_stays():
    parts = {"rna": PARTS["rna"], "atac": PARTS["atac"].copy()}
    parts["atac"].X = sparse.csr_matrix(parts["atac"].X.multiply((np.arange(160) != 7)[:, None]))
    expected = read(joined(PARTS), normalize=None, more=ALL).values.iloc[:, :160].copy()
    expected.iloc[7, 40:] = 0
    pd.testing.assert_frame_equal(read(joined(parts), normalize=None, more=ALL).values, expected)


def test_noise_gets_the_least_weight_and_never_leads():
    rng = np.random.default_rng(0)
    signal, other = (sparse.csr_array(PARTS[key].X) for key in ("rna", "atac"))
    noise = sparse.csr_array(rng.random((160, 300)) < rng.uniform(0.05, 0.4, (160, 1)), dtype="f4")
    lead, shares = choose_shares([noise, signal, other], np.zeros(160, int))
    assert (lead, shares[:2]) == (1, [SHARES[0], 1]) and shares[2] > SHARES[0]


def test_modalities_share_one_space(model):
    cells = model.vectors(type="cell")
    assert np.mean(nearest_kinds(cells, cells) == KIND) > 0.95
    assert set(model.neighbors(("gene", "CD0"), type="peak")["name"]) <= {peak(n) for n in range(120) if n % 4 < 2}
    markers = model.markers("kind", k=3).query("group == '1'").groupby("type", observed=True)["gene"].agg(set)
    assert markers["peak"] <= set(map(peak, range(1, 120, 4)))
    assert markers["protein"] == {"CD1 (protein)", "CD3 (protein)", "CD5 (protein)"}
    assert model.gene_metrics().index.equals(model.cell_scores().columns)
    scores = model.cell_scores()
    np.testing.assert_allclose(scores.iloc[:, 40:160].sum(axis=1), 1, rtol=1e-4)
    assert model.cell_scores(genes=[("protein", "CD1"), "CD1"]).equals(scores[["CD1 (protein)", "CD1"]])
    accuracies = model.baselines()["kind"]
    assert accuracies["LSI of the peaks"] > 0.9 > accuracies["principal components of the genes"] > 0.3


def test_an_export_has_the_features_types(model, tmp_path):
    exported = anndata.read_h5ad(model.export(tmp_path / "all.h5ad"))
    assert exported.var["feature_types"].tolist() == joined(PARTS).var["feature_types"].tolist()
    np.testing.assert_array_equal(exported[:, "CD2 (protein)"].varm["workbench"], model.vectors([("protein", "CD2")]))


def test_annotate_tells_a_protein_from_the_gene_of_its_name(model):
    expected = pd.concat([model.vectors(type=type_) for type_ in ("gene", "peak", "protein")])
    np.testing.assert_array_equal(_feature_vectors(model, joined(PARTS)), expected)
    for key, type_ in {"rna": "gene", "atac": "peak", "prot": "protein"}.items():  # each alone, and without types
        np.testing.assert_array_equal(_feature_vectors(model, PARTS[key]), model.vectors(type=type_))


@pytest.mark.parametrize(("key", "type_"), [("rna", "gene"), ("prot", "protein")])
def test_new_features_without_types_are_of_one_modality(key, type_):
    features = {"gene": [f"CD{number}" for number in range(4, 40)], "protein": list(PARTS["prot"].var_names)}
    new = read(PARTS[key], min_cells=1, more={"features": features})
    assert list(new.values.columns) == features[type_]


def test_a_place_that_is_no_number_does_not_name_the_features(tmp_path):
    folder, _ = write_tenx(tmp_path / "arc", joined(PARTS))
    names = [*(f"G{number}" for number in range(40)), *joined(PARTS).var_names[40:]]
    table = pd.read_csv(folder / "features.tsv", sep="\t", header=None)
    table[1], table[4] = names, ["unplaced", *range(1000, 1165)]
    table.to_csv(folder / "features.tsv", sep="\t", header=False, index=False)
    assert list(read(folder, more=ALL).values.columns) == names


def test_an_export_is_not_a_folder_that_is_named_as_mudata(model, tmp_path):
    with pytest.raises(wb.InputError, match=r"as '\.h5mu'.*\.h5ad"):
        model.export(tmp_path / "all.h5mu")


def test_heavy_edges_keep_their_weights():
    data = joined(PARTS)
    data.X = data.X.multiply(np.where(np.arange(166) == 0, 500, 1)).tocsr()
    run = wb.train(wb.read_cells(data, **ALL), wb.Embedding(dim=4, epochs=1), threads=1)
    assert run.result().settings["weight_power"] == 1


def test_new_cells_are_placed_by_the_modalities_that_they_have(model):
    new, old = measured(40, seed=1), model.vectors(type="cell")
    for source in (joined(new), new["atac"]):
        placed = model.embed(source, threads=1).result()
        assert placed.vectors(type="peak").equals(model.vectors(type="peak"))
        assert np.mean(nearest_kinds(placed.vectors(type="cell"), old) == KIND[:40]) > 0.85


def test_batches_of_several_modalities_are_integrated():
    second = joined(measured(seed=1))
    second.X = second.X.multiply(np.random.default_rng(0).random(second.shape) < np.resize([1, 1, 0.3], 166)).tocsr()
    model = wb.train(wb.read_cells([joined(PARTS), second], **ALL), SMALL, threads=1).result()
    cells = model.vectors(type="cell")
    assert np.mean(nearest_kinds(cells[160:], cells[:160]) == KIND) > 0.9
    placed = model.embed(measured(40, seed=2)["atac"], threads=1).result().vectors(type="cell")
    assert np.mean(nearest_kinds(placed, cells) == KIND[:40]) > 0.85


@pytest.mark.parametrize(
    ("names", "modalities", "type_"),
    [
        ([*map(peak, range(119)), "GL000194.1-101-700"], None, "peak"),
        ([f"site{number}" for number in range(120)], ["Peaks"], "peak"),
        ([f"site{number}" for number in range(120)], None, "gene"),
    ],
)
def test_binary_values_are_weighed_by_their_cells_depth(names, modalities, type_):
    present = pd.DataFrame((PARTS["atac"].X.toarray() > 0).astype(int), PARTS["atac"].obs_names, names)
    cells = wb.read_cells(anndata.AnnData(present), modalities=modalities)
    by_cell = cells.edges().groupby("head", observed=True)["weight"]
    assert cells._folder.type_names == ["cell", type_]
    assert np.ptp(by_cell.mean() * np.sqrt(by_cell.size())) < 1e-4
