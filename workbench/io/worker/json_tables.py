"""Find the table in a JSON file, and store it as Arrow.

Records, as a list or as JSON Lines, are rows. An object of lists or of objects has either a key for each column or a
key for each row. If nothing says which, the user is asked.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from workbench.errors import InputError
from workbench.io.questions import Question, option_offer
from workbench.io.source import Source
from workbench.io.staging import INDEX_WIDTH
from workbench.io.worker.arrow_files import Shard, arrow_shard, check_size, distinct_names
from workbench.io.worker.decompression import reporting_damage, scratch_file
from workbench.io.worker.json_files import json_values
from workbench.io.worker.row_table import RowTable
from workbench.io.worker.table import Expected, Table

VALUES_AT_ONCE = 500_000
VALUES_SEEN = 100
LONGEST_PREFIX = 200  # each of an object's keys repeats it
KEY = ""  # the column of an object's keys, which has no name, as a DataFrame's index in a CSV file
VALUE = "value"

Record = dict[str, Any]


def read_json_table(source: Source, scratch: Path, expected: Expected) -> list[Shard] | Table:
    """Return records as shards. Rows that are lists or single values make a table as a workbook's rows do."""
    values = (value for _, value in json_values(source))
    top = list(islice(values, 2))
    rows = iter(_rows_of_document(top[0], source, expected)) if len(top) == 1 else chain(top, values)
    first: Any = next(rows, {})
    if first == {}:
        raise InputError(f"{source['label']} has no records. Check that it is the right file.")
    rows = _alike(chain([first], rows), first, source["label"])
    if not isinstance(first, dict):
        cells = ([_text(value) or "" for value in (row if isinstance(row, list) else [row])] for row in rows)
        return RowTable(source, enumerate(cells, 1), replace(expected, comment=""), "JSON")
    shards, num_rows = [], 0
    all_names: set[str] = set()
    for records in _chunks(map(_flattened, rows)):
        names = list(dict.fromkeys(chain.from_iterable(records)))
        all_names.update(names)
        num_rows += len(records)
        check_size(source, len(all_names) * num_rows)  # records that each have keys of their own make a square
        with reporting_damage(source["label"]):
            shards.append(_write_shard(records, names, source, scratch))
    return shards


