"""What every reader of vectors gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa


@dataclass
class Rows:
    """Some vectors, in the source's order."""

    values: np.ndarray
    places: Sequence[int] | np.ndarray  # the line, or row, of each
    share_read: float
    text: dict[str, pa.Array] = field(default_factory=dict)  # the columns beside them


@dataclass
class Source:
    label: str
    form: str  # how it is read, in words
    blocks: Iterator[Rows]
    unit: str = "row"
    name_column: str | None = None  # among the columns of text
    titles: Sequence[str] = ()  # of all columns, for `names=` to give a position
    has_key: bool = False  # whether `key=` means something here
    notes: Callable[[], list[str]] = list  # these two are known once the blocks have been read
    warnings: Callable[[], list[str]] = list
    column_types: dict[str, str] = field(default_factory=dict)  # of the columns of text, where the source has types
