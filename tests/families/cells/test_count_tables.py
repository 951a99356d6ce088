"""Count matrices in tables, and tables of metadata."""

import csv
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cell_reading import IDS, SYMBOLS, answers, assert_reads_as, read, sample

import workbench as wb
from workbench.families.cells.worker.readers.tables import LONGEST_LINE

COUNTS = sample()
PLATE = COUNTS.set_axis([f"P1_{'ABC'[n % 3]}{n:02}" for n in range(len(COUNTS))])
KINDS = ["T cell", "B cell", "NK"] * 3


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="counts.csv", **options):
        frame.to_csv(tmp_path / name, **options)
        return tmp_path / name

    return save


@pytest.mark.parametrize("seed", range(60))
def test_a_matrix_is_found_among_whatever_describes_it(seed, saved):
    rng = np.random.default_rng(seed)
    counts = sample(int(rng.integers(6, 30)), seed)
    of_cells = {
        "seurat_clusters": rng.integers(3, size=len(counts)),
        "nCount_RNA": counts.sum(axis=1) * 7,
        "percent.mt": rng.random(len(counts)).round(3),
        "Zelltyp": rng.choice(["T cell", "B cell"], len(counts)),
    }
    of_genes = {
        "gene_length": rng.integers(500, 5000, len(SYMBOLS)),
        "Chr": rng.choice(["1", "2", "X"], len(SYMBOLS)),
        "Biotyp": rng.choice(["coding", "lncRNA"], len(SYMBOLS)),
    }
    by_cell, chosen = rng.random() < 0.5, [title for title in of_cells if rng.random() < 0.5]
    table = counts.astype(object)
    for title in chosen:
        table.insert(rng.choice([0, table.shape[1]]), title, of_cells[title])
    if not by_cell:
        table = table.T
        for title in (title for title in of_genes if rng.random() < 0.5):
            table.insert(rng.choice([0, table.shape[1]]), title, pd.Series(of_genes[title], SYMBOLS, object))
    if rng.random() < 0.3:
        table = table.rename_axis("barcode" if by_cell else "gene").reset_index()
    quoting = csv.QUOTE_NONNUMERIC if rng.random() < 0.5 else csv.QUOTE_MINIMAL
    name, encoding = rng.choice(["a.txt", "a.gz", "a.zip"]), rng.choice(["utf-8", "utf-8-sig", "utf-16"])
    result = read(saved(table, name, sep=rng.choice(list(",;\t")), quoting=quoting, encoding=encoding))
    assert_reads_as(result, counts)
    assert set(result.labels) == set(chosen)


def test_the_tables_of_r_pandas_and_spreadsheets(saved, tmp_path):
    assert_reads_as(read(saved(COUNTS.T, sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC)), COUNTS)
    assert_reads_as(read(saved(COUNTS.T / 4, sep=";", decimal=",")), COUNTS / 4)
    entrez = COUNTS.set_axis([str(7 * n + 60) for n in range(len(SYMBOLS))], axis=1)
    assert_reads_as(read(saved(entrez)), entrez)
    assert_reads_as(read(saved(entrez.T, sep="\t")), entrez)
    assert_reads_as(read(entrez.rename(columns=int).T), entrez)
    for levels in ([COUNTS.index, KINDS], [KINDS, COUNTS.index]):
        titles = ["cell", "kind"][:: 1 if levels[1] is KINDS else -1]
        result = read(saved(COUNTS.set_axis(pd.MultiIndex.from_arrays(levels, names=titles)).T.rename_axis("gene")))
        assert_reads_as(result, COUNTS)
        assert result.labels == {"kind": KINDS}
    COUNTS.T.assign(Total=COUNTS.sum()).to_excel(tmp_path / "counts.xlsx")
    assert_reads_as(read(tmp_path / "counts.xlsx"), COUNTS)
    numbered = COUNTS.set_axis([f"cell{n + 1}" for n in range(len(COUNTS))])
    assert_reads_as(read(COUNTS.reset_index(drop=True)), numbered)
    assert_reads_as(read(saved(COUNTS, index=False)), numbered)


