"""The job that trains a node classifier."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from workbench.errors import InputError
from workbench.families.gnn.worker.baselines import measure_baselines
from workbench.families.gnn.worker.features import Features, copies_of_labels
from workbench.families.gnn.worker.inference import Classifier
from workbench.families.gnn.worker.labels import Labels
from workbench.families.gnn.worker.layers import Inputs
from workbench.families.gnn.worker.split_column import find_split_column
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers.features import write_features
from workbench.models.model import model_at, read_model_manifest
from workbench.models.worker.live_map import Moment, record_sample
from workbench.models.worker.networks.training import Task, train_network
from workbench.models.worker.queries import open_vectors
from workbench.models.worker.training import Training
from workbench.store.checksums import seal
from workbench.store.files import Json, replacing

MOST_VALIDATED = 10_000  # nodes, after each epoch


def train(training: Training) -> None:
    train_network(training, task := NodeTask(training))
    task.classifier.loader.close()


class NodeTask(Task):
    unit = "nodes"

    def __init__(self, training: Training) -> None:
        context, graph = training.context, NamedGraph(training.data.path)
        self._context, self._graph, self._device = context, graph, training.device
        if context.params["init"] and not (context.folder.inputs / "features").exists():
            self._copy_embedding(training.earlier("graph"), training.earlier("model"))
        settings = {**training.settings, **self._read_columns(training)}
        self._labels = Labels(graph, settings)
        valid = self._labels.nodes("valid", required=False)
        checked = valid[:: 1 + len(valid) // MOST_VALIDATED] if settings["thins_validation"] else valid
        self._nodes = {"train": self._labels.nodes("train"), "valid": checked, "map": graph.sample}
        self._kept: dict[str, list[Inputs]] = {}
        torch.manual_seed(settings["seed"])
        self.classifier = Classifier(graph, settings, context.folder.inputs, self._device, [], settings["loaders"])
        self.network, self.description = self.classifier.network, self.classifier.settings
        self.size = len(self._nodes["train"])
        self.optimizer = torch.optim.Adam(self.network.parameters(), weight_decay=settings["weight_decay"], fused=True)
        is_binary = len(self._labels.classes) == 2
        wants_auc = len(settings["label"]) > 1 or (graph.manifest.get("metric") == "auc" and is_binary)
        self.criterion = "valid_auc" if wants_auc else "valid_accuracy"
        origin = "the split column" if settings["split"] else "a fixed random split of 60%, 20% and 20%"
        validation = f"{len(checked):,} nodes of {origin}" if len(valid) else "none, so the last epoch is kept"
        context.emit("facts", facts={"device": self._device, "validation": validation, "split": settings["split"]})
        if left_out := settings["label_features"]:
            numbers = ", ".join(map(str, left_out))
            warning = f"Left out the features that are the label itself: column {numbers}, counted from 0."
            context.emit("facts", facts={"warning": warning})
        if len(valid):
            found = measure_baselines(self._labels, Features(graph, context.folder.inputs, left_out), checked)
            for fact, (method, measures) in zip(("baseline", "lower_baseline"), found.items(), strict=True):
                context.emit("facts", facts={fact: {"method": method, **_as_columns(measures)}})

    def _read_columns(self, training: Training) -> Json:
        """The settings that follow from the nodes' values. A resumed run keeps those that it was started with."""
        settings, graph = training.settings, self._graph
        if training.last_checkpoint:
            saved = read_model_manifest(training.last_checkpoint)["settings"]
            defaults = {"label_features": [], "thins_validation": bool(settings["fanouts"])}
            return defaults | {name: saved[name] for name in ("split", "classes", *defaults) if name in saved}
        split = settings["split"] or find_split_column(graph, settings["label"])
        labels, features = Labels(graph, {**settings, "split": split}), Features(graph, self._context.folder.inputs, [])
        if len(copies := copies_of_labels(features, labels)) == features.shape[1]:
            raise InputError(
                "Every feature is the label itself, so the network would be given the answers. Pass other features=, "
                "or an embedding of this graph as wb.train(graph, wb.GNN(), init=model)."
            )
        return {"split": split, "classes": labels.classes, "label_features": copies, "thins_validation": True}

    def _copy_embedding(self, data: Path, folder: Path) -> None:
        graph, (old, stored) = self._graph, open_vectors(model_at(data, folder, folder, "init")._files)
        spans = {old.type_number(name): graph.span(type_) for type_, name in enumerate(graph.type_names)}
        rows = np.concatenate([old.look_up(graph.names[own.start : own.stop], type_) for type_, own in spans.items()])
        for node in np.flatnonzero(rows < 0)[:1]:
            raise InputError(
                f"The embedding in init= has no vector for {graph.names[node].as_py()!r}. Train it on this graph."
            )
        self._context.folder.inputs.mkdir(exist_ok=True)
        blocks = (block for _, block in stored.blocks(rows))
        with replacing(self._context.folder.inputs / "features", durable=True) as staged:
            write_features(staged, blocks, np.arange(len(rows)), len(rows), "The embedding")
            seal(staged)

    def _batches(self, role: str, nodes: np.ndarray, *seed: int) -> Iterable[Inputs]:
        batches = self._kept.get(role) or self.classifier.batches(nodes, seed)
        if isinstance(batches, list):
            self._kept[role] = batches
        return batches

    def train_epoch(self, epoch: int, advance: Callable[[int], None]) -> float:
        nodes, seed, done, total = self._nodes["train"], self.description["seed"], 0, 0.0
        if self.description["fanouts"]:
            nodes = np.random.default_rng([seed, epoch]).permutation(nodes)
        for inputs in self._batches("train", nodes, seed, epoch):
            batch = nodes[done : (done := done + inputs.count)]
            truth = torch.as_tensor(self._labels.truth[batch], device=self._device)
            logits, _ = self.network(inputs)
            if truth.ndim == 1:
                loss = functional.cross_entropy(logits, truth)
            else:
                loss = functional.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), (~truth.isnan()).float())
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item() * inputs.count
            advance(inputs.count)
        return total / len(nodes)

    def _outputs(self, role: str) -> list[np.ndarray]:
        outputs = self.classifier.outputs(self._batches(role, self._nodes[role], 0))
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    def validate(self) -> Json:
        nodes = self._nodes["valid"]
        return _as_columns(self._labels.measure(nodes, self._outputs("valid")[1])) if len(nodes) else {}

    def show(self, moment: Moment | int) -> None:
        hidden, probabilities = self._outputs("map")
        has_classes = self._labels.truth.ndim == 1
        predicted = [self._labels.classes[n] for n in probabilities.argmax(axis=1)] if has_classes else None
        record_sample(self._context, self._graph, moment, hidden, "cosine", predicted)


def _as_columns(measures: Json) -> Json:
    return {f"valid_{name}": value for name, value in measures.items()}
