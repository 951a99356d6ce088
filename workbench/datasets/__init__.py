"""Data that ships with the workbench, and standard sets that are downloaded once into `WORKBENCH_HOME`."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from workbench import extras
from workbench.datasets import calls, fetching, published, stand_ins
from workbench.datasets.fetching import Published, WrongFile
from workbench.errors import InputError, suggest
from workbench.families.cells.data import read_cells
from workbench.families.dna.data import Sequences, read_sequences
from workbench.graphs.built_in import wordnet
from workbench.graphs.edge_lists import read_edges
from workbench.graphs.graph import Graph
from workbench.graphs.graph_learning import read_deepgnn, read_ogb
from workbench.jobs.calls import Output
from workbench.jobs.remote import Call
from workbench.jobs.tasks import write_in_worker
from workbench.store import home
from workbench.store.files import remove

__all__ = ["cora", "encode_peaks", "fb15k_237", "lastfm", "ogb", "pbmc3k", "pbmc_batches", "umls", "wn18rr", "wordnet"]

_COUNT_FILES = ("matrix.mtx", "barcodes.tsv", "genes.tsv")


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
    with (
        fetching.unless_unreachable(fallback, "18 women as users, and the 14 events that they went to as artists"),
        fetching.downloaded(*published.LASTFM) as (train, test),
    ):
        options: dict[str, Any] = {"columns": ["head", "tail", "weight"], "header": False}
        with fetching.blaming_the_files():
            graph = read_edges(train, test=test, types=("user", "artist"), **options)
        doubtful = test if graph.num_edges["train"] == 42_135 else train
        return _checked(graph, doubtful, 1880 + 4489, {"train": 42_135, "test": 10_533})
    return stand_ins.social_events()


def cora(*, fallback: bool = False) -> Graph:
    """Papers with words, citations and topics (McCallum et al. 2000), as Yang et al. (2016) split them.

    fallback: if it cannot be downloaded, warn and give Zachary's karate club (1977).

    >>> wb.datasets.cora().num_entities
    2708
    """
    with (
        fetching.unless_unreachable(fallback, "the 34 members of a karate club, labelled by the side that they took"),
        _unpacked("cora", "graph.csv") as (archive, folder),
    ):
        with fetching.blaming_the_files():
            graph = read_deepgnn(folder, features=0, label=1, split={0: "train", 1: "valid", 2: "test"})
        return _checked(graph, archive, 2708, {"train": 10_556})
    return stand_ins.karate_club()


def pbmc3k(*, metadata: Any = None, fallback: bool = False) -> Graph:
    """2,700 blood cells of a healthy donor, from 10x Genomics. They come without cell types.

    metadata: a table whose first column has their barcodes.
    fallback: if they cannot be downloaded, warn and give generated cells, without the metadata.

    >>> wb.datasets.pbmc3k().num_edges
    {'train': 2282976}
    """
    extras.require("cells", "Reading cells", but="harmonypy")
    with (
        fetching.unless_unreachable(fallback, "600 generated cells of four types"),
        _unpacked("pbmc3k", *_COUNT_FILES) as (archive, folder),
    ):
        return _checked(read_cells(folder, metadata=metadata), archive, 2700 + 13_714, {"train": 2_282_976})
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
        with _unpacked("pbmc3k", *_COUNT_FILES) as (_, counts):
            pass  # the archive has been read to its end
        with fetching.downloaded(published.PBMC_68K) as (reduced,), fetching.blaming_the_files():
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
        with fetching.downloaded(*published.ENCODE.values()) as paths, fetching.blaming_the_files():
            files = dict(zip(published.ENCODE, paths, strict=True))
            table = _made("encode-peaks.tsv", partial(calls.join_peaks, files))
        return read_sequences(table)
    return read_sequences(_made("generated-peaks.tsv", calls.generate_peaks))


def ogb(name: str, *, memory: str | int | None = None) -> Graph:
    """A set of the Open Graph Benchmark (Hu et al. 2020), such as "ogbn-arxiv".

    name: the set's, with a dash or an underscore.
    memory: a cap for the import, such as "2GB".

    >>> wb.datasets.ogb("ogbl-ddi").num_entities
    4267
    """
    if (name := str(name).replace("_", "-")) not in published.OGB:
        raise InputError(
            f"There is no address for {name!r}; wb.read_ogb takes any set's zip file. {suggest(name, published.OGB)}"
        )
    file, nodes = published.OGB[name]
    with fetching.downloaded(Published(f"{published.OGB_ADDRESS}/{file}", f"{name}.zip")) as (archive,):
        if not zipfile.is_zipfile(archive):
            raise WrongFile(f"{archive} is truncated or is no archive. Delete it, and try again.")
        return _checked(read_ogb(archive, memory=memory), archive, nodes, {})


@contextmanager
def _unpacked(name: str, *members: str) -> Iterator[tuple[Path, Path]]:
    """Yield a data set's archive, and a folder with these members extracted. On `WrongFile`, delete that folder."""
    file, downloads = published.ARCHIVES[name], home.area("downloads")
    archive, folder = downloads / file.name, downloads / name
    is_needed = archive.is_file() or not folder.is_dir()
    with fetching.downloaded(file) if is_needed else nullcontext():
        try:
            yield archive, fetching.unpack(archive, name, members)
        except WrongFile:
            remove(folder)
            raise


def _made(name: str, call: Callable[[Output], Call[None]]) -> Path:
    """Return the file with this name among the downloads. If it is missing, a worker writes it by `call`."""
    path = home.area("downloads") / name
    return path if path.is_file() else write_in_worker(f"Making {name}", path, call)


def _triples(name: str, entities: int, edges: dict[str, int], partitions: int | None) -> Graph:
    """Download and read a knowledge graph, which must have these numbers of entities and of edges by split."""
    options: dict[str, Any] = {"columns": ["head", "relation", "tail"], "header": False, "partitions": partitions}
    with _unpacked(name, "train.txt", "valid.txt", "test.txt") as (archive, folder):
        with fetching.blaming_the_files() if partitions is None else nullcontext():
            graph = read_edges(folder / "train.txt", valid=folder / "valid.txt", test=folder / "test.txt", **options)
        return _checked(graph, archive, entities, edges)


def _checked(graph: Graph, archive: Path, entities: int, edges: dict[str, int]) -> Graph:
    """Return the graph if it has these numbers of entities and of edges by split, or else raise `WrongFile`."""
    if graph.num_entities != entities or not edges.items() <= graph.num_edges.items():
        expected = f"{entities:,} and {edges}" if edges else f"{entities:,}"
        raise WrongFile(
            f"{archive} is not the published data set: it has {graph.num_entities:,} entities and the edges "
            f"{graph.num_edges}, and should have {expected}. Delete it, and try again."
        )
    return graph
