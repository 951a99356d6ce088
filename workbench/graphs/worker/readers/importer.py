"""The import job: edge lists in, a graph folder out. The folder takes its name only once it is complete."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.calls import Files
from workbench.data.layout import SPLITS, Partitioning
from workbench.errors import InputError, suggest
from workbench.graphs import calls
from workbench.graphs.calls import EdgeOptions
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.builder import Bags, GraphParts, write_graph
from workbench.graphs.worker.cleaning import clean
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.leakage import Reverses
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.readers import checks
from workbench.graphs.worker.readers.edge_lists import EdgeListReader
from workbench.graphs.worker.readers.feature_files import import_features
from workbench.graphs.worker.readers.formats.reading import with_options_of
from workbench.graphs.worker.readers.nodes import read_nodes
from workbench.graphs.worker.readers.summary import summary
from workbench.graphs.worker.schema import Schema, by_listed_relation, types_from_label, with_types
from workbench.graphs.worker.splitting import split_by_shares
from workbench.io.worker.read_ahead import read_ahead
from workbench.io.worker.typed_tables import declared_types
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once


@calls.import_edges.implementation
def import_edges(files: Files, options: EdgeOptions, output: Output) -> None:
    context, scratch = this_job(), this_job().folder.inputs
    context.phase("reading")
    reader = _read_edges(files, options, scratch)
    given = (with_options_of(files["train"][0], source) for source in files["nodes"])
    node_source = next(chain(given, (reading.nodes for reading in reader.readings if reading.nodes)), None)
    nodes = read_nodes(node_source, reader, scratch) if node_source else None
    labels = nodes.labels if nodes else {}

    context.phase("sorting into buckets")
    directed = reader.settle_direction() if options["directed"] is None else options["directed"]
    schema, (names, types) = reader.schema, reader.names_and_types()
    splits = ListedSplits.of(reader.spills)
    # With columns of types, the two directions of an undirected edge were read as two relations.
    must_retype = not directed and schema.has_reversed_relations()
    if must_retype:
        splits.sources = by_listed_relation(schema, splits.sources)
    joined_in_training = clean(splits, options["shares"], _reverses(reader, options, directed), reader.weighted)
    if isinstance(column := options["types"], str):
        type_names, types = types_from_label(names, labels.pop(_label_named(labels, column, "types")))
        schema, splits.sources = with_types(schema, type_names, types, splits.sources, directed)
    elif must_retype:
        schema, splits.sources = with_types(schema, schema.type_names, types, splits.sources, directed)
    edge_count = sum(splits.sizes.values())
    if options["shares"] and not splits.times:
        split_by_shares(splits, options["shares"], len(names), len(schema.relations), reserved=joined_in_training)

    parts = _number_entities(names, types, schema, options, splits, reader)
    order = parts.positions
    parts.labels = {name: column.take(order) for name, column in labels.items()}
    parts.label_types = declared_types(files["nodes"], scratch)
    output.staged.mkdir()
    if features := [with_options_of(files["train"][0], source) for source in files["features"]]:
        context.phase("reading features")
        is_matrix = "shape" in files["train"][0]
        parts.facts |= import_features(features, parts, nodes, is_matrix, GraphFolder(output.staged), scratch)
    if nodes:  # results come in the order of its rows, and then in the order in which the other entities appeared
        ranked = np.argsort(nodes.rows.fill_null(nodes.num_rows).to_numpy(), kind="stable")
        parts.positions = np.argsort(ranked).astype(np.int32)[order]
    parts.facts |= {"directed": directed, "display_name": _display_name(labels, files, options)}
    parts.facts["time"] = reader.times.kind or None
    parts.facts["is_valid_by_pair"] = "valid" in options["shares"] and not splits.times
    parts.report["summary"] = summary(parts, edge_count, reader.files[0]["columns"])
    write_graph(output.staged, parts)
    publish_once(output.staged, output.target)


def _read_edges(files: Files, options: EdgeOptions, scratch: Path) -> EdgeListReader:
    """Read the files of each split. A reading that no format vouches for is then checked against all the edges."""
    reader, given = EdgeListReader(options, files, scratch), [split for split in SPLITS if split in files]
    total_bytes = sum(source["size"] for split in given for source in files[split])
    for split in given:
        reader.read(split, lambda done: this_job().advance(done, total_bytes, "bytes"))
    checks.check_unix_times(reader)
    if reader.readings[0].is_plain:
        if "header" not in files["train"][0]["options"]:
            checks.check_first_row(reader)
        checks.merge_spellings(reader)
        if options["types"] is None:
            checks.settle_types(reader, has_node_table=bool(files["nodes"] or files["features"]))
    return reader


def _reverses(reader: EdgeListReader, options: EdgeOptions, directed: bool) -> Reverses:
    if not directed:
        return "same"
    return "different" if options["keeps_reverses"] or len(set(reader.schema.listed_names())) > 1 else "unknown"


def _display_name(labels: dict[str, pa.Array], files: Files, options: EdgeOptions) -> str | None:
    """A file that lists its nodes, such as GraphML, often numbers them and puts their names in an attribute."""
    if options["display_name"] is not None:
        return _label_named(labels, options["display_name"], "display_name")
    usual = (name for name in labels if name.lower() in ("name", "label") and not files["nodes"])
    return next((name for name in usual if len(labels[name].unique()) > 0.8 * len(labels[name])), None)


def _label_named(labels: dict[str, pa.Array], name: str, argument: str) -> str:
    if name not in labels:
        remedy = suggest(name, labels) if labels else "Pass a table as nodes=, with the names in its first column."
        raise InputError(f"{argument}={name!r} is not a column of nodes=, beside the names. {remedy}")
    return name


def _number_entities(
    names: pa.Array, types: np.ndarray, schema: Schema, options: EdgeOptions, splits: ListedSplits, read: EdgeListReader
) -> GraphParts:
    """Put entities in their stored order: by type, and shuffled so that any range is a fair partition."""
    shuffled = np.random.default_rng(0).permutation(len(names)).astype(np.int32)
    order = shuffled[np.argsort(types[shuffled], kind="stable")]
    number = np.empty_like(order)
    number[order] = np.arange(len(order), dtype=order.dtype)
    counts = np.bincount(types, minlength=len(schema.type_names)).tolist()
    partitions = options["partitions"] or 1
    if partitions > max(counts):
        raise InputError(f"partitions={partitions} is more than the {max(counts):,} entities to share out. Use fewer.")
    with ThreadPoolExecutor(this_job().threads) as pool:  # each waits for scattered reads of memory
        names = pa.concat_arrays(list(pool.map(names.take, np.array_split(order, this_job().threads))))
    partitioning, bags = Partitioning.even(counts, partitions), {}
    for type_name, separator in options["featurized"].items():
        if type_name not in schema.type_names:
            others = suggest(type_name, schema.type_names)
            raise InputError(f"featurized= names the type {type_name!r}, which types= does not. {others}")
        type_ = schema.type_names.index(type_name)
        partitioning.sizes[type_] = [counts[type_]]
        lists = pc.split_pattern(names.slice(sum(counts[:type_]), counts[type_]), separator)
        members = lists.flatten().dictionary_encode()
        bags[type_] = Bags(members.dictionary.to_pylist(), lists.offsets.to_numpy(), members.indices.to_numpy())

    def renumbered(source: EdgeSource) -> Iterator[Edges]:
        return read_ahead(e._replace(head=number.take(e.head), tail=number.take(e.tail)) for e in source())

    return GraphParts(
        name=options["name"],
        names=names,
        positions=order,
        type_names=schema.type_names,
        partitioning=partitioning,
        partitions_given=options["partitions"] is not None,
        relations=list(schema.relations.values()),
        splits={split: partial(renumbered, source) for split, source in splits.sources.items()},
        sizes=splits.sizes,
        times=splits.times,
        weighted=read.weighted,
        report={"files": read.files, "notes": schema.notes + splits.notes, "warnings": read.warnings + splits.warnings},
        bags=bags,
    )
