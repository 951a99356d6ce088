"""What users give an embedding's queries, as the plain values that cross to a worker."""

from collections.abc import Iterable, Iterator
from typing import Any

from workbench.data.calls import PlainName
from workbench.data.layout import SPLITS
from workbench.errors import InputError, suggest
from workbench.families.embedding.calls import Triple
from workbench.graphs.layout import GraphFolder
from workbench.models.model import plain_name
from workbench.units import MB

BYTES_AT_ONCE, BYTES_PER_TRIPLE = 16 * MB, 100


def is_one_name(names: Any, types: list[str]) -> bool:
    """A tuple of two is `(type, name)`, and so is a list of two that starts with a type."""
    if isinstance(names, tuple | list) and len(names) == 2 and isinstance(names[0], str):
        return isinstance(names, tuple) or names[0] in types
    return isinstance(names, str | bytes) or not isinstance(names, Iterable) or getattr(names, "ndim", 1) == 0


def listed_names(argument: str, names: Any, types: list[str]) -> list[PlainName]:
    if hasattr(names, "columns"):
        raise InputError(f'{argument}= takes names, and got a table. Pass one of its columns, as in table["name"].')
    return [plain_name(name) for name in ([names] if is_one_name(names, types) else names)]


def checked_split(split: object) -> str:
    if not isinstance(split, str) or split not in SPLITS:
        raise InputError(f"There is no split {split!r:.80}. {suggest(split, SPLITS)}")
    return split


def excluded_splits(exclude: Any) -> list[str]:
    listed = exclude if isinstance(exclude, Iterable) and not isinstance(exclude, str) else [exclude]
    try:
        return list(dict.fromkeys(map(checked_split, listed)))
    except InputError as error:
        raise InputError(f'exclude= lists splits, as in exclude=["train", "valid"]. {error}') from None


def batches_of_triples(triples: Any, graph: GraphFolder) -> Iterator[list[Triple]]:
    """At least one batch, each small enough to be copied for a worker, however many or long the names are.

    Where one relation joins two types, a table's columns may be named after them.
    """
    if hasattr(triples, "columns"):
        ends = [graph.type_names[one[end]] for one in graph.manifest["relations"] for end in ("head", "tail")]
        if len(ends) == len(set(ends) & set(triples.columns)) == 2:
            triples = triples[ends]
        named = [column for column in ("head", "relation", "tail") if column in triples.columns]
        triples = (triples[named] if {"head", "tail"} <= set(named) else triples).itertuples(index=False)
    elif isinstance(triples, tuple | list) and triples and isinstance(triples[0], str):
        triples = [triples]
    batch, size = list[Triple](), 0
    for row in triples if isinstance(triples, Iterable) and not isinstance(triples, str) else [triples]:
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) not in (2, 3):
            raise InputError(f"{row!r} is not a triple. Give a list of (head, relation, tail), or a DataFrame.")
        if size > BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append((plain_name(row[0]), str(row[1]) if len(row) == 3 else None, plain_name(row[-1])))
        size += BYTES_PER_TRIPLE + len(ascii(batch[-1]))
    yield batch
