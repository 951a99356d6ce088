"""The run of `model.embed`: copy a model into the numbering of its extended graph, and place the new entities."""

import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from workbench.arrays.worker.rows import RowFile
from workbench.errors import InputError
from workbench.families.embedding.calls import EMBEDS
from workbench.families.embedding.settings import HOLDOUT, write_settings
from workbench.families.embedding.worker.embed import TRAIN_AGAIN
from workbench.families.embedding.worker.embed.placing import VALUES_AT_ONCE, Regression, gather, waves
from workbench.families.embedding.worker.inherited import Inherited
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import EdgeFile, Edges, count_uses, groups_of, write_edges
from workbench.graphs.worker.store import StoredGraph
from workbench.jobs.context import this_job
from workbench.models.worker.training import Training
from workbench.store.checksums import checked, seal
from workbench.store.files import replacing

SAMPLED_ENTITIES = 10_000  # of a type, to fit its regression on. As many new ones are placed at a time
SAMPLED_EDGES = 500_000  # the most that those may have


class CountedGraph(StoredGraph):
    """A graph that counts its degrees. Reading them would load pyarrow and pandas, which takes most of a small run."""

    @cached_property
    def degrees(self) -> np.ndarray:
        return count_uses(self.edge_file("train").blocks(), self.num_entities, len(self.relation_names))[0]


def embed(training: Training) -> None:
    if training.is_done:
        return
    assert training.init
    old = StoredModel(CountedGraph(training.init.data), training.init.model)
    old_splits = Splits.of(old, this_job().folder.resolve(str(training.plan.get(EMBEDS))))
    graph = CountedGraph(training.data.path)
    shifts = np.subtract(graph.starts, old.graph.starts)

    def renumber(entities: np.ndarray) -> np.ndarray:
        return entities + shifts[old.graph.types_of(entities)]

    training.phase("copying the model")
    staged = training.stage()
    _copy_tables(old, graph, staged)
    _copy_splits(old, old_splits, graph, renumber, staged, training.folder)
    model = StoredModel(graph, staged)
    model.table.close()
    model.table = RowFile(staged, "vectors", "r+b")

    training.phase("placing the new entities")
    has_vector = np.zeros(graph.num_entities, bool)
    has_vector[renumber(np.setdiff1d(np.arange(old.graph.num_entities), old.untrained, assume_unique=True))] = True
    num_placed = _place(model, Splits.of(model, training.folder), has_vector)

    training.note(init=f"{num_placed:,} entities placed among the {has_vector.sum():,} of an earlier model")
    training.draw(1, model.for_map(training.sample), model.metric)
    model.table.close()
    training.record({})
    training.commit(staged)
    training.advance(num_placed, num_placed, "entities", epoch=1)


def _copy_tables(old: StoredModel, graph: StoredGraph, folder: Path) -> None:
    """Write the old parameters as they are. The rows of new entities are zeros."""
    write_settings(folder, old.settings)
    for name in ("relations.npy", "globals.npy"):
        shutil.copyfile(checked(old.folder / name), folder / name)
    step = max(1, VALUES_AT_ONCE // old.dim)
    spans = [*map(old.graph.span, range(len(graph.type_names))), range(old.graph.num_entities, old.table.shape[0])]
    with RowFile.create(folder, "vectors", (graph.num_entities + graph.num_features, old.dim)) as file:
        for span, start in zip(spans, graph.starts, strict=True):  # the last span has the rows of any features
            for offset in range(0, len(span), step):
                rows = np.empty((min(step, len(span) - offset), old.dim), np.float32)
                file.write(start + offset, old.table.read_into(span.start + offset, rows))


def _copy_splits(
    old: StoredModel,
    splits: Splits,
    graph: StoredGraph,
    renumber: Callable[[np.ndarray], np.ndarray],
    checkpoint: Path,
    root: Path,
) -> None:
    """Carry over which edges the old model held out, and which it had trained on though the graph holds them out."""

    def renumbered(edges: Edges) -> Edges:
        return edges._replace(head=renumber(edges.head), tail=renumber(edges.tail))

    if splits.holdout:
        held_out = renumbered(Edges.join(EdgeFile(checked(splits.holdout)).blocks()))
        with replacing(root / HOLDOUT, durable=True) as partial:
            write_edges(partial, lambda: [held_out], graph.partitioning, graph.manifest["weighted"])
        seal(root, [HOLDOUT])
    hashes = old.inherited.edges
    if len(hashes):
        leaked = Edges.join(edges.take(splits.are_inherited(edges)) for edges in old.graph.all_edges())
        hashes = np.unique(renumbered(leaked).hashes())
    Inherited(renumber(old.inherited.entities), old.inherited.relations, hashes).write(checkpoint)


def _place(model: StoredModel, splits: Splits, has_vector: np.ndarray) -> int:
    """Write a vector for each entity that has edges and no vector, and return their number."""
    graph = model.graph
    edges = Edges.join(block.take(~(has_vector[block.head] & has_vector[block.tail])) for block in splits.trained())
    in_order = list(waves(edges, has_vector))
    placed = np.sort(np.concatenate(in_order))
    regressions = {type_: _fit(model, splits, type_, has_vector) for type_ in np.unique(graph.types_of(placed))}
    has_vector = has_vector.copy()
    for wave in in_order:
        for type_, members in groups_of(graph.types_of(wave)):
            for entities in np.array_split(wave[members], 1 + len(members) // SAMPLED_ENTITIES):
                vectors = regressions[type_](*gather(model, entities, [edges], has_vector))
                if not np.isfinite(vectors).all():
                    raise InputError("Some of the model's vectors are not finite. Train it again with a lower lr.")
                if model.settings.global_embedding:
                    vectors -= model.globals[type_]
                for entity, vector in zip(entities.tolist(), vectors, strict=True):
                    model.table.write(entity, vector)
        has_vector[wave] = True
    return len(placed)


def _fit(model: StoredModel, splits: Splits, type_: int, has_vector: np.ndarray) -> Regression:
    """Fit on the first trained entities of a type, which are a random sample since entities are shuffled."""
    graph = model.graph
    span = graph.span(type_)
    entities = span.start + np.flatnonzero(has_vector[span.start : span.stop])[:SAMPLED_ENTITIES]
    degrees = graph.degrees[entities]
    entities = entities[np.cumsum(degrees) - degrees < SAMPLED_EDGES]
    means, counts = gather(model, entities, splits.trained(), has_vector)
    if not counts.any():
        raise InputError(
            f"No trained entity of type {graph.type_names[type_]!r} has an edge here, so nothing shows where new ones "
            f"belong. Call {TRAIN_AGAIN}."
        )
    return Regression(means[counts > 0], counts[counts > 0], model.vectors(entities[counts > 0]))
