"""Queries about any graph."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data import calls
from workbench.data.worker.graphs.named import open_graph
from workbench.jobs.worker.server import check_room


@calls.edges.implementation
def edges(graph: Path, split: str) -> pa.Table:
    named = open_graph(graph)
    file = named.edge_file(split)
    name_bytes = 2 * named.names.nbytes / len(named.names) + max(map(len, named.relation_names)) / 2
    check_room(file.size * (name_bytes + 16), "These edges", "Export the graph instead")
    found = file.read(0, file.size)
    relations = pa.array(named.relation_names, pa.large_string()).take(found.relation)
    columns = {"head": named.names.take(found.head), "relation": relations, "tail": named.names.take(found.tail)}
    if named.manifest["weighted"]:
        columns["weight"] = found.weight
    for end in ("head", "tail") if named.is_typed else ():
        columns[f"{end}_type"] = pa.array(named.type_names).take(named.relation_types[end][found.relation])
    return pa.table(columns)


@calls.search.implementation
def search(graph: Path, text: str, k: int) -> pa.Table:
    """Entities whose name holds `text`: an exact match, then those that start with it, then by degree."""
    named = open_graph(graph)
    found = np.flatnonzero(pc.match_substring(named.names, text, ignore_case=True).to_numpy(zero_copy_only=False))
    names = named.names.take(found)
    tests = pc.equal(names, text), pc.starts_with(names, text, ignore_case=True)
    closeness = sum(test.to_numpy(zero_copy_only=False).astype(int) for test in tests)
    best = found[np.lexsort((-named.degrees[found], -np.asarray(closeness)))[:k]]
    return pa.table({"name": named.names.take(best), "type": named.type_column(best)})
