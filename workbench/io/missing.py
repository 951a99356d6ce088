"""The words that stand for a missing value. In a column of names they are names like any other."""

import pyarrow as pa
import pyarrow.compute as pc

# In lower case, as R, pandas, Excel and databases write them.
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"})


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def missing_in(column: pa.Array) -> pa.Array:
    """Return, for each cell of a column of text, whether it is a word for a missing value."""
    return pc.is_in(pc.ascii_lower(column), pa.array(MISSING, column.type))