def test_symbols_name_the_genes_and_ids_fill_their_gaps(saved):
    table = PLATE.T.set_axis(IDS)
    table.insert(0, "about", [f"the gene {n}" for n in range(len(IDS))])
    table.insert(1, "nom", ["NA", *SYMBOLS[1:]])
    assert_reads_as(read(saved(table)), PLATE.rename(columns={"ACTB": IDS[0]}))


@pytest.mark.parametrize("counters", [["__no_feature", "__ambiguous"], ["no_feature", "X__ambiguous", "N_unmapped"]])
@pytest.mark.parametrize("with_symbols", [False, True])
def test_htseq_writes_no_header(counters, with_symbols, saved):
    table = pd.concat([COUNTS.T.set_axis(IDS), pd.DataFrame(500, counters, COUNTS.index)])
    if with_symbols:
        table.insert(0, "", SYMBOLS + [""] * len(counters))
    result = read(saved(table, sep="\t", header=False))
    cells = [f"cell{n + 1}" for n in range(len(COUNTS))]
    assert_reads_as(result, pd.DataFrame(COUNTS.to_numpy(), cells, SYMBOLS if with_symbols else IDS))
    assert "numbered" in result.notes and counters[0] in result.notes


def test_peaks_are_named_by_their_place(saved):
    starts = np.arange(1, len(SYMBOLS) + 1) * 1000
    places = pd.DataFrame({"chr": "chr1", "start": starts, "end": starts + 500}, SYMBOLS)
    result = read(saved(pd.concat([places, COUNTS.T], axis=1), index=False))
    assert_reads_as(result, COUNTS.set_axis([f"chr1:{start}-{start + 500}" for start in starts], axis=1))


def test_no_message_offers_an_argument_that_read_cells_lacks(tmp_path):
    (path := tmp_path / "counts.csv").write_text("gene,c1,c2\nACTB,1,2\n#note,1,1\n")
    with pytest.raises(wb.InputError, match="'#note'") as refused:
        read(path)
    assert "=" not in str(refused.value)
    path.write_text("gene,c1;c2\nACTB,1;x\n")
    with pytest.raises(wb.InputError, match="splits evenly") as asked:
        read(path)
    assert [offer.arguments for offer in asked.value.offers] == [{"delimiter": ";"}, {"delimiter": ","}]


def test_a_row_for_each_count(saved):
    entries = COUNTS.rename_axis(index="cell", columns="gene").stack().rename("count")
    assert_reads_as(read(saved(entries.swaplevel(), sep="\t")), COUNTS)
    assert_reads_as(read(saved(entries, header=False)), COUNTS)


def test_what_has_an_unknown_title_is_left_out_if_certain_and_else_asked_about(saved):
    assert_reads_as(read(saved(PLATE.assign(Gesamt=PLATE.sum(axis=1)).T)), PLATE)
    result = read(saved(PLATE.T.assign(Laenge=np.arange(len(SYMBOLS)) + 900)))
    assert_reads_as(result, PLATE)
    assert "'Laenge'" in result.notes
    for title, values in (("gruppe", [0, 1, 5] * 3), ("Gruppe", [1, 2, 3] * 3), ("Gesamt", 9000)):
        table = pd.concat([pd.DataFrame({title: values}, PLATE.index), PLATE], axis=1)
        without, kept = answers(saved(table.T), f"{title!r} stands among the genes")
        assert_reads_as(without, PLATE)
        assert_reads_as(kept, table)
    assert_reads_as(answers(saved(PLATE.assign(Kondition=[0, 1, 1] * 3)), "'Kondition'")[0], PLATE)
    with pytest.raises(wb.InputError, match="Did you mean 'ACTB'"):
        read(PLATE, leave_out=["ACTb"])


def test_genes_and_cells_with_unusual_names_stay(saved):
    counts = COUNTS.rename(columns=str.title).assign(tdTomato=COUNTS["CD3E"], mCherry=COUNTS["LYZ"])
    assert_reads_as(read(saved(counts.T)), counts)
    pools = COUNTS.set_axis([f"sample_{letter}" for letter in "abcdefghi"])
    assert_reads_as(read(saved(pools.T)), pools)


