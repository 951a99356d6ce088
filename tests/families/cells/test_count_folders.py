"""Sparse matrices with their lists, HDF5 files, and AnnData objects."""

import bz2
import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from cell_reading import IDS, SYMBOLS, answers, assert_reads_as, read, sample
from scipy import sparse

import workbench as wb

COUNTS = sample()
BANNER = "%%MatrixMarket matrix coordinate integer general"
CELLS, FEATURES = (
    list(COUNTS.index),
    [f"{i}\t{symbol}\tGene Expression" for i, symbol in zip(IDS, SYMBOLS, strict=True)],
)


def market(values):
    entries = sparse.coo_array(np.asarray(values))
    lines = [
        f"{row + 1} {column + 1} {value}" for row, column, value in zip(*entries.coords, entries.data, strict=True)
    ]
    return [BANNER, "%", "{} {} {}".format(*entries.shape, entries.nnz), *lines]


BY_GENE, BY_CELL = market(COUNTS.T), market(COUNTS)
TENX = {"matrix.mtx": BY_GENE, "barcodes.tsv": CELLS, "features.tsv": FEATURES}


def write(folder, files):
    for name, lines in files.items():
        content = lines if isinstance(lines, bytes) else "".join(f"{line}\n" for line in lines).encode()
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder


def under(prefix, files):
    return {prefix + name: lines for name, lines in files.items()}


def numbered(names, form, start=1):
    return [form.format(number, name) for number, name in enumerate(names, start)]


