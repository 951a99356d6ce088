"""`suspects` and `classify`, as the kernel asks for them. A worker gets classes as numbers, and answers with those."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import InputError
from workbench.jobs import queries
from workbench.models import calls
from workbench.models.arguments import arrays_from, as_matrix, staged
from workbench.models.labeled import Labeled

MOST_CLASSES = 2000
MOST_FRACTIONS = 20  # a column with more values that are not whole numbers is a measurement
NULLABLE = {"i": "Int64", "b": "boolean"}  # by the kind of a dtype


def suspects(model: Any, column: str) -> pd.DataFrame:
    """Return the labelled entities, the likeliest wrong label first."""
    numbers, classes = _classes(model, column)
    if len(classes) == 1:
        raise InputError(f"All labels in {column!r} are the same, so none can be told wrong. Label a second class.")
    with staged(numbers) as file:
        found = arrays_from("The search for wrong labels", partial(calls.find_suspects, model._vectors, file))
    labels, suggested = (classes.take(part).array for part in (numbers[found["entities"]], found["suggested"]))
    return model._metadata([], found["entities"]).assign(label=labels, suggested=suggested, score=found["scores"])


def classify(model: Any, given: Any, column: str) -> pd.DataFrame:
    """Return a label and its confidence for each of the given vectors, or for the entities of the given model."""
    if hasattr(given, "result"):
        raise InputError("classify takes vectors or a model, and got a run. Pass its result().")
    is_model = isinstance(given, Labeled)
    if is_model:
        _check_space(model, given)
    numbers, classes = _classes(model, column)
    with ExitStack() as stack:
        file = stack.enter_context(staged(numbers))
        new = given._vectors if is_model else stack.enter_context(staged(as_matrix(given)))
        found = arrays_from("The classification", partial(calls.classify, model._vectors, file, new))
    if is_model:
        index = given._metadata([], found["rows"]).index
        if index.nlevels > 1 and len(index.unique("type")) == 1:
            index = index.droplevel("type")  # as in vectors(type=...), so that cells line up with an AnnData's
    else:
        index = given.index if isinstance(given, pd.DataFrame) else None
    labels = classes.astype(NULLABLE.get(classes.dtype.kind, classes.dtype)).reindex(found["classes"])
    return pd.DataFrame({"label": labels.array, "confidence": found["confidences"]}, index)


def _check_space(model: Any, other: Any) -> None:
    """Refuse a model that was trained apart. Of vectors that were made elsewhere, only the user knows the space."""
    are_trained = model.family.trainer and other.family.trainer
    if are_trained and not queries.ask(calls.share_a_space(model._vectors, other._vectors)):
        raise InputError(
            f"{other._name!r} and {model._name!r} were trained apart, so their vectors cannot be compared. Place the "
            "new data in this model's space: cells with model.embed(cells), or a graph with wb.train(graph, "
            "init=model, freeze=True). If you know that they share a space, pass the other model's vectors()."
        )


def _classes(model: Any, column: str) -> tuple[np.ndarray, pd.Series]:
    """Return the number of each entity's class, or -1, and the classes. Refuse a column that does not hold classes."""
    if not isinstance(column, str):
        raise InputError(
            f"column must be the name of a column of model.metadata, and is a {type(column).__name__}. Store labels of "
            'your own with model.set_labels("mine", labels), and pass "mine".'
        )
    numbers, values = pd.factorize(model._metadata([column])[column], sort=True)
    classes = pd.Series(values)
    sizes = np.bincount(numbers[numbers >= 0])
    if not len(classes):
        raise InputError(f"No entity has a value in {column!r}. Label some with model.set_labels.")
    if classes.dtype.kind == "f" and (classes % 1 != 0).sum() > MOST_FRACTIONS:
        raise InputError(
            f"{column!r} holds measurements, and not classes. Cut it into classes with model.set_labels('bins', "
            f"pd.qcut(model.metadata[{column!r}], 4, labels=False, duplicates='drop')), and pass 'bins'."
        )
    if 2 * (sizes == 1).sum() > sizes.sum():
        raise InputError(
            f"Most labels in {column!r} occur once: it has {len(classes):,} values for {sizes.sum():,} entities. "
            "Choose a column of classes, or label at least two entities of each class."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{column!r} has {len(classes):,} classes, and at most {MOST_CLASSES:,} can be compared. Merge some, or "
            "keep a part of them, in a column from model.set_labels."
        )
    return numbers, classes