def test_each_way_round_that_is_offered_can_be_pasted(saved):
    table = pd.DataFrame([[1, 2, 3], [4, 5, 6]], ["p", "q"], ["u", "v", "w"])
    for path in (saved(table), saved(table.stack(), "long.csv", header=False)):
        with pytest.raises(wb.InputError, match="Cannot tell") as asked:
            read(path)
        for offer, expected in zip(asked.value.offers, (table.T, table), strict=True):
            assert_reads_as(read(path, **offer.arguments), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"gene,c1,c2\nACTB,1,2\nLYZ,NA,NA\n", "line 3: the count 'NA' .* 0 for none"),
        (b"gene,c1,c2\nACTB,1 200,2\nLYZ,3 400,5\n", "line 2: the count '1 200'"),
        (b"gene,c1,c2\nACTB,1,2\n,3,4\n", "has no name"),
        (b"gene,c1,c2\nACTB,1,2\nLYZ,3\nCD3E,1,2\n", "line 3: found 2 fields"),
        (b"target_id\tlength\teff_length\test_counts\ttpm\nENST00000001\t9\t8\t7\t6\n", "no column of counts"),
        (gzip.compress(b"X\n\0\0\0\3"), "writeMM"),
        (gzip.compress(b"a".ljust(257, b"\0") + b"ustar\0"), "archive. Unpack it"),
        (b"%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1\n", "Name it matrix.mtx"),
        (b"", "must have a header"),
    ],
    ids=range(9),
)
def test_a_refusal_names_its_cause(content, message, tmp_path):
    (path := tmp_path / "counts").write_bytes(content)
    with pytest.raises(wb.InputError, match=message):
        read(path)


def test_a_header_may_be_longer_than_a_megabyte_up_to_the_limit(tmp_path):
    cells = [f"cell{number}".ljust(600, "x") for number in range(2000)]
    (path := tmp_path / "wide.csv").write_text(f"gene,{','.join(cells)}\nACTB{',1' * 2000}\nLYZ{',2' * 2000}\n")
    assert_reads_as(read(path), pd.DataFrame({"ACTB": 1, "LYZ": 2}, cells))
    path.write_bytes(b"gene" + b",cell" * (LONGEST_LINE // 5 + 1))
    with pytest.raises(wb.InputError, match="line 1 is longer than the limit of 16"):
        read(path)


@pytest.mark.parametrize(
    "respelt", [str, lambda n: n[:-2], lambda n: n.replace("-", "."), "ctrl_{}".format, "{}_2".format]
)
@pytest.mark.parametrize("header", [True, False])
def test_metadata_is_matched_by_any_column_in_any_usual_spelling(respelt, header, saved):
    names = list(map(respelt, ["TTTTTTTTTTTTTTTT-1", *COUNTS.index[::-1]]))
    table = pd.DataFrame({"kind": ["other", *KINDS[::-1]], "which": names})
    result = read(COUNTS, saved(table, header=header, index=header))
    assert (result.labels, result.warnings) == ({"kind" if header else "label": KINDS}, [])
    assert ("ignored" in result.notes) == (respelt is not str)


def test_metadata_of_another_sample_is_never_taken_for_a_cells_own():
    bare = COUNTS.index.str[:-2]
    with pytest.raises(wb.InputError, match="No name in"):
        read(COUNTS, pd.DataFrame({"kind": KINDS}, bare + "-2"))
    two = pd.DataFrame({"kind": [*KINDS[1:], "wrong"]}, [*("ctrl_" + bare[1:]), f"stim_{bare[0]}"])
    assert read(COUNTS, two).labels["kind"] == [None, *KINDS[1:]]
    merged = COUNTS.rename({COUNTS.index[1]: f"{bare[0]}-2"})
    result = read(merged, pd.DataFrame({"kind": KINDS}, bare))
    assert result.labels["kind"] == [None, None, *KINDS[2:]] and "2 cells got no row" in result.warnings[0]


def test_metadata_names_the_files_of_featurecounts_without_their_folder_and_ending():
    files = PLATE.set_axis("out/" + PLATE.index + ".bam")
    assert read(files, pd.DataFrame({"kind": KINDS}, PLATE.index)).labels == {"kind": KINDS}


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ("gene cell count", {"index": True}),
        ("gene cell count", {"header": False}),
        ("count gene cell", {}),
        ("cell count gene", {}),
        ("gene cell reads count", {}),
        ("cell_type cell gene_id gene count", {}),
    ],
)
def test_a_row_for_each_count_is_found_among_other_columns(columns, options, saved):
    long = COUNTS.stack().rename_axis(["cell", "gene"]).reset_index(name="count")
    long = long.assign(reads=long["count"] * 3, gene_id=IDS * len(COUNTS), cell_type="NK")
    assert_reads_as(read(saved(long[columns.split()], **{"index": False, **options})), COUNTS)


