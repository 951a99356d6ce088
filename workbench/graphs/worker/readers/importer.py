"""The import job: edge lists in, a graph folder out. The folder takes its name only once it is whole."""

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
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.leakage import Reverses, drop_leaked_edges, refuse_emptied_splits
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.readers import checks
from workbench.graphs.worker.readers.edge_lists import EdgeListReader
from workbench.graphs.worker.readers.nodes import NodeTable, read_nodes, with_options_of
from workbench.graphs.worker.readers.summary import summary
from workbench.graphs.worker.schema import Schema, by_listed_relation, types_from_label, with_types
from workbench.graphs.worker.splitting import split_by_shares
from workbench.graphs.worker.undirected import merge_copies
from workbench.io.column_types import declared_types
from workbench.io.questions import Offer
from workbench.io.source import Source
from workbench.io.worker.read_ahead import read_ahead
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once
from workbench.store.files import Json

DIRECTIONS = [
    Offer("an edge holds both ways, and is counted once", {"directed": False}),
    Offer("an edge and its reverse are two facts, so these are kept", {"directed": True}),
]


@calls.import_edges.implementation
def import_edges(files: Files, options: EdgeOptions, output: Output) -> None:
    context, scratch = this_job(), this_job().folder.inputs
    given = {split: files[split] for split in SPLITS if split in files}
    reader = EdgeListReader(options, scratch)
    sources = [source for split in given.values() for source in split]
    shares_read = dict.fromkeys((source["path"] for source in sources), 0.0)

    def advance(source: Json, share: float) -> None:
        shares_read[source["path"]] = share
        done = sum(shares_read[other["path"]] * other["size"] for other in sources)
        context.advance(done, sum(other["size"] for other in sources), "bytes")

    context.phase("reading")
    spills = {split: reader.read(split, split_sources, advance) for split, split_sources in given.items()}
    warnings = _check(reader, spills["train"].blocks, has_one_side=_is_one_side(files, options))
    nodes = _read_node_table(files, reader, scratch)
    labels = nodes.labels if nodes else {}
    context.phase("sorting into buckets")
    directed = reader.settle_direction() if options["directed"] is None else options["directed"]
    schema, (names, types) = reader.schema, reader.names_and_types()
    splits = ListedSplits.of(spills)
    # With columns of types, the two directions of an undirected edge were read as two relations.
    must_retype = not directed and schema.has_reversed_relations()
    if must_retype:
        splits.sources = by_listed_relation(schema, splits.sources)
    joined_in_training = _clean(splits, reader, options, directed)
    if isinstance(column := options["types"], str):
        label = labels.pop(_title_among(labels, column, "types"))
        type_names, types = types_from_label(names, label)
        schema, splits.sources = with_types(schema, type_names, types, splits.sources, directed)
    elif must_retype:
        schema, splits.sources = with_types(schema, schema.type_names, types, splits.sources, directed)
    edge_count = sum(splits.sizes.values())
    if options["shares"]:
        split_by_shares(splits, options["shares"], len(names), len(schema.relations), reserved=joined_in_training)
    warnings = reader.warnings + warnings + splits.warnings
    report = {"files": reader.files, "notes": schema.notes + splits.notes, "warnings": warnings}
    (staged := output.staged).mkdir()
    parts = _number_entities(names, types, schema, options, splits.sources, labels, report)
    parts.weighted, parts.sizes = reader.weighted, splits.sizes
    parts.label_types = declared_types(files["nodes"])
    if files["features"]:
        context.phase("reading features")
        _add_features(parts, with_options_of(sources[0], files["features"][0]), nodes, staged, scratch)
    if nodes:
        parts.positions = _table_first(nodes.entities, len(names))[parts.positions]
    parts.facts |= {"directed": directed, "display_name": _display_name(labels, files, options)}
    parts.report["summary"] = summary(parts, edge_count, reader.files[0]["columns"])
    write_graph(staged, parts)
    publish_once(staged, output.target)


