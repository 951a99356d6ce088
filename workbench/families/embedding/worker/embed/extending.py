"""Write the graph of `model.embed`: the model's own, with new edges, and new entities after the old ones of each type.

An entity is placed if it has no trained vector, and a path of new edges joins it to one that has. Until they are
written, edges have the numbers of `Matching`.
"""

import shutil
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.identity import EXPORTED_LABELS, identity_of
from workbench.data.layout import SPLITS, Partitioning
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.worker.embed import TRAIN_AGAIN
from workbench.families.embedding.worker.embed.matching import Matching
from workbench.families.embedding.worker.embed.placing import waves
from workbench.families.embedding.worker.splits import occur
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.builder import Bags, GraphParts, write_graph
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.undirected import merge_copies
from workbench.jobs.calls import Output
from workbench.models.calls import ModelFiles
from workbench.store.checksums import checked, publish_once, was_stored
from workbench.units import counted

MOST_NAMED = 3


@calls.extend_graph.implementation
def extend_graph(model: ModelFiles, new: Path, output: Output) -> None:
    graph, given = NamedGraph(model.data), NamedGraph(new)
    stored = StoredModel(graph, model.folder)
    matching = Matching(stored, given)
    _check_can_extend(stored, matching)
    has_vector = np.arange(graph.num_entities + len(matching.new_types)) < graph.num_entities
    has_vector[stored.untrained] = False

    added = {
        split: _without_copies(graph, edges, given.manifest["weighted"]) for split, edges in matching.splits.items()
    }
    is_reached = has_vector.copy()
    for wave in waves(added["train"], has_vector):
        is_reached[wave] = True
    num_placed = int(is_reached.sum() - has_vector.sum())
    is_usable = is_reached[added["train"].head]
    warnings = _about_unreached(matching, added["train"].take(~is_usable), num_placed)
    added["train"] = added["train"].take(is_usable)

    kept = _without_repeats(graph, added, has_vector, has_times=bool(given.manifest["time"]))
    for split in kept.keys() - {"train"}:
        if count := added[split].size - kept[split].size:
            warnings.append(f"Left out {counted(count, f'new {split} edge')} that the graph has already.")
    parts = _parts(graph, given, matching, kept)
    notes = [
        f"It is the graph of an earlier model, with {counted(num_placed, 'entity', 'entities')} that embed placed."
    ]
    if graph.manifest["weighted"] and not given.manifest["weighted"]:
        notes.append("The new edges have no weights, so each has the weight 1.")
    if (
        any(graph.manifest.get(key) for key in ("time", "features", "features_by_type"))
        or graph.negatives_file.exists()
    ):
        notes.append("It has none of the earlier graph's times, node features and given negatives.")
    parts.report = {"files": graph.manifest["report"]["files"], "notes": notes, "warnings": warnings}
    write_graph(output.staged, parts)
    if was_stored(graph.path / EXPORTED_LABELS):
        shutil.copyfile(checked(graph.path / EXPORTED_LABELS), output.staged / EXPORTED_LABELS)
    publish_once(output.staged, output.target)


def _check_can_extend(model: StoredModel, matching: Matching) -> None:
    if not model.graph.num_edges["train"]:
        raise InputError(f"This model came without its edges, which embed learns from. Call {TRAIN_AGAIN}.")
    if "valid" in matching.splits and model.settings.holdout:
        raise InputError("This model's validation edges were held out of training. Mark new ones as test edges.")
    for type_ in np.unique(matching.new_types):
        if model.graph.feature_span(type_):
            raise InputError(
                f"An entity of type {model.graph.type_names[type_]!r} is a bag of features, and is not placed by its "
                f"edges. For new ones, call {TRAIN_AGAIN}."
            )


