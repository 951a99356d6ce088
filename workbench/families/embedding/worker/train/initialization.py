"""The values that training starts from: equal operators and, on a warm start, an earlier model's values by name."""

from collections.abc import Container
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.arrays.worker.rows import RowFile, read_table, write_table
from workbench.errors import InputError
from workbench.families.embedding.settings import (
    COMPLEX_OPERATORS,
    HOLDOUT,
    MATRIX_OPERATORS,
    SCALING_OPERATORS,
    Settings,
    operator_width,
)
from workbench.families.embedding.worker.inherited import Inherited
from workbench.families.embedding.worker.splits import Splits, occur
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.partition_cache import draw_start
from workbench.graphs.periods import comes_after_training
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.store import StoredGraph
from workbench.store.checksums import was_stored
from workbench.store.files import Json

if TYPE_CHECKING:
    from workbench.graphs.worker.named import NamedGraph

# The parameters that are never partitioned, each with its Adagrad sums. `relations` is [2 sides, relations, width], and
# `globals` is [entity types, dim].
SMALL_TABLES = ("relations", "relation_sums", "globals", "global_sums")
FROZEN = 1e36  # an Adagrad sum so large that no update can change a float32
ROWS_AT_ONCE = 50_000


def neutral_tables(graph: StoredGraph, settings: Settings) -> dict[str, np.ndarray]:
    """Return the small tables, with every operator the identity and every global embedding zero."""
    dim, names = settings.dim, graph.relation_names
    relations = np.zeros((2, len(names), settings.parameter_width(names)), np.float32)
    for number, operator in enumerate(settings.operators(names)):
        if operator == "diagonal":
            relations[:, number, :dim] = 1
        elif operator in COMPLEX_OPERATORS:
            relations[:, number, : dim // 2] = 1  # the real parts
        elif operator in MATRIX_OPERATORS:
            relations[:, number, : dim * dim : dim + 1] = 1  # the diagonal
    globals_ = np.zeros((len(graph.type_names), dim), np.float32)
    tables = relations, np.zeros_like(relations), globals_, np.zeros_like(globals_)
    return dict(zip(SMALL_TABLES, tables, strict=True))


def fresh_tables(graph: StoredGraph, settings: Settings) -> dict[str, np.ndarray]:
    """Return the small tables of a random start: the neutral ones, with `operator_scale` applied."""
    tables = neutral_tables(graph, settings)
    scales = np.isin(settings.operators(graph.relation_names), SCALING_OPERATORS)
    tables["relations"][:, scales] *= settings.operator_scale
    return tables


def starting_tables(graph: StoredGraph, settings: Settings, folder: Path | None) -> dict[str, np.ndarray]:
    """Read the small tables from a checkpoint, or make fresh ones if there is none."""
    if folder is None:
        return fresh_tables(graph, settings)
    return {name: read_table(folder, name) for name in SMALL_TABLES}


def write_warm_start(folder: Path, splits: Splits, settings: Settings, init: Json, local_types: Container[str]) -> str:
    """Write a starting checkpoint, in which whatever the earlier model knows by name has its values from there.

    init: the paths of the earlier `graph` and `model`, and whether to `freeze` what is copied.
    local_types: the entity types whose names match only within one graph.

    Return a description of what was copied.
    """
    from workbench.graphs.worker.named import NamedGraph

    graph, old_graph = NamedGraph(splits.graph.path), NamedGraph(Path(init["graph"]))
    old = StoredModel(old_graph, Path(init["model"]))
    old_types = _match_types(graph, old_graph, local_types)
    old_rows = _match_rows(graph, old_graph, old_types)
    if not (old_rows >= 0).any():
        raise InputError("The graph shares no entity, by type and name, with the model given as init=.")
    old_relations = _match_relations(graph, old_graph)

    # With a sum of zero, Adagrad's first update would move every coordinate by lr and erase what was learnt.
    adagrad_sum = FROZEN if init["freeze"] else 1.0
    tables = fresh_tables(graph, settings)
    for type_, old_type in old_types.items():
        tables["globals"][type_] = old.globals[old_type]
        tables["global_sums"][type_] = adagrad_sum
    copied_relations = 0
    for relation, operator in enumerate(settings.operators(graph.relation_names)):
        old_relation = old_relations[relation]
        if old_relation >= 0 and old.operators[old_relation] == operator:
            width = operator_width(operator, settings.dim)
            tables["relations"][:, relation, :width] = old.relations[:, old_relation, :width]
            tables["relation_sums"][:, relation] = adagrad_sum
            copied_relations += 1
    for name, table in tables.items():
        write_table(folder, name, table)
    write_table(folder, "vector_sums", np.where(old_rows >= 0, adagrad_sum, 0))
    _write_vectors(folder, settings, old, old_rows)
    inherited = _inherited(graph, splits, old, old_rows, old_relations)
    inherited.write(folder)

    copied_rows = int((old_rows >= 0).sum())
    verb = "frozen" if init["freeze"] else "started"
    summary = f"{copied_rows:,} vectors and {copied_relations:,} relations {verb} at an earlier model's values"
    if leaked := len(inherited.edges):
        summary += f"; {leaked:,} validation or test edges count as training edges, since it had seen them"
    return summary


def _match_types(graph: "NamedGraph", old_graph: "NamedGraph", local_types: Container[str]) -> dict[int, int]:
    """Map each entity type that the old graph has too to its number there."""
    old_types = {}
    for type_, name in enumerate(graph.type_names):
        if name in local_types and graph.path != old_graph.path:
            continue
        if name in old_graph.type_names or not (graph.is_typed or old_graph.is_typed):
            old_types[type_] = old_graph.type_names.index(name) if old_graph.is_typed else 0
    return old_types


def _match_rows(graph: "NamedGraph", old_graph: "NamedGraph", old_types: dict[int, int]) -> np.ndarray:
    """Return each entity's and feature's row in the old model, or -1. A featurized type is matched by its features."""
    old_rows = np.full(graph.num_entities + graph.num_features, -1)
    for type_, old_type in old_types.items():
        if features := graph.feature_span(type_):
            by_name = dict(zip(old_graph.features(old_type), old_graph.feature_span(old_type), strict=True))
            old_rows[features.start : features.stop] = [by_name.get(name, -1) for name in graph.features(type_)]
        else:
            span = graph.span(type_)
            old_rows[span.start : span.stop] = old_graph.look_up(graph.names[span.start : span.stop], old_type)
    return old_rows


def _match_relations(graph: StoredGraph, old_graph: StoredGraph) -> np.ndarray:
    """Return each relation's number in the old graph, or -1."""
    by_name = {name: number for number, name in enumerate(old_graph.relation_names)}
    return np.array([by_name.get(name, -1) for name in graph.relation_names])


def _write_vectors(folder: Path, settings: Settings, old: StoredModel, old_rows: np.ndarray) -> None:
    """Write the old model's vector for each row that has one, and a random vector for each other."""
    with RowFile.create(folder, "vectors", (len(old_rows), settings.dim)) as file:
        for start in range(0, len(old_rows), ROWS_AT_ONCE):
            sources = old_rows[start : start + ROWS_AT_ONCE]
            block = np.empty((len(sources), settings.dim), np.float32)
            draw_start(block, settings, start)
            block[sources >= 0] = old.table[sources[sources >= 0]]
            file.write(start, block)


def _inherited(
    graph: "NamedGraph", splits: Splits, old: StoredModel, old_rows: np.ndarray, old_relations: np.ndarray
) -> Inherited:
    """Find the entities and relations that only the old model has trained, and the held-out edges that it leaks."""
    entities = np.flatnonzero((graph.degrees == 0) & (old_rows[: graph.num_entities] >= 0))
    entities = entities[~np.isin(old_rows[entities], old.untrained)]
    has_no_edges = np.array([relation["edges"] == 0 for relation in graph.manifest["relations"]])
    was_trained = (old_relations >= 0) & ~np.isin(old_relations, old.untrained_relations)
    relations = np.flatnonzero(has_no_edges & was_trained)
    return Inherited(entities, relations, _leaked_edges(splits, old, old_rows, old_relations))


def _leaked_edges(splits: Splits, old: StoredModel, old_rows: np.ndarray, old_relations: np.ndarray) -> np.ndarray:
    """Return the hashes of the validation and test edges that the earlier model would leak.

    It had trained on the edge itself, or on another between the same pair of entities, which this graph's own training
    edges do not join. `old_rows` and `old_relations` give each entity's and relation's number there, or -1.
    """
    edges = Edges.join(chain(splits.blocks("valid"), splits.blocks("test")))
    edges = edges.take((old_rows[edges.head] >= 0) & (old_rows[edges.tail] >= 0))
    if not edges.size:
        return edges.hashes()
    is_export = was_stored(old.folder / HOLDOUT)  # otherwise it is a checkpoint, two levels down in its run's folder
    old_splits = Splits.of(old, old.folder if is_export else old.folder.parent.parent)
    in_old_graph = Edges(old_rows[edges.head], old_relations[edges.relation], old_rows[edges.tail], edges.weight)
    was_trained = old_splits.were_trained(in_old_graph)
    manifest, held_out = splits.graph.manifest, splits.graph.num_edges.keys() - {"train"}
    if held_out and all(comes_after_training(manifest, split, old.graph.manifest) for split in held_out):
        was_trained &= ~splits.were_trained(edges)  # it knows no more of a repeat than this graph's training does
    was_joined = occur(in_old_graph, old_splits.trained(), Edges.pair_hashes)
    is_joined = occur(edges, splits.trained(), Edges.pair_hashes)
    return np.unique(edges.hashes()[was_trained | (was_joined & ~is_joined)])
