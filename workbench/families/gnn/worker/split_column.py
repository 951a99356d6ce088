"""Find the column of a node table that gives the split, whatever its name. This does not import torch."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.graphs.worker.named import NamedGraph
from workbench.io.worker.splits import WORDS, split_numbers

MASK_WORDS = {"mask", "is", "in", "set"}  # beside a split's name, as in train_mask and isTest
MASK_VALUES = {"0", "1", "0.0", "1.0", "true", "false"}


def find_split_column(graph: NamedGraph, labels: Sequence[str]) -> str | None:
    """Return the split column's name, or None if there is none. Several, or a split given as masks, is an error.

    labels: the columns that are to be predicted, which are never the split.
    """
    columns = [column for column in graph.manifest["labels"] if column not in labels]
    if "split" in columns:
        return "split"
    candidates = [column for column in columns if _holds_split_names(graph, column)]
    if not candidates:
        candidates = [column for column in columns if "split" in _words(column)]
    if len(candidates) > 1:
        raise InputError(
            f"The nodes have a split in each of the columns {' and '.join(map(repr, candidates))}. Choose one, as in "
            f"wb.GNN(split={candidates[0]!r})."
        )
    if candidates:
        return candidates[0]
    masks = [column for column in columns if _is_mask(graph, column)]
    if masks:
        raise InputError(
            f"The nodes' split is given as masks, in {' and '.join(map(repr, masks))}. Add a column 'split' to nodes= "
            'that says "train", "valid" or "test". For a random split, remove the masks.'
        )
    return None


def _words(column: str) -> set[str]:
    """Return the words of a name in snake case or camel case, in lower case."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)}


def _holds_split_names(graph: NamedGraph, column: str) -> bool:
    """Return whether a column's values name two splits, or nothing but splits.

    So "train" and "bus" make no split, and neither do "test" and "control".
    """
    values = pc.unique(graph.label(column)).drop_null()
    splits = split_numbers(values)
    is_free_text = len(values) > len(WORDS)  # more distinct values than there are words for splits
    if len(values) == 0 or is_free_text:
        return False
    is_split = splits >= 0
    return len(set(splits[is_split])) > 1 or bool(is_split.all())


def _is_mask(graph: NamedGraph, column: str) -> bool:
    """Return whether a column is named for one split, and holds only true and false."""
    words = _words(column) - MASK_WORDS
    if len(words) != 1 or not words <= WORDS.keys():
        return False
    values = pc.unique(graph.label(column)).drop_null().to_pylist()
    return {str(value).lower() for value in values} <= MASK_VALUES
