"""Apply a network to nodes: sample their neighbourhoods, fetch and scale the features, and run the layers."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse

from workbench.data.calls import PlainName
from workbench.errors import InputError
from workbench.families.gnn import calls
from workbench.families.gnn.worker.features import Features, to_dense
from workbench.families.gnn.worker.layers import CustomNetwork, Inputs, Network, as_inputs, outputs_of
from workbench.families.gnn.worker.own_code import load_builder
from workbench.families.gnn.worker.paths.classifier import PathClassifier
from workbench.families.gnn.worker.sampling import ALL_NEIGHBORS, Batch, Loader, adjacency_of, sample
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.calls import Output
from workbench.models.calls import ModelFiles
from workbench.models.model import read_model_manifest
from workbench.models.worker.devices import device_of
from workbench.models.worker.networks.inference import store_outputs
from workbench.models.worker.networks.training import load_weights, read_arrays
from workbench.store.files import Json

SCALING_ROWS = 20_000  # about so many nodes give the means and standard deviations of the features


class Classifier:
    """A network together with the graph and the features that it runs on.

    inputs: the run's folder of that name, with any pickled network and any features from an embedding.
    search_path: where to find the modules of a network that the user wrote, or None if its code is not trusted.
    loaders: the number of processes that sample batches. With 0, this one does.

    Its `settings` are those that were given, with the number of `features` and their `scaling` added.
    """

    def __init__(
        self,
        graph: NamedGraph,
        settings: Json,
        inputs: Path,
        device: str,
        search_path: list[str] | None,
        loaders: int = 0,
    ) -> None:
        self.graph = graph
        self._device = device
        self._features = Features(graph, inputs, settings.get("label_features", []))
        num_features = self._features.shape[1]
        if not num_features:
            raise InputError("This graph has no node features, and the model needs them.")
        if self._features.shape != (graph.num_entities, settings.get("features", num_features)):
            raise InputError(
                f"The model takes {settings['features']:,} features of the kind that it was trained on, and this "
                "graph lacks them."
            )
        scaling = settings.get("scaling") or self._measure_scaling()
        self.settings = {"features": num_features, "scaling": scaling, **settings}
        self._mean_and_std = [np.array(values, np.float32) for values in self.settings["scaling"].values()]
        self._adjacency = adjacency_of(graph, settings["directed"])
        self._loader = Loader(self._adjacency, loaders)
        self.network = self._build_network(inputs, search_path).to(device)

    def _build_network(self, inputs: Path, search_path: list[str] | None) -> torch.nn.Module:
        if self.settings["model"] != "custom":
            return Network(self.settings)
        build = load_builder(inputs, search_path)
        return CustomNetwork(build(self.settings["features"], len(self.settings["classes"])))

    def _measure_scaling(self) -> Json:
        """Return each column's mean and standard deviation, or nothing for sparse features."""
        if self._features.is_sparse:
            return {}
        step = max(1, self._features.shape[0] // SCALING_ROWS)
        rows = np.asarray(self._features[::step], np.float64)
        std = rows.std(axis=0)
        return {"mean": rows.mean(axis=0).tolist(), "spread": np.where(std > 0, std, 1).tolist()}

    def as_inputs(self, batch: Batch) -> Inputs:
        """Add a batch's features. Dense columns are standardised; sparse rows sum to one, which keeps their zeros."""
        rows = self._features[batch.nodes]
        if self._mean_and_std:
            mean, std = self._mean_and_std
            rows = (to_dense(rows) - mean) / std
        else:
            rows = sparse.csr_array(rows)
            row_sums = np.maximum(abs(rows).sum(axis=1), 1e-12)
            rows.data /= np.repeat(row_sums, np.diff(rows.indptr))
        return as_inputs(batch, rows, self.settings["model"], self._device)

    def batches(self, nodes: np.ndarray, seed: Sequence[int] = (0,)) -> Iterable[Inputs]:
        """Return the network's inputs for these nodes. Without sampling it is a list of one batch, which can be reused.

        `seed` is for the random generator that samples neighbours.
        """
        settings = self.settings
        if settings["fanouts"]:
            size = settings["batch_size"]
            groups = (nodes[start : start + size] for start in range(0, len(nodes), size))
            return map(self.as_inputs, self._loader.batches(groups, settings["fanouts"], seed))
        if settings["model"] != "custom":
            batch = sample(self._adjacency, nodes, [ALL_NEIGHBORS] * settings["layers"], seed)
            return [self.as_inputs(batch)]
        # The depth of a custom network is not known, so it gets the whole graph, with these nodes first.
        other_nodes = np.delete(np.arange(self.graph.num_entities), nodes)
        batch = sample(self._adjacency, np.concatenate([nodes, other_nodes]), [ALL_NEIGHBORS], seed)
        return [self.as_inputs(batch)._replace(count=len(nodes))]

    def outputs(self, batches: Iterable[Inputs]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return outputs_of(self.network, batches, self.settings)

    def all_outputs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the vectors and the probabilities of every node, in blocks."""
        yield from self.outputs(self.batches(np.arange(self.graph.num_entities)))

    def close(self) -> None:
        self._loader.close()

    def attention(self, node: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return all of one node's neighbours followed by the node itself, and each layer's weights for them."""
        fanouts = self.settings["fanouts"] or [ALL_NEIGHBORS] * self.settings["layers"]
        batch = sample(self._adjacency, node, [ALL_NEIGHBORS, *fanouts[1:]], [0])
        inputs = self.as_inputs(batch)
        weights_by_layer: list[torch.Tensor] = []
        with torch.no_grad():
            self.network(inputs, weights_by_layer)
        weights_into_node = []
        for weights, hop in zip(weights_by_layer, inputs.hops, strict=True):
            is_into_node = hop.edges[1] == 0  # the node is the batch's first
            weights_into_node.append(weights[is_into_node].numpy())
        sources = inputs.hops[-1].edges[0].numpy()
        return batch.nodes[sources], weights_into_node


def stored_classifier(model: ModelFiles, device: str, search_path: list[str] | None) -> Classifier | PathClassifier:
    """Load a trained classifier, ready to predict."""
    graph, settings = NamedGraph(model.data), read_model_manifest(model.folder)["settings"]
    classifier: Classifier | PathClassifier
    if settings["model"] == "paths":
        classifier = PathClassifier(graph, settings, model.root, device)
    else:
        classifier = Classifier(graph, settings, model.root / "inputs", device, search_path)
    load_weights(classifier.network.eval(), read_arrays(model.folder / "weights.npz"))
    return classifier


@calls.infer.implementation
def infer(model: ModelFiles, search_path: list[str] | None, output: Output) -> None:
    """Store the hidden vector and the probabilities of every node."""
    store_outputs(model, stored_classifier(model, device_of(model), search_path).all_outputs(), output)


@calls.attention.implementation
def attention(model: ModelFiles, name: PlainName) -> pa.Table:
    classifier = stored_classifier(model, "cpu", None)
    assert isinstance(classifier, Classifier)
    graph = classifier.graph
    neighbors, weights_by_layer = classifier.attention(graph.find([name]))
    names = {"neighbor": graph.names.take(neighbors), **graph.displayed(neighbors)}
    tables = [
        pa.table({"layer": [layer] * len(neighbors), **names, "weight": weights})
        for layer, weights in enumerate(weights_by_layer, 1)
    ]
    return pa.concat_tables(tables).sort_by([("layer", "ascending"), ("weight", "descending")])
