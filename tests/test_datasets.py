"""The standard sets, served from the loopback interface in archives like the published ones."""

import gzip
import hashlib
import os
import re
import shutil

import anndata
import pytest

import workbench as wb
from archives import archive, mirror, triples, write_course_data
from support import data, run_examples
from workbench.datasets import fetching, published

PAGE = "<html>Please log in</html>"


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
    with pytest.raises(wb.InputError, match="not the published data set, and was not kept"):
        wb.datasets.wn18rr()
    assert not list((home / "downloads").iterdir())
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
    (served / "umls.tar.gz").write_text(PAGE)
    with pytest.raises(wb.InputError, match="not the published data set, and was not kept"):
        wb.datasets.umls(fallback=True)
    archive(served / "umls.tar.gz", triples("umls"))
    assert wb.datasets.umls(fallback=True).num_entities == 135


def test_a_file_from_its_public_address_must_have_its_hash(served, home, monkeypatch):
    address = os.environ["WORKBENCH_MIRROR"]
    monkeypatch.delenv("WORKBENCH_MIRROR")
    file = fetching.Published(f"{address}/a.txt", "a.txt", hashlib.sha256(b"a\tb\n").hexdigest())
    (served / "a.txt").write_text(PAGE)
    with pytest.raises(wb.InputError, match=r"a\.txt is not the published data set"), fetching.downloaded(file):
        pass
    assert not list((home / "downloads").iterdir())
    (served / "a.txt").write_bytes(b"a\tb\n")
    with fetching.downloaded(file) as (path,):
        assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"a\tb\n"


def test_every_address_on_github_names_a_commit_and_has_a_hash():
    files = [*published.ARCHIVES.values(), *published.LASTFM, published.PBMC_68K, *published.ENCODE.values()]
    on_github = [file for file in files if "github" in file.url]
    assert len(on_github) == 13
    assert all(re.search("/raw/[0-9a-f]{40}/", file.url) and len(file.sha256) == 64 for file in on_github)
    cells = data("pbmc68k-reduced") / published.PBMC_68K.name
    assert hashlib.sha256(cells.read_bytes()).hexdigest() == published.PBMC_68K.sha256


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("pbmc3k", []), ("ogb", ["ogbl-ddi"]), ("lastfm", []), pytest.param("encode_peaks", [], marks=pytest.mark.slow)],
)
def test_a_proxys_page_is_not_kept_as_the_file(name, arguments, served, home):
    files = [published.ARCHIVES["pbmc3k"], *published.LASTFM, *published.ENCODE.values()]
    for file_name in ("ogbl-ddi.zip", *(file.name for file in files)):
        (served / file_name).write_text(PAGE)
    with pytest.raises(wb.InputError, match="not the published data set, and was not kept"):
        getattr(wb.datasets, name)(*arguments)
    assert not list((home / "downloads").iterdir())


def test_an_interrupted_reading_leaves_the_download_to_be_judged_by_the_next(served, home):
    (served / "umls.tar.gz").write_text(PAGE)
    with pytest.raises(KeyboardInterrupt), fetching.downloaded(published.ARCHIVES["umls"]):
        raise KeyboardInterrupt
    (served / "umls.tar.gz").unlink()
    with pytest.raises(wb.InputError, match="was not kept"):
        wb.datasets.umls()
    assert not list((home / "downloads").iterdir())


def test_a_file_that_the_user_saved_is_never_removed(served, home):
    (home / "downloads").mkdir(parents=True)
    (home / "downloads" / "umls.tar.gz").write_text(PAGE)
    with pytest.raises(wb.InputError, match=r"truncated or is no archive.*Delete it"):
        wb.datasets.umls()
    assert (home / "downloads" / "umls.tar.gz").read_text() == PAGE


def test_a_mirror_that_is_no_address_is_refused(home, monkeypatch):
    monkeypatch.setenv("WORKBENCH_MIRROR", "/a/folder")
    with pytest.raises(wb.InputError, match=r"WORKBENCH_MIRROR.*http://"):
        wb.datasets.cora(fallback=True)


@pytest.mark.slow
def test_each_other_set_passes_its_check(served):
    write_course_data(served)
    archive(served / "FB15k-237.tar.gz", triples("fb15k-237"))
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
