"""Turn names and labels into the text of a map's titles: short, in whole words, and without ids or dates."""

import re
from collections import Counter
from collections.abc import Sequence

from workbench.maps.words import UNSPACED, is_number

LONGEST = 34  # characters, of which one of Chinese or Japanese counts twice
LONGEST_LABEL = 52  # the user's own are cut less readily
MOST_ALIKE = 0.1  # the share of all names that may differ from one only in their digits, before it is an id

_SENSE = re.compile(r"\.[nvasr]\.\d+$")  # as in WordNet's dog.n.01
_ADDRESS = re.compile(r"^<?https?://\S*[/#](?=[^/#]+$)|>$")  # all but the last part
_ID = re.compile(r"\d{4}|[ACGT]{8}|(\d+\D+){2}\d|^/\S+$|^(?i:[\da-f-]{8,})$|^[\W\d_]*$|\.(?i:png|jpe?g|tiff?|txt|wav)$")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?i)(\w{{3,9}},? )?((19|20)\d\d([-/.年]\d\d?|-?[QW]\d|$)|\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?:\d\d"
    rf"|(\d\d?[ -])?{_MONTH}\.?,?[ -]\d)"
)
_WIDE = re.compile(f"[{UNSPACED}]")


def plain(name: str) -> str:
    """Write a name as one would say it: "tongue_depressor.n.01" becomes "tongue depressor"."""
    return " ".join(_SENSE.sub("", _ADDRESS.sub("", name) if "://" in name else name).replace("_", " ").split()) or name


def width(text: str) -> int:
    return len(text) + len(_WIDE.findall(text))


def shorten(text: str, longest: int = LONGEST) -> str:
    """Cut a long text after a whole word. Only a first word that is too long by itself is cut within."""
    text = " ".join(text.split())
    if width(text) <= longest:
        return text
    start = text[:longest]
    while width(start) > longest:
        start = start[:-1]
    return f"{start.rsplit(' ', 1)[0].rstrip(',;:')}…"


def label_text(column: str, values: Sequence[str]) -> str:
    """Join a label's values, after the name of their column if they need it: "birds and fish", but "digit 7"."""
    text = " and ".join(shorten(value, LONGEST_LABEL // len(values)) for value in values)
    return f"{shorten(column)} {text}" if column and any(map(needs_column, values)) else text


def needs_column(value: str) -> bool:
    return width(value) < 2 or is_number(value) or value.casefold() in ("true", "false", "yes", "no")


def are_ids(texts: Sequence[str]) -> bool:
    """Return whether most of a sample of names say nothing to a reader, as "paper-379" and a cell's barcode do."""
    patterns = Counter(re.sub(r"\d+", "0", text) for text in set(texts))
    most_alike = max(2, MOST_ALIKE * patterns.total())
    return 2 * sum(is_id(text) or patterns[re.sub(r"\d+", "0", text)] > most_alike for text in texts) > len(texts)


def is_id(name: str) -> bool:
    return bool(_ID.search(plain(name)))


def are_dates(texts: Sequence[str]) -> bool:
    """Return whether most of a sample of values are dates, times or years."""
    return 2 * sum(len(text) < 40 and bool(_DATE.match(text)) for text in texts) > len(texts)
