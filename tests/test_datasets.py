"""The standard sets, served from the loopback interface in archives like the published ones."""

import gzip
import io
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import workbench as wb
from support import data, run_examples


@pytest.fixture
def served(home, tmp_path, monkeypatch):
    (folder := tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name, address in wb.datasets._ADDRESSES.items():
            monkeypatch.setitem(
                wb.datasets._ADDRESSES, name, f"http://127.0.0.1:{server.server_port}/{address.rpartition('/')[2]}"
            )
        yield folder
        server.shutdown()


def archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, content in members.items():
                zipped.writestr(name, content)
        return
    with tarfile.open(path, "w:gz", compresslevel=1) as tar:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))


def unzipped(name, file):
    return gzip.decompress((data(name) / f"{file}.gz").read_bytes())


def triples(name, prefix=""):
    return {f"{prefix}{split}.txt": unzipped(name, f"{split}.tsv") for split in ("train", "valid", "test")}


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


@pytest.mark.slow
def test_each_other_set_passes_its_check(served):
    archive(served / "FB15K-237.2.zip", triples("fb15k-237", "Release/"))
    archive(served / "cora.zip", {"cora/graph.csv": unzipped("deepgnn-cora", "graph.csv")})
    names = {"matrix.mtx": "matrix.mtx", "barcodes.tsv": "barcodes.tsv", "genes.tsv": "features.tsv"}
    cells = {f"hg19/{old}": unzipped("pbmc3k", f"filtered_feature_bc_matrix/{new}") for old, new in names.items()}
    archive(served / "pbmc3k_filtered_gene_bc_matrices.tar.gz", cells)
    shutil.make_archive(served / "data" / "linkproppred" / "ddi", "zip", data("ogb"), "ogbl_ddi")
    found = wb.datasets.fb15k_237(), wb.datasets.cora(), wb.datasets.pbmc3k(), wb.datasets.ogb("ogbl-ddi")
    assert [graph.num_edges["train"] for graph in found] == [272_115, 10_556, 2_282_976, 2 * 1_067_911]
    run_examples(wb.datasets.fb15k_237, wb.datasets.cora, wb.datasets.pbmc3k, wb.datasets.ogb)