ALEVIN = {"alevin/quants_mat_rows.txt": CELLS, "alevin/quants_mat_cols.txt": SYMBOLS}
ALEVIN_BITS = b"".join(np.packbits(r > 0).tobytes() + r[r > 0].astype("<f4").tobytes() for r in COUNTS.to_numpy())
LAYOUTS = {
    "GEO": under("GSM1_T_cells_", TENX),
    "GEO, run together": under("GSM1_A1", TENX),
    "GEO, in capitals": {"GSE1_UMI_counts.MTX.gz": BY_GENE, "GSE1_Cell_IDs.txt": CELLS, "GSE1_Genes.csv.gz": SYMBOLS},
    "Expression Atlas": {"E-1.counts.mtx": BY_GENE, "E-1.counts.mtx_cols": CELLS, "E-1.counts.mtx_rows": FEATURES},
    "bcbio": {"tags.mtx": BY_CELL, "tags.mtx.rownames": CELLS, "tags.mtx.colnames": SYMBOLS},
    "STARsolo": under("Gene/raw/", {**TENX, "UniqueAndMult-EM.mtx": market(COUNTS.T * 2)}),
    "bustools": {"out.mtx": BY_CELL, "out.barcodes.txt": CELLS, "out.genes.txt": IDS, "out.genes.names.txt": SYMBOLS},
    "alevin": {**ALEVIN, "alevin/quants_mat.gz": ALEVIN_BITS, "alevin/quants_tier_mat.gz": b""},
    "alevin, with --dumpMtx": {
        **ALEVIN,
        "alevin/quants_mat.gz": ALEVIN_BITS,
        "alevin/quants_mat.mtx.gz": [line.replace(" ", "\t") for line in BY_CELL],
    },
    "HTSeq": {
        "out.mtx": market(COUNTS.assign(__no_feature=9)),
        "out_samples.tsv": CELLS,
        "out_features.tsv": ["id", *SYMBOLS, "__no_feature"],
    },
    "write.csv": {
        "matrix.mtx": BY_GENE,
        "barcodes.csv": ['"","x"', *numbered(CELLS, '"{}","{}"')],
        "genes.csv": ['"","x"', *numbered(SYMBOLS, '"{}","{}"')],
    },
    "write.table": {
        "matrix.mtx": BY_GENE,
        "barcodes.tsv": ['"x"', *numbered(CELLS, '"{}" "{}"')],
        "genes.tsv": ["x", *numbered(SYMBOLS, "{}\t{}")],
    },
    "pandas": {"X.mtx": BY_CELL, "obs.csv": [",0", *numbered(CELLS, "{},{}", 0)], "var.csv": ["0", *SYMBOLS]},
    "comments above": {**TENX, "features.tsv": ["# made by a script", *FEATURES]},
    "names in a later column": {
        "DGE.mtx": BY_CELL,
        "all_genes.csv": ["sep=,", "genome,gene_name", *(f"hg38,{symbol}" for symbol in SYMBOLS)],
        "cell_metadata.csv": ["bc3_well,bc_wells", *numbered(CELLS, "A{},{}")],
    },
    "an unknown header": {**TENX, "barcodes.tsv": ["Zellen", *CELLS]},
    "an unknown header above symbols": {**TENX, "features.tsv": ["Gen", *SYMBOLS]},
    "other lists beside": {**TENX, "cell_types.tsv": ["a"], "genes.png": b"", "._barcodes.tsv": b"\0"},
    "entries alone": {**TENX, "matrix.mtx": BY_GENE[:2:-1]},
    "no sizes, by cell": {**TENX, "matrix.mtx": [BANNER, *BY_CELL[3:]]},
    "packed under a plain name": {**TENX, "matrix.mtx": bz2.compress("\n".join(BY_GENE).encode())},
    "saved on Windows": {name: "\r\n".join(lines).encode("utf-16") for name, lines in TENX.items()},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_matrix_is_read_with_its_own_lists(layout, tmp_path):
    assert_reads_as(read(write(tmp_path, LAYOUTS[layout])), COUNTS)


def test_lists_take_the_encoding_and_fractions_are_kept(tmp_path):
    genes = ["ген", *SYMBOLS[1:]]
    write(tmp_path, {**TENX, "matrix.mtx": market(COUNTS.T / 4), "features.tsv": "\n".join(genes).encode("cp1251")})
    assert_reads_as(read(tmp_path, encoding="cp1251"), COUNTS.set_axis(genes, axis=1) / 4)


def test_the_titles_that_r_writes_above_a_list_of_cells_stay_with_their_columns(tmp_path):
    cells = ["orig.ident\tUMAP_1", *(f"{cell}\tctrl\t0.5" for cell in CELLS)]
    assert_reads_as(result := read(write(tmp_path, {**TENX, "barcodes.tsv": cells})), COUNTS)
    assert result.labels == {"orig.ident": ["ctrl"] * 9, "UMAP_1": ["0.5"] * 9}


def test_alevin_frys_three_states_are_one_gene(tmp_path):
    files = {
        "alevin/quants_mat.mtx": market(np.hstack([COUNTS, 10 * COUNTS, 100 * COUNTS])),
        "alevin/quants_mat_cols.txt": [name + ending for ending in ("", "-U", "-A") for name in IDS],
        "gene_id_to_name.tsv": [line.rpartition("\t")[0] for line in FEATURES[::-1]],
    }
    assert_reads_as(result := read(write(tmp_path, ALEVIN | files)), 111 * COUNTS)
    assert 'layer="S+A"' in result.notes
    assert_reads_as(read(tmp_path, layer="S+A"), 101 * COUNTS)
    with pytest.raises(wb.InputError, match="no layer 'counts'"):
        read(tmp_path, layer="counts")


def test_each_matrix_that_is_offered_can_be_pasted(tmp_path):
    states = {"spliced.mtx": market(COUNTS.T * 3), "unspliced.mtx": market(COUNTS.T * 4)}
    write(tmp_path, under("Gene/filtered/", TENX) | under("Gene/raw/", {**TENX, "matrix.mtx": market(COUNTS.T * 2)}))
    write(tmp_path, under("Velocyto/raw/", {**states, "barcodes.tsv": CELLS, "features.tsv": FEATURES}))
    with pytest.raises(wb.InputError, match="holds 4 matrices") as asked:
        read(tmp_path)
    for factor, offer in zip(range(1, 5), asked.value.offers, strict=True):
        assert_reads_as(read(tmp_path, **offer.arguments), factor * COUNTS)


def test_a_square_matrix_follows_its_program_or_is_asked_about(tmp_path):
    square = sample(len(SYMBOLS))
    for matrix, cells, genes, values in (
        ("matrix.mtx", "barcodes.tsv", "genes.tsv", square.T),
        ("DGE.mtx", "cell_metadata.csv", "all_genes.csv", square),
        ("cells_x_genes.mtx", "cells_x_genes.barcodes.txt", "cells_x_genes.genes.txt", square),
    ):
        folder = write(tmp_path / matrix, {matrix: market(values), cells: square.index, genes: SYMBOLS})
        assert_reads_as(read(folder), square)
    folder = write(tmp_path / "own", {"my.mtx": market(square), "cells.txt": square.index, "genes.txt": SYMBOLS})
    by_column, by_row = answers(folder, "either way round")
    assert_reads_as(by_row, square)
    np.testing.assert_array_equal(by_column.values, square.T)


def test_lists_of_rows_and_columns_that_show_nothing_are_asked_about(tmp_path):
    table = pd.DataFrame([[1, 2, 3], [4, 5, 6]], ["p", "q"], ["u", "v", "w"])
    with pytest.raises(wb.InputError, match="Cannot tell") as asked:
        read(write(tmp_path, {"m.mtx": market(table), "m_rows.txt": table.index, "m_cols.txt": table.columns}))
    for offer, expected in zip(asked.value.offers, (table.T, table), strict=True):
        assert_reads_as(read(tmp_path, **offer.arguments), expected)


def test_another_samples_list_is_not_borrowed_and_the_name_asked_for_works(tmp_path):
    write(tmp_path, under("GSM1_a_", TENX) | {"GSM2_b_matrix.mtx": BY_GENE, "GSM2_b_features.tsv": FEATURES})
    with pytest.raises(wb.InputError, match=r"has no GSM2_b_barcodes\.tsv"):
        read(tmp_path / "GSM2_b_matrix.mtx")
    assert_reads_as(read(write(tmp_path, {"GSM2_b_barcodes.tsv": CELLS}) / "GSM2_b_matrix.mtx"), COUNTS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"matrix.mtx": BY_GENE[:-3]}, "cut short"),
        ({"matrix.mtx": gzip.compress("\n".join(BY_GENE).encode())[:-20]}, "cut short"),
        ({"matrix.mtx": [BANNER, f"11 9 {10**15}", "1 1 1"]}, "cut short"),
        ({"matrix.mtx": [*BY_GENE[:-1], "12 9 1"]}, f"line {len(BY_GENE)}: Row index out of bounds"),
        ({"matrix.mtx": [*BY_GENE[2:-1], "0 1 1"]}, f"line {len(BY_GENE) - 2}: .* count from 1"),
        ({"matrix.mtx": [*BY_GENE[:-1], "11 9 2,5"]}, f"line {len(BY_GENE)} has a comma"),
        ({"matrix.mtx": [*BY_GENE[:3], *(f"{line} 0 1" for line in BY_GENE[3:])]}, "several values"),
        ({"matrix.mtx": []}, "no numbers"),
        ({"barcodes.tsv": []}, "lists no names"),
        ({"barcodes.tsv": [*CELLS, "A" * 16 + "-1"]}, "do not belong together"),
        ({"barcodes.tsv": ["x", *CELLS[1:]]}, "do not belong together"),
    ],
    ids=range(11),
)
def test_a_damaged_folder_is_refused_with_its_cause(changes, message, tmp_path):
    with pytest.raises(wb.InputError, match=message):
        read(write(tmp_path, TENX | changes))


