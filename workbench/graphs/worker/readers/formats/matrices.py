"""Edges as the cells of a table with a row and a column for each node: an adjacency matrix, or a crosstab."""

from collections.abc import Iterator
from itertools import chain

import pyarrow.compute as pc
from scipy import sparse

from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError
from workbench.graphs.layout import MATRIX_SIDES
from workbench.graphs.worker.readers.formats.reading import EdgeFile, EdgeRows, PlacedRow, Reading
from workbench.io.missing import is_missing, missing_in
from workbench.io.questions import Offer, Question
from workbench.io.worker.numbers import as_matrix, is_number
from workbench.io.worker.table import Table
from workbench.io.worker.totals import find_total, is_total_name


def is_adjacency_matrix(file: EdgeFile) -> bool:
    """Return whether the rows have the names of the columns, and hold numbers. Words need only be mostly the same."""
    corner, *columns = file.table.header or [""]
    rows = [row for row in file.table.sample if not is_total_name(row[0])]
    names = {row[0] for row in rows}
    is_from_pandas = columns in (["0", "1"], ["0", "1", "2"])  # an edge list with an index
    if is_from_pandas or not len(columns) == len(set(columns)) > 1 or not len(names) == len(rows) > 1:
        return False
    are_alike = names.issubset(columns) or _share_most_words(names, set(columns))
    has_numbers = any(map(is_number, rows[0][1:])) or all(map(is_missing, rows[0][1:]))
    return are_alike and corner not in filter(None, columns[1:]) and has_numbers


def _share_most_words(rows: set[str], columns: set[str]) -> bool:
    """Numbers do not count, since users 1 to 9 lie within items 1 to 20."""
    return sum(not is_number(name) for name in rows & columns) > min(len(rows), len(columns)) / 2


def could_be_matrix(table: Table) -> bool:
    """Return whether all but the first column are weights, and many of them are zero or they make a large square."""
    cells = [cell for row in table.sample[:50] for cell in row[1:]]
    if table.width < 3 or not all(is_number(cell) and not cell.startswith("-") for cell in set(cells) - {""}):
        return False
    is_square = len(table.sample) == table.width - _has_row_names(table)
    is_sparse = sum(not cell.strip("0.,") for cell in cells) >= len(cells) / 3
    has_distinct_rows = len({row[0] for row in table.sample}) == len(table.sample)
    return (is_square and table.width > 4) or (is_sparse and (is_square or table.width > 8 or has_distinct_rows))


def _has_row_names(table: Table) -> bool:
    """Return whether the first column is an index, or holds words, or holds a different whole number in each row."""
    first = [row[0] for row in table.sample if row[0]]
    are_ids = all(map(str.isdecimal, first)) and len(set(first)) == len(table.sample) > 3
    return table.has_index or are_ids or not all(map(is_number, first))


def read_adjacency_matrix(file: EdgeFile) -> Reading:
    """Each cell that is not 0 is an edge. Unnamed rows and columns are numbered from 0, and totals are left out."""
    table = file.table
    if not table.sample or table.width < 2:
        raise InputError(f"{file.label} has no rows of several columns, as a matrix does. Leave format= out.")
    is_named = is_adjacency_matrix(file) or _has_row_names(table)
    matrix, rows, places = _read_cells(table, is_named)
    columns = (table.header or [])[1 if is_named else 0 :]
    if len(rows) == len(columns) and not is_named:
        rows = columns
    elif not columns:
        columns = rows if len(rows) == matrix.shape[1] else list(map(str, range(matrix.shape[1])))
    kept_rows, kept_columns = _without_total(rows, matrix), _without_total(columns, matrix.T)
    if is_total_name(rows[kept_rows[-1]]) and is_total_name(columns[kept_columns[-1]]):
        raise InputError(
            f"{file.label} ends in a row and a column {rows[kept_rows[-1]]!r}, like margins, but they are not the sums "
            "of the others. Remove them, or rename them if they are a node."
        )
    row_names, column_names = [rows[index] for index in kept_rows], [columns[index] for index in kept_columns]
    is_square = (is_named or len(rows) == len(columns)) and _are_one_type(file, set(row_names), set(column_names))

    def cells() -> Iterator[PlacedRow]:
        if is_square:
            yield from ((0, [name]) for name in chain(column_names, row_names) if name)
        for row in kept_rows:
            span = slice(*matrix.indptr[row : row + 2])
            for column, weight in zip(matrix.indices[span].tolist(), matrix.data[span].tolist(), strict=True):
                if column in kept_columns:
                    yield places[row], (rows[row], "", columns[column], f"{weight:.9g}")

    edges = EdgeRows(cells(), table, table.unit)
    edges.form = table.form
    edges.unused = sorted({*rows, *columns} - {*row_names, *column_names})
    return edges.as_reading(types=None if is_square else MATRIX_SIDES, is_matrix=is_square)


def _read_cells(table: Table, is_named: bool) -> tuple[sparse.csr_array, list[str], list[int]]:
    """Return the numbers, in which a missing value is 0, and the name and the line of each row."""
    parts, names, places = [], [], list[int]()
    for block in table.blocks(range(table.width)):
        cells = [pc.if_else(missing_in(column), "0", column) for column in block.columns[1 if is_named else 0 :]]
        parts.append(sparse.csr_array(as_matrix(table, cells, block.places, "the weight")))
        places += block.places
        names += block.columns[0].to_pylist()
    return sparse.vstack(parts, "csr"), names if is_named else list(map(str, range(len(places)))), places


def _without_total(names: list[str], matrix: sparse.sparray) -> range:
    """Return the positions of the rows, without a first or last one that is the sum of the others."""
    total = find_total(names, matrix)
    return range(len(names)) if total is None else range(1, len(names)) if total == 0 else range(total)


def _are_one_type(file: EdgeFile, rows: set[str], columns: set[str]) -> bool:
    """Return whether a row and a column of the same name are one node, or raise a Question."""
    shared = rows & columns
    if rows == columns or _share_most_words(rows, columns) or not shared or file.has_types or file.earlier:
        return bool(shared)
    name = min(shared)
    offers = [
        Offer(f"row {name} and column {name} are one node", {"types": (DEFAULT_TYPE, DEFAULT_TYPE)}),
        Offer(f"row {name} and column {name} are two things, such as a user and an item", {"types": MATRIX_SIDES}),
    ]
    problem = f"In {file.label}, some of the rows have the names of columns, and some do not."
    raise Question(problem, offers[::-1] if is_number(name) else offers, [file.table.column_names, *file.table.sample])
