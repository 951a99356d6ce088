"""What every format of vectors is read as: blocks of rows, each with the text that stands beside them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa


@dataclass
class VectorBlock:
    values: np.ndarray  # a row for each vector
    places: Sequence[int] | np.ndarray  # the line, or row, that each came from
    share_read: float
    labels: dict[str, pa.Array] = field(default_factory=dict)  # as text, by the name of their column


@dataclass
class VectorStream:
    label: str  # how messages name the source
    form: str  # how it is read, in words
    blocks: Iterator[VectorBlock]
    unit: str = "row"
    name_column: str | None = None  # the label that has the source's own names
    is_table: bool = False
    column_types: dict[str, str] = field(default_factory=dict)  # of the labels, if the source declares types
    is_vocabulary: bool = False  # in which a word may be listed twice, and then means its first vector
    notes: Callable[[], list[str]] = list  # complete once the blocks have been read
    warnings: list[str] = field(default_factory=list)
    labels: dict[str, pa.Array] = field(default_factory=dict)  # of all rows, if they do not come with the blocks

    def place(self, number: int) -> str:
        return f"{self.label}, {self.unit} {number:,}"