def test_the_measures_of_seurat_and_scanpy_are_no_genes(saved):
    titles = ["G2M.Score", "PC_1", "log1p_total_counts", "pct_counts_ribo", "nCount_SCT", "percent.rb", "mitoRatio"]
    counts = COUNTS.assign(PCTP=COUNTS["ACTB"], PC=COUNTS["LYZ"])
    result = read(saved(counts.assign(**dict.fromkeys(titles, 0.5))))
    assert_reads_as(result, counts)
    assert list(result.labels) == titles


@pytest.mark.parametrize("form", ["{}.markdup.sorted.bam", "out/{}/Aligned.sortedByCoord.out.bam", "run1:{}x"])
def test_metadata_matches_the_names_that_aligners_and_velocyto_give(form, saved):
    barcodes = [name.removesuffix("-1") for name in COUNTS.index]
    metadata = pd.DataFrame({"cell": COUNTS.index, "kind": KINDS})
    assert read(saved(COUNTS.set_axis(list(map(form.format, barcodes))).T), metadata).labels == {"kind": KINDS}


def test_a_narrow_matrix_that_names_a_gene_for_each_cell_is_not_a_list_of_counts(saved):
    counts = COUNTS[["CD3E", "ACTB"]]
    assert_reads_as(
        read(saved(counts.assign(n_counts=99, target_gene=["LYZ", "MAX", "SET"] * 3)), cells_in="rows"), counts
    )


def test_rows_may_end_in_a_tab_that_the_header_lacks(tmp_path):
    header, *rows = COUNTS.T.to_csv(sep="\t", index_label="gene").splitlines()
    (tmp_path / "counts.tsv").write_text("\t\n".join([f"{header}\n{rows[0]}", *rows[1:], ""]))
    assert_reads_as(read(tmp_path / "counts.tsv"), COUNTS)


def test_the_header_may_be_a_comment(saved):
    assert_reads_as(read(saved(COUNTS.T, "counts.tsv", sep="\t", index_label="# gene")), COUNTS)


def test_one_column_of_metadata_keeps_its_title(saved):
    kinds = pd.Series(KINDS, COUNTS.index, name="leiden")
    for metadata in (kinds, saved(kinds, "obs.csv")):
        result = read(saved(COUNTS), metadata)
        assert (result.labels["leiden"], result.warnings) == (KINDS, [])


@pytest.mark.parametrize(
    "counts", [COUNTS.rename_axis("barcode"), COUNTS.T.rename_axis("gene")], ids=["cells", "genes"]
)
def test_a_table_may_be_a_workbook_parquet_arrow_or_polars(counts, tmp_path):
    table = pa.Table.from_pandas(counts.reset_index())
    counts.to_excel(tmp_path / "counts.xlsx")
    counts.to_parquet(tmp_path / "named.parquet")
    counts.rename_axis(None).to_parquet(tmp_path / "unnamed.parquet")
    counts.reset_index().to_feather(tmp_path / "counts.arrow")
    for source in (*tmp_path.glob("*.*"), table, pl.from_arrow(table)):
        assert_reads_as(read(source), COUNTS)


def test_the_margins_of_a_pivot_table_are_left_out(saved):
    long = PLATE.stack().rename_axis(["cell", "gene"]).reset_index(name="count")
    table = long.pivot_table("count", "gene", "cell", "sum", margins=True, sort=False)
    assert_reads_as(read(saved(table)), PLATE)


def test_the_delimiter_and_the_header_can_be_given(saved):
    graph = wb.read_cells(saved(COUNTS.T, sep="~"), delimiter="~", header=True)
    assert graph.num_entities == sum(COUNTS.shape)
