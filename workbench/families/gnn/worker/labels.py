"""The labels and the split of a node classification, and its metrics. No torch."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.layout import SPLITS
from workbench.data.worker.graphs.named import NamedGraph
from workbench.data.worker.tables.splits import split_numbers
from workbench.errors import InputError
from workbench.files import Json
from workbench.models.worker import metrics

TRUTH = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1}
MOST_CLASSES = 2000


class Labels:
    """`truth` is [nodes] class numbers with -1 for none, or [nodes, labels] zeros and ones with NaN for none."""

    def __init__(self, graph: NamedGraph, settings: Json) -> None:
        titles, everyone = list(settings["label"]), range(graph.num_entities)
        if len(titles) == 1:
            self.truth, found = graph.classes(titles[0], everyone)
            self.classes: list[str] = settings.get("classes", found)
            if not 2 <= len(self.classes) <= MOST_CLASSES:
                raise InputError(
                    f"The column {titles[0]!r} has {len(found):,} distinct values, and classes must number 2 to "
                    f"{MOST_CLASSES:,}."
                )
            # A class that the model never saw gets a number of its own, which no prediction matches.
            numbers = [self.classes.index(value) if value in self.classes else len(self.classes) for value in found]
            self.truth = np.array([*numbers, -1])[self.truth]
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
        self.known = known

    def nodes(self, split: str, *, required: bool = True) -> np.ndarray:
        if split not in SPLITS:
            raise InputError(f'split={split!r} must be "train", "valid" or "test".')
        nodes = np.flatnonzero(self.known & (self.splits == SPLITS.index(split)))
        if required and not len(nodes):
            raise InputError(
                f"No labelled node is marked {split!r} in the split column. Mark some, or drop that column."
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


def _zeros_and_ones(column: pa.Array, title: str) -> np.ndarray:
    values = pa.array(TRUTH.values(), pa.float32()).take(pc.index_in(pc.utf8_lower(column), pa.array(TRUTH.keys())))
    if values.null_count > column.null_count:
        wrong = column.filter(values.is_null()).drop_null()[0].as_py()
        raise InputError(f"Each of several labels must be 0 or 1, and the column {title!r} holds {wrong!r}.")
    return values.to_numpy(zero_copy_only=False)