def _about_unreached(matching: Matching, unusable: Edges, num_placed: int) -> list[str]:
    """Return any warning on the edges that no path joins to a trained entity. Raise InputError if nothing is placed."""
    entities = np.union1d(unusable.head, unusable.tail)
    names = ", ".join(repr(matching.name_of(entity)) for entity in entities[:MOST_NAMED])
    if not num_placed and unusable.size:
        raise InputError(
            f"No edge joins a new entity, such as {names}, to one that the model has trained, so none can be placed. "
            f"Check the spelling of the names and the order of the columns; or call {TRAIN_AGAIN}."
        )
    if not num_placed:
        raise InputError(
            "The model has trained every entity of these edges, and embed moves no trained entity. To learn from them, "
            f"call {TRAIN_AGAIN}."
        )
    if not unusable.size:
        return []
    return [
        f"Left out {counted(unusable.size, 'edge')} among {counted(len(entities), 'entity', 'entities')}, such as "
        f"{names}, that no path joins to a trained one. Those have no training edge, so predict gives them the most "
        "popular answers."
    ]


def _without_copies(graph: NamedGraph, edges: Edges, is_weighted: bool) -> Edges:
    """Keep each undirected edge once, and keep weights only if the model's graph has them."""
    if not graph.manifest["weighted"]:
        edges, is_weighted = Edges.unweighted(*edges[:3]), False
    if graph.directed:
        return edges
    listed = ListedSplits({"train": lambda: [edges]}, {"train": edges.size})
    merge_copies(listed, is_weighted)
    return Edges.join(listed.sources["train"]())


def _without_repeats(
    graph: NamedGraph, added: dict[str, Edges], has_vector: np.ndarray, has_times: bool
) -> dict[str, Edges]:
    """Drop the new edges that the graph has, or that an earlier split has, unless they place an entity.

    With times, what the import left of the copies between the new splits are later events, which stay.
    """
    kept: dict[str, Edges] = {}
    for split, edges in added.items():
        is_repeat = occur(
            edges, graph.both_ways(chain(graph.all_edges(), () if has_times else kept.values())), Edges.hashes
        )
        if split == "train":
            is_repeat &= has_vector[edges.head] & has_vector[edges.tail]
        kept[split] = edges.take(~is_repeat)
    return kept


def _parts(graph: NamedGraph, given: NamedGraph, matching: Matching, added: dict[str, Edges]) -> GraphParts:
    """Put the old and the new entities in their stored order, and join the edges."""
    num_new = len(matching.new_types)
    types = np.concatenate([graph.types_of(np.arange(graph.num_entities)), matching.new_types])
    order = np.argsort(types, kind="stable")
    number = np.argsort(order)

    def blocks(split: str) -> Iterator[Edges]:
        for edges in graph.edge_file(split).blocks() if split in graph.num_edges else ():
            if split != "train":  # an edge that has placed an entity cannot judge it
                edges = edges.take(~occur(edges, graph.both_ways([added["train"]]), Edges.hashes))
            yield edges._replace(head=number[edges.head], tail=number[edges.tail])
        if split in added:
            yield added[split]._replace(head=number[added[split].head], tail=number[added[split].tail])

    labels = {}
    for name in graph.manifest["labels"]:
        old = graph.label(name)
        new = given.label(name).take(matching.new_sources) if name in given.manifest["labels"] else pa.nulls(num_new)
        labels[name] = pa.concat_arrays([old, new.cast(old.type)]).take(order)
    partitioning = Partitioning.even(np.bincount(types).tolist(), graph.partitioning.count)
    for type_ in graph.bags:
        partitioning.sizes[type_] = [graph.counts[type_]]
    positions = graph.column("position").to_numpy()
    new_positions = positions.max() + 1 + given.column("position").to_numpy()[matching.new_sources]
    return GraphParts(
        name=graph.manifest["name"],
        names=pa.concat_arrays([graph.names, matching.new_names]).take(order),
        positions=np.argsort(np.argsort(np.concatenate([positions, new_positions]), kind="stable"))[order],
        type_names=graph.type_names,
        partitioning=partitioning,
        partitions_given=graph.manifest["partitions_given"],
        report={},
        labels=labels,
        label_types=graph.manifest["label_types"],
        # With the same identity, the two graphs share the labels that the user has set.
        facts={"directed": graph.directed, "display_name": graph.display_name, "identity": identity_of(graph)},
        relations=graph.manifest["relations"],
        splits={split: partial(blocks, split) for split in SPLITS if any(edges.size for edges in blocks(split))},
        weighted=graph.manifest["weighted"],
        bags={type_: Bags(graph.features(type_), *bag) for type_, bag in graph.bags.items()},
    )
