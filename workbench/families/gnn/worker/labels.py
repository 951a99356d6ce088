"""The labels, the split and the metrics of a node classification. This does not import torch."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.graphs.worker.named import NamedGraph
from workbench.io.worker.splits import split_numbers
from workbench.models.worker import metrics
from workbench.store.files import Json

BINARY_VALUES = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1}
MAX_CLASSES = 2000
RANDOM_SPLIT_BOUNDS = [0.6, 0.8]  # 60% train, 20% valid and 20% test
# How R, pandas, spreadsheets, databases and Weka write that there is no value.
MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?"}
MISSING_AMONG_NUMBERS = {"none", "unknown", "unlabeled", "unlabelled", "-", "."}  # among words, these may be classes


class Labels:
    """The true labels of a graph's nodes, from the column or columns that `settings["label"]` names.

    classes: the names of one column's classes; or, with several columns, the names of those.
    truth: [nodes] class numbers, with -1 for none; or [nodes, labels] zeros and ones, with NaN for none.
    known: a mask of the nodes that have any label.
    splits: each node's index in SPLITS, or -1.
    """

    def __init__(self, graph: NamedGraph, settings: Json) -> None:
        columns = list(settings["label"])
        self._split_column = settings["split"]
        if len(columns) == 1:
            self.classes, self.truth = _read_classes(graph, columns[0], settings)
            self.known = self.truth >= 0
        else:
            self.classes = columns
            self.truth = np.stack([_zeros_and_ones(graph.label(column), column) for column in columns], axis=1)
            self.known = ~np.isnan(self.truth).all(axis=1)
        if self._split_column:
            self.splits = split_numbers(graph.label(self._split_column))
        else:
            self.splits = _random_splits(self.known)

    def nodes(self, split: str, *, required: bool = True) -> np.ndarray:
        """Return the labelled nodes of a split. If they are `required`, it is an error that there are none."""
        if split not in SPLITS:
            raise InputError(f'split={split!r} must be "train", "valid" or "test".')
        nodes = np.flatnonzero(self.known & (self.splits == SPLITS.index(split)))
        if required and not len(nodes):
            if not self._split_column:
                raise InputError(f"Too few nodes have a label for any to be {split!r}. Label more of them.")
            raise InputError(
                f"No labelled node is marked {split!r} in the split column {self._split_column!r}. Mark some with "
                "that word, or drop the column."
            )
        return nodes

    def measure(self, nodes: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
        """Return the metrics of these nodes' predicted probabilities, without any that is undefined."""
        truth = self.truth[nodes]
        if truth.ndim == 2:
            is_right = ((probabilities > 0.5) == truth)[~np.isnan(truth)]
            by_name = {"auc": metrics.mean_auc(truth, probabilities), "accuracy": float(is_right.mean())}
        else:
            by_name = {"accuracy": float(np.mean(probabilities.argmax(axis=1) == truth))}
            if len(self.classes) == 2:
                by_name["auc"] = metrics.auc(truth, probabilities[:, 1])
        return {name: value for name, value in by_name.items() if not np.isnan(value)}


def _random_splits(is_labelled: np.ndarray) -> np.ndarray:
    """Split the labelled nodes at random, the same way each time."""
    splits = np.full(len(is_labelled), -1)
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(is_labelled))
    splits[shuffled] = np.searchsorted(RANDOM_SPLIT_BOUNDS, np.arange(len(shuffled)) / len(shuffled), side="right")
    return splits


def _read_classes(graph: NamedGraph, column: str, settings: Json) -> tuple[list[str], np.ndarray]:
    """Return the names of the classes, and each node's class number or -1. A trained model's settings fix the names."""
    codes, values = graph.classes(column, range(graph.num_entities))  # a node's code is its value's index, or -1
    classes = settings.get("classes")
    if not classes:
        marks = _missing_marks(values)
        classes = [value for value in values if value not in marks]
        is_used = split_numbers(graph.label(settings["split"])) >= 0 if settings["split"] else True
        for mark in _ambiguous_marks(marks, classes):
            if np.any((codes == values.index(mark)) & is_used):
                raise InputError(
                    f"The column {column!r} has {mark!r} beside {classes[0]!r} and the like, which may be a class or a "
                    "missing label. Leave those cells empty if the label is missing, and else give the class another "
                    "name or number."
                )
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"The column {column!r} has {len(classes):,} distinct values, and classes must number 2 to {MAX_CLASSES:,}."
        )

    number_of_value = {value: number for number, value in enumerate(classes)}
    for mark in _missing_marks([*values, *classes]) - set(classes):
        number_of_value[mark] = -1
    unseen_class = len(classes)  # the number for a class that the model never saw, which no prediction matches
    numbers = [number_of_value.get(value, unseen_class) for value in values]
    return classes, np.array([*numbers, -1])[codes]  # the code -1 picks the last


def _missing_marks(values: list[str]) -> set[str]:
    """Return those of a column's distinct values that say that a node has no label."""
    marks = MISSING.intersection(values)
    words = {value for value in values if value.lower() in MISSING_AMONG_NUMBERS}
    others = {value.removesuffix(".0") for value in values if value not in marks and value not in words} - {"-1"}
    if all(value.isdecimal() for value in others):
        marks |= words
        if len(others) > 1:  # -1 and 1 alone are two classes
            marks |= {"-1", "-1.0"}.intersection(values)
    return marks


def _ambiguous_marks(marks: set[str], classes: list[str]) -> set[str]:
    """Return the marks of a missing label that could as well be a class, beside these classes."""
    if classes and all(re.fullmatch("[A-Z]{2}", value) for value in classes):
        return marks & {"NA"}  # beside EU, it is North America
    if {value.removesuffix(".0") for value in classes} == {"0", "1"}:
        return marks & {"-1", "-1.0"}  # it may be a scale from -1 to 1
    return set()


def _zeros_and_ones(column: pa.Array, name: str) -> np.ndarray:
    """Parse a column of text as 0, 1 or NaN."""
    is_missing = pc.is_in(column, pa.array(sorted(MISSING), column.type))
    column = pc.if_else(is_missing, None, column)
    spellings = pc.index_in(pc.utf8_lower(column), pa.array(BINARY_VALUES.keys()))
    values = pa.array(BINARY_VALUES.values(), pa.float32()).take(spellings)
    if values.null_count > column.null_count:
        wrong = column.filter(values.is_null()).drop_null()[0].as_py()
        raise InputError(f"Each of several labels must be 0 or 1, and the column {name!r} holds {wrong!r}.")
    return values.to_numpy(zero_copy_only=False)
