"""Check the arguments of an embedding's queries, and turn them into plain values that can be sent to a worker."""

from collections.abc import Iterable, Iterator
from typing import Any

from workbench.data.calls import PlainName
from workbench.data.layout import SPLITS
from workbench.errors import InputError, suggest
from workbench.families.embedding.calls import Triple
from workbench.graphs.layout import GraphFolder
from workbench.models.model import plain_name
from workbench.units import MB

BYTES_AT_ONCE = 16 * MB
BYTES_PER_TRIPLE = 100  # apart from the text of its names


def is_one_name(names: Any, types: list[str]) -> bool:
    """Return whether this is one name and not a collection of names.

    A tuple of two is one `(type, name)`, and so is a list of two that starts with one of the `types`.
    """
    if isinstance(names, tuple | list) and len(names) == 2 and isinstance(names[0], str):
        return isinstance(names, tuple) or names[0] in types
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        return True
    return getattr(names, "ndim", 1) == 0  # a scalar in an array


def as_name_list(argument: str, names: Any, types: list[str]) -> list[PlainName]:
    """Turn one name, or a collection of names, into a list. `argument` is what an error calls them."""
    if hasattr(names, "columns"):
        raise InputError(f'{argument}= takes names, and got a table. Pass one of its columns, as in table["name"].')
    if is_one_name(names, types):
        return [plain_name(names)]
    return [plain_name(name) for name in names]


def checked_side(side: str) -> str:
    if side not in ("head", "tail"):
        raise InputError(f'side={side!r} must be "head" or "tail".')
    return side


def checked_split(split: object) -> str:
    if not isinstance(split, str) or split not in SPLITS:
        raise InputError(f"There is no split {split!r:.80}. {suggest(split, SPLITS)}")
    return split


def excluded_splits(exclude: Any) -> list[str]:
    """Turn the argument `exclude=`, one split or several, into a list without repeats."""
    splits = exclude if _is_collection(exclude) else [exclude]
    try:
        return list(dict.fromkeys(map(checked_split, splits)))
    except InputError as error:
        raise InputError(f'exclude= lists splits, as in exclude=["train", "valid"]. {error}') from None


def batches_of_triples(triples: Any, graph: GraphFolder) -> Iterator[list[Triple]]:
    """Yield batches that are small enough to be copied to a worker, however many or long the names are.

    There is always at least one batch, which may be empty. A row of two names gets None as its relation.
    """
    batch: list[Triple] = []
    batch_bytes = 0
    for row in _rows_of(triples, graph):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) not in (2, 3):
            raise InputError(f"{row!r} is not a triple. Give a list of (head, relation, tail), or a DataFrame.")
        if batch_bytes > BYTES_AT_ONCE:
            yield batch
            batch = []
            batch_bytes = 0
        triple = (plain_name(row[0]), str(row[1]) if len(row) == 3 else None, plain_name(row[-1]))
        batch.append(triple)
        batch_bytes += BYTES_PER_TRIPLE + len(ascii(triple))
    yield batch


def _rows_of(triples: Any, graph: GraphFolder) -> Iterable[Any]:
    """Return the rows of a DataFrame or of a collection. Anything else is taken as a single row."""
    if hasattr(triples, "columns"):
        return _edge_columns(triples, graph).itertuples(index=False)
    is_one_triple = isinstance(triples, tuple | list) and len(triples) > 0 and isinstance(triples[0], str)
    if is_one_triple or not _is_collection(triples):
        return [triples]
    return triples


def _edge_columns(frame: Any, graph: GraphFolder) -> Any:
    """Pick a DataFrame's columns of heads, any relations, and tails by their names. Failing that, keep all.

    In a graph whose only relation joins two types, the columns may be named after those types.
    """
    relations = graph.manifest["relations"]
    if len(relations) == 1:
        head_type = graph.type_names[relations[0]["head"]]
        tail_type = graph.type_names[relations[0]["tail"]]
        if head_type != tail_type and {head_type, tail_type} <= set(frame.columns):
            frame = frame[[head_type, tail_type]]
    if "head" in frame.columns and "tail" in frame.columns:
        return frame[[column for column in ("head", "relation", "tail") if column in frame.columns]]
    return frame


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
