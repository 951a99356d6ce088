"""Read what a user gives as `features=`: a matrix in the order of the node table, a table, or a model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from workbench.data.worker.writer import DataParts
from workbench.errors import InputError, suggest
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.readers.features import row_blocks, write_features
from workbench.graphs.worker.readers.nodes import NodeTable, class_column
from workbench.io.source import Source
from workbench.io.worker.file_kinds import kind_of
from workbench.io.worker.joins import (
    Known,
    SideRows,
    are_labels,
    is_key_name,
    numbers_as_names,
    owners_of_rows,
    with_types,
)
from workbench.io.worker.matrices import MATRIX_KINDS, read_matrix
from workbench.io.worker.numbers import as_matrix
from workbench.io.worker.splits import WORDS
from workbench.store.files import Json
from workbench.units import counted

ROWS_AT_ONCE = 10_000
NOT_FEATURES = {"label", "split"}  # the names of what a GNN predicts, and of its split

FeatureRows = tuple[Any, np.ndarray | None]  # blocks of rows, or a sparse matrix; and the entity of each row, or -1


def import_features(
    sources: list[Source],
    graph: DataParts,
    nodes: NodeTable | None,
    is_matrix: bool,
    folder: GraphFolder,
    scratch: Path,
) -> Json:
    """Store the features of all entities, or of those types that the sources name. Return the manifest's entries.

    is_matrix: the graph was a matrix in memory, whose rows and columns give the nodes an order if `nodes` does not.
    """
    counts = list(map(sum, graph.partitioning.sizes))
    types = pa.array(graph.type_names).take(np.repeat(np.arange(len(counts)), counts)) if len(counts) > 1 else None
    rows = nodes.rows.take(graph.positions) if nodes else pa.nulls(len(graph.names), pa.int32())
    by_type = {}
    for source in sources:
        type_ = _type_of(source, graph.type_names)
        span = slice(None) if type_ is None else slice(sum(counts[:type_]), sum(counts[: type_ + 1]))
        known = Known(graph.names[span], "node", None if types is None else types[span])
        order = _order_of(rows[span], rows, nodes.num_rows) if nodes else None
        if is_matrix and not nodes and (type_ is not None or types is None):
            order = _order_by_number(known.names)
        features, entities = _read(source, known, order, nodes.key_name if nodes else "", scratch)
        which = "node" if type_ is None else f"{source['entry']!r} node"
        if entities is None:
            raise InputError(
                f"The rows of {source['label']} follow those of nodes=, so that must list every {which}. Pass such a "
                "table, or start each row of features with its node's name."
            )
        path = folder.features_folder if type_ is None else folder.features_folder_of(type_)
        nouns = f"{which}s"
        if nodes and type_ is not None and len(rows) - rows.null_count < nodes.num_rows:
            nouns += " (one without edges counts only if nodes= has a column 'type')"
        shape = write_features(path, features, entities, len(known.names), source["label"], nouns)
        if type_ is None:
            return {"features": shape}
        by_type[source["entry"]] = shape
    return {"features_by_type": by_type}


def _type_of(source: Source, type_names: list[str]) -> int | None:
    """Return the number of the type whose features these are, or None if they are those of all entities."""
    if "entry" not in source or type_names == [source["entry"]]:
        return None
    name = source["entry"]
    if len(type_names) == 1:
        raise InputError(
            f"features= names the type {name!r}, and all the nodes are of one type. Say which node has which with "
            f"types=, or give the features of all nodes without the dict."
        )
    if name not in type_names:
        raise InputError(f"features= names the type {name!r}, which no node has. {suggest(name, type_names)}")
    return type_names.index(name)


def _order_of(rows: pa.Array, all_rows: pa.Array, num_rows: int) -> np.ndarray | None:
    """Return the entity of each row of the node table, or -1, without the rows of other types.

    `rows` has the row of each entity in question, and `all_rows` of each in the graph. None if some have no row.
    """
    if rows.null_count:
        return None
    owners = owners_of_rows(rows, num_rows)
    has_other_types = len(all_rows) - all_rows.null_count > len(rows)
    return owners[owners >= 0] if has_other_types else owners


def _order_by_number(names: pa.Array) -> np.ndarray | None:
    """Return the entity with each number from 0, or None if the names are not just those numbers."""
    entities = pc.index_in(numbers_as_names(len(names)), names.cast(pa.string()))
    return None if entities.null_count else entities.to_numpy()


def _read(source: Source, known: Known, order: np.ndarray | None, node_key_name: str, scratch: Path) -> FeatureRows:
    if source.get("form") == "model":
        return _read_model(source, known)
    if kind_of(source) not in MATRIX_KINDS:
        return _read_table(SideRows(source, known, scratch, streamed=True), order, node_key_name)
    rows = read_matrix(source, scratch)
    if sparse.issparse(rows):
        return rows, order
    return (block.astype(np.float32) for block in row_blocks(np.atleast_1d(rows))), order


def _read_table(side: SideRows, order: np.ndarray | None, node_key_name: str) -> FeatureRows:
    def holds_names(column: int) -> bool:
        """Return whether a column is plainly no feature, by its text or by its name."""
        name = side.header[column]
        is_named_so = is_key_name(name) or (bool(name) and name == node_key_name)
        return side.is_text(column) or (is_named_so and not are_labels(side.columns[column]))

    def may_be_key(column: int) -> bool:
        """Return whether a column may name the nodes. Some counts will equal a node's number, but hardly all."""
        if holds_names(column) or side.num_found(column) == len(side.known.names):
            return True
        is_distinct = len(side.columns[column].unique()) == len(side)
        return column == side.first and is_distinct and 2 * side.num_found(column) > len(side.known.names)

    if side.source.get("form") == "dict" and side.known.count_in(pa.array(side.table.header)) == len(side.known.names):
        raise InputError('features= takes a dict\'s lists as columns. Give DataFrame.from_dict(it, orient="index").')
    is_by_type = side.known.types is not None and set(side.header) <= {"", *side.known.types.unique().to_pylist()}
    if side.source.get("form") == "dict" and is_by_type:
        raise InputError("features= needs a matrix for each type, not one column. Use reshape(-1, 1) or to_frame().")
    key = side.find_key(may_be_key)
    if key is None and (side.is_key_given or not holds_names(side.first)):
        return _numbers(side, side.value_columns(side.first if holds_names(side.first) else None)), order

    joined, label = side.join(key), side.table.label
    rows = joined.rows_of(side.known.names, side.known.types)
    assert key is not None
    is_plain = side.is_key_given or holds_names(key) or (key == side.first and not rows.null_count)
    fits_order = order is not None and len(order) == len(side)
    if fits_order and not is_plain and (owners_of_rows(rows, len(side)) != order).any():
        problem = f"The rows of {label} could be matched by either {side.describe(key)} or the order of nodes=."
        by_key = [] if rows.null_count else [side.key_offer(key)]
        raise side.question(problem, [*by_key, side.order_offer("nodes=")])
    if rows.null_count:
        example = side.known.names.filter(rows.is_null())[0].as_py()
        raise InputError(f"{label} has no row for {counted(rows.null_count, 'node')}, such as {example!r}. Add them.")
    if len(rows.unique()) < len(rows):
        raise InputError(f"Nodes of several types share a name. Give {label} a row for each, and a column 'type'.")
    return _numbers(side, joined.columns), owners_of_rows(rows, len(side))