def _clean(splits: ListedSplits, reader: EdgeListReader, options: EdgeOptions, directed: bool) -> EdgeSource:
    """Leave out non-edges, undirected copies and leaked edges. Returns what `drop_leaked_edges` does."""
    if reader.weighted:
        splits.drop_zero_weights()
    reverses: Reverses
    if not directed:
        merge_copies(splits, reader.weighted)
        reverses = "same"
    elif options["keeps_reverses"] or len(set(reader.schema.listed_names())) > 1:
        reverses = "different"
    else:
        reverses = "unknown"
    joined_in_training = drop_leaked_edges(splits, reverses, DIRECTIONS)
    remedy = "Keep the {split} edges out of the other splits, or pass a share such as {split}=0.1."
    if reverses != "different":
        remedy += " If an edge and its reverse are two facts, pass directed=True."
    refuse_emptied_splits(splits, remedy)
    return joined_in_training


def _is_one_side(files: Files, options: EdgeOptions) -> bool:
    """Whether the call settles that a name at both ends is one entity."""
    return options["types"] is not None or bool(files["nodes"] or files["features"])


def _check(reader: EdgeListReader, train: EdgeSource, has_one_side: bool) -> list[str]:
    return [
        *checks.question_first_rows(reader, train),
        *([] if has_one_side else checks.question_sides(reader, train)),
        *checks.look_alikes(reader.names_and_types()[0], "entities"),
        *checks.look_alikes(pa.array(list(reader.relations)), "relations"),
    ]


def _read_node_table(files: Files, reader: EdgeListReader, scratch: Path) -> NodeTable | None:
    """Return the table of nodes=, or else the nodes that came with the edges, if any did."""
    given = (with_options_of(files["train"][0], source) for source in files["nodes"])
    source = next(chain(given, (reading.nodes for _, reading in reader.readings if reading.nodes)), None)
    return read_nodes(source, reader, scratch) if source else None


def _table_first(listed: np.ndarray, count: int) -> np.ndarray:
    """Each entity's place in results: those of the node table in its order, and then the others as they appeared."""
    keys, rows = len(listed) + np.arange(count), np.flatnonzero(listed >= 0)
    keys[listed[rows]] = rows
    return np.argsort(np.argsort(keys)).astype(np.int32)


def _display_name(labels: dict[str, pa.Array], files: Files, options: EdgeOptions) -> str | None:
    """A file that lists its nodes, such as GraphML, often numbers them and puts their names in an attribute."""
    if options["display_name"] is not None:
        return _title_among(labels, options["display_name"], "display_name")
    usual = (title for title in labels if title.lower() in ("name", "label") and not files["nodes"])
    return next((title for title in usual if len(labels[title].unique()) > 0.8 * len(labels[title])), None)


def _title_among(labels: dict[str, pa.Array], title: str, argument: str) -> str:
    if not labels:
        raise InputError(
            f"{argument}={title!r} names a column of the nodes, and they have none. Pass a table as nodes=, with the "
            "names in its first column."
        )
    if title not in labels:
        raise InputError(f"{argument}={title!r} is not a column of nodes=, beside the names. {suggest(title, labels)}")
    return title


def _add_features(parts: GraphParts, source: Source, nodes: NodeTable | None, staged: Path, scratch: Path) -> None:
    from workbench.graphs.worker.readers.feature_files import read_features
    from workbench.graphs.worker.readers.features import write_features

    rows, entities = read_features(source, parts, nodes, scratch)
    folder = GraphFolder(staged).features_folder
    parts.facts["features"] = write_features(folder, rows, entities, len(parts.names), source["label"])


def _number_entities(
    names: pa.Array,
    types: np.ndarray,
    schema: Schema,
    options: EdgeOptions,
    splits: dict[str, EdgeSource],
    labels: Json,
    report: Json,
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
        bags[type_] = _split_into_bags(names.slice(sum(counts[:type_]), counts[type_]), separator)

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
        splits={split: partial(renumbered, source) for split, source in splits.items()},
        weighted=False,
        report=report,
        labels={title: column.take(order) for title, column in labels.items()},
        bags=bags,
    )


def _split_into_bags(names: pa.Array, separator: str) -> Bags:
    lists = pc.split_pattern(names, separator)
    encoded = lists.flatten().dictionary_encode()
    return Bags(encoded.dictionary.to_pylist(), lists.offsets.to_numpy(), encoded.indices.to_numpy())