def test_alevins_matrix_must_fit_its_lists(tmp_path):
    for content in (ALEVIN_BITS[:-1], ALEVIN_BITS * 2):
        with pytest.raises(wb.InputError, match="--dumpMtx"):
            read(write(tmp_path, {**ALEVIN, "alevin/quants_mat.gz": content}))


def test_loom_has_layers_and_may_be_packed(tmp_path):
    with h5py.File(path := tmp_path / "cells.loom", "w") as file:
        file["matrix"], file["layers/spliced"] = COUNTS.T * 2, COUNTS.T
        file["row_attrs/var_names"], file["col_attrs/obs_names"] = SYMBOLS, CELLS
        file["col_attrs/tissue"], file["col_attrs/umap"] = [b"f&#339;tus"] * 9, np.ones((9, 2))
    result = read(write(tmp_path, {"cells.loom.gz": path.read_bytes()}) / "cells.loom.gz", layer="spliced")
    assert_reads_as(result, COUNTS)
    assert result.labels == {"tissue": ["fœtus"] * 9}
    with pytest.raises(wb.InputError, match="Did you mean 'spliced'"):
        read(path, layer="splice")


def annotated():
    obs, var = (pd.DataFrame(index=names.astype(object)) for names in COUNTS.axes)
    return anndata.AnnData(sparse.csr_matrix(COUNTS.to_numpy(np.float32)), obs, var)


def test_an_anndata_is_read_whatever_else_it_holds_and_without_hdf5(monkeypatch):
    data = annotated()
    data.raw, data.layers["twice"], data.uns["unwritable"] = data, 2 * COUNTS.to_numpy(), object()
    data.obs["gaps"] = ["a", None, np.nan] * 3
    data.obs["text"] = pd.array(["b", None, "c"] * 3, "string")
    data.obs["whole"] = pd.array([1, None, 2] * 3, "Int64")
    monkeypatch.setattr(h5py.File, "__init__", lambda *_, **__: pytest.fail("HDF5 was opened"))
    assert_reads_as(result := read(data), COUNTS)
    assert [column[:3] for column in result.labels.values()] == [["a", None, None], ["b", None, "c"], ["1", None, "2"]]
    assert_reads_as(read(data[:4], layer="twice"), 2 * COUNTS[:4])
    assert_reads_as(read(data[:, :3], layer="raw"), COUNTS)
    data.X = -data.X
    with pytest.raises(wb.InputError, match="layer='raw' or layer='twice'"):
        read(data)


