"""What a user can say about a table: as arguments of a reader for its main source, and with `wb.table` for others."""

import codecs
from dataclasses import dataclass
from typing import Any, TypedDict

from workbench.errors import InputError


class TableOptions(TypedDict, total=False):
    """Only what the user gave is here. The rest is detected, or asked."""

    key: str | int  # the column of names, by its name or by its position from 0; False if the rows are in order
    header: bool
    delimiter: str
    encoding: str
    comment: str  # what starts a comment line; "" for none
    quotes: bool


@dataclass(frozen=True)
class SideTable:
    """A source with its options, as `wb.table` returns it. In an offer, None stands for a table in memory."""

    source: Any
    options: TableOptions


def table(
    source: Any,
    *,
    key: str | int | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> SideTable:
    """Say how to read a side table, such as `nodes=`, `features=`, `metadata=`, `targets=` or `split=`.

    source: a file, or a table in memory.
    key: the column that names what each row describes, by its name or by its position from 0. False says that
        no column does, and the rows are in the order of what they describe.
    header: whether the first row has column names.
    delimiter: the text between two fields. " " stands for any run of blanks.
    encoding: that of a text file, such as "cp1250".

    >>> people = wb.table([("Oslo", "ann"), ("Rome", "bob")], key=1)
    >>> wb.read_edges([("ann", "knows", "bob")], nodes=people).num_entities
    2
    """
    if isinstance(source, SideTable):
        raise InputError("This source is a wb.table already. Give all the options in one call of wb.table.")
    return SideTable(source, checked_options(key=key, header=header, delimiter=delimiter, encoding=encoding))


def checked_options(
    *,
    key: object = None,
    header: object = None,
    delimiter: object = None,
    encoding: object = None,
    comment: object = None,
    quotes: object = True,
) -> TableOptions:
    """Return the options that were given, or raise InputError for one that is not valid."""
    options: TableOptions = {}
    if key is not None:
        if key is True or not isinstance(key, str | int):
            raise InputError(f"key={key!r} must be a column's name, its position from 0, or False for rows in order.")
        options["key"] = key
    if header is not None:
        if not isinstance(header, bool):
            raise InputError(f"header={header!r} must be True or False.")
        options["header"] = header
    if delimiter is not None:
        if not isinstance(delimiter, str) or not delimiter or not set(delimiter).isdisjoint('"\r\n'):
            raise InputError(f'delimiter={delimiter!r} must be the text between fields, or " " for any run of blanks.')
        options["delimiter"] = delimiter
    if name := checked_encoding(encoding):
        options["encoding"] = name
    if comment is not None:
        if not isinstance(comment, str):
            raise InputError(f'comment={comment!r} must be the text that starts a comment line, or "" for none.')
        options["comment"] = comment
    if not isinstance(quotes, bool):
        raise InputError(f"quotes={quotes!r} must be True or False.")
    if not quotes:
        options["quotes"] = False
    return options


def checked_encoding(encoding: Any) -> str | None:
    """Return Python's own name for the encoding, or None if none is given."""
    try:
        "".encode(encoding or "utf-8")  # refuses codecs that are not for text, such as "hex"
        return codecs.lookup(encoding).name if encoding else None
    except (LookupError, TypeError):
        raise InputError(f'encoding={encoding!r} is not known. Examples are "utf-8", "cp1252" and "utf-16".') from None
