"""Answer the kernel's queries about a graph: list its edges, and search its entities by name."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.graphs import calls
from workbench.graphs.worker.named import NamedGraph, open_graph
from workbench.jobs.worker.server import check_room


@calls.edges.implementation
def edges(graph: Path, split: str) -> pa.Table:
    """Return a split's edges by name, with their weights, times, types and display names if the graph has those."""
    named = open_graph(graph)
    file = named.edge_file(split)
    check_room(file.size * _bytes_per_edge(named), "These edges", "Export the graph instead")
    numbered = file.read(0, file.size)
    columns = {
        "head": named.names.take(numbered.head),
        "relation": pa.array(named.relation_names, pa.large_string()).take(numbered.relation),
        "tail": named.names.take(numbered.tail),
    }
    if named.manifest["weighted"]:
        columns["weight"] = numbered.weight
    if kind := named.manifest["time"]:
        columns["time"] = _time_column(file.times(0, file.size), kind)
    if named.is_typed:
        for side in ("head", "tail"):
            columns[f"{side}_type"] = pa.array(named.type_names).take(named.relation_types[side][numbered.relation])
    columns |= named.displayed(numbered.head, "head_display_name")
    columns |= named.displayed(numbered.tail, "tail_display_name")
    return pa.table(columns)


def _time_column(times: np.ndarray, kind: str) -> pa.Array:
    if kind != "number":
        microseconds = pa.array(np.round(times * 1e6), from_pandas=True).cast(pa.int64())
        return microseconds.cast(pa.timestamp("us", None if kind == "date" else "UTC"))
    are_whole = (times % 1 == 0).all() and np.abs(times).max() < 2**63
    return pa.array(times.astype(np.int64) if are_whole else times)


def _bytes_per_edge(graph: NamedGraph) -> float:
    """Estimate the size of a row in the table of edges."""
    text_bytes = graph.names.nbytes
    if graph.display_names is not None:
        text_bytes += graph.display_names.nbytes
    name_bytes = 2 * text_bytes / len(graph.names) + max(map(len, graph.relation_names)) / 2
    return name_bytes + (24 if graph.manifest["time"] else 16)


@calls.search.implementation
def search(graph: Path, text: str, k: int) -> pa.Table:
    """Find up to k entities that have `text` in their name or display name.

    An exact match comes first, then names that start with the text, then the rest. Ties go to the higher degree.
    """
    named = open_graph(graph)
    quality = _match_quality(named.names, text)
    if named.display_names is not None:
        quality = np.maximum(quality, _match_quality(named.display_names, text))
    matches = np.flatnonzero(quality)
    best = matches[np.lexsort((-named.degrees[matches], -quality[matches]))[:k]]
    return pa.table({"name": named.names.take(best), **named.displayed(best), "type": named.type_column(best)})


def _match_quality(names: pa.Array, text: str) -> np.ndarray:
    """Return 3 for a name that equals the text, 2 if it starts with it, 1 if it contains it, and otherwise 0."""
    contains = pc.match_substring(names, text, ignore_case=True).fill_null(False)
    quality = contains.to_numpy(zero_copy_only=False).astype(np.int8)
    matches = names.filter(contains)
    is_match = quality > 0
    quality[is_match] += pc.starts_with(matches, text, ignore_case=True).to_numpy(zero_copy_only=False)
    quality[is_match] += pc.equal(matches, text).to_numpy(zero_copy_only=False)
    return quality
