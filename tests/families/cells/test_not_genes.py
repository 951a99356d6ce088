"""What stands among the cells or genes of a matrix without being one."""

import csv
from datetime import datetime

import anndata
import numpy as np
import pandas as pd
import pytest
from cell_reading import IDS, SYMBOLS, answers, assert_reads_as, read, sample

import workbench as wb
from workbench.io.questions import Question

COUNTS = sample()
UNASSIGNED = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]


def star(path, counts, **options):
    """Write STAR's counts of a library whose first read is from the opposite strand."""
    table = pd.DataFrame({"both": 11 * counts + 2, "first": counts + 1, "second": 10 * counts + 1}).set_axis(IDS)
    path.parent.mkdir(exist_ok=True)
    pd.concat([pd.DataFrame(900, UNASSIGNED, table.columns), table]).to_csv(path, **{"header": False, **options})
    return path


@pytest.mark.parametrize("options", [{"sep": "\t"}, {"header": True}])
def test_stars_three_columns_are_one_cell(options, tmp_path):
    counts = COUNTS.iloc[0].set_axis(IDS)
    found = answers(star(tmp_path / "A01_ReadsPerGene.out.tab", counts, **options), "STAR's count of one sample")
    for result, expected in zip(found, (10 * counts + 1, 11 * counts + 2, counts + 1), strict=True):
        assert_reads_as(result, expected.to_frame("A01").T)


@pytest.mark.parametrize("form", ["{}.ReadsPerGene.out.tab", "{}/ReadsPerGene.out.tab"])
def test_a_list_of_stars_files_is_cells_and_no_batches(form, tmp_path):
    paths = [star(tmp_path / form.format(f"A0{n}"), COUNTS.iloc[n], sep="\t") for n in range(len(COUNTS))]
    expected = pd.DataFrame(10 * COUNTS.to_numpy() + 1, [f"A0{n}" for n in range(len(COUNTS))], IDS)
    assert_reads_as(answers(paths, "STAR")[0], expected)
    assert wb.read_cells(paths, layer="reverse").batch is None


def test_three_cells_that_were_joined_from_star_stay_three():
    three = COUNTS[:3]
    assert_reads_as(read(three.assign(N_unmapped=[70, 80, 90]).iloc[:, [-1, *range(len(SYMBOLS))]].T), three)


@pytest.mark.parametrize(
    "dates",
    [
        ["1-Mar", "2-Sep", "1-Mar"],
        ["01-Mar-20", "Sep-02", "Dec-01"],
        ["01. Mrz", "02. Sep", "01-déc"],
        ["X1.Mar", "X2.Sep", "X1.Mar.1"],
        ["3/1/2020", "02.09.2020", "2020-12-01"],
        [datetime(2020, 3, 1), datetime(2020, 9, 2), datetime(2020, 12, 1)],
        [43891, 44076, 44166],
    ],
    ids=range(7),
)
@pytest.mark.parametrize("form", ["csv", "csv, by cell", "xlsx", "frame"])
def test_genes_that_excel_made_dates_are_asked_about(dates, form, tmp_path):
    source = pd.concat([COUNTS, COUNTS.iloc[:, :3].set_axis(dates, axis=1)], axis=1).T
    if form == "xlsx":
        source.to_excel(source := tmp_path / "counts.xlsx")
    elif form != "frame":
        (source if form == "csv" else source.T).to_csv(source := tmp_path / "counts.csv")
    without, kept = answers(source, "Excel")
    assert_reads_as(without, COUNTS)
    assert kept.values.shape[1] == len(SYMBOLS) + 3


def test_genes_that_only_resemble_dates_or_tags_stay():
    genes = ["MARCH1", "SEPT2", "Sep15", "dec-1", "apr-1", "nan", "43891", "100287", "ADTRP", "CITED2", "AB019441.2"]
    counts = COUNTS.set_axis(genes, axis=1)
    assert_reads_as(read(counts.T), counts)


def test_one_question_covers_all_the_sources_of_a_study():
    other = sample(12, seed=1)
    sources = [sample(12).assign(**{"1-Mar": 3}), other.assign(**{"1-Mar": 2}).T.assign(Gruppe=[0, 1, 2] * 4)]
    assert_reads_as(answers(sources, "'Gruppe'.*'1-Mar'")[0], pd.concat([sample(12), other]))


@pytest.mark.parametrize(
    "form",
    ["{}|CD4|AHS0032|pAbO", "{}.pAbO", "{} (Ab)", "{}_TotalSeqB", "ADT_{}", "{}-ADT", "AB_{}", "HTO_{}", "{}|stAbO"],
)
def test_antibodies_and_tags_are_known_by_their_names(form, tmp_path):
    others = pd.DataFrame({form.format(name): 2000 for name in ("CD4", "CD19:SJ25C1")}, COUNTS.index)
    table = pd.concat([others, COUNTS], axis=1)
    table.to_csv(tmp_path / "by-cell.csv", index_label="Cell_Index")
    table.T.to_csv(tmp_path / "by-gene.tsv", sep="\t")
    for source in (tmp_path / "by-cell.csv", tmp_path / "by-gene.tsv", anndata.AnnData(table)):
        assert_reads_as(read(source), COUNTS)
    assert_reads_as(read(others), others)


