"""Edges as the entries of a matrix: Matrix Market, or a table with a row and a column for each node."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.graphs.layout import MATRIX_SIDES
from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.columns import Column
from workbench.graphs.worker.readers.formats.reading import EdgeRows, Reading, Source, numbered_lines
from workbench.io.worker.dialect import is_number
from workbench.io.worker.streams import BLOCK_BYTES
from workbench.io.worker.table import SAMPLE_ROWS, Table

_GAPS = re.compile(r'[\s",;]+')


def is_matrix_market(source: Source) -> bool:
    return bool(source.lines and re.match(r'"?%+ ?MatrixMarket', source.lines[0], re.IGNORECASE))


def read_matrix_market(source: Source) -> Reading:
    """SciPy reads the head of the file. The entries are read as a table, since SciPy would hold them all."""
    from scipy.io import mminfo

    place, sizes = next(numbered_lines(source.stream(), ("%", '"%')), (0, ""))
    banner = _GAPS.sub(" ", "".join(source.lines[:1])).lower().partition("matrixmarket")[2]
    try:
        start = f"%%MatrixMarket{banner}\n{_GAPS.sub(' ', sizes).strip()}\n"
        rows, columns, entries, layout, field, symmetry = mminfo(io.BytesIO(start.encode()))
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{source.label} does not start as Matrix Market does, with a banner and a line of sizes ({error}). "
            'Mend those lines, or pass format="table".'
        ) from None
    directed, sides = symmetry == "general", MATRIX_SIDES if rows != columns else None
    if layout == "array":
        stream = source.stream()
        values = ((line, text) for line, text in numbered_lines(stream, ("%",)) if line > place)
        edges = EdgeRows(_dense_entries(values, rows, columns, symmetry, source.label), stream, "line")
        return edges.as_reading(directed=directed, types=sides)
    table = source.open(header=False, skip_lines=place)
    has_weights = field not in ("pattern", "complex") and table.width > 2
    roles = source.roles(table, {"head": 0, "tail": 1, **({"weight": 2} if has_weights else {})})
    is_turned = sides and roles["head"] == 1
    return Reading(table, roles, directed, MATRIX_SIDES[::-1] if is_turned else sides, declared_edges=entries)


def _dense_entries(
    values: Iterator[tuple[int, str]], rows: int, columns: int, symmetry: str, label: str
) -> Iterator[tuple[int, Sequence[str]]]:
    """They come column by column, and only from the diagonal down if the matrix is symmetric."""
    for column in range(1, columns + 1):
        for row in range(1 if symmetry == "general" else column + symmetry.startswith("skew"), rows + 1):
            place, value = next(values, (0, ""))
            if not place:
                raise InputError(f"{label} has fewer values than its line of sizes says. Copy or download it again.")
            if not is_number(value) or float(value.replace(",", ".")):
                yield place, (str(row), "", str(column), value)


def is_adjacency_matrix(source: Source) -> bool:
    table = source.table
    return bool(table.header) and column_names.heads_a_matrix(table.header or [], table.sample)


def could_be_matrix(table: Table) -> bool:
    """Whether all is weights, but for any names of rows, and many are zero or they make a large square."""
    cells = [cell for row in table.sample[:50] for cell in row[1:]]
    if table.width < 3 or not all(is_number(cell) and not cell.startswith("-") for cell in set(cells) - {""}):
        return False
    is_square = len(table.sample) == table.width - _names_rows(table)
    is_sparse = sum(not cell.strip("0.,") for cell in cells) >= len(cells) / 3
    has_own_rows = len({row[0] for row in table.sample}) == len(table.sample)
    return (is_square and table.width > 4) or (is_sparse and (is_square or table.width > 8 or has_own_rows))


def _names_rows(table: Table) -> bool:
    """Whether the first column does. It then has no title, or holds words, or counts."""
    first = Column(0, "", [row[0] for row in table.sample])
    has_corner = bool(table.header and not table.header[0])
    return has_corner or not first.numbers or (first.is_whole and len(first.values) == len(first.cells) > 3)


def read_adjacency_matrix(source: Source) -> Reading:
    """Rows and columns without names are numbered from 0. If their names differ, they are two sides."""
    table, is_square = source.table, is_adjacency_matrix(source)
    is_named = is_square or (bool(table.sample) and _names_rows(table))
    names = (table.header or [])[is_named:] or [str(index) for index in range(table.width - is_named)]
    if not table.header and is_named and len(names) == len(table.sample):
        names, is_square = [row[0] for row in table.sample], True
    elif not is_named:
        is_square = len(table.sample) == min(len(names), SAMPLE_ROWS) or 2 * len(names) ** 2 > BLOCK_BYTES
    rows = iter(names) if is_square else map(str, count())
    nodes = ((0, [name]) for name in names if name and is_square)
    edges = EdgeRows(
        chain(nodes, _cells(table, None if is_named else chain(rows, repeat("")), names)), table, table.unit
    )
    edges.form = table.form
    return edges.as_reading(types=None if is_square else MATRIX_SIDES)


def _cells(table: Table, row_names: Iterator[str] | None, names: list[str]) -> Iterator[tuple[int, Sequence[str]]]:
    """Those that are not zero or empty, row by row. Without `row_names`, the first column has them."""
    for block in table.blocks(range(table.width)):
        size, cells = len(block.places), pa.concat_arrays(block.columns[-len(names) :])
        rows = list(islice(row_names, size)) if row_names else block.columns[0].to_pylist()
        is_zero = pc.match_substring_regex(cells, r"^[-+]?0*[.,]?0*([eE][-+]?\d+)?$").to_numpy(zero_copy_only=False)
        at_rows, at_columns = np.nonzero(~is_zero.reshape(len(names), size).T)
        values = cells.take(at_columns * size + at_rows).to_pylist()
        for row, column, value in zip(at_rows.tolist(), at_columns.tolist(), values, strict=True):
            yield block.places[row], (rows[row], "", names[column], value)
