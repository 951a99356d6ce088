"""Files like the published ones, made from the test data, and a mirror of them on the loopback interface."""

import gzip
import io
import shutil
import socket
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd

from support import data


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
    plain = data(name) / file
    return plain.read_bytes() if plain.exists() else gzip.decompress((data(name) / f"{file}.gz").read_bytes())


def triples(name, prefix=""):
    return {f"{prefix}{split}.txt": unzipped(name, f"{split}.tsv") for split in ("train", "valid", "test")}


def write_course_data(folder):
    """Under the names that they have among the downloads."""
    folder.mkdir(parents=True, exist_ok=True)
    archive(folder / "umls.tar.gz", triples("umls"))
    archive(folder / "cora.zip", {"cora/graph.csv": unzipped("deepgnn-cora", "graph.csv")})
    names = {"matrix.mtx": "matrix.mtx", "barcodes.tsv": "barcodes.tsv", "genes.tsv": "features.tsv"}
    cells = {f"hg19/{old}": unzipped("pbmc3k", f"filtered_feature_bc_matrix/{new}") for old, new in names.items()}
    archive(folder / "pbmc3k_filtered_gene_bc_matrices.tar.gz", cells)
    shutil.copyfile(data("pbmc68k-reduced") / (name := "10x_pbmc68k_reduced.h5ad"), folder / name)
    for split in ("train", "test"):
        (folder / f"lastfm-{split}.txt").write_bytes(unzipped("lastfm", f"{split}.tsv"))
    bound = pd.read_table(data("encode-h1-tf") / "tf_act.txt.gz", index_col=0)  # the strongest peaks come first
    windows = pd.Series(unzipped("encode-h1-tf", "tf.fa").decode().split()[1::2], bound.index)
    for factor in bound:
        rows = (f"A\tseq_{n:05}_peak\t{bases}\t1\n" for n, bases in enumerate(windows[bound[factor] == 1], 1))
        text = "FoldID\tEventID\tseq\tBound\n" + "".join(rows)
        (folder / f"encode-{factor}.seq.gz").write_bytes(gzip.compress(text.encode(), 1))


def fill(home):
    """As if the course's data had been fetched."""
    write_course_data(home / "downloads")


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def mirror(folder):
    """Yields the variables that make every download come from a folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield _variables(server.server_port)
        finally:
            server.shutdown()


@contextmanager
def no_network():
    """Yields the variables that make every download fail, at a port of our own that refuses connections."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield _variables(deaf.getsockname()[1])


def _variables(port):
    return {"WORKBENCH_MIRROR": f"http://127.0.0.1:{port}", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
