"""What a user gives to a model of DNA as sequences and targets."""

import os
from collections.abc import Iterable
from typing import Any

from workbench.errors import InputError, suggest


def is_file(given: object) -> bool:
    return isinstance(given, os.PathLike) or (isinstance(given, str) and os.path.isfile(os.path.expanduser(given)))  # noqa: PTH111, PTH113


def listed_sequences(given: Any) -> tuple[list[str], Any]:
    """Each text or name, and the index of their rows if they have one. It may repeat a name."""
    import pandas as pd

    if isinstance(given, pd.DataFrame):
        if not (titles := [title for title in given if str(title).lower() in ("sequence", "seq")]):
            raise InputError("This DataFrame has no column 'sequence'. Pass the one column that has the sequences.")
        given = given[titles[0]]
    index = given.index if isinstance(given, pd.Series) else list(given.keys()) if hasattr(given, "items") else None
    if hasattr(given, "items"):
        given = [text for _, text in given.items()]
    texts = [given] if isinstance(given, str | bytes) or not isinstance(given, Iterable) else list(given)
    if not texts:
        raise InputError("There are no sequences to predict. Give at least one.")
    for place, text in enumerate(texts):
        if text is None or text is pd.NA or isinstance(text, float):
            row = place if index is None else index[place]
            raise InputError(f"The sequence in row {row!r} is missing. Fill it in, or drop the row.")
    return [text.decode(errors="replace") if isinstance(text, bytes) else str(text) for text in texts], index


def listed_targets(given: Iterable[str] | str, known: list[str]) -> list[str]:
    chosen = list(dict.fromkeys([given] if isinstance(given, str) or not isinstance(given, Iterable) else given))
    if not chosen:
        raise InputError("targets= lists nothing. Name some, or leave it out.")
    for name in (name for name in chosen if name not in known):
        raise InputError(f"There is no target {name!r}. {suggest(name, known)}")
    return chosen


def checked_window(window: Any, length: int) -> tuple[int, int]:
    ends = (window.start, window.stop) if isinstance(window, range | slice) else window
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2 and all(hasattr(end, "__index__") for end in ends)
    if not is_pair or not 0 <= ends[0] < ends[1] <= length:
        raise InputError(f"window={window!r} must be (start, stop), between 0 and {length}, with start before stop.")
    return int(ends[0]), int(ends[1])
