"""GAT on Cora against the usual script, a typed graph against HAN, and link prediction on Cora and ogbl-ddi."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import io, sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from torch.nn import functional
from torch_geometric.nn import GATConv, HANConv

import workbench as wb
from measuring import DATA, Row, alternately, at_least, epoch_seconds, python, seconds

CORA, ACM = DATA / "cora", DATA / "acm"
SEEDS = (0, 1, 2)
HAN_NEIGHBORS = 30  # kept for each paper and path. All four million pairs that share a subject would slow HAN tenfold


def usual_epoch_seconds(epochs: int = 50) -> float:
    """Dense features and the whole graph, with an evaluation after each epoch."""
    torch.set_num_threads(1)
    nodes, x = (
        pd.read_csv(CORA / "nodes.tsv", sep="\t"),
        torch.tensor(io.mmread(CORA / "features.mtx").toarray()).float(),
    )
    edges = torch.tensor(np.loadtxt(CORA / "edges.tsv", int).T)
    edges, x = torch.cat([edges, edges.flip(0)], 1), x / x.sum(1, keepdim=True)
    labels, train = torch.tensor(nodes["label"]), torch.tensor(nodes["split"] == "train")
    layers = torch.nn.ModuleList([GATConv(x.shape[1], 8, 8, dropout=0.6), GATConv(64, 7, dropout=0.6)])
    optimizer = torch.optim.Adam(layers.parameters(), 0.005, weight_decay=5e-4)

    def forward(is_training: bool) -> torch.Tensor:
        hidden = functional.elu(layers.train(is_training)[0](functional.dropout(x, 0.6, is_training), edges))
        return layers[1](functional.dropout(hidden, 0.6, is_training), edges)

    started = time.perf_counter()
    for _ in range(epochs):
        optimizer.zero_grad()
        functional.cross_entropy(forward(True)[train], labels[train]).backward()
        optimizer.step()
        with torch.no_grad():
            forward(False).argmax(1)
    return (time.perf_counter() - started) / epochs


def gat(folder: Path) -> Iterator[Row]:
    graph = wb.read_edges(CORA / "edges.tsv", nodes=CORA / "nodes.tsv", features=CORA / "features.mtx")
    theirs, ours = alternately(
        usual_epoch_seconds, lambda: epoch_seconds(wb.train(graph, wb.GNN(epochs=200), threads=1))
    )
    yield at_least("a GAT epoch on Cora against the usual script, one thread", 1000 * ours, 1000 * theirs, 3, "ms")


def ddi(folder: Path) -> Iterator[Row]:
    spec = wb.Embedding(loss="logistic", batch_negatives=0, uniform_negatives=2, regularization=0, epochs=3, seed=0)
    run = wb.train(wb.read_ogb(DATA / "ogb" / "ogbl_ddi"), spec)
    took, found = seconds(run.wait), run.result().evaluate()
    yield "ogbl-ddi, test", f"Hits@20 {found['hits@20']:.3f}, AUC {found['auc']:.3f} in {took:.0f} s", "reported", True


class Papers:
    """ACM's papers as arrays, with the [papers, authors] and [papers, subjects] matrices as `memberships`."""

    def __init__(self) -> None:
        papers = pd.read_csv(ACM / "nodes.tsv", sep="\t").query("type == 'paper'")
        self.x = sparse.csr_array(sparse.load_npz(ACM / "paper_features.npz"), dtype=np.float32)
        self.y = pd.factorize(papers["label"])[0]
        self.train, self.valid, self.test = (np.flatnonzero(papers["split"] == s) for s in ("train", "valid", "test"))
        self.memberships = []
        for _, edges in pd.read_csv(ACM / "edges.tsv", sep="\t").groupby("relation"):
            places = pd.Index(papers["node"]).get_indexer(edges["head"]), pd.factorize(edges["tail"])[0]
            self.memberships.append(sparse.csr_array((np.ones(len(edges)), places)))

    def regression_accuracy(self) -> float:
        """On the features, and their means over the papers of the same authors and subject. Validation chooses C."""
        x = normalize(self.x).toarray()
        x = np.hstack([x, *(normalize(each, "l1") @ (normalize(each.T, "l1") @ x) for each in self.memberships)])
        fits = [LogisticRegression(C=c, max_iter=1000).fit(x[self.train], self.y[self.train]) for c in (1, 10, 100)]
        return max(fits, key=lambda fit: fit.score(x[self.valid], self.y[self.valid])).score(
            x[self.test], self.y[self.test]
        )

    def han_accuracy(self, seed: int, epochs: int = 100) -> float:
        """Along the same two paths, at the epoch that is best on validation."""
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        rng, edges = np.random.default_rng(seed), {}
        for number, each in enumerate(self.memberships):
            shared = sparse.csr_array(each @ each.T)
            kept = [rng.permutation(row)[:HAN_NEIGHBORS] for row in np.split(shared.indices, shared.indptr[1:-1])]
            targets = np.repeat(np.arange(len(kept)), list(map(len, kept)))
            edges["paper", f"path{number}", "paper"] = torch.tensor(np.stack([np.concatenate(kept), targets]))
        x, y = {"paper": torch.tensor(self.x.toarray())}, torch.tensor(self.y)
        han, output = HANConv(self.x.shape[1], 64, (["paper"], list(edges)), 8, dropout=0.6), torch.nn.Linear(64, 3)
        optimizer = torch.optim.Adam([*han.parameters(), *output.parameters()], 0.005, weight_decay=1e-3)
        accuracies = []
        for _ in range(epochs):
            optimizer.zero_grad()
            functional.cross_entropy(output(han.train()(x, edges)["paper"])[self.train], y[self.train]).backward()
            optimizer.step()
            with torch.no_grad():
                is_right = (output(han.eval()(x, edges)["paper"]).argmax(1) == y).numpy()
            accuracies.append((is_right[self.valid].mean(), is_right[self.test].mean()))
        return max(accuracies, key=lambda pair: pair[0])[1]


