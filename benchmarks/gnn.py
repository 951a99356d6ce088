"""GAT on Cora against torch_geometric's layers used in the usual way, and link prediction on ogbl-ddi."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import io
from torch.nn import functional
from torch_geometric.nn import GATConv

import workbench as wb
from measuring import DATA, Row, alternately, at_least, epoch_seconds, seconds

CORA = DATA / "cora"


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


def measure(folder: Path) -> Iterator[Row]:
    graph = wb.read_edges(CORA / "edges.tsv", nodes=CORA / "nodes.tsv", features=CORA / "features.mtx")
    theirs, ours = alternately(
        usual_epoch_seconds, lambda: epoch_seconds(wb.train(graph, wb.GNN(epochs=200), threads=1))
    )
    yield at_least("a GAT epoch on Cora against the usual script, one thread", 1000 * ours, 1000 * theirs, 3, "ms")

    spec = wb.Embedding(loss="logistic", batch_negatives=0, uniform_negatives=2, regularization=0, epochs=3, seed=0)
    run = wb.train(wb.read_ogb(DATA / "ogb" / "ogbl_ddi"), spec)
    took, found = seconds(run.wait), run.result().evaluate()
    yield "ogbl-ddi, test", f"Hits@20 {found['hits@20']:.3f}, AUC {found['auc']:.3f} in {took:.0f} s", "reported", True
