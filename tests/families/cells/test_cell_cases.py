"""The files in `tests/cases/cells`, each of which has 12 cells and 20 genes."""

import pytest
from cell_reading import read

import workbench as wb
from support import ROOT
from workbench.io.questions import Question

CASES = ROOT / "tests" / "cases" / "cells"
# The source, the metadata, the number of edges, the columns of labels, and what the report says.
EXPECTED = {
    "htseq-summary-rows": ("counts.tsv", None, 188, [], "left out 5 counts of reads with no gene: '__no_feature'"),
    "length-column": ("counts.tsv", None, 186, [], "left out the column 'Length'"),
    "r-quoted-lists": ("sample", None, 191, [], "barcodes.tsv and genes.tsv"),
    "metadata-no-header": ("counts.csv", "types.tsv", 185, ["label"], "no header"),
    "two-row-header": ("counts.csv", None, 190, ["cluster"], "took the row 'cluster' as metadata"),
    "total-row-first": ("counts.csv", None, 191, [], "left out the row 'Total'"),
    "total-row-of-more-genes": ("counts.csv", None, 188, [], "left out the row 'Total'"),
    "lists-with-header": ("sample", None, 192, [], "first line of genes.tsv, 'x', as a header"),
    "geo-shared-features": ("GSM0000001_ctrl-matrix.mtx.gz", None, 186, [], "ctrl-barcodes.tsv.gz and GSE000001_f"),
    "geo-suffixed-names": ("raw", None, 183, [], "GSM0000003_features_day7"),
    "kallisto-bustools": ("counts_unfiltered", None, 192, [], "cells in rows"),
    "parse": ("DGE_filtered", None, 194, ["sample", "species"], "cells in rows"),
    "featurecounts": ("counts.txt", None, 200, [], "columns 'Chr', 'Start', 'End', 'Strand', 'Length'"),
    "gene-id-and-symbol": ("counts.tsv", None, 204, [], "named the genes by the column 'gene_name'"),
    "counts-names-in-second-column": ("counts.csv", None, 188, [], "named the genes by the column 'gene'"),
    "two-row-header-text": ("counts.csv", None, 186, ["cell_type"], "took the row 'cell_type' as metadata"),
    "loom": ("cells.loom", None, 191, ["cell_type"], "row_attrs/Gene and col_attrs/CellID"),
    "metadata-without-suffix": ("sample", "meta.csv", 186, ["cell_type"], "ignored '-1' in matching"),
    "metadata-names-in-second-column": ("sample", "meta.csv", 197, ["sample", "cell_type"], "the column 'barcode'"),
    "mtx-no-size-line": ("sample", None, 187, [], "no line of sizes"),
    "mtx-no-banner": ("sample", None, 198, [], "no %%MatrixMarket line"),
}
BY_ID = {"htseq-summary-rows", "length-column", "featurecounts"}


def test_every_case_is_tested():
    assert {path.name for path in CASES.iterdir() if path.is_dir()} == {*EXPECTED, "metadata-not-utf8"}


@pytest.mark.parametrize("case", EXPECTED)
def test_a_case_gives_its_right_result(case):
    source, metadata, edges, titles, note = EXPECTED[case]
    result = read(CASES / case / source, metadata and CASES / case / metadata)
    assert (result.values.shape, (result.values > 0).sum().sum()) == ((12, 20), edges)
    assert result.values.columns[0] == ("ENSG90000000000" if case in BY_ID else "ACTB")
    assert result.values.index.str.fullmatch(r"[ACGT]{16}(-1)?|P1_[AB]0\d(\.bam)?|\d\d_\d\d_\d\d").all()
    assert list(result.labels)[:2] == titles and all(None not in column for column in result.labels.values())
    assert note in result.notes and result.warnings == []


def test_the_encoding_that_is_offered_for_metadata_can_be_passed():
    folder = CASES / "metadata-not-utf8"
    with pytest.raises(Question) as asked:
        read(folder / "counts.csv", folder / "meta.csv")
    (offer,) = [offer for offer in asked.value.offers if "печень" in offer.meaning]
    for arguments in (offer.arguments, {"metadata": folder / "meta.csv", "encoding": "cp1251"}):
        graph = wb.read_cells(folder / "counts.csv", **arguments)
        assert graph.num_entities == 32 and "cp1251" in repr(graph)
        assert read(folder / "counts.csv", **arguments).labels["tissue"][0] == "печень"
    arguments = {"source": {"one": folder / "counts.csv"}, "metadata": [folder / "meta.csv"]}
    with pytest.raises(Question, match="In the source 'one'") as asked:
        read(**arguments)
    (offer,) = [offer for offer in asked.value.offers if "печень" in offer.meaning]
    assert read(**arguments | offer.arguments).labels["tissue"][0] == "печень"
    with pytest.raises(wb.InputError, match="encoding='klingon' is not known"):
        wb.read_cells(folder / "counts.csv", encoding="klingon")