def test_rhapsodys_table_has_numbered_cells_below_comments(tmp_path):
    counts = COUNTS.set_axis([str(566267 + 71 * n) for n in range(len(COUNTS))])
    table = counts.assign(**{"CD56|NCAM1|AHS0019|pAbO": 2000}).to_csv(index_label="Cell_Index")
    (tmp_path / "demo_RSEC_MolsPerCell.csv").write_text(f"####\n## Sample: demo\n####\n{table}")
    assert_reads_as(read(tmp_path / "demo_RSEC_MolsPerCell.csv"), counts)


@pytest.mark.parametrize(
    ("column", "gene", "other"), [("feature_types", "GEX", "ADT"), ("modality", "Gene Expression", "Custom")]
)
def test_other_features_are_known_by_their_type(column, gene, other):
    table = pd.concat([(COUNTS[["LYZ"]] + 500).rename(columns={"LYZ": "CD19"}), COUNTS], axis=1)
    types = pd.DataFrame({column: [other] + [gene] * len(SYMBOLS)}, table.columns)
    assert_reads_as(read(anndata.AnnData(table, var=types)), COUNTS)
    assert_reads_as(read(pd.concat([types, table.T], axis=1)), COUNTS)
    biotypes = pd.DataFrame({"feature_type": np.resize(["mRNA", "lncRNA"], len(SYMBOLS))}, SYMBOLS)
    assert_reads_as(read(anndata.AnnData(COUNTS, var=biotypes)), COUNTS)


def test_a_header_of_ids_under_an_unknown_word_is_asked_about(tmp_path):
    entrez = COUNTS.set_axis([str(7 * n + 60) for n in range(len(SYMBOLS))], axis=1)
    entrez.to_csv(path := tmp_path / "counts.csv", index_label="Zelle")
    with pytest.raises(Question) as asked:
        read(path)
    assert {"header": True} in [offer.arguments for offer in asked.value.offers]
    assert_reads_as(read(path, header=True), entrez)


SAMPLES = sample(4).set_axis(["wt1", "wt2", "ko1", "ko2"]) + 1
SCALED = SAMPLES / 7.3


@pytest.mark.parametrize(
    ("of_counts", "of_scaled", "unit"),
    [
        ("{}_count", "{}_FPKM", "fpkm"),
        ("{}", "TPM.{}", "tpm"),
        ("{} read counts", "{} (RPKM)", "rpkm"),
        ("{}", "{}_norm", "fractions"),
    ],
)
@pytest.mark.parametrize("cells_in", ["columns", "rows"])
def test_counts_beside_other_measures_are_asked_about(of_counts, of_scaled, unit, cells_in):
    table = pd.concat([SAMPLES.rename(of_counts.format), SCALED.rename(of_scaled.format)])
    counts, scaled, both = answers(table if cells_in == "rows" else table.T, f"side by side: counts, {unit}")
    assert_reads_as(counts, SAMPLES)
    np.testing.assert_allclose(scaled.values, SCALED, rtol=1e-6)
    assert len(both.values) == 8


def test_a_header_of_measures_above_that_of_samples_is_refused(tmp_path):
    pd.concat({"raw counts": SAMPLES, "normalized": SCALED}).T.to_csv(path := tmp_path / "counts.csv")
    with pytest.raises(wb.InputError, match="one measure, below one header"):
        read(path)


@pytest.mark.parametrize(
    "statistics",
    [
        "baseMean log2FoldChange lfcSE stat pvalue padj",
        "logFC logCPM F PValue FDR",
        "logFC AveExpr t P.Value adj.P.Val B",
        "p_val avg_log2FC pct.1 pct.2 p_val_adj",
    ],
)
def test_the_results_of_a_test_are_no_cells(statistics):
    results = pd.DataFrame(-0.25, SYMBOLS, statistics.split())
    results.iloc[2, -1] = np.nan
    with pytest.raises(wb.InputError, match="results of a test"):
        read(results)
    assert_reads_as(read(pd.concat([results, SAMPLES.T], axis=1)), SAMPLES)


def test_geos_series_matrix_is_read_if_it_has_values(tmp_path):
    counts = SAMPLES.set_axis([f"GSM10000{n}" for n in range(4)])
    about = '!Series_title\t"Mice, and men"\n!Series_type\t"RNA"\n\n!Sample_title\t"a"\t"b"\t"c"\t"d"\n' * 30

    def series_matrix(table):
        text = table.T.to_csv(sep="\t", index_label="ID_REF", quoting=csv.QUOTE_NONNUMERIC)
        (tmp_path / "s.txt").write_text(f"{about}!series_matrix_table_begin\n{text}!series_matrix_table_end\n")
        return tmp_path / "s.txt"

    assert_reads_as(read(series_matrix(counts)), counts)
    with pytest.raises(wb.InputError, match="supplementary files"):
        read(series_matrix(counts[[]]))
