"""The standard sets, served from the loopback interface in archives like the published ones."""

import gzip
import shutil

import anndata
import pytest

import workbench as wb
from archives import archive, mirror, triples, write_course_data
from support import data, run_examples


@pytest.fixture
def served(home, tmp_path, monkeypatch):
    (folder := tmp_path / "served").mkdir()
    with mirror(folder) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield folder


def test_a_set_is_downloaded_once_checked_and_unpacked_safely(served, home):
    with pytest.raises(wb.InputError, match=r"offline.*save it as .*downloads.WN18RR\.tar\.gz"):
        wb.datasets.wn18rr()
    archive(served / "WN18RR.tar.gz", {**triples("wn18rr"), "test.txt": b"00260881\t_hypernym\t00260622\n"})
    with pytest.raises(wb.InputError, match=r"not the published data set.*Delete it"):
        wb.datasets.wn18rr()
    (home / "downloads" / "WN18RR.tar.gz").unlink()
    archive(served / "WN18RR.tar.gz", {**triples("wn18rr", "../../"), "../../escaped": b"x"})
    assert wb.datasets.wn18rr().num_relations == 11
    assert {path.parent.name for path in home.parent.rglob("*.txt")} == {"wn18rr"} and not list(
        home.parent.rglob("escaped")
    )
    (served / "WN18RR.tar.gz").unlink()
    assert wb.datasets.wn18rr().num_entities == 40_943
    run_examples(wb.datasets.wn18rr)


def test_only_a_failed_download_leads_to_a_stand_in_and_a_later_one_to_the_real_set(served, home):
    with pytest.raises(wb.InputError, match=r"Could not download http://127\.0\.0\.1:\d+/umls\.tar\.gz"):
        wb.datasets.umls()
    with pytest.warns(UserWarning, match="Could not download.*smaller set in its place: the parts of the body") as said:
        assert "femur.n.01" in set(wb.datasets.umls(fallback=True).edges()["head"])
    assert said[0].filename == __file__
    (served / "umls.tar.gz").write_text("<html>Please log in</html>")
    with pytest.raises(wb.InputError, match=r"not a whole archive.*Delete it"):
        wb.datasets.umls(fallback=True)
    (home / "downloads" / "umls.tar.gz").unlink()
    archive(served / "umls.tar.gz", triples("umls"))
    assert wb.datasets.umls(fallback=True).num_entities == 135


def test_a_mirror_that_is_no_address_is_refused(home, monkeypatch):
    monkeypatch.setenv("WORKBENCH_MIRROR", "/a/folder")
    with pytest.raises(wb.InputError, match=r"WORKBENCH_MIRROR.*http://"):
        wb.datasets.cora(fallback=True)


@pytest.mark.slow
def test_each_other_set_passes_its_check(served):
    write_course_data(served)
    archive(served / "FB15K-237.2.zip", triples("fb15k-237", "Release/"))
    shutil.make_archive(served / "ogbl-ddi", "zip", data("ogb"), "ogbl_ddi")
    sets = wb.datasets
    found = sets.fb15k_237(), sets.cora(), sets.pbmc3k(), sets.ogb("ogbl-ddi")
    assert [graph.num_edges["train"] for graph in found] == [272_115, 10_556, 2_282_976, 2 * 1_067_911]
    run_examples(*(getattr(sets, name) for name in sets.__all__ if name != "wn18rr"))

    blood = anndata.read_h5ad(sets.pbmc_batches())
    assert blood.obs.groupby("batch", observed=True)["cell_type"].agg(["size", "nunique"]).values.tolist() == [
        [2700, 1],
        [700, 10],
    ]
    windows = sets.encode_peaks().table("train")
    has_box = windows["sequence"].str.contains("CACGTG")
    assert has_box[windows["USF1"] == 1].mean() > 0.3 > 0.03 > has_box[windows["USF1"] == 0].mean()
    assert windows["sequence"].is_unique and (windows.iloc[:, 1:].sum(axis=1) > 1).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("pbmc_batches", "10x_pbmc68k_reduced.h5ad", b"<html>"),
        ("encode_peaks", "encode-YY1.seq.gz", b"<html>"),
        ("encode_peaks", "encode-YY1.seq.gz", gzip.compress(b"ACGT\t1\n")),
        ("lastfm", "lastfm-test.txt", b"1\t2\t3\n"),
    ],
    ids=["cells", "archive", "few peaks", "plays"],
)
def test_a_wrong_file_is_named_and_its_remedy_works(name, file, content, served, home):
    write_course_data(served)
    (home / "downloads").mkdir(parents=True)
    (home / "downloads" / file).write_bytes(content)
    with pytest.raises(wb.InputError, match=rf"{file} is not.*Delete it"):
        getattr(wb.datasets, name)(fallback=True)
    (home / "downloads" / file).unlink()
    assert getattr(wb.datasets, name)()
