"""Apply a network to nodes: their neighbourhoods, their features, and then the layers."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse

from workbench.data.calls import PlainName
from workbench.errors import InputError
from workbench.families.gnn import calls
from workbench.families.gnn.worker.features import Features
from workbench.families.gnn.worker.layers import Inputs, Network, OwnNetwork, as_inputs
from workbench.families.gnn.worker.own_code import load_builder
from workbench.families.gnn.worker.sampling import Batch, Loader, adjacency_of, sample
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.calls import Output
from workbench.models.calls import ModelFiles
from workbench.models.model import read_model_manifest
from workbench.models.worker.devices import device_of
from workbench.models.worker.networks.inference import store_outputs
from workbench.models.worker.networks.training import load_weights, read_arrays
from workbench.store.files import Json

SCALING_ROWS = 20_000


class Classifier:
    """`inputs` is the run's folder of that name, with any pickled network and any features from an embedding.

    `search_path` is as for `load_builder`.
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
        self.graph, self._device = graph, device
        self._features = Features(graph, inputs, settings.get("label_features", []))
        if self._features.shape != (graph.num_entities, settings.get("features", self._features.shape[1])):
            raise InputError(
                f"The model takes {settings['features']:,} features of the kind that it was trained on, and this "
                "graph lacks them."
            )
        scaling = settings.get("scaling") or self._scaling()
        self.settings = {"features": self._features.shape[1], "scaling": scaling, **settings}
        self._scale = [np.array(part, np.float32) for part in self.settings["scaling"].values()]
        self._adjacency = adjacency_of(graph, settings["directed"])
        self.loader = Loader(self._adjacency, loaders)
        if settings["model"] == "custom":
            built = load_builder(inputs, search_path)(self.settings["features"], len(settings["classes"]))
        self.network = (OwnNetwork(built) if settings["model"] == "custom" else Network(self.settings)).to(device)

    @classmethod
    def stored(cls, model: ModelFiles, device: str, search_path: list[str] | None) -> "Classifier":
        settings = read_model_manifest(model.folder)["settings"]
        made = cls(NamedGraph(model.data), settings, model.root / "inputs", device, search_path)
        load_weights(made.network.eval(), read_arrays(model.folder / "weights.npz"))
        return made

    def _scaling(self) -> Json:
        """Dense columns are standardised. Sparse rows are scaled to sum to one instead, which keeps their zeros."""
        if self._features.is_sparse:
            return {}
        rows = np.asarray(self._features[:: max(1, self._features.shape[0] // SCALING_ROWS)], np.float64)
        spread = rows.std(axis=0)
        return {"mean": rows.mean(axis=0).tolist(), "spread": np.where(spread > 0, spread, 1).tolist()}

    def as_inputs(self, batch: Batch) -> Inputs:
        rows = self._features[batch.nodes]
        if self._scale:
            dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
            rows = (dense - self._scale[0]) / self._scale[1]
        else:
            rows = sparse.csr_array(rows)
            rows.data /= np.repeat(np.maximum(abs(rows).sum(axis=1), 1e-12), np.diff(rows.indptr))
        return as_inputs(batch, rows, self.settings["model"], self._device)

    def batches(self, nodes: np.ndarray, seed: Sequence[int] = (0,)) -> Iterable[Inputs]:
        """Without sampling this is a list of one, which can be kept."""
        settings = self.settings
        if settings["fanouts"]:
            size = settings["batch_size"]
            groups = (nodes[start : start + size] for start in range(0, len(nodes), size))
            return map(self.as_inputs, self.loader.batches(groups, settings["fanouts"], seed))
        if settings["model"] != "custom":
            return [self.as_inputs(sample(self._adjacency, nodes, [-1] * settings["layers"], seed))]
        everyone = np.concatenate([nodes, np.delete(np.arange(self.graph.num_entities), nodes)])
        return [self.as_inputs(sample(self._adjacency, everyone, [-1], seed))._replace(count=len(nodes))]

    def outputs(self, batches: Iterable[Inputs]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Hidden vectors and probabilities."""
        for inputs in batches:
            logits, hidden = self.network(inputs)
            probabilities = logits.softmax(dim=1) if len(self.settings["label"]) == 1 else logits.sigmoid()
            yield hidden.cpu().numpy(), probabilities.cpu().numpy()

    def attention(self, node: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """All neighbours and then the node itself, and each layer's weights for them."""
        fanouts = self.settings["fanouts"] or [-1] * self.settings["layers"]
        batch = sample(self._adjacency, node, [-1, *fanouts[1:]], [0])
        inputs, weights = self.as_inputs(batch), list[torch.Tensor]()
        with torch.no_grad():
            self.network(inputs, weights)
        into_node = [own[hop.edges[1] == 0].numpy() for own, hop in zip(weights, inputs.hops, strict=True)]
        return batch.nodes[inputs.hops[-1].edges[0].numpy()], into_node


@calls.infer.implementation
def infer(model: ModelFiles, search_path: list[str] | None, output: Output) -> None:
    classifier = Classifier.stored(model, device_of(model), search_path)
    store_outputs(model, classifier.outputs(classifier.batches(np.arange(classifier.graph.num_entities))), output)


@calls.attention.implementation
def attention(model: ModelFiles, name: PlainName) -> pa.Table:
    classifier = Classifier.stored(model, "cpu", None)
    neighbors, layers = classifier.attention(classifier.graph.find([name]))
    names = {"neighbor": classifier.graph.names.take(neighbors), **classifier.graph.displayed(neighbors)}
    tables = (pa.table({"layer": [n] * len(neighbors), **names, "weight": w}) for n, w in enumerate(layers, 1))
    return pa.concat_tables(tables).sort_by([("layer", "ascending"), ("weight", "descending")])
