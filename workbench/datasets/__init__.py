"""Data that ships with the workbench, and standard sets that are downloaded once into `WORKBENCH_HOME`."""

from pathlib import Path
from typing import Any

from workbench.data.built_in import wordnet
from workbench.data.edge_lists import read_edges
from workbench.data.graph import Graph
from workbench.data.graph_learning import read_deepgnn, read_ogb
from workbench.datasets import fetching
from workbench.errors import InputError, suggest
from workbench.families.cells.data import read_cells
from workbench.files import remove

__all__ = ["cora", "fb15k_237", "ogb", "pbmc3k", "wn18rr", "wordnet"]

_ADDRESSES = {
    "fb15k-237": "https://download.microsoft.com/download/8/7/0/8700516A-AB3D-4850-B4BB-805C515AECE1/FB15K-237.2.zip",
    "wn18rr": "https://github.com/TimDettmers/ConvE/raw/master/WN18RR.tar.gz",
    "cora": "https://github.com/microsoft/DeepGNN/raw/main/src/python/deepgnn/graph_engine/data/cora.zip",
    "pbmc3k": "https://cf.10xgenomics.com/samples/cell-exp/1.1.0/pbmc3k/pbmc3k_filtered_gene_bc_matrices.tar.gz",
    "ogb": "https://snap.stanford.edu/ogb/data",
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


def cora() -> Graph:
    """Papers with words, citations and topics (McCallum et al. 2000), as Yang et al. (2016) split them.

    >>> wb.datasets.cora().num_entities
    2708
    """
    archive, folder = _fetch("cora", "graph.csv")
    graph = read_deepgnn(folder, features=0, label=1, split={0: "train", 1: "valid", 2: "test"})
    return _checked(graph, archive, 2708, {"train": 10_556}, folder)


def pbmc3k(*, metadata: Any = None) -> Graph:
    """2,700 blood cells of a healthy donor, from 10x Genomics. They come without cell types.

    metadata: a table whose first column has their barcodes.

    >>> wb.datasets.pbmc3k().num_edges
    {'train': 2282976}
    """
    archive, folder = _fetch("pbmc3k", "matrix.mtx", "barcodes.tsv", "genes.tsv")
    return _checked(read_cells(folder, metadata=metadata), archive, 2700 + 13_714, {"train": 2_282_976}, folder)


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
