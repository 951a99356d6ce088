"""Data that ships with the workbench, and standard sets that are downloaded once into `WORKBENCH_HOME`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from workbench import extras, home
from workbench.data.built_in import wordnet
from workbench.data.edge_lists import read_edges
from workbench.data.graph import Graph
from workbench.data.graph_learning import read_deepgnn, read_ogb
from workbench.datasets import calls, fetching, stand_ins
from workbench.errors import InputError, suggest
from workbench.families.cells.data import read_cells
from workbench.families.dna.data import Sequences, read_sequences
from workbench.files import remove
from workbench.jobs.calls import Output
from workbench.jobs.remote import Call
from workbench.jobs.tasks import write_in_worker

__all__ = ["cora", "encode_peaks", "fb15k_237", "lastfm", "ogb", "pbmc3k", "pbmc_batches", "umls", "wn18rr", "wordnet"]

_ADDRESSES = {
    "fb15k-237": "https://download.microsoft.com/download/8/7/0/8700516A-AB3D-4850-B4BB-805C515AECE1/FB15K-237.2.zip",
    "wn18rr": "https://github.com/TimDettmers/ConvE/raw/master/WN18RR.tar.gz",
    "cora": "https://github.com/microsoft/DeepGNN/raw/main/src/python/deepgnn/graph_engine/data/cora.zip",
    "pbmc3k": "https://cf.10xgenomics.com/samples/cell-exp/1.1.0/pbmc3k/pbmc3k_filtered_gene_bc_matrices.tar.gz",
    "ogb": "https://snap.stanford.edu/ogb/data",
    "umls": "https://github.com/TimDettmers/ConvE/raw/master/umls.tar.gz",
    "lastfm": "https://github.com/gusye1234/LightGCN-PyTorch/raw/ef7aae37fc51973feabfc7e534720ea51f9eedf6/data/lastfm",
    "pbmc68k": "https://github.com/scverse/scanpy/raw/dbefa22e31b38c45e8763fddc424ee15fb05a1f7/src/scanpy/datasets",
    "encode": "https://github.com/MedChaabane/deepRAM/raw/ba0f7b42126057cdc878d9cc79ede26caf396ed4/datasets/ChIP-seq",
}
# Each factor's antibody and laboratory, as its file's name has them.
_FACTORS = {
    "SRF": "SRF_HudsonAlpha",
    "TCF12": "TCF12_HudsonAlpha",
    "TEAD4": "TEAD4_(SC-101184)_HudsonAlpha",
    "USF1": "USF-1_HudsonAlpha",
    "YY1": "YY1_(SC-281)_HudsonAlpha",
    "ZNF143": "Znf143_(16618-1-AP)_Stanford",
}
# Each set's file, and its number of nodes.
_OGB = {
    "ogbn-arxiv": ("nodeproppred/arxiv.zip", 169_343),
    "ogbn-mag": ("nodeproppred/mag.zip", 1_939_743),
    "ogbn-products": ("nodeproppred/products.zip", 2_449_029),
    "ogbn-proteins": ("nodeproppred/proteins.zip", 132_534),
    "ogbl-biokg": ("linkproppred/biokg.zip", 93_773),
    "ogbl-citation2": ("linkproppred/citation-v2.zip", 2_927_963),
    "ogbl-collab": ("linkproppred/collab.zip", 235_868),
    "ogbl-ddi": ("linkproppred/ddi.zip", 4267),
    "ogbl-ppa": ("linkproppred/ppassoc.zip", 576_289),
    "ogbl-wikikg2": ("linkproppred/wikikg-v2.zip", 2_500_604),
}


def fb15k_237(*, partitions: int | None = None) -> Graph:
    """Facts from Freebase (Toutanova and Chen 2015).

    partitions: as in `read_edges`.

    >>> wb.datasets.fb15k_237().num_relations
    237
    """
    return _triples("fb15k-237", 14_541, {"train": 272_115, "valid": 17_535, "test": 20_466}, partitions)


def wn18rr(*, partitions: int | None = None) -> Graph:
    """Relations between WordNet's senses (Dettmers et al. 2018).

    partitions: as in `read_edges`.

    >>> wb.datasets.wn18rr().num_relations
    11
    """
    return _triples("wn18rr", 40_943, {"train": 86_835, "valid": 3034, "test": 3134}, partitions)


def umls(*, partitions: int | None = None, fallback: bool = False) -> Graph:
    """Facts about 135 kinds of thing in medicine, from the UMLS (McCray 2003), as Dettmers et al. (2018) split them.

    partitions: as in `read_edges`.
    fallback: if it cannot be downloaded, warn and give WordNet's parts of the body.

    >>> wb.datasets.umls().num_relations
    46
    """
    with fetching.unless_unreachable(fallback, "the parts of the body in WordNet"):
        return _triples("umls", 135, {"train": 5216, "valid": 652, "test": 661}, partitions)
    return stand_ins.body_parts(partitions)


def lastfm(*, fallback: bool = False) -> Graph:
    """How often 1,880 users played 4,489 artists on Last.fm (Cantador et al. 2011), as He et al. (2020) split it.

    The types are `user` and `artist`, and both are known by number only.

    fallback: if it cannot be downloaded, warn and give the women and events of Davis et al. (1941) under these types.

    >>> wb.datasets.lastfm().num_edges
    {'train': 42135, 'test': 10533}
    """
    with fetching.unless_unreachable(fallback, "18 women as users, and the 14 events that they went to as artists"):
        train, test = (
            fetching.download(f"{_ADDRESSES['lastfm']}/{name}", f"lastfm-{split}.txt")
            for split, name in (("train", "data1.txt"), ("test", "test1.txt"))
        )
        graph = read_edges(train, test=test, columns=["head", "tail", "weight"], types=("user", "artist"), header=False)
        doubtful = test if graph.num_edges["train"] == 42_135 else train
        return _checked(graph, doubtful, 1880 + 4489, {"train": 42_135, "test": 10_533}, None)
    return stand_ins.social_events()


def cora(*, fallback: bool = False) -> Graph:
    """Papers with words, citations and topics (McCallum et al. 2000), as Yang et al. (2016) split them.

    fallback: if it cannot be downloaded, warn and give Zachary's karate club (1977).

    >>> wb.datasets.cora().num_entities
    2708
    """
    with fetching.unless_unreachable(fallback, "the 34 members of a karate club, labelled by the side that they took"):
        archive, folder = _fetch("cora", "graph.csv")
        graph = read_deepgnn(folder, features=0, label=1, split={0: "train", 1: "valid", 2: "test"})
        return _checked(graph, archive, 2708, {"train": 10_556}, folder)
    return stand_ins.karate_club()


def pbmc3k(*, metadata: Any = None, fallback: bool = False) -> Graph:
    """2,700 blood cells of a healthy donor, from 10x Genomics. They come without cell types.

    metadata: a table whose first column has their barcodes.
    fallback: if they cannot be downloaded, warn and give generated cells, without the metadata.

    >>> wb.datasets.pbmc3k().num_edges
    {'train': 2282976}
    """
    extras.require("cells", "Reading cells", but="harmonypy")
    with fetching.unless_unreachable(fallback, "600 generated cells of four types"):
        archive, folder = _fetch("pbmc3k", "matrix.mtx", "barcodes.tsv", "genes.tsv")
        return _checked(read_cells(folder, metadata=metadata), archive, 2700 + 13_714, {"train": 2_282_976}, folder)
    return read_cells(_made("generated-cells.h5ad", partial(calls.generate_blood, ["3k"])))


def pbmc_batches(*, fallback: bool = False) -> Path:
    """An `.h5ad` file of blood cells from two experiments of 10x Genomics, to read with or without `batch="batch"`.

    The batch `3k` is `pbmc3k`, whose `cell_type` is "unknown". The batch `68k` is scanpy's sample of 700 cells from
    Zheng et al. (2017), with their types. The values are logged, and the genes are those that both have.

    fallback: if they cannot be downloaded, warn and give generated cells with the same columns.

    >>> wb.read_cells(wb.datasets.pbmc_batches(), batch="batch").batch
    'batch'
    """
    extras.require("cells", "Reading cells", but="harmonypy")
    with fetching.unless_unreachable(fallback, "600 generated cells of four types, in two batches"):
        _, counts = _fetch("pbmc3k", "matrix.mtx", "barcodes.tsv", "genes.tsv")
        name = "10x_pbmc68k_reduced.h5ad"
        reduced = fetching.download(f"{_ADDRESSES['pbmc68k']}/{name}", name)
        return _made("pbmc-batches.h5ad", partial(calls.join_blood, counts, reduced))
    return _made("generated-batches.h5ad", partial(calls.generate_blood, ["3k", "68k"]))


def encode_peaks(*, fallback: bool = False) -> Sequences:
    """Windows of 101 bases that six proteins bind in human stem cells, from ENCODE (Alipanahi et al. 2015).

    They are each protein's first 2,000 peaks, and those that share 50 bases are one window. A target of 0 means that
    the window is not among that protein's, so scores do not compare with published ones.

    fallback: if they cannot be downloaded, warn and give generated windows with the same targets.

    >>> wb.datasets.encode_peaks().targets
    ['SRF', 'TCF12', 'TEAD4', 'USF1', 'YY1', 'ZNF143']
    """
    with fetching.unless_unreachable(fallback, "3,000 generated windows, each with one planted motif"):
        files = {}
        for factor, assay in _FACTORS.items():
            url = f"{_ADDRESSES['encode']}/{quote(f'{factor}_H1-hESC_{assay}_AC.seq.gz')}"
            files[factor] = fetching.download(url, f"encode-{factor}.seq.gz")
        return read_sequences(_made("encode-peaks.tsv", partial(calls.join_peaks, files)))
    return read_sequences(_made("generated-peaks.tsv", calls.generate_peaks))


def ogb(name: str, *, memory: str | int | None = None) -> Graph:
    """A set of the Open Graph Benchmark (Hu et al. 2020), such as "ogbn-arxiv".

    name: the set's, with a dash or an underscore.
    memory: a cap for the import, such as "2GB".

    >>> wb.datasets.ogb("ogbl-ddi").num_entities
    4267
    """
    if (name := str(name).replace("_", "-")) not in _OGB:
        raise InputError(
            f"There is no address for {name!r}; wb.read_ogb takes any set's zip file. {suggest(name, _OGB)}"
        )
    archive = fetching.download(f"{_ADDRESSES['ogb']}/{_OGB[name][0]}", f"{name}.zip")
    return _checked(read_ogb(archive, memory=memory), archive, _OGB[name][1], {}, None)


def _fetch(name: str, *files: str) -> tuple[Path, Path]:
    archive = fetching.download(_ADDRESSES[name], _ADDRESSES[name].rpartition("/")[2])
    return archive, fetching.unpack(archive, name, files)


def _made(name: str, call: Callable[[Output], Call[None]]) -> Path:
    path = home.area("downloads") / name
    return path if path.is_file() else write_in_worker(f"Making {name}", path, call)


def _triples(name: str, entities: int, edges: dict[str, int], partitions: int | None) -> Graph:
    archive, folder = _fetch(name, "train.txt", "valid.txt", "test.txt")
    options: dict[str, Any] = {"columns": ["head", "relation", "tail"], "header": False, "partitions": partitions}
    graph = read_edges(folder / "train.txt", valid=folder / "valid.txt", test=folder / "test.txt", **options)
    return _checked(graph, archive, entities, edges, folder)


def _checked(graph: Graph, archive: Path, entities: int, edges: dict[str, int], unpacked: Path | None) -> Graph:
    if graph.num_entities != entities or not edges.items() <= graph.num_edges.items():
        if unpacked:
            remove(unpacked)
        raise InputError(
            f"{archive} is not the published data set: it has {graph.num_entities:,} entities and the edges "
            f"{graph.num_edges}, and should have {entities:,}{f' and {edges}' * bool(edges)}. Delete it, and try again."
        )
    return graph
