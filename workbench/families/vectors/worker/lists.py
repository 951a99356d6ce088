"""Cells that each hold a whole vector, as a list or as the text that Python prints for one."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.io.worker.table import as_text
from workbench.units import counted

_PRINTED = re.compile(r"(?s)\[.*\]|\{.*\}|(array|tensor)?\(.*\)")
_WRAPPING = r"np\.\w+\(|array\(|tensor\(|,\s*(dtype|device|grad_fn|shape)=(?s:.*)|[\[\](){}]"
_BETWEEN = r"[\s,;]+"


def printed_length(cell: str) -> int:
    """How many values the text of a list of numbers has, and 0 for any other text."""
    items = re.split(_BETWEEN, re.sub(_WRAPPING, "", cell).strip()) if _PRINTED.fullmatch(cell) else []
    numbers = sum(bool(re.match(r"(?i)[-+]?(\.?\d|nan$|inf$)", item)) for item in items)
    return len(items) if len(items) > 1 and 2 * numbers > len(items) else 0


def split_printed(label: str, unit: str, cells: pa.Array, places: Sequence[int]) -> tuple[pa.Array, int]:
    """The text of all their values, and how many each cell has."""
    cells = as_text(cells)
    if (row := pc.index(pc.match_substring(cells, "..."), True).as_py()) >= 0:
        raise InputError(
            f"{label}, {unit} {places[row]:,} has '...' in place of most of its numbers, which were lost when the "
            "array was saved as text. Save the vectors again, with to_parquet or numpy.save."
        )
    bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, _WRAPPING, ""))
    lists = pc.split_pattern_regex(bare, _BETWEEN)
    return lists.flatten(), common_length(label, unit, lists, places)


def common_length(label: str, unit: str, lists: pa.Array, places: Sequence[int]) -> int:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    usual = max(1, int(np.bincount(lengths).argmax()))
    for row in np.flatnonzero(lengths != usual).tolist():
        found = counted(int(lengths[row]), "value")
        raise InputError(f"{label}, {unit} {places[row]:,} has {found} where others have {usual}. Mend or remove it.")
    return usual
