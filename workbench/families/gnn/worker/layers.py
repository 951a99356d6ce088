"""GAT, GraphSAGE and GCN on torch_geometric's layers.

Each layer's linear map is taken out and applied first, so that sparse features are never made dense, and each
layer computes only the nodes that the next one needs.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from workbench.families.gnn.worker.sampling import Batch
from workbench.models.worker.networks.dropout import drop
from workbench.store.files import Json


class Bags(NamedTuple):
    """Sparse rows."""

    columns: Tensor
    starts: Tensor
    values: Tensor


class Hop(NamedTuple):
    edges: Tensor
    weights: Tensor | None
    targets: int


class Inputs(NamedTuple):
    x: Tensor | Bags
    hops: list[Hop]  # one for each layer, the outermost first
    count: int  # type: ignore[assignment]  # of seeds


def as_inputs(batch: Batch, rows: np.ndarray | sparse.csr_array, model: str, device: str) -> Inputs:
    def placed(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=device)

    if model == "custom":
        dense = rows.toarray() if sparse.issparse(rows) else rows  # type: ignore[union-attr]
        return Inputs(placed(dense), [Hop(placed(batch.edges), None, len(batch.nodes))], batch.node_counts[0])
    hops = []
    for targets, count in reversed(list(zip(batch.node_counts, batch.edge_counts, strict=False))):
        edges, weights = batch.edges[:, :count], None
        if model != "sage":
            edges = np.concatenate([edges, np.tile(np.arange(targets), (2, 1))], axis=1)
        if model == "gcn":  # a sampled neighbour stands for those that were passed over
            weights = ((batch.degrees[edges] + 1.0) ** -0.5).prod(axis=0)
            sampled = np.bincount(edges[1, :count], minlength=targets).clip(1)
            weights[:count] *= (batch.degrees[:targets] / sampled)[edges[1, :count]]
        hops.append(Hop(placed(edges), None if weights is None else placed(weights.astype(np.float32)), targets))
    if isinstance(rows, np.ndarray):
        return Inputs(placed(rows), hops, batch.node_counts[0])
    bags = Bags(placed(rows.indices.astype(np.int64)), placed(rows.indptr[:-1].astype(np.int64)), placed(rows.data))
    return Inputs(bags, hops, batch.node_counts[0])


class Layer(nn.Module):
    def __init__(self, model: str, inputs: int, outputs: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.model = model
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs * (1 + (model == "sage")))))
        if model == "sage":
            self.conv, self.bias = SAGEConv(1, 1), nn.Parameter(torch.zeros(outputs))
            self.conv.lin_l = self.conv.lin_r = nn.Identity()
        elif model == "gat":
            self.conv = GATConv(1, outputs // heads, heads, dropout=dropout, add_self_loops=False)
            self.conv.lin = nn.Identity()
        else:
            self.conv = GCNConv(1, outputs, normalize=False)
            self.conv.lin = nn.Identity()

    def project(self, x: Tensor | Bags, dropout: float) -> Tensor:
        if isinstance(x, Bags):
            values = drop(x.values, dropout)
            return functional.embedding_bag(x.columns, self.weight, x.starts, mode="sum", per_sample_weights=values)
        return drop(x, dropout) @ self.weight

    def forward(self, projected: Tensor, hop: Hop) -> Tensor:
        if self.model == "gcn":
            return self.conv(projected, hop.edges, hop.weights)[: hop.targets]
        if self.model == "gat":
            return self.conv((projected, projected[: hop.targets]), hop.edges)
        theirs, own = projected.chunk(2, dim=1)
        return self.conv((theirs, own[: hop.targets]), hop.edges) + self.bias


class Network(nn.Module):
    def __init__(self, settings: Json) -> None:
        super().__init__()
        sizes = [settings["features"], *[settings["hidden"]] * (settings["layers"] - 1), len(settings["classes"])]
        heads = [*[settings["heads"] or 1] * (settings["layers"] - 1), 1]
        self.dropout = settings["dropout"]
        self.activation = functional.elu if settings["model"] == "gat" else functional.relu
        shapes = zip(sizes, sizes[1:], heads, strict=False)
        self.layers = nn.ModuleList(Layer(settings["model"], *shape, self.dropout) for shape in shapes)

    def forward(self, inputs: Inputs, attention: list[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """The seeds' logits and last hidden vectors. Each layer's weight for each edge goes into `attention`."""
        x, hidden = inputs.x, None
        for number, (layer, hop) in enumerate(zip(self.layers, inputs.hops, strict=True)):
            assert isinstance(layer, Layer)
            projected = layer.project(x, self.dropout * self.training)
            if attention is not None:
                attention.append(layer.conv(projected, hop.edges, return_attention_weights=True)[1][1].mean(dim=1))
            x = layer(projected, hop)
            if number < len(self.layers) - 1:
                x = hidden = self.activation(x)
        assert isinstance(x, Tensor)
        return x, (x if hidden is None else hidden)[: inputs.count]


class OwnNetwork(nn.Module):
    """A user's module, which sees a batch as a graph of its own."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        found = self.module(inputs.x, inputs.hops[0].edges)
        logits, hidden = found if isinstance(found, tuple) else (found, found)
        return logits[: inputs.count], hidden[: inputs.count]
