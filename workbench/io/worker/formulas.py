"""Keep a spreadsheet from running the texts of a TSV file, by a space before them, and take that space away again."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# For Python and for Arrow. A word such as "@ada" or "-LRB-" runs nothing, so other programs get it as it is.
FORMULA = r"(?s: *(?:=.|[-+@].*[(|!+*/&^]))"
_starts_as_formula = re.compile(FORMULA).match


def as_field(text: str) -> str:
    """Write a text as a TSV field. Readers trim a field unless it is quoted."""
    needs_quotes = re.search(r'[\t\r\n"]|^[ \xa0]|[ \xa0]$', text)
    if _starts_as_formula(text):
        text = " " + text
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def without_guards(cells: pa.Array) -> pa.Array:
    """Remove the space that `as_field` put before a formula, which only a quoted field still has."""
    return pc.replace_substring_regex(cells, f"^ ({FORMULA})", r"\1", max_replacements=1)