def test_a_backed_anndata_keeps_its_file(tmp_path):
    annotated().write_h5ad(path := tmp_path / "cells.h5ad")
    data = anndata.read_h5ad(path, backed="r")
    data.obs["added"] = "later"
    assert_reads_as(result := read(data), COUNTS)
    assert_reads_as(read(data[:4]), COUNTS[:4])
    data.file.close()
    assert (data.filename, data.X.shape, result.labels) == (path, COUNTS.shape, {"added": ["later"] * 9})
    data.file.close()


@pytest.mark.parametrize(
    "form",
    [
        "{symbol}\t{id}",
        "{symbol}\tthe {symbol} protein",
        "{symbol}\t{n}.5",
        "{symbol}\tchr1:{n}-99",
        "{n}\t{id}\t{symbol}",
    ],
)
def test_the_second_column_of_a_list_names_the_genes_only_if_it_has_symbols(form, tmp_path):
    genes = [form.format(n=n, id=IDS[n], symbol=symbol) for n, symbol in enumerate(SYMBOLS)]
    assert_reads_as(read(write(tmp_path, {**TENX, "features.tsv": genes})), COUNTS)


def test_a_sample_is_not_preferred_for_being_called_matrix(tmp_path):
    other = {"counts.mtx": market(COUNTS.T * 2), "barcodes.tsv": CELLS, "features.tsv": FEATURES}
    with pytest.raises(wb.InputError, match="holds 2 matrices") as asked:
        read(write(tmp_path, under("GSM1_", TENX) | under("GSM2_", other)))
    for offer, times in zip(asked.value.offers, (1, 2), strict=True):
        assert_reads_as(read(tmp_path, **offer.arguments), COUNTS * times)


def test_an_offer_for_one_source_of_a_study_keeps_those_for_the_others(tmp_path):
    for key, counts in (("a", COUNTS), ("b", sample(12, seed=1))):
        files = {**TENX, "matrix.mtx": market(counts.T), "barcodes.tsv": counts.index}
        write(tmp_path / key, under("filtered/", files) | under("raw/", TENX))
    with pytest.raises(wb.InputError, match="In the source 'b'") as asked:
        read([tmp_path / "a", tmp_path / "b"], layer={"a": "raw/matrix.mtx"})
    assert asked.value.offers[0].arguments == {"layer": {"a": "raw/matrix.mtx", "b": "filtered/matrix.mtx"}}
    assert len(read([tmp_path / "a", tmp_path / "b"], **asked.value.offers[0].arguments).values) == 21


@pytest.mark.parametrize("form", ["Sample {}", "plate|well|{}", "A{} of plate 1"])
def test_the_names_of_a_list_may_hold_blanks_and_bars(form, tmp_path):
    cells = list(map(form.format, range(len(CELLS))))
    assert_reads_as(read(write(tmp_path, {**TENX, "barcodes.tsv": cells})), COUNTS.set_axis(cells))


@pytest.mark.filterwarnings("ignore")
def test_the_advice_for_a_zarr_store_works(tmp_path):
    annotated().write_zarr(path := tmp_path / "cells.zarr")
    with pytest.raises(wb.InputError, match=r"Pass anndata\.read_zarr"):
        read(path)
    assert_reads_as(read(anndata.read_zarr(path)), COUNTS)


def test_sizes_that_a_file_only_declares_are_refused(tmp_path):
    with h5py.File(tmp_path / "cells.loom", "w") as file:
        file.create_dataset("matrix", (10**6, 10**6), "f4", chunks=(64, 64))
        file["row_attrs/Gene"], file["col_attrs/CellID"] = SYMBOLS, CELLS
    with pytest.raises(wb.InputError, match="limit"):
        read(tmp_path / "cells.loom")
    with h5py.File(tmp_path / "cells.loom", "a") as file:
        del file["matrix"], file["col_attrs/CellID"]
        file.create_dataset("matrix", (len(SYMBOLS), 0), "f4")
        file.create_dataset("col_attrs/CellID", (0,), "S1")
    with pytest.raises(wb.InputError, match="no columns"):
        read(tmp_path / "cells.loom")
    for sizes in ("2000000000 2000000000 1", "11 9 2000000000"):
        with pytest.raises(wb.InputError, match=r"declares|has shape"):
            read(write(tmp_path / "sparse", {**TENX, "matrix.mtx": [BANNER, sizes, "1 1 1"]}))
