"""The networks that give each node a vector from its inputs and its neighbours', and the operators that score edges."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench.families.gnn.worker.layers import Inputs, as_hops
from workbench.families.gnn.worker.sampling import Batch
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.store import StoredGraph
from workbench.models.worker.networks.dropout import drop_many
from workbench.store.files import Json

OWN_SCALE = 0.3  # the length at which a node's own vector starts, if its type has no features
CHANGE_SCALE = 0.1  # of all that is learned on top of features, so that it moves them slowly


class Messages(NamedTuple):
    """Messages, sorted by their target and then by their channel, which is a relation in one direction."""

    sources: np.ndarray
    targets: np.ndarray
    channels: np.ndarray
    edges: np.ndarray  # the index of the edge that carries each

    @classmethod
    def along(cls, edges: Edges, graph: StoredGraph, directed: bool) -> "Messages":
        """With `directed`, they go from head to tail only."""
        indices = np.arange(edges.size)
        columns = np.stack([edges.head, edges.tail, 2 * edges.relation, indices])
        if not (directed and graph.directed):
            back = 2 * edges.relation + ~graph.is_mirrored[edges.relation]
            columns = np.hstack([columns, np.stack([edges.tail, edges.head, back, indices])])
        return cls(*columns[:, np.lexsort((columns[2], columns[1]))])

    def of(self, carriers: np.ndarray) -> "Messages":
        """Keep those whose edge is set in this mask."""
        kept = carriers[self.edges]
        return Messages(*(column[kept] for column in self))


class NodeInputs(nn.Module):
    """Each node's input: a learned vector of its own, plus a linear map of its type's table if there is one."""

    def __init__(self, graph: StoredGraph, tables: dict[int, np.ndarray], dim: int) -> None:
        super().__init__()
        self._counts = graph.counts
        own = torch.randn(graph.num_entities, dim) / dim**0.5
        self.maps = nn.ParameterDict()  # what is added to the identity, so that training starts from the features
        for type_, table in tables.items():
            self.register_buffer(f"table_{type_}", torch.from_numpy(table), persistent=False)
            self.maps[str(type_)] = nn.Parameter(torch.zeros(table.shape[1], dim))
            own[graph.starts[type_] : graph.starts[type_ + 1]] = 0
        self.own = nn.Parameter(own * OWN_SCALE)

    def forward(self) -> Tensor:
        parts = list(self.own.split(self._counts))
        for type_, change in self.maps.items():
            matrix = torch.eye(*change.shape, device=change.device) + CHANGE_SCALE * change
            parts[int(type_)] = CHANGE_SCALE * parts[int(type_)] + self.get_buffer(f"table_{type_}") @ matrix
        return torch.cat(parts)


class Propagation(nn.Module):
    """A learned mix of a node's input and its averages over paths of each length, with no activation, as in LightGCN.

    Each channel weighs the dimensions in its own way. `featured` lists the types that have features.
    """

    has_features: Tensor

    def __init__(self, graph: StoredGraph, featured: list[int], dim: int, layers: int) -> None:
        super().__init__()
        self.channels = nn.Parameter(torch.ones(layers, 2 * len(graph.relation_names), dim))
        self.shares = nn.Parameter(torch.ones(layers + 1, dim) / (layers + 1))
        # A learned input has seen the edges in the loss before, so it counts only through messages.
        has_features = np.repeat([type_ in featured for type_ in range(len(graph.counts))], graph.counts)
        self.register_buffer("has_features", torch.from_numpy(has_features).float()[:, None], persistent=False)

    def forward(self, x: Tensor, messages: Messages, degrees: np.ndarray) -> Tensor:
        sources, targets, channels, _ = messages
        scale = ((degrees + 1) ** -0.5).astype(np.float32)
        starts = np.flatnonzero(np.diff(targets, prepend=-1) | np.diff(channels, prepend=-1))  # of each group
        arrays = sources, starts, scale[sources] * scale[targets], targets[starts], channels[starts], scale**2
        senders, offsets, weights, receivers, group_channels, own = (
            torch.as_tensor(a, device=x.device) for a in arrays
        )
        mix = self.shares[0] * (self.has_features * x)
        for by_channel, share in zip(self.channels, self.shares[1:], strict=True):
            sums = functional.embedding_bag(senders, x, offsets, mode="sum", per_sample_weights=weights)
            x = (own[:, None] * x).index_add_(0, receivers, sums * by_channel.index_select(0, group_channels))
            mix = mix + share * x
        return mix


class Layers(nn.Module):
    """The layers of a node classifier, or the user's own, with a vector in place of the logits."""

    def __init__(self, network: nn.Module, settings: Json) -> None:
        super().__init__()
        self.network = network
        self._model, self._layers = settings["model"], settings["layers"]

    def forward(self, x: Tensor, messages: Messages, degrees: np.ndarray) -> Tensor:
        edges = np.stack([messages.sources, messages.targets])
        counts = [len(x)] * (self._layers + 1), [edges.shape[1]] * self._layers
        hops = as_hops(Batch(np.arange(len(x)), edges, *counts, degrees), self._model, str(x.device))
        return self.network(Inputs(x, hops, len(x)))[0]


class LinkNetwork(nn.Module):
    """Gives all nodes' vectors. Their direction comes from the encoder, and their length from their type and degree.

    `operators` is [sides, relations, dim], as an embedding stores them, and `vectors` holds the latest for checkpoints.
    """

    vectors: Tensor
    types: Tensor

    def __init__(
        self, graph: StoredGraph, inputs: NodeInputs, encoder: nn.Module, operators: np.ndarray, dropout: float
    ) -> None:
        super().__init__()
        self.inputs, self.encoder, self.dropout = inputs, encoder, dropout
        self.operators = nn.Parameter(torch.from_numpy(operators))
        self.log_lengths = nn.Parameter(torch.ones(len(graph.counts)))
        self.degree_powers = nn.Parameter(torch.zeros(len(graph.counts)))
        self.register_buffer("types", torch.repeat_interleave(torch.tensor(graph.counts)), persistent=False)
        self.register_buffer("vectors", torch.zeros(inputs.own.shape))

    def forward(self, messages: Messages) -> Tensor:
        degrees = np.bincount(messages.targets, minlength=len(self.types))
        x = self.encoder(drop_many(self.inputs(), self.dropout if self.training else 0), messages, degrees)
        log_degrees = torch.as_tensor(np.log1p(degrees), dtype=x.dtype, device=x.device)
        lengths = (self.log_lengths[self.types] + self.degree_powers[self.types] * log_degrees).exp()
        return x * (lengths / x.norm(dim=1).clamp(min=1e-6))[:, None]
