"""Check and normalise the sequences, targets and windows that a user passes to a model of DNA."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from workbench.errors import InputError, suggest


def is_file(given: object) -> bool:
    """Return whether this is a path object, or a string that names an existing file."""
    if isinstance(given, os.PathLike):
        return True
    return isinstance(given, str) and os.path.isfile(os.path.expanduser(given))  # noqa: PTH111, PTH113


def as_list(given: Any) -> list[Any]:
    """Return one thing, or several, as a list."""
    return [given] if isinstance(given, str | bytes) or not isinstance(given, Iterable) else list(given)


def listed_sequences(given: Any) -> tuple[list[str], Any]:
    """Return each sequence or name as a string, and the index that they came with, or None. An index may repeat."""
    import pandas as pd

    if isinstance(given, pd.DataFrame):
        columns = [column for column in given if str(column).lower() in ("sequence", "seq")]
        if not columns:
            raise InputError("This DataFrame has no column 'sequence'. Pass the one column that has the sequences.")
        given = given[columns[0]]

    index, texts = None, as_list(given)
    if hasattr(given, "items"):  # a Series or a dict
        index = given.index if isinstance(given, pd.Series) else list(given.keys())
        texts = [text for _, text in given.items()]
    if not texts:
        raise InputError("There are no sequences to predict. Give at least one.")
    for position, text in enumerate(texts):
        if text is None or text is pd.NA or isinstance(text, float):
            row = position if index is None else index[position]
            raise InputError(f"The sequence in row {row!r} is missing. Fill it in, or drop the row.")
    return [text.decode(errors="replace") if isinstance(text, bytes) else str(text) for text in texts], index


def listed_targets(given: Iterable[str] | str, known: list[str]) -> list[str]:
    """Return one target or several as a list without repeats. All must be among `known`."""
    chosen = list(dict.fromkeys(as_list(given)))
    if not chosen:
        raise InputError("targets= lists nothing. Name some, or leave it out.")
    unknown = [name for name in chosen if name not in known]
    if unknown:
        raise InputError(f"There is no target {unknown[0]!r}. {suggest(unknown[0], known)}")
    return chosen


def listed_columns(argument: str, given: Any) -> list[str | int]:
    """Return one column or several as a list of names and positions."""
    columns = as_list(given)
    if not all(isinstance(one, str | Integral) and not isinstance(one, bool) for one in columns):
        raise InputError(f"{argument}= takes the name of a column, or its position from 0, and got {given!r}.")
    return [one if isinstance(one, str) else int(one) for one in columns]


def checked_window(window: Any, length: int) -> tuple[int, int]:
    """Return the start and stop of a pair, range or slice that lies within a sequence of this length."""
    bounds = (window.start, window.stop) if isinstance(window, range | slice) else window
    is_pair = isinstance(bounds, tuple | list) and len(bounds) == 2
    is_pair_of_integers = is_pair and all(hasattr(bound, "__index__") for bound in bounds)
    if not is_pair_of_integers or not 0 <= bounds[0] < bounds[1] <= length:
        raise InputError(f"window={window!r} must be (start, stop), between 0 and {length}, with start before stop.")
    return int(bounds[0]), int(bounds[1])
