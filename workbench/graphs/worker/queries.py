"""Queries about any graph."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.graphs import calls
from workbench.graphs.worker.named import open_graph
from workbench.jobs.worker.server import check_room


@calls.edges.implementation
def edges(graph: Path, split: str) -> pa.Table:
    named = open_graph(graph)
    file = named.edge_file(split)
    text_bytes = named.names.nbytes + (0 if named.display_names is None else named.display_names.nbytes)
    name_bytes = 2 * text_bytes / len(named.names) + max(map(len, named.relation_names)) / 2
    check_room(file.size * (name_bytes + 16), "These edges", "Export the graph instead")
    found = file.read(0, file.size)
    relations = pa.array(named.relation_names, pa.large_string()).take(found.relation)
    columns = {"head": named.names.take(found.head), "relation": relations, "tail": named.names.take(found.tail)}
    if named.manifest["weighted"]:
        columns["weight"] = found.weight
    for end in ("head", "tail") if named.is_typed else ():
        columns[f"{end}_type"] = pa.array(named.type_names).take(named.relation_types[end][found.relation])
    for end in ("head", "tail"):
        columns |= named.displayed(getattr(found, end), f"{end}_display_name")
    return pa.table(columns)


@calls.search.implementation
def search(graph: Path, text: str, k: int) -> pa.Table:
    """Entities with `text` in a name or display name: an exact match, then those that start with it, then by degree."""
    named = open_graph(graph)
    closeness = _closeness(named.names, text)
    if named.display_names is not None:
        closeness = np.maximum(closeness, _closeness(named.display_names, text))
    found = np.flatnonzero(closeness)
    best = found[np.lexsort((-named.degrees[found], -closeness[found]))[:k]]
    return pa.table({"name": named.names.take(best), **named.displayed(best), "type": named.type_column(best)})


def _closeness(names: pa.Array, text: str) -> np.ndarray:
    """1 for a name that holds the text, 2 for one that starts with it, and 3 for one that equals it."""
    holds = pc.match_substring(names, text, ignore_case=True).fill_null(False)
    closeness, found = holds.to_numpy(zero_copy_only=False).astype(np.int8), names.filter(holds)
    for test in (pc.starts_with(found, text, ignore_case=True), pc.equal(found, text)):
        closeness[closeness > 0] += test.to_numpy(zero_copy_only=False)
    return closeness
