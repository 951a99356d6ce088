"""GAT, GraphSAGE and GCN on torch_geometric's layers.

Each layer's linear map is taken out and applied first, so that sparse features are never made dense, and each
layer computes only the nodes that the next one needs.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench.families.gnn.worker.features import Rows, to_dense
from workbench.families.gnn.worker.sampling import Batch
from workbench.models.worker.networks.dropout import drop
from workbench.store.files import Json


class SparseRows(NamedTuple):
    """A CSR matrix, in the form that `embedding_bag` takes."""

    columns: Tensor
    starts: Tensor
    values: Tensor


class Hop(NamedTuple):
    """The edges along which one layer passes messages."""

    edges: Tensor  # [2, edges] sources and targets, as indices among the batch's nodes
    weights: Tensor | None  # of the edges, for GCN
    num_targets: int  # the layer computes outputs for the batch's first `num_targets` nodes


class Inputs(NamedTuple):
    """A batch as tensors."""

    x: Tensor | SparseRows  # the features of its nodes
    hops: list[Hop]  # one for each layer, the outermost first
    count: int  # type: ignore[assignment]  # of seeds, the first nodes, whose outputs are wanted


def as_inputs(batch: Batch, rows: Rows, model: str, device: str) -> Inputs:
    """Put a sampled batch and its nodes' features on the device, in the form that this kind of model takes."""

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=device)

    num_seeds = batch.node_counts[0]
    hops = as_hops(batch, model, device)
    if isinstance(rows, np.ndarray) or model == "custom":
        return Inputs(tensor(to_dense(rows)), hops, num_seeds)
    columns = tensor(rows.indices.astype(np.int64))
    starts = tensor(rows.indptr[:-1].astype(np.int64))
    return Inputs(SparseRows(columns, starts, tensor(rows.data)), hops, num_seeds)


def as_hops(batch: Batch, model: str, device: str) -> list[Hop]:
    tensor = partial(torch.as_tensor, device=device)
    if model == "custom":
        return [Hop(tensor(batch.edges), None, len(batch.nodes))]
    hops = []
    for depth in reversed(range(len(batch.edge_counts))):
        num_targets = batch.node_counts[depth]
        num_edges = batch.edge_counts[depth]
        edges = batch.edges[:, :num_edges]
        if model != "sage":
            self_loops = np.tile(np.arange(num_targets), (2, 1))
            edges = np.concatenate([edges, self_loops], axis=1)
        weights = tensor(_gcn_weights(edges, batch.degrees, num_targets)) if model == "gcn" else None
        hops.append(Hop(tensor(edges), weights, num_targets))
    return hops


def _gcn_weights(edges: np.ndarray, degrees: np.ndarray, num_targets: int) -> np.ndarray:
    """Return GCN's symmetric normalisation, by degrees in the whole graph. The targets' self-loops come last."""
    weights = ((degrees[edges] + 1.0) ** -0.5).prod(axis=0)
    # A sampled neighbour also stands for those that were passed over.
    num_sampled_edges = edges.shape[1] - num_targets
    targets = edges[1, :num_sampled_edges]
    sampled_degrees = np.bincount(targets, minlength=num_targets).clip(1)
    weights[:num_sampled_edges] *= (degrees[:num_targets] / sampled_degrees)[targets]
    return weights.astype(np.float32)


class Layer(nn.Module):
    """A linear map, `project`, and then torch_geometric's message passing with its own linear maps removed."""

    def __init__(self, model: str, inputs: int, outputs: int, heads: int, dropout: float) -> None:
        from torch_geometric.nn import GATConv, GCNConv, SAGEConv  # it takes seconds, which "paths" need not wait

        super().__init__()
        self.model = model
        # GraphSAGE has one map for the neighbours and another for the node itself, which lie side by side.
        width = 2 * outputs if model == "sage" else outputs
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, width)))
        if model == "sage":
            self.conv = SAGEConv(1, 1)
            self.conv.lin_l = self.conv.lin_r = nn.Identity()
            self.bias = nn.Parameter(torch.zeros(outputs))
        elif model == "gat":
            self.conv = GATConv(1, outputs // heads, heads, dropout=dropout, add_self_loops=False)
            self.conv.lin = nn.Identity()
        else:
            self.conv = GCNConv(1, outputs, normalize=False)
            self.conv.lin = nn.Identity()

    def project(self, x: Tensor | SparseRows, dropout: float) -> Tensor:
        if isinstance(x, SparseRows):
            values = drop(x.values, dropout)
            return functional.embedding_bag(x.columns, self.weight, x.starts, mode="sum", per_sample_weights=values)
        return drop(x, dropout) @ self.weight

    def forward(self, projected: Tensor, hop: Hop) -> Tensor:
        if self.model == "gcn":
            return self.conv(projected, hop.edges, hop.weights)[: hop.num_targets]
        if self.model == "gat":
            return self.conv((projected, projected[: hop.num_targets]), hop.edges)
        as_neighbor, as_self = projected.chunk(2, dim=1)
        return self.conv((as_neighbor, as_self[: hop.num_targets]), hop.edges) + self.bias

    def attention(self, projected: Tensor, hop: Hop) -> Tensor:
        """Return a GAT layer's weight for each edge, averaged over its heads."""
        _, (_, weights) = self.conv(projected, hop.edges, return_attention_weights=True)
        return weights.mean(dim=1)


class Network(nn.Module):
    """A stack of layers of one kind. The last has one head, and an output for each class."""

    def __init__(self, settings: Json) -> None:
        super().__init__()
        model = settings["model"]
        self.dropout = settings["dropout"]
        self.activation = functional.elu if model == "gat" else functional.relu
        self.layers = nn.ModuleList()
        inputs = settings["features"]
        for _ in range(settings["layers"] - 1):
            self.layers.append(Layer(model, inputs, settings["hidden"], settings["heads"] or 1, self.dropout))
            inputs = settings["hidden"]
        self.layers.append(Layer(model, inputs, len(settings["classes"]), 1, self.dropout))

    def forward(self, inputs: Inputs, attention: list[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """Return the seeds' logits and last hidden vectors. Each layer's edge weights are appended to `attention`."""
        dropout = self.dropout if self.training else 0.0
        x = inputs.x
        hidden = None
        for number, (layer, hop) in enumerate(zip(self.layers, inputs.hops, strict=True)):
            assert isinstance(layer, Layer)
            projected = layer.project(x, dropout)
            if attention is not None:
                attention.append(layer.attention(projected, hop))
            x = layer(projected, hop)
            if number < len(self.layers) - 1:
                x = hidden = self.activation(x)
        assert isinstance(x, Tensor)
        if hidden is None:  # a network of one layer has only its logits
            hidden = x
        return x, hidden[: inputs.count]


class CustomNetwork(nn.Module):
    """Wraps a user's module, which sees a batch as a whole graph, and returns logits or logits and hidden vectors."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        outputs = self.module(inputs.x, inputs.hops[0].edges)
        logits, hidden = outputs if isinstance(outputs, tuple) else (outputs, outputs)
        return logits[: inputs.count], hidden[: inputs.count]


def outputs_of(
    network: nn.Module, batches: Iterable[object], settings: Json
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the [nodes, hidden] vectors and the [nodes, classes or labels] probabilities of each batch."""
    for inputs in batches:
        logits, hidden = network(inputs)
        probabilities = logits.softmax(dim=1) if len(settings["label"]) == 1 else logits.sigmoid()
        yield hidden.cpu().numpy(), probabilities.cpu().numpy()
