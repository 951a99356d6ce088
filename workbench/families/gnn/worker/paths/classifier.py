"""Apply a `PathNetwork` to nodes. Averages are taken for the types that have labels, which are the targets."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path as FilePath

import numpy as np
import torch
from scipy import sparse

from workbench.errors import InputError
from workbench.families.gnn.settings import REGRESSION_NODES
from workbench.families.gnn.worker.encoding import Encoding, encode, read_encoding, stored_encoding
from workbench.families.gnn.worker.features import Features
from workbench.families.gnn.worker.label_propagation import propagated
from workbench.families.gnn.worker.labels import Labels
from workbench.families.gnn.worker.layers import outputs_of
from workbench.families.gnn.worker.paths.choosing import Path, choose_paths
from workbench.families.gnn.worker.paths.inputs import fit_encoding, mean_labels, training_labels, zeros_and_ones
from workbench.families.gnn.worker.paths.network import Averages, PathNetwork
from workbench.families.gnn.worker.paths.steps import Step, all_steps, average_along, distinct
from workbench.families.gnn.worker.sampling import adjacency_matrix, adjacency_of
from workbench.graphs.worker.named import NamedGraph
from workbench.store.files import Json

SCALING_ROWS = 5000  # about so many nodes give the means and spreads of the averages
ROWS_AT_ONCE = 4096
MOST_PROPAGATED = 20_000_000  # edges × columns of labels, up to which label propagation is an input


class PathClassifier:
    """A network together with the averages that it runs on. Its members are those of `Classifier`.

    root: the folder of the run or export.

    Its `settings` are those that were given, to which a new run adds `targets`, `paths` and `is_inductive`. The last
    says that all types have features, so that no input belongs to this one graph.
    """

    def __init__(self, graph: NamedGraph, settings: Json, root: FilePath, device: str) -> None:
        self.graph = graph
        self.settings = settings
        self._device = device
        self._steps = all_steps(graph, settings["directed"])
        features = Features(graph, root / "inputs", settings["label_features"])
        is_new = "paths" not in settings
        if is_new:
            encoding = stored_encoding(root, lambda: fit_encoding(graph, features, self._steps, settings["width"]))
        else:
            encoding = read_encoding(root)
        tables = {type_: self._table(encoding, features, type_) for type_ in range(len(graph.type_names))}
        if is_new:
            self.settings = settings | self._choose(encoding, tables)
        self._targets = [self._type(name) for name in self.settings["targets"]]
        self._target_nodes = np.concatenate([graph.span(type_) for type_ in self._targets])
        self._row_of_node = np.full(graph.num_entities, -1)
        self._row_of_node[self._target_nodes] = np.arange(len(self._target_nodes))
        self._averages, widths = self._take_averages(tables)
        network = PathNetwork(widths, settings["hidden"], len(settings["classes"]), settings["dropout"])
        if is_new:
            self._start(network)
        self.network = network.to(device)

    def _start(self, network: PathNetwork) -> None:
        labels = Labels(self.graph, self.settings)
        by_split = (labels.nodes(split, required=False) for split in ("train", "valid"))
        train, valid = (np.random.default_rng(0).permutation(nodes)[:REGRESSION_NODES] for nodes in by_split)
        nodes = np.concatenate([train, valid])
        sample = self._averages[:: 1 + len(self._averages) // SCALING_ROWS]
        rows = self._averages[self._row_of_node[nodes]]
        network.start_as_regression(sample, rows, zeros_and_ones(labels, nodes), len(train))

    def _table(self, encoding: Encoding, features: Features, type_: int) -> np.ndarray:
        name = self.graph.type_names[type_]
        if f"vectors/{name}" in encoding:
            return encoding[f"vectors/{name}"]
        rows = features.of_type(type_)
        if rows is None or rows.shape[1] != len(encoding.get(f"projection/{name}", ())):
            raise InputError(
                f"The nodes of the type {name!r} lack the features that the model was trained on. Read this graph "
                "with the same types and features= as the model's."
            )
        return encode(encoding, rows, name)

    @cached_property
    def _labels(self) -> dict[int, np.ndarray]:
        """The centred training labels of each type that has any labelled node."""
        labels = Labels(self.graph, self.settings)
        values = training_labels(labels)
        types = np.unique(self.graph.types_of(np.flatnonzero(labels.known))).tolist()
        return {type_: values[self.graph.starts[type_] : self.graph.starts[type_ + 1]] for type_ in types}

    def _choose(self, encoding: Encoding, tables: dict[int, np.ndarray]) -> Json:
        settings, names = self.settings, self.graph.type_names
        paths = choose_paths(distinct(self._steps), tables, self._labels, settings["layers"], settings["most_paths"])
        return {
            "targets": [names[type_] for type_ in self._labels],
            "paths": [[step.name for step in path.steps] for path in paths if path.steps],
            "is_inductive": not any(key.startswith("vectors/") for key in encoding),
        }

    def _type(self, name: str) -> int:
        if name not in self.graph.type_names:
            raise InputError(f"The model classifies nodes of the type {name!r}, and this graph has none.")
        return self.graph.type_names.index(name)

    def _paths(self) -> list[Path]:
        by_name = {step.name: step for step in self._steps}
        if missing := [name for names in self.settings["paths"] for name in names if name not in by_name]:
            raise InputError(
                f"The model follows the edges {missing[0]!r}, and this graph has none. Read it with the same types, "
                'relations and directed= as the model\'s; or train wb.GNN("gat"), which ignores them.'
            )
        chains = [tuple(by_name[name] for name in names) for names in self.settings["paths"]]
        return [*map(Path, self._targets), *(Path(steps[0].start, steps) for steps in chains)]

    def _take_averages(self, tables: dict[int, np.ndarray]) -> tuple[np.ndarray, list[int]]:
        """Return a row for each target node, and the width of each block. A path gives zeros to all but its type."""
        paths = self._paths()
        labels = {} if self.settings["is_inductive"] else self._labels
        blocks = [(path, tables) for path in paths]
        blocks += [(path, labels) for path in paths if path.steps and path.end in labels]
        widths = [source[path.end].shape[1] for path, source in blocks]
        far = self._propagated_labels(labels)
        averages = np.zeros((len(self._target_nodes), sum(widths) + far.shape[1]), np.float32)
        averages[:, sum(widths) :] = far
        for (path, source), stop, width in zip(blocks, np.cumsum(widths), widths, strict=True):
            first = self._row_of_node[self.graph.starts[path.start]]
            block = averages[first : first + self.graph.counts[path.start], stop - width : stop]
            if source is labels:
                block[:] = mean_labels(partial(average_along, path.steps), labels[path.end], path.start == path.end)
            else:
                block[:] = average_along(path.steps, tables[path.end])
        return averages, [*widths, far.shape[1]] if far.shape[1] else widths

    def _propagated_labels(self, labels: dict[int, np.ndarray]) -> np.ndarray:
        """Return what label propagation gives the targets. It reaches further than paths do."""
        graph = self.graph
        values = np.vstack(list(labels.values())) if labels else None
        if values is None or graph.num_edges["train"] * values.shape[1] > MOST_PROPAGATED:
            return np.zeros((len(self._target_nodes), 0), np.float32)
        seeds = np.zeros((graph.num_entities, values.shape[1]), np.float32)
        seeds[self._target_nodes] = values
        adjacency = adjacency_matrix(adjacency_of(graph, self.settings["directed"]))
        return mean_labels(partial(propagated, adjacency), seeds, may_return=True)[self._target_nodes]

    def batches(self, nodes: np.ndarray, seed: Sequence[int] = (0,)) -> Iterable[Averages]:
        """Return the network's inputs for these target nodes. A single batch comes in a list, and can be reused."""
        size = self.settings["batch_size"]
        batches = self._in_batches(nodes, size)
        return batches if len(nodes) > size else list(batches)

    def _in_batches(self, nodes: np.ndarray, size: int) -> Iterator[Averages]:
        for start in range(0, len(nodes), size):
            rows = self._averages[self._row_of_node[nodes[start : start + size]]]
            yield Averages(torch.as_tensor(rows, device=self._device), len(rows))

    def outputs(self, batches: Iterable[Averages]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return outputs_of(self.network, batches, self.settings)

    def all_outputs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the outputs of every node. Outwards from the targets, any other node gets its neighbours' mean."""
        of_targets = np.vstack(list(map(np.hstack, self.outputs(self._in_batches(self._target_nodes, ROWS_AT_ONCE)))))
        outputs = np.tile(of_targets.mean(axis=0), (self.graph.num_entities, 1))
        outputs[self._target_nodes] = of_targets
        for nodes, means in self._rings:
            outputs[nodes] = means @ outputs
        yield outputs[:, : self.settings["hidden"]], outputs[:, self.settings["hidden"] :]

    @cached_property
    def _rings(self) -> list[tuple[np.ndarray, sparse.csr_array]]:
        """The nodes at each distance from the targets, with the matrix that averages their nearer neighbours."""
        count = self.graph.num_entities
        pairs = [self._pairs(step) for step in self._steps if step.relation is None]
        nodes, neighbors = np.hstack([np.zeros((2, 0), int), *pairs, *(each[::-1] for each in pairs)])
        is_reached = self._row_of_node >= 0
        rings = []
        for _ in self.graph.type_names:
            joins = ~is_reached[nodes] & is_reached[neighbors]
            ring, rows, degrees = np.unique(nodes[joins], return_inverse=True, return_counts=True)
            rings.append(
                (ring, sparse.csr_array((np.float32(1 / degrees[rows]), (rows, neighbors[joins])), (len(ring), count)))
            )
            is_reached[ring] = True
        return rings

    def _pairs(self, step: Step) -> np.ndarray:
        rows, columns = step.means.nonzero()
        return np.stack([rows + self.graph.starts[step.start], columns + self.graph.starts[step.end]])

    def close(self) -> None:
        """It has no processes to end."""
