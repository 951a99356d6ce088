"""The job that trains a link predictor. Each step passes messages over the whole graph, less the edges in its loss."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench.arrays.worker.rows import write_table
from workbench.errors import InputError
from workbench.families.embedding.settings import HOLDOUT, OWN_EDGES
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.inherited import Inherited
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.train.reference import apply_operator
from workbench.families.embedding.worker.train.validation import QuickValidation, arrange_edges
from workbench.families.gnn.settings import LinkSettings
from workbench.families.gnn.worker.encoding import encode, fit_projection, stored_encoding
from workbench.families.gnn.worker.features import Features
from workbench.families.gnn.worker.init_features import copy_embedding
from workbench.families.gnn.worker.layers import CustomNetwork, Network
from workbench.families.gnn.worker.links.messages import TrainingEdges
from workbench.families.gnn.worker.links.network import Layers, LinkNetwork, Messages, NodeInputs, Propagation
from workbench.families.gnn.worker.links.scoring import HeldModel, identity_operators, scoring_settings
from workbench.families.gnn.worker.own_code import load_builder
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.context import Diverged
from workbench.models.worker.networks.training import Arrays, Task
from workbench.models.worker.training import Training
from workbench.store.files import Json

NEGATIVES = 512  # drawn in each step for each side and type


class LinkTask(Task):
    unit = "edges"
    criterion = "valid_mrr"
    settings: LinkSettings
    network: LinkNetwork

    def __init__(self, training: Training) -> None:
        self._training = training
        self._graph = graph = NamedGraph(training.data.path)
        self.settings = settings = LinkSettings(**training.settings)
        self._scoring = scoring_settings(graph, settings.hidden, settings.holdout)
        self.description = training.settings | {"dim": settings.hidden, "scoring": vars(self._scoring)}

        holdout = training.folder / HOLDOUT
        _, valid = arrange_edges(graph, self._scoring, graph.partitioning, training.folder / OWN_EDGES, holdout)
        self._edges = TrainingEdges(Splits(graph, holdout if settings.holdout else None))
        self.size = self._edges.edges.size
        if not self.size:
            raise InputError("Every training edge has a weight of 0. Import the graph without weights.")
        self._messages = Messages.along(self._edges.edges, graph, settings.directed)
        self._validation = QuickValidation(graph, self._scoring, valid, graph.partitioning) if valid else None
        facts = self._validation.facts if self._validation else {"validation": "none, so the last epoch is kept"}
        training.note(device=training.device, **facts)

        torch.manual_seed(settings.seed)
        self._tables = self._read_features()
        inputs = NodeInputs(graph, self._tables, settings.hidden)
        operators = identity_operators(graph, self._scoring)[: 2 if graph.directed else 1]
        self.network = LinkNetwork(graph, inputs, self._encoder(), operators, settings.dropout).to(training.device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), weight_decay=settings.weight_decay, fused=True)

    def _read_features(self) -> dict[int, np.ndarray]:
        """Return the encoded features of each type that has some."""
        training, names = self._training, self._graph.type_names
        copy_embedding(training, self._graph)
        features = Features(self._graph, training.inputs, [])
        by_type = {type_: rows for type_ in range(len(names)) if (rows := features.of_type(type_)) is not None}

        def fit() -> Arrays:
            parts = (fit_projection(rows, self.settings.hidden, names[type_]) for type_, rows in by_type.items())
            return {key: array for part in parts for key, array in part.items()}

        encoding = stored_encoding(training.folder, fit, is_resumed=bool(training.last_checkpoint))
        return {type_: encode(encoding, rows, names[type_]) for type_, rows in by_type.items()}

    def _encoder(self) -> torch.nn.Module:
        settings, dim = vars(self.settings), self.settings.hidden
        if self.settings.model == "paths":
            return Propagation(self._graph, list(self._tables), dim, self.settings.layers)
        if self.settings.model == "custom":
            return Layers(CustomNetwork(load_builder(self._training.inputs, [])(dim, dim)), settings)
        return Layers(Network(settings | {"features": dim, "classes": range(dim)}), settings)

    def train_epoch(self, epoch: int, advance: Callable[[int], None]) -> float:
        rng = np.random.default_rng([self.settings.seed, epoch])
        total_loss = 0.0
        for edges, carriers in self._edges.steps(self.settings.batch_size, rng):
            vectors = self.network(self._messages.of(carriers))
            loss = torch.stack([self._loss(vectors, edges, side, rng) for side in SIDES]).mean() / edges.size
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total_loss += loss.item() * edges.size
            advance(edges.size)
        return total_loss / self.size

    def _loss(self, vectors: Tensor, edges: Edges, side: str, rng: np.random.Generator) -> Tensor:
        """Return the summed cross-entropy of each edge's answer on this side, among random nodes of its type."""
        operators = self.network.operators[SIDES.index(side) % len(self.network.operators)]
        loss = vectors.new_zeros(())
        for type_, members in groups_of(self._graph.relation_types[side][edges.relation]):
            span, group = self._graph.span(type_), edges.take(members)
            drawn = span.start + rng.choice(len(span), min(len(span), NEGATIVES), replace=False)
            given, answers, relations, negatives = (
                torch.as_tensor(numbers, dtype=torch.long, device=vectors.device)
                for numbers in (*group.ends(side), group.relation, drawn)
            )
            of_given, of_answers, of_negatives = vectors.index_select(0, torch.cat([given, answers, negatives])).split(
                [group.size, group.size, len(drawn)]
            )
            queries = apply_operator(str(self._scoring.operator), of_given, operators.index_select(0, relations))
            is_no_rival = negatives == answers[:, None]
            if not self._graph.directed:  # there, a node is never ranked as its own answer
                is_no_rival |= negatives == given[:, None]
            right = (queries * of_answers).sum(dim=1)
            wrong = (queries @ of_negatives.T).masked_fill(is_no_rival, -1e9).logsumexp(dim=1)
            loss = loss + functional.softplus(wrong - right).sum()
        return loss

    def validate(self) -> Json:
        vectors = self.network(self._messages.of(self._edges.may_carry))
        if not vectors.isfinite().all():
            raise Diverged("some vectors became infinite or not a number")
        self.network.vectors[:] = vectors
        if not self._validation:
            return {}
        operators = self.network.operators.detach().cpu().numpy()
        model = HeldModel(self._graph, self._scoring, vectors.cpu().numpy(), operators)
        return self._validation.measure(model, self._training.threads)[0]

    def show(self, epoch: int) -> None:
        self._training.draw(epoch, self.network.vectors.cpu().numpy()[self._training.sample])

    def complete(self, best_weights: Arrays, folder: Path) -> None:
        """Add the files of an embedding. Nodes with features have a vector even if they have no training edge."""
        graph = self._graph
        model = HeldModel(graph, self._scoring, best_weights["vectors"], best_weights["operators"])
        write_table(folder, "vectors", best_weights["vectors"])
        write_table(folder, "relations", model.relations)
        write_table(folder, "globals", model.globals)
        unlinked = np.flatnonzero(graph.degrees == 0)
        described = unlinked[np.isin(graph.types_of(unlinked), list(self._tables))]
        Inherited.read(None)._replace(entities=described).write(folder)
