"""The labels and the split of a node classification, and its metrics. No torch."""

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

TRUTH = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1}
MOST_CLASSES = 2000
# How R, pandas, spreadsheets, databases and Weka write that there is no value.
MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?"}
MISSING_AMONG_NUMBERS = {"none", "unknown", "unlabeled", "unlabelled", "-", "."}  # among words, these may be classes


class Labels:
    """`truth` is [nodes] class numbers with -1 for none, or [nodes, labels] zeros and ones with NaN for none."""

    def __init__(self, graph: NamedGraph, settings: Json) -> None:
        titles, everyone = list(settings["label"]), range(graph.num_entities)
        if len(titles) == 1:
            self.truth, found = graph.classes(titles[0], everyone)
            self.classes: list[str] = settings.get("classes") or self._classes_among(found, graph, settings)
            missing = _missing_marks([*found, *self.classes]) - set(self.classes)
            if not 2 <= len(self.classes) <= MOST_CLASSES:
                raise InputError(
                    f"The column {titles[0]!r} has {len(self.classes):,} distinct values, and classes must number 2 to "
                    f"{MOST_CLASSES:,}."
                )
            # A class that the model never saw gets a number of its own, which no prediction matches.
            numbers = {value: number for number, value in enumerate(self.classes)} | dict.fromkeys(missing, -1)
            self.truth = np.array([*(numbers.get(value, len(self.classes)) for value in found), -1])[self.truth]
            known = self.truth >= 0
        else:
            self.classes = titles
            self.truth = np.stack([_zeros_and_ones(graph.label(title), title) for title in titles], axis=1)
            known = ~np.isnan(self.truth).all(axis=1)
        if settings["split"]:
            self.splits = split_numbers(graph.label(settings["split"]))
        else:
            self.splits = np.full(len(known), -1)
            chosen = np.random.default_rng(0).permutation(np.flatnonzero(known))
            self.splits[chosen] = np.searchsorted([0.6, 0.8], np.arange(len(chosen)) / len(chosen), side="right")
        self.known, self._split_column = known, settings["split"]

    def _classes_among(self, values: list[str], graph: NamedGraph, settings: Json) -> list[str]:
        """The values that mark no missing label. A mark that could as well be a class is an error, if it matters."""
        missing = _missing_marks(values)
        classes = [value for value in values if value not in missing]
        doubtful = set()
        if classes and all(re.fullmatch("[A-Z]{2}", value) for value in classes):  # beside EU, it is North America
            doubtful = missing & {"NA"}
        elif {value.removesuffix(".0") for value in classes} == {"0", "1"}:  # it may be a scale from -1 to 1
            doubtful = missing & {"-1", "-1.0"}
        is_used = split_numbers(graph.label(settings["split"])) >= 0 if settings["split"] else True
        for mark in doubtful:
            if np.any((self.truth == values.index(mark)) & is_used):
                raise InputError(
                    f"The column {settings['label'][0]!r} has {mark!r} beside {classes[0]!r} and the like, which may "
                    "be a class or a missing label. Leave those cells empty if the label is missing, and else give the "
                    "class another name or number."
                )
        return classes

    def nodes(self, split: str, *, required: bool = True) -> np.ndarray:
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
        truth = self.truth[nodes]
        if truth.ndim == 2:
            right = ((probabilities > 0.5) == truth)[~np.isnan(truth)]
            found = {"auc": metrics.mean_auc(truth, probabilities), "accuracy": float(right.mean())}
        else:
            found = {"accuracy": float(np.mean(probabilities.argmax(axis=1) == truth))}
            found |= {"auc": metrics.auc(truth, probabilities[:, 1])} if len(self.classes) == 2 else {}
        return {name: value for name, value in found.items() if not np.isnan(value)}


def _missing_marks(values: list[str]) -> set[str]:
    """Those among a column's distinct values that say that a node has no label."""
    marks = MISSING.intersection(values)
    words = {value for value in values if value.lower() in MISSING_AMONG_NUMBERS}
    others = {value.removesuffix(".0") for value in values if value not in marks and value not in words}
    if all(value.isdecimal() for value in others - {"-1"}):
        marks |= words
        if len(others - {"-1"}) > 1:  # -1 and 1 alone are two classes
            marks |= {"-1", "-1.0"}.intersection(values)
    return marks


def _zeros_and_ones(column: pa.Array, title: str) -> np.ndarray:
    column = pc.if_else(pc.is_in(column, pa.array(sorted(MISSING), column.type)), None, column)
    values = pa.array(TRUTH.values(), pa.float32()).take(pc.index_in(pc.utf8_lower(column), pa.array(TRUTH.keys())))
    if values.null_count > column.null_count:
        wrong = column.filter(values.is_null()).drop_null()[0].as_py()
        raise InputError(f"Each of several labels must be 0 or 1, and the column {title!r} holds {wrong!r}.")
    return values.to_numpy(zero_copy_only=False)