def _numbers(side: SideRows, columns: dict[str, int]) -> Iterator[np.ndarray]:
    """Return blocks of the features. The label and the split are none, since one table may serve as `nodes=` too."""
    classes, features = class_column(side), []
    for name, column in columns.items():
        is_split = all(row[column].lower() in WORDS for row in side.table.sample if row[column])
        if not is_split and column != classes and not (side.table.header and name.lower() in NOT_FEATURES):
            features.append(column)
    if not features:
        raise InputError(f"{side.table.label} has no features: names, the label and the split are none. Add some.")
    blocks = side.blocks(features)
    remedy = "Fix it, or drop its column. One of classes may stay if the header calls it 'label'"
    return (as_matrix(side.table, block.columns, block.places, "the feature", remedy) for block in blocks)


def _read_model(source: Source, nodes: Known) -> FeatureRows:
    """Read a model's Parquet export. Types must match too, if both the graph and the model have them."""
    file = pq.ParquetFile(source["path"])
    columns = file.schema_arrow.names
    names, keys = nodes.names, file.read(["name"])["name"].combine_chunks()
    if "type" in columns and nodes.types is not None:
        names, keys = with_types(nodes.types, names), with_types(file.read(["type"])["type"].combine_chunks(), keys)
    rows = pc.index_in(names, keys.cast(names.type))
    if rows.null_count:
        lacking, example = (column[0].as_py().replace("\0", ":") for column in (names.filter(rows.is_null()), keys))
        raise InputError(
            f"The model in features= has no vector for {rows.null_count:,} of the {len(rows):,} nodes, such as "
            f"{lacking!r}; its own are named like {example!r}. Give a model that has them all, such as one that was "
            "trained on these edges with the same nodes=."
        )
    if not len(rows) == len(rows.unique()) == pc.sum(pc.is_in(keys, names.cast(keys.type))).as_py():
        raise InputError(
            "Entities of several types share a name, and only one of the graph and the model in features= has types. "
            "Read both with the same types=."
        )
    batches = file.iter_batches(ROWS_AT_ONCE, columns=[name for name in columns if name.isdigit()])
    return (np.asarray(batch.to_tensor()) for batch in batches), owners_of_rows(rows, len(keys))