def read_acm(**options: object) -> wb.Graph:
    return wb.read_edges(ACM / "edges.tsv", nodes=ACM / "nodes.tsv", types="type", **options)


def no_lower(what: str, ours: float, theirs: float) -> Row:
    return what, f"{ours:.3f} against {theirs:.3f}", "no lower", ours >= theirs


def typed(folder: Path) -> Iterator[Row]:
    graph, papers = read_acm(features={"paper": ACM / "paper_features.npz"}), Papers()
    rows = []
    for seed in SEEDS:
        started = time.perf_counter()
        model = wb.train(graph, wb.GNN(seed=seed), threads=1).result()
        trained = time.perf_counter()
        han = float(python(__file__, seed))
        rows.append((trained - started, time.perf_counter() - trained, model.evaluate()["accuracy"], han))
    our_time, han_time, ours, han = np.mean(rows, axis=0)
    yield no_lower("ACM, accuracy against a regression on typed paths", ours, papers.regression_accuracy())
    yield no_lower("ACM, accuracy against HAN", ours, han)
    yield at_least("ACM, time against HAN, each in a fresh process on one thread", our_time, han_time, 5)


def featureless(folder: Path) -> Iterator[Row]:
    tables = [wb.train(read_acm(), wb.GNN(seed=seed), threads=1).result().baselines()["accuracy"] for seed in SEEDS]
    means = sum(tables) / len(tables)
    what = "ACM without features, accuracy against label propagation"
    yield no_lower(what, means["this model"], means["label propagation"])


def links(folder: Path) -> Iterator[Row]:
    """The AUC of a tenth of the edges against 20,000 random pairs that are no edges."""
    options = {"nodes": CORA / "nodes.tsv", "features": CORA / "features.mtx", "directed": False}
    graph = wb.read_edges(CORA / "edges.tsv", valid=0.05, test=0.1, **options)
    edges = {split: graph.edges(split)[["head", "tail"]].to_numpy(int) for split in graph.num_edges}
    count, known = graph.num_entities, set(map(frozenset, np.vstack(list(edges.values()))))
    drawn = np.random.default_rng(0).integers(count, size=(20_000, 2))
    pairs = np.vstack([edges["test"], [(a, b) for a, b in drawn if a != b and frozenset((a, b)) not in known]])
    is_edge = np.arange(len(pairs)) < len(edges["test"])

    adjacency = sparse.coo_array((np.ones(len(edges["train"])), edges["train"].T), (count, count))
    adjacency = adjacency + adjacency.T + sparse.eye_array(count)
    scale = sparse.diags_array(adjacency.sum(axis=1) ** -0.5)
    smoothing = scale @ adjacency @ scale
    smoothed = normalize((smoothing @ smoothing @ io.mmread(CORA / "features.mtx")).toarray())
    theirs = roc_auc_score(is_edge, (smoothed @ smoothed.T)[tuple(pairs.T)])

    models = [wb.train(graph, wb.GNN(task="links", seed=seed), threads=1).result() for seed in SEEDS]
    ours = np.mean([roc_auc_score(is_edge, model.score(pairs.astype(str).tolist())) for model in models])
    yield no_lower("Cora's links, AUC against the cosine of smoothed features", ours, theirs)
    means = sum(model.baselines()["mrr"] for model in models) / len(models)
    yield no_lower("Cora's links, MRR against the same", means["this model"], means["cosine of smoothed features"])


ROWS = {"gat": gat, "typed": typed, "featureless": featureless, "links": links, "ddi": ddi}

if __name__ == "__main__":
    print(Papers().han_accuracy(int(sys.argv[1])))
