"""The job that trains a GNN, and the task of classifying nodes.

`labels.truth` is [nodes] class numbers or, for several labels, [nodes, labels] of 0, 1 and NaN for unknown.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from workbench.errors import InputError
from workbench.families.gnn.settings import Settings
from workbench.families.gnn.worker.baselines import MAJORITY, baseline_methods, measure_baseline
from workbench.families.gnn.worker.features import Features, copies_of_labels
from workbench.families.gnn.worker.inference import Classifier
from workbench.families.gnn.worker.init_features import copy_embedding
from workbench.families.gnn.worker.labels import Labels
from workbench.families.gnn.worker.paths.classifier import PathClassifier
from workbench.families.gnn.worker.split_column import find_split_column
from workbench.graphs.worker.named import NamedGraph
from workbench.models.model import read_model_manifest
from workbench.models.worker.networks.training import Task, train_network
from workbench.models.worker.training import Training
from workbench.store.files import Json

MOST_VALIDATED = 10_000  # the most nodes that are validated after each epoch, if `thins_validation` is set


def train(training: Training) -> None:
    if training.settings.get("task") == "links":
        from workbench.families.gnn.worker.links.trainer import LinkTask  # which loads the embedding's compiler

        train_network(training, LinkTask(training))
        return
    task = NodeTask(training)
    train_network(training, task)
    task.classifier.close()


class NodeTask(Task):
    unit = "nodes"
    settings: Settings
    classifier: Classifier | PathClassifier

    def __init__(self, training: Training) -> None:
        self._training = training
        self._device = training.device
        self._graph = graph = NamedGraph(training.data.path)
        self.settings = settings = Settings(**training.settings)
        copy_embedding(training, graph)

        checkpoint = training.last_checkpoint
        from_nodes = self._resumed_columns(checkpoint) if checkpoint else self._read_columns()
        description = training.settings | from_nodes
        self._labels = Labels(graph, description)
        valid = self._labels.nodes("valid", required=False)
        if from_nodes["thins_validation"]:
            valid = valid[:: 1 + len(valid) // MOST_VALIDATED]
        self._nodes = {"train": self._labels.nodes("train"), "valid": valid, "map": training.sample}
        self._kept_batches: dict[str, list[Any]] = {}  # by role: "train", "valid" or "map"
        self.size = len(self._nodes["train"])

        torch.manual_seed(settings.seed)
        if settings.model == "paths":
            self.classifier = PathClassifier(graph, description, training.folder, self._device)
        else:
            self.classifier = Classifier(graph, description, training.inputs, self._device, [], settings.loaders)
        self.network = self.classifier.network
        self.description = self.classifier.settings
        self.optimizer = torch.optim.Adam(self.network.parameters(), weight_decay=settings.weight_decay, fused=True)
        is_binary = len(self._labels.classes) == 2
        wants_auc = len(settings.label) > 1 or (graph.manifest.get("metric") == "auc" and is_binary)
        self.criterion = "valid_auc" if wants_auc else "valid_accuracy"
        self._report_setup(description["split"], from_nodes["label_features"])

    def _read_columns(self) -> Json:
        """Return the settings that follow from the nodes' values: the split, the classes, and features that leak."""
        graph, settings = self._graph, self.settings
        split = settings.split or find_split_column(graph, list(settings.label))
        labels = Labels(graph, vars(settings) | {"split": split})
        features = Features(graph, self._training.inputs, [])
        copies = copies_of_labels(features, labels)
        if len(copies) == features.shape[1] == 1:
            raise InputError(
                "The only feature is the label itself, so the network would be given the answers. Pass other "
                "features=, or an embedding of this graph as wb.train(graph, wb.GNN(), init=model)."
            )
        if copies and len(copies) == features.shape[1]:  # nobody does that by accident: it checks a pipeline
            self._training.note(warning="The features are the label, one-hot, so the scores show only that they match.")
            copies = []
        return {"split": split, "classes": labels.classes, "label_features": copies, "thins_validation": True}

    def _resumed_columns(self, checkpoint: Path) -> Json:
        """Return what was found in the data when the run was started. Older releases stored only some of it."""
        saved = read_model_manifest(checkpoint)["settings"]
        defaults = {"label_features": [], "thins_validation": bool(self.settings.fanouts)}
        names = ("split", "classes", "targets", "paths", "is_inductive", *defaults)
        return defaults | {name: saved[name] for name in names if name in saved}

    def _report_setup(self, split: str | None, left_out: list[int]) -> None:
        """Tell the dashboard how the run is validated, which features are left out, and how the baselines do."""
        training, valid = self._training, self._nodes["valid"]
        origin = "the split column" if split else "a fixed random split of 60%, 20% and 20%"
        validation = f"{len(valid):,} nodes of {origin}" if len(valid) else "none, so the last epoch is kept"
        if len(valid) and self.settings.model == "paths":
            validation += "; optimistic, since they also help to weigh the paths"
        training.note(device=self._device, validation=validation, split=split)
        if left_out:
            numbers = ", ".join(map(str, left_out))
            training.note(warning=f"Left out the features that are the label itself: column {numbers}, counted from 0.")
        if len(valid):
            features = Features(self._graph, training.inputs, left_out)
            for name, method in (("baseline", baseline_methods(features)[0]), ("lower_baseline", MAJORITY)):
                metrics = measure_baseline(method, self._graph, self._labels, features, valid)
                training.note(**{name: {"method": method, **_as_columns(metrics)}})

    def _batches(self, role: str, nodes: np.ndarray, *seed: int) -> Iterable[Any]:
        """Return the batches for these nodes. A list of batches is the same every time, and so is kept."""
        batches = self._kept_batches.get(role) or self.classifier.batches(nodes, seed)
        if isinstance(batches, list):
            self._kept_batches[role] = batches
        return batches

    def train_epoch(self, epoch: int, advance: Callable[[int], None]) -> float:
        nodes, seed = self._nodes["train"], self.settings.seed
        if self.settings.batch_size and (self.settings.fanouts or len(nodes) > self.settings.batch_size):
            nodes = np.random.default_rng([seed, epoch]).permutation(nodes)
        done = 0
        total_loss = 0.0
        for inputs in self._batches("train", nodes, seed, epoch):
            batch = nodes[done : done + inputs.count]
            done += inputs.count
            truth = torch.as_tensor(self._labels.truth[batch], device=self._device)
            logits, _ = self.network(inputs)
            loss = _loss(logits, truth)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total_loss += loss.item() * inputs.count
            advance(inputs.count)
        return total_loss / len(nodes)

    def _outputs(self, role: str) -> list[np.ndarray]:
        """Return the hidden vectors and the probabilities of the nodes that have this role."""
        outputs = self.classifier.outputs(self._batches(role, self._nodes[role], 0))
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    def validate(self) -> Json:
        nodes = self._nodes["valid"]
        if not len(nodes):
            return {}
        _, probabilities = self._outputs("valid")
        return _as_columns(self._labels.measure(nodes, probabilities))

    def show(self, epoch: int) -> None:
        if isinstance(self.classifier, PathClassifier):
            hidden, probabilities = (part[self._nodes["map"]] for part in next(self.classifier.all_outputs()))
        else:
            hidden, probabilities = self._outputs("map")
        has_classes = self._labels.truth.ndim == 1
        predicted = [self._labels.classes[n] for n in probabilities.argmax(axis=1)] if has_classes else None
        self._training.draw(epoch, hidden, "cosine", predicted)


def _loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Return the mean cross-entropy: of one class for each node, or of several labels, of which NaN is unknown."""
    if truth.ndim == 1:
        return functional.cross_entropy(logits, truth)
    is_known = ~truth.isnan()
    return functional.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), is_known.float())


def _as_columns(metrics: Json) -> Json:
    return {f"valid_{name}": value for name, value in metrics.items()}
