"""The values that training starts from: neutral operators and, on a warm start, an earlier model's by name."""

from collections.abc import Container
from itertools import chain
from pathlib import Path

import numpy as np

from workbench.arrays.worker.rows import RowFile, read_table, write_table
from workbench.errors import InputError
from workbench.families.embedding.settings import COMPLEX_OPERATORS, HOLDOUT, MATRIX_OPERATORS, Settings, operator_width
from workbench.families.embedding.worker.inherited import Inherited
from workbench.families.embedding.worker.splits import Splits, occur
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.partition_cache import draw_start
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.store import StoredGraph
from workbench.store.checksums import was_stored
from workbench.store.files import Json

SMALL_TABLES = ("relations", "relation_sums", "globals", "global_sums")
FROZEN = 1e36  # an Adagrad sum so large that no update can change a float32
ROWS_AT_ONCE = 50_000


def neutral_tables(graph: StoredGraph, settings: Settings) -> dict[str, np.ndarray]:
    """Every operator starts as the identity, and every global embedding at zero."""
    dim, names = settings.dim, graph.relation_names
    relations = np.zeros((2, len(names), settings.parameter_width(names)), np.float32)
    for number, operator in enumerate(settings.operators(names)):
        if operator == "diagonal" or operator in COMPLEX_OPERATORS:
            relations[:, number, : dim if operator == "diagonal" else dim // 2] = 1
        elif operator in MATRIX_OPERATORS:
            relations[:, number, : dim * dim : dim + 1] = 1
    globals_ = np.zeros((len(graph.type_names), dim), np.float32)
    tables = relations, np.zeros_like(relations), globals_, np.zeros_like(globals_)
    return dict(zip(SMALL_TABLES, tables, strict=True))


def starting_tables(graph: StoredGraph, settings: Settings, folder: Path | None) -> dict[str, np.ndarray]:
    return {name: read_table(folder, name) for name in SMALL_TABLES} if folder else neutral_tables(graph, settings)


def write_warm_start(folder: Path, splits: Splits, settings: Settings, init: Json, local_types: Container[str]) -> str:
    """Write a starting checkpoint in which whatever the earlier model knows by name has its values from there."""
    from workbench.graphs.worker.named import NamedGraph

    graph, old_graph = NamedGraph(splits.graph.path), NamedGraph(Path(init["graph"]))
    old = StoredModel(old_graph, Path(init["model"]))
    # With a sum of zero, Adagrad's first update would move every coordinate by lr and erase what was learnt.
    held = FROZEN if init["freeze"] else 1.0
    tables = neutral_tables(graph, settings)
    origin = np.full(graph.num_entities + graph.num_features, -1)
    for type_, name in enumerate(graph.type_names):
        if name in local_types and graph.path != old_graph.path:
            continue
        if name in old_graph.type_names or not (graph.is_typed or old_graph.is_typed):
            old_type = old_graph.type_names.index(name) if old_graph.is_typed else 0
            if features := graph.feature_span(type_):
                rows = dict(zip(old_graph.features(old_type), old_graph.feature_span(old_type), strict=True))
                origin[features.start : features.stop] = [rows.get(feature, -1) for feature in graph.features(type_)]
            else:
                span = graph.span(type_)
                origin[span.start : span.stop] = old_graph.look_up(graph.names[span.start : span.stop], old_type)
            tables["globals"][type_], tables["global_sums"][type_] = old.globals[old_type], held
    if not (origin >= 0).any():
        raise InputError("The graph shares no entity, by type and name, with the model given as init=.")
    old_relations, shared = {name: number for number, name in enumerate(old_graph.relation_names)}, 0
    old_relation = np.array([old_relations.get(name, -1) for name in graph.relation_names])
    operators = settings.operators(graph.relation_names)
    for number, (name, operator) in enumerate(zip(graph.relation_names, operators, strict=True)):
        if name in old_relations and old.operators[old_relations[name]] == operator:
            width, shared = operator_width(operator, settings.dim), shared + 1
            tables["relations"][:, number, :width] = old.relations[:, old_relations[name], :width]
            tables["relation_sums"][:, number] = held
    for name, table in tables.items():
        write_table(folder, name, table)
    write_table(folder, "vector_sums", np.where(origin >= 0, held, 0))
    with RowFile.create(folder, "vectors", (len(origin), settings.dim)) as file:
        for start in range(0, len(origin), ROWS_AT_ONCE):
            rows_there = origin[start : start + ROWS_AT_ONCE]
            block = np.empty((len(rows_there), settings.dim), np.float32)
            draw_start(block, settings, start)
            block[rows_there >= 0] = old.table[rows_there[rows_there >= 0]]
            file.write(start, block)
    entities = np.flatnonzero((graph.degrees == 0) & (origin[: graph.num_entities] >= 0))
    entities = entities[~np.isin(origin[entities], old.untrained)]
    is_unused = np.array([relation["edges"] == 0 for relation in graph.manifest["relations"]])
    relations = np.flatnonzero(is_unused & (old_relation >= 0) & ~np.isin(old_relation, old.untrained_relations))
    inherited = Inherited(entities, relations, _edges_trained_before(splits, old, origin, old_relation))
    inherited.write(folder)
    kept = "frozen" if init["freeze"] else "started"
    done = f"{int((origin >= 0).sum()):,} vectors and {shared:,} relations {kept} at an earlier model's values"
    if len(inherited.edges):
        done += f"; {len(inherited.edges):,} validation or test edges count as training edges, since it had seen them"
    return done


def _edges_trained_before(splits: Splits, old: StoredModel, origin: np.ndarray, old_relation: np.ndarray) -> np.ndarray:
    """The hashes of the validation and test edges that the earlier model would leak.

    It had trained on the edge itself, or on another between the same pair of entities, which this graph's own training
    edges do not join. `origin` and `old_relation` give each entity's and relation's number there, or -1.
    """
    edges = Edges.join(chain(splits.blocks("valid"), splits.blocks("test")))
    edges = edges.take((origin[edges.head] >= 0) & (origin[edges.tail] >= 0))
    if not edges.size:
        return edges.hashes()
    is_export = was_stored(old.folder / HOLDOUT)
    old_splits = Splits.of(old, old.folder if is_export else old.folder.parent.parent)
    translated = Edges(origin[edges.head], old_relation[edges.relation], origin[edges.tail], edges.weight)
    is_copy = old_splits.were_trained(translated)
    was_joined = occur(translated, old_splits.trained(), Edges.pair_hashes)
    is_joined = occur(edges, splits.trained(), Edges.pair_hashes)
    return np.unique(edges.hashes()[is_copy | (was_joined & ~is_joined)])
