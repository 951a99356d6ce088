"""Find the column of a node table that gives the split, whatever its title. No torch."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.graphs.worker.named import NamedGraph
from workbench.io.worker.splits import WORDS, split_numbers

MASK_WORDS = {"mask", "is", "in", "set"}  # beside a split's name, as in train_mask and isTest
MASK_VALUES = {"0", "1", "0.0", "1.0", "true", "false"}


def find_split_column(graph: NamedGraph, labels: Sequence[str]) -> str | None:
    """None if the nodes come with no split. One that is there and cannot be followed is an error."""
    titles = [title for title in graph.manifest["labels"] if title not in labels]
    if "split" in titles:
        return "split"
    found = [title for title in titles if _names_splits(graph, title)]
    found = found or [title for title in titles if "split" in _words(title)]
    if len(found) > 1:
        raise InputError(
            f"The nodes have a split in each of the columns {' and '.join(map(repr, found))}. Choose one, as in "
            f"wb.GNN(split={found[0]!r})."
        )
    if not found and (masks := [title for title in titles if _is_mask(graph, title)]):
        raise InputError(
            f"The nodes' split is given as masks, in {' and '.join(map(repr, masks))}. Add a column 'split' to nodes= "
            'that says "train", "valid" or "test". For a random split, remove the masks.'
        )
    return found[0] if found else None


def _words(title: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", title)}


def _names_splits(graph: NamedGraph, title: str) -> bool:
    """It names two splits or nothing else, so "train" and "bus" make no split, and neither do "test" and "control"."""
    values = pc.unique(graph.label(title)).drop_null()
    splits = split_numbers(values)
    is_free_text = len(values) > len(WORDS)
    return len(values) > 0 and not is_free_text and (len(set(splits[splits >= 0])) > 1 or bool((splits >= 0).all()))


def _is_mask(graph: NamedGraph, title: str) -> bool:
    words = _words(title) - MASK_WORDS
    if len(words) != 1 or not words <= WORDS.keys():
        return False
    return {str(value).lower() for value in pc.unique(graph.label(title)).drop_null().to_pylist()} <= MASK_VALUES
