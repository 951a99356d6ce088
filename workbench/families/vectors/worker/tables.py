"""Vectors in a table: a column for each dimension, or one column with a list in each cell."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.errors import InputError
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.temporary_files import INDEX_LEVELS, NUMBERS_AT_ONCE
from workbench.families.vectors.worker.columns import LIST, REAL, TEXT, WHOLE, Columns, is_header, kind_of
from workbench.families.vectors.worker.lists import common_length, printed_length, split_printed
from workbench.families.vectors.worker.source import Rows, Source
from workbench.io.worker.file_kinds import open_table
from workbench.io.worker.numbers import as_numbers
from workbench.io.worker.table import PANDAS_INDEX, Table, as_text
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json

ROWS_SEEN = 200


def read_text(file: Json, options: VectorOptions, scratch: Path) -> Source:
    is_projector = file.get("is_projector", False)
    text_options = TextOptions(comment="", encoding=options["encoding"], header=False if is_projector else None)
    table = open_table(file, text_options, is_header, scratch)
    if not table.sample:
        raise InputError(f"{table.label} has no vectors. Give a row of numbers for each.")
    header, sample = table.header or list(map(str, range(table.width))), table.sample[:ROWS_SEEN]
    titles = [f"{title} ({i + 1})" if title in header[:i] else title for i, title in enumerate(header)]
    kinds = list(map(kind_of, zip(*sample, strict=True)))
    lengths = {i: max(printed_length(row[i]) for row in sample[:10]) for i, kind in enumerate(kinds) if kind == LIST}
    columns = Columns(table.label, titles, kinds, sample, bool(table.header), lengths)
    vector, named = (list(range(table.width)), None) if is_projector else columns.choose(options)
    beside = {titles[i]: i for i in _beside(columns, vector) if table.header or any(row[i] for row in table.sample)}
    if not table.header:
        for index in beside.values():  # a column that holds text in the middle of the numbers is a fault in them
            if vector[0] < index < vector[-1] and options["key"] is None and index != named:
                raise InputError(f"{table.label} has {sample[0][index]!r} among its numbers. Mend column {index + 1}.")
        if list(beside) == ["0", "1"] and named == 0:  # as our export of several types is laid out
            titles[1], beside = "type", {"0": 0, "type": 1}

    def blocks() -> Iterator[Rows]:
        for block in table.blocks([*vector, *beside.values()]):
            if len(block.places):
                text = dict(zip(beside, block.columns[len(vector) :], strict=True))
                values = _numbers(table, block.columns[: len(vector)], block.places, kinds[vector[0]] == LIST)
                yield Rows(values, block.places, table.share_read(), text)

    def warnings() -> list[str]:
        return [*table.warnings(), *columns.warnings]

    form, names = f"{table.reading}; {_span(columns, vector)}", None if named is None else titles[named]
    return Source(table.label, form, blocks(), table.unit, names, titles, True, table.notes, warnings)


def _numbers(table: Table, columns: list[pa.Array], places: Sequence[int], are_lists: bool) -> np.ndarray:
    if are_lists:
        items, width = split_printed(table.label, table.unit, columns[0], places)
        return as_numbers(table, items, np.repeat(places, width), "the value").reshape(-1, width)
    values = as_numbers(table, pa.concat_arrays(columns), np.tile(places, len(columns)), "the value")
    return values.reshape(len(columns), -1).T


def read_parquet(file: Json, options: VectorOptions) -> Source:
    label = file["label"]
    try:
        stored = pq.ParquetFile(file["path"], buffer_size=2**16, pre_buffer=False)
        top = next(stored.iter_batches(ROWS_SEEN), None)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{label} is not a whole Parquet file ({error}). Write it again.") from None
    if top is None:
        raise InputError(f"{label[0].upper()}{label[1:]} has no rows. Give a row of numbers for each vector.")
    schema = stored.schema_arrow
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
    fields = sorted(index, key=lambda name: name == "type") + [name for name in schema.names if name not in index]
    titles = [re.sub(rf"^{PANDAS_INDEX}0__$", "", name) for name in fields]
    kinds, lengths, cells = [_kind_of_type(top[name].type) for name in fields], {}, []
    for i, name in enumerate(fields):
        cells.append(["[…]"] * len(top) if kinds[i] == LIST else as_text(top[name]).to_pylist())
        if kinds[i] == LIST:
            lengths[i] = max(len(cell or ()) for cell in top[name][:10].to_pylist())
        elif kinds[i] == TEXT and kind_of(cells[i]) == LIST:  # as pandas.read_csv leaves it
            kinds[i], lengths[i] = LIST, max(map(printed_length, cells[i][:10]))
    levels = len(index) or int((schema.metadata or {}).get(INDEX_LEVELS, 0))
    columns = Columns(label, titles, kinds, list(map(list, zip(*cells, strict=True))), True, lengths, levels)
    vector, named = columns.choose(options)
    for wrong in (i for i in vector if kinds[i] == TEXT):
        raise InputError(
            f"The column {titles[wrong]!r} of {label} holds text. Make it numbers, with pandas.to_numeric."
        )
    width = sum(lengths.get(i) or 1 for i in vector)

    def blocks() -> Iterator[Rows]:
        done = 0
        for batch in stored.iter_batches(max(1, NUMBERS_AT_ONCE // width), use_threads=False):
            places = range(done, done := done + len(batch))
            values = np.hstack([_as_floats(label, batch[fields[i]], places) for i in vector])
            text = {titles[i]: as_text(batch[fields[i]]) for i in _beside(columns, vector)}
            yield Rows(values, places, done / stored.metadata.num_rows, text)

    form = f"{file.get('form', 'Parquet')}; {_span(columns, vector)}"
    names = None if named is None else titles[named]
    return Source(label, form, blocks(), "row", names, titles, has_key=True, warnings=columns.warnings.copy)


def _kind_of_type(type_: pa.DataType) -> str:
    if pa.types.is_list(type_) or pa.types.is_large_list(type_) or pa.types.is_fixed_size_list(type_):
        return LIST if _kind_of_type(type_.value_type) in (WHOLE, REAL) else TEXT
    if pa.types.is_floating(type_) or pa.types.is_decimal(type_):
        return REAL
    return WHOLE if pa.types.is_integer(type_) or pa.types.is_boolean(type_) else TEXT


def _as_floats(label: str, column: pa.Array, places: Sequence[int]) -> np.ndarray:
    if (kind := _kind_of_type(column.type)) == TEXT:
        column, _ = split_printed(label, "row", column, places)
    elif kind == LIST:
        common_length(label, "row", column, places)
        column = column.flatten()
    try:
        return column.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False).reshape(len(places), -1)
    except pa.ArrowInvalid as error:
        raise InputError(f"A vector in {label} has a value that is no number ({error}). Mend it.") from None


def _beside(columns: Columns, vector: list[int]) -> list[int]:
    return sorted({i for i, kind in enumerate(columns.kinds) if kind != LIST} - set(vector))


def _span(columns: Columns, vector: list[int]) -> str:
    first, last = (repr(columns.titles[i]) if columns.has_header else i for i in (vector[0], vector[-1]))
    return f"the vectors are in the column {first}" if first == last else f"the vectors are columns {first} to {last}"