def _rows_of_document(document: Any, source: Source, expected: Expected) -> Iterable[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if {"columns", "data"} <= set(document) <= {"columns", "data", "index"} and _all_are(document.values(), list):
        return _records(source, document["columns"], document["data"], document.get("index", ()))  # orient="split"
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    tables = [key for key, value in lists.items() if value and _all_are(value, dict)]
    if len(tables) == len(lists) == 1:  # as in pandas' orient="table", or a web service's reply
        return lists[tables[0]]
    if len(tables) > 1:
        raise InputError(
            f"{source['label']} holds several tables, under {tables!r:.200}. "
            "Load it with json.load, and give a pandas.DataFrame of the one that you mean."
        )
    if _all_are(document.values(), list) or _all_are(document.values(), dict):
        if _keys_are_columns(document, source, expected):
            return _rows_of_columns(document, source)
    elif lists or _are_column_names(document, expected):
        return [document]
    keys = range(len(document)) if _count_from_zero(document) else document
    records = (value if isinstance(value, dict) else {VALUE: value} for value in document.values())
    return ({KEY: key} | record for key, record in zip(keys, records, strict=True))


def _rows_of_columns(columns: dict[str, Any], source: Source) -> list[Record]:
    """Return the rows of an object that has a list, or an object by row, for each column."""
    if _all_are(columns.values(), list):
        return _records(source, columns, zip(*columns.values(), strict=True))
    keys = list(dict.fromkeys(chain.from_iterable(columns.values())))
    return _records(source, columns, ([column.get(key) for column in columns.values()] for key in keys), keys)


def _records(source: Source, names: Iterable[Any], rows: Iterable[Any], keys: Sequence[Any] = ()) -> list[Record]:
    """Return the rows as records, with their keys in front unless those merely count them."""
    names = distinct_names(list(map(str, names)))
    try:
        records = [dict(zip(names, row, strict=True)) for row in rows]
        if _count_from_zero(keys):
            return records
        return [{KEY: key} | record for key, record in zip(keys, records, strict=True)]
    except (ValueError, TypeError):
        remedy = "Leave out header=True" if source["options"].get("header") else "Write it again"
        raise InputError(f"The lists in {source['label']} differ in length, so they are no table. {remedy}.") from None


def _count_from_zero(keys: Iterable[Any]) -> bool:
    return all(str(key) == str(number) for number, key in enumerate(keys))


def _keys_are_columns(document: dict[str, Any], source: Source, expected: Expected) -> bool:
    """Return whether an object of lists, or of objects, has a key for each column. Raise a Question if in doubt."""
    if "header" in source["options"]:
        return source["options"]["header"]
    parts = list(document.values())
    are_lists = _all_are(parts, list)
    inner_keys = [range(len(part)) if are_lists else list(part) for part in parts]
    if not parts or any(keys != inner_keys[0] for keys in inner_keys):
        return False
    seen = [list(islice(part if are_lists else part.values(), VALUES_SEEN)) for part in parts[:VALUES_SEEN]]
    keys_have_one_type = all(map(_is_of_one_type, seen))
    if keys_have_one_type != all(map(_is_of_one_type, zip(*seen, strict=True))):
        return keys_have_one_type  # as a column has
    if _are_column_names(document, expected):
        return True
    values = list(chain.from_iterable(seen))
    if are_lists and _all_are(values, int | float) and not _all_are(values, int):
        return False  # a vector for each key
    if not are_lists and (_are_column_names(parts[0], expected) or _all_are(values, list)):
        return False
    keys = ", ".join(map(repr, islice(document, 3)))
    offers = [
        option_offer(source, f"each key names a column, of {len(parts[0]):,} rows", header=True),
        option_offer(source, f"each key names a row, of which there are {len(parts):,}", header=False),
    ]
    problem = f"The keys of {source['label']}, such as {keys:.100}, may name its columns or its rows."
    raise Question(problem, offers if len(parts) <= len(parts[0]) else offers[::-1])


def _are_column_names(keys: dict[str, Any], expected: Expected) -> bool:
    """Return whether the reader knows at least half of the keys as names of columns."""
    known = [expected.is_column_name(key) for key in islice(keys, VALUES_SEEN)]
    return 2 * sum(known) >= len(known)


def _is_of_one_type(values: Iterable[Any]) -> bool:
    return len({float if type(value) is int else type(value) for value in values if value is not None}) <= 1


def _all_are(values: Iterable[Any], type_: Any) -> bool:
    return all(isinstance(value, type_) for value in values)


def _alike(rows: Iterable[Any], first: Any, label: str) -> Iterator[Any]:
    """Yield the rows, as long as they are all objects, all lists of one length, or all single values."""
    for number, row in enumerate(rows, 1):
        is_other_kind = any(isinstance(row, kind) != isinstance(first, kind) for kind in (dict, list))
        if is_other_kind or (isinstance(row, list) and len(row) != len(first)):
            raise InputError(
                f"{label}, record {number:,}: {json.dumps(row):.60} is not like the first record, "
                f"{json.dumps(first):.60}. Fix or remove it."
            )
        yield row


def _flattened(record: Record, prefix: str = "") -> Record:
    """Return a record in which nested objects are columns, with names such as "body.text".

    An object that is alone in a list counts as nested. A list of several is kept as text.
    """
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
            value = value[0]
        if isinstance(value, dict) and len(prefix) + len(key) < LONGEST_PREFIX:
            flat |= _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, dict) or (isinstance(value, list) and value and isinstance(value[0], dict)):
            flat[prefix + key] = _text(value)
        else:
            flat[prefix + key] = value
    return flat


def _chunks(records: Iterator[Record]) -> Iterator[list[Record]]:
    """Yield lists of records that have about VALUES_AT_ONCE values, going by the first of each."""
    for first in records:
        num_values = sum(len(value) if isinstance(value, list) else 1 for value in first.values())
        yield [first, *islice(records, VALUES_AT_ONCE // (10 + num_values))]


def _write_shard(records: list[Record], names: list[str], source: Source, scratch: Path) -> Shard:
    columns = [_as_column([record.get(name) for record in records]) for name in names]
    has_index = names[:1] == [KEY] and records[0].get(KEY) != 0  # else the keys only count the rows
    table = pa.table(columns, names, metadata={INDEX_WIDTH: str(int(has_index))})
    with scratch_file(scratch) as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write(table)
    return arrow_shard(source, Path(file.name))


def _as_column(values: list[Any]) -> pa.Array:
    """Return values of one type as that type, and any others as text."""
    try:
        return pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return pa.array(map(_text, values), pa.string())


def _text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
