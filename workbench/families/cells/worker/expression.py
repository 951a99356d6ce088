"""Find the features of imported cells by name, and read rows of their prepared matrix."""

import re

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from workbench.families.cells.calls import EXPRESSION
from workbench.families.cells.modalities import label_of
from workbench.graphs.worker.named import NamedGraph
from workbench.store.checksums import checked


def find_features(graph: NamedGraph, names: list[str]) -> np.ndarray:
    """Return the entities of genes, peaks or proteins. A name that several have is the first's, unless it is written
    with its type, as in "CD4 (protein)"."""
    types = range(1, len(graph.type_names))
    typed = re.compile(rf"(.+) \(({'|'.join(graph.type_names[1:])})\)")
    entities = np.full(len(names), -1)
    for type_ in types:
        entities = np.where(entities < 0, graph.match(names, type_), entities)
    for index in np.flatnonzero(entities < 0):
        found = typed.fullmatch(names[index])
        name, type_ = (found[1], graph.type_number(found[2])) if found else (names[index], 1)
        entities[index] = graph.find([name], type_)[0]  # or it raises
    return entities


def feature_labels(graph: NamedGraph, features: np.ndarray) -> list[str]:
    """Return the names by which `find_features` finds these features."""
    names = graph.names.take(features).to_pylist()
    if len(graph.type_names) == 2:
        return names
    labels = pd.Series(names, dtype=object)
    for index in np.flatnonzero(find_features(graph, names) != features):
        labels[index] = label_of(graph.type_names[graph.types_of(features[[index]])[0]], names[index])
    return labels.tolist()


def read_rows(graph: NamedGraph, cells: np.ndarray) -> sparse.csr_array:
    """Read some cells' rows of the prepared matrix, without loading the rest. Its columns are in the user's order."""
    rows = graph.column("position").to_numpy()[cells]
    with h5py.File(checked(graph.path / EXPRESSION), "r", locking=False) as file:
        stored_indptr = file["indptr"][:]
        stored_data, stored_indices = file["data"], file["indices"]
        spans = [slice(stored_indptr[row], stored_indptr[row + 1]) for row in rows]
        data = np.concatenate([stored_data[span] for span in spans])
        indices = np.concatenate([stored_indices[span] for span in spans])
    indptr = np.cumsum([0, *(span.stop - span.start for span in spans)])
    return sparse.csr_array((data, indices, indptr), (len(rows), sum(graph.counts[1:])))
