"""DeepWalk against NetMF, common neighbours and PecanPy."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import h5py
import numpy as np
import pandas as pd

import baselines
import workbench as wb
from measuring import DATA, SEEDS, Row, at_least, seconds, trained
from workbench.graphs.worker.store import StoredGraph

NEAR_NETMF = 0.012


def _read(name: str) -> tuple[pd.DataFrame, pd.Index, np.ndarray]:
    """The edges, the nodes, and which labels each has."""
    edges, labels = (
        pd.read_csv(DATA / name / f, sep="\t", header=None, dtype=str) for f in ("edges.tsv.gz", "labels.tsv")
    )
    nodes = pd.Index(pd.unique(edges.to_numpy().ravel()))
    return edges, nodes, pd.crosstab(labels[0], labels[1]).reindex(nodes, fill_value=0).to_numpy() > 0


def _deepwalk(name: str, seed: int) -> tuple[pd.DataFrame, float]:
    graph = wb.read_edges(DATA / name / "edges.tsv.gz", directed=False)
    model, took = trained(graph, wb.Embedding("deepwalk", dim=128, seed=seed))
    return model.vectors(), took


def classes(name: str, target: float, folder: Path) -> Iterator[Row]:
    edges, nodes, labels = _read(name)
    one_way = baselines.matrix(edges, nodes, nodes)
    netmf, found = baselines.netmf(one_way.maximum(one_way.T)), []
    for seed in SEEDS:
        vectors, took = _deepwalk(name, seed)
        found.append([*(baselines.micro_f1(v, labels, seed) for v in (vectors.loc[nodes].to_numpy(), netmf)), took])
    ours, theirs, took = np.mean(found, axis=0)
    figure, is_met = f"{ours:.3f} (NetMF {theirs:.3f}) in {took:.0f} s", ours >= max(target, theirs - NEAR_NETMF)
    yield f"{name}, micro-F1", figure, f"≥ {target}, and NetMF − {NEAR_NETMF}", is_met


def ddi(folder: Path) -> Iterator[Row]:
    graph = wb.read_ogb(DATA / "ogb" / "ogbl_ddi")
    models, times = zip(*(trained(graph, wb.Embedding("deepwalk", seed=seed)) for seed in SEEDS), strict=True)
    valid, ours = (fmean(model.evaluate(split)["hits@20"] for model in models) for split in ("valid", "test"))
    stored = StoredGraph(graph.path)
    train, test = (file.read(0, file.size) for file in map(stored.edge_file, ("train", "test")))
    adjacency = np.zeros((graph.num_entities,) * 2, np.float32)
    adjacency[train.head, train.tail] = adjacency[train.tail, train.head] = 1
    common = adjacency @ adjacency
    with h5py.File(stored.negatives_file) as file:
        bar = np.sort(common[tuple(file["test/pairs"][:].T)])[-20]
    others = f"validation {valid:.3f}; common neighbours {np.mean(common[test.head, test.tail] > bar):.3f}"
    yield "ogbl-ddi, Hits@20", f"{ours:.3f} ({others}) in {fmean(times):.0f} s", "≥ 0.18", ours >= 0.18


def pecanpy(folder: Path) -> Iterator[Row]:
    """With its defaults, in its fastest mode for p = q = 1, and in an environment of its own for its older NumPy."""
    subprocess.run([sys.executable, "-m", "venv", folder / "peer"], check=True)
    subprocess.run([folder / "peer/bin/pip", "install", "--quiet", "pecanpy==2.0.9"], check=True)
    edges, nodes, labels = _read("blogcatalog")
    edges.to_csv(folder / "edges.tsv", sep="\t", header=False, index=False)
    command = [folder / "peer/bin/pecanpy", "--input", folder / "edges.tsv", "--output", folder / "peer.npz"]
    command += ["--mode", "FirstOrderUnweighted", "--workers", "2"]
    theirs = seconds(partial(subprocess.run, command, check=True, capture_output=True))
    written, found = np.load(folder / "peer.npz"), []
    ours = seconds(lambda: found.append(_deepwalk("blogcatalog", 0)[0]))
    found.append(pd.DataFrame(written["data"], written["IDs"]))
    own, other = (baselines.micro_f1(vectors.loc[nodes].to_numpy(), labels, 0) for vectors in found)
    yield at_least(
        f"BlogCatalog from file to vectors, against PecanPy (micro-F1 {own:.3f} and {other:.3f})", ours, theirs, 5
    )


ROWS = {name: partial(classes, name, target) for name, target in {"blogcatalog": 0.41, "ppi": 0.215}.items()}
ROWS |= {"ddi": ddi, "pecanpy": pecanpy}
