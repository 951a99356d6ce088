"""Compare a model's cell vectors with the usual linear ones, by how well neighbours predict the metadata."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedKFold

from workbench.errors import InputError
from workbench.families.cells import calls
from workbench.families.cells.worker.components import lsi
from workbench.families.cells.worker.expression import read_rows
from workbench.families.cells.worker.mixing import NUM_NEIGHBORS, unit_vectors
from workbench.families.cells.worker.offsets import principal_components
from workbench.graphs.worker.named import NamedGraph
from workbench.maps.worker.layout import nearest
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

MAX_CELLS = 12_000
MAX_COLUMNS = 8
MAX_CLASSES = 200
FOLDS = 5
PRINCIPAL_COMPONENTS, LSI_COMPONENTS = 50, 30


@calls.baselines.implementation
def baselines(model: ModelFiles, column: str | None) -> dict[str, dict[str, float]]:
    graph, stored = open_vectors(model)
    cells = graph.in_source_order(stored.cells[:MAX_CELLS])  # the stored order is shuffled, so this is a sample
    classes = _classes(graph, cells, column)
    values = read_rows(graph, cells)
    methods = {"this model": stored.vectors(cells)}
    for type_, span in stored.modalities.items():
        part = values[:, stored.columns(type_)]
        if (part.data == 1).all() and len(span) > 1:
            methods[f"LSI of the {type_}s"] = lsi(part, LSI_COMPONENTS)
        else:
            methods[f"principal components of the {type_}s"] = principal_components(part, PRINCIPAL_COMPONENTS)
    table = {
        method: {name: _accuracy(unit_vectors(vectors), codes) for name, codes in classes.items()}
        for method, vectors in methods.items()
    }
    labelled = {name: codes[codes >= 0] for name, codes in classes.items()}
    return table | {"the majority class": {name: np.bincount(one).max() / len(one) for name, one in labelled.items()}}


def _classes(graph: NamedGraph, cells: np.ndarray, column: str | None) -> dict[str, np.ndarray]:
    """Return each cell's class, or -1, in the column; or else in the first columns that put the cells into groups."""
    found: dict[str, np.ndarray] = {}
    for name in [column] if column else graph.manifest["labels"]:
        codes = graph.classes(name, graph.span(0))[0][cells]
        sizes = np.unique(codes[codes >= 0], return_counts=True)[1]
        if len(found) < MAX_COLUMNS and 1 < len(sizes) <= MAX_CLASSES and sizes.mean() >= FOLDS:
            found[name] = codes
    if not found:
        lacking = f"The column {column!r} does not put" if column else "No column of the metadata puts"
        raise InputError(
            f"{lacking} the cells into 2 to {MAX_CLASSES} groups of about {FOLDS} or more, so there is nothing to "
            "predict. Read the cells with a table of their types, as metadata=."
        )
    return found


def _accuracy(points: np.ndarray, codes: np.ndarray) -> float:
    """Return the share of labelled cells that a vote of their neighbours in the other folds gets right."""
    points, codes = points[codes >= 0].astype(np.float32), codes[codes >= 0]
    with warnings.catch_warnings(action="ignore"):  # sklearn's, about classes that are smaller than the folds
        folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(points, codes))
    num_right = 0
    for known, asked in folds:
        neighbors = nearest(points[asked], points[known], min(NUM_NEIGHBORS, len(known)))[0]
        votes = np.zeros((len(asked), codes.max() + 1))
        np.add.at(votes, (np.arange(len(asked))[:, None], codes[known][neighbors]), 1)
        num_right += int((votes.argmax(axis=1) == codes[asked]).sum())
    return num_right / len(codes)
