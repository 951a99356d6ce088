"""`neighbors` and `duplicates`, as the kernel asks for them."""

import math
from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from workbench.data.layout import DEFAULT_TYPE, ENTITY, DataFolder
from workbench.errors import InputError, SpecError
from workbench.jobs import queries
from workbench.models import calls
from workbench.models.arguments import arrays_from, as_matrix, staged
from workbench.models.labeled import Labeled
from workbench.models.names import plain_name


def neighbors(model: Any, given: Any, k: int, type_: str | None, with_metadata: bool) -> pd.DataFrame:
    """Return the neighbours of a name, a vector, or several of either."""
    data = model.data._folder
    if isinstance(given, Labeled):
        raise InputError("neighbors takes names or vectors, and got a model. Pass its vectors().")
    if isinstance(given, Iterable) and not isinstance(given, str | tuple) and not hasattr(given, "shape"):
        given = list(given)

    query_names = None  # of several queries
    if _is_one_name(given, data):
        found = queries.ask_frame(calls.neighbors(model._vectors, [plain_name(given)], k, type_))
    elif depth := _depth_of_vectors(given):
        matrix = as_matrix(given)
        with staged(matrix) as file:
            found = queries.ask_frame(calls.neighbors(model._vectors, file, k, type_))
        if isinstance(given, pd.DataFrame):
            query_names = given.index.to_flat_index()
        elif depth == 2:
            query_names = pd.RangeIndex(len(matrix))
    else:
        names = [plain_name(name) for name in given]
        found = queries.ask_frame(calls.neighbors(model._vectors, names, k, type_))
        query_names = pd.Index([name if isinstance(name, str) else tuple(name) for name in names], tupleize_cols=False)

    rows, entities = found.pop("query").to_numpy(), found.pop(ENTITY).to_numpy()
    if query_names is not None:
        found.insert(0, "query", query_names[rows])
    if with_metadata:
        found = found.join(model._metadata(None, entities).reset_index(drop=True), rsuffix=" (label)")
    return found


def _is_one_name(given: Any, data: DataFolder) -> bool:
    if not isinstance(given, list | tuple):
        return not getattr(given, "shape", ())
    if len(given) != 2 or not isinstance(given[0], str):
        return False
    # Data without types has one called "entity", but in a list that is more likely a word.
    return given[0] in data.type_names and (isinstance(given, tuple) or data.type_names != [DEFAULT_TYPE])


def _depth_of_vectors(given: Any) -> int:
    """Return 1 for a vector, 2 for several, and 0 for names. Whole numbers are names in a list or an index."""
    if not isinstance(given, list | tuple):
        are_names = len(given.shape) == 1 and (isinstance(given, pd.Index) or _starts_with_name(given))
        return 0 if are_names else len(given.shape)
    if given and (isinstance(given[0], list | tuple) or getattr(given[0], "shape", ())):
        return 0 if _starts_with_name(given[0]) else 2
    return 1 if any(isinstance(item, float | np.floating) for item in given) else 0


def _starts_with_name(items: Iterable[Any]) -> bool:
    return isinstance(next(iter(items), ""), str | tuple)


def duplicates(model: Any, threshold: float | None) -> pd.DataFrame:
    """Return the group of each entity that has a near copy."""
    if threshold is not None:
        if isinstance(threshold, bool) or not isinstance(threshold, Real) or not math.isfinite(threshold):
            raise SpecError(f"threshold={threshold!r} must be a number, such as a score of model.neighbors.")
        threshold = float(threshold)
    found = arrays_from("The search for duplicates", partial(calls.find_duplicates, model._vectors, threshold))
    return model._metadata([], found["entities"]).assign(group=found["groups"])
