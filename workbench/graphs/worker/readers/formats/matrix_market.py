"""Edges as the entries of a Matrix Market file, or of a sparse matrix in memory. Each row and column is a node."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.graphs.layout import MATRIX_SIDES
from workbench.graphs.worker.readers.declared import check_declared_nodes, most_nodes
from workbench.graphs.worker.readers.formats.reading import EdgeFile, Reading, with_options_of
from workbench.io.questions import Offer, Question
from workbench.io.sources import stage
from workbench.io.worker.file_kinds import kind_of
from workbench.io.worker.joins import Known, SideRows, numbers_as_names
from workbench.io.worker.matrices import MATRIX_KINDS, MatrixMarket
from workbench.io.worker.table import SAMPLE_ROWS, Block, Table


def read_matrix_market(file: EdgeFile) -> Reading:
    """Nodes are named by their numbers, as the side tables count them."""
    matrix = MatrixMarket(file.source)
    rows, columns = matrix.shape or (0, 0)
    check_declared_nodes(file.source, rows if rows == columns else rows + columns)
    first = _first_number(file, rows, columns)
    reading = _read_entries(file, _Entries(matrix, first), rows, columns, first)
    reading.directed = False if matrix.is_symmetric else None
    return reading


def read_sparse(file: EdgeFile) -> Reading:
    rows, columns = file.source["shape"]
    if max(rows, columns) > most_nodes(file.source):
        raise InputError(
            f"{file.label} has {rows:,} rows and {columns:,} columns, and nearly all would be nodes without edges. "
            'Give its entries alone: with m = matrix.tocoo(), DataFrame({"head": m.row, "tail": m.col}).'
        )
    return _read_entries(file, file.table, rows, columns, first=0)


def _read_entries(file: EdgeFile, table: Table, rows: int, columns: int, first: int) -> Reading:
    """The table has the row, the column and any value of each entry. `first` is the name of the first row."""
    roles = file.roles(table, {"head": 0, "tail": 1, **({"weight": 2} if table.width > 2 else {})})
    reading = Reading(table, roles, has_defaults=file.columns is None)
    if {roles["head"], roles["tail"]} == {0, 1}:
        reading.is_matrix = rows == columns
        reading.types = None if rows == columns else (MATRIX_SIDES[roles["head"]], MATRIX_SIDES[roles["tail"]])
        reading.numbered_nodes = {end: range(first, first + (rows, columns)[roles[end]]) for end in ("head", "tail")}
    if reading.is_matrix and rows and file.side_tables and not file.has_types:  # an array of features follows the rows
        nodes = stage(pa.table({"node": np.arange(rows) + first}), file.scratch / "rows.parquet", file.label)
        reading.nodes = {**nodes, "form": "its nodes", "options": {"key": 0}}
    return reading


def _first_number(file: EdgeFile, rows: int, columns: int) -> int:
    """Return the name of the first row: 0 if nodes= or features= counts from there, as SciPy does, and otherwise 1."""
    if file.format:
        return 0 if file.format == "mtx0" else 1
    last = max(rows, columns)
    for source in file.side_tables:
        if kind_of(source) in MATRIX_KINDS or source.get("form") == "model" or source["options"].get("key") is False:
            continue
        numbers = numbers_as_names(last + 1, 0)
        side = SideRows(with_options_of(file.source, source), Known(numbers, "node"), file.scratch, streamed=True)
        key = side.find_key()
        if key is None:
            continue
        is_listed = pc.is_in(numbers, side.keys(key).cast(pa.string())).to_numpy(zero_copy_only=False)
        if is_listed[0] and not is_listed[last]:
            return 0
        if not is_listed[0] and (is_listed[rows] or is_listed[columns]):
            return 1
        raise Question(
            f"{file.label} counts its rows from 1, and it is not clear whether {source['label']} counts from 0 or 1.",
            [
                Offer("the first row of the matrix is node 1, as in the file", {"format": "mtx"}),
                Offer("the first row of the matrix is node 0, as in SciPy", {"format": "mtx0"}),
            ],
        )
    return 1


class _Entries(Table):
    """The entries as a table of row, column and any value."""

    unit = "entry"

    def __init__(self, matrix: MatrixMarket, first: int) -> None:
        self.label, self.form = matrix.label, "" if first else "with nodes numbered from 0"
        self.header = ["row", "column", "value"] if matrix.has_values else ["row", "column"]
        self._matrix = matrix
        parts = (
            (part.row + first, part.col + first, part.data.astype(np.float32)) for part in matrix.entries() if part.nnz
        )
        top = next(parts, None)
        self._parts = chain([top], parts) if top else ()
        columns = [_as_text(column[:SAMPLE_ROWS]).to_pylist() for column in top or ()]
        self.sample = [list(row[: self.width]) for row in zip(*columns, strict=True)]

    @property
    def reading(self) -> str:
        return self.form

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        done = 0
        for part in self._parts:
            yield Block([_as_text(part[index]) for index in wanted], range(done + 1, done + len(part[0]) + 1))
            done += len(part[0])

    def share_read(self) -> float:
        return self._matrix.share_read()

    def notes(self) -> list[str]:
        return self._matrix.notes


def _as_text(numbers: np.ndarray) -> pa.Array:
    return pa.array(numbers).cast(pa.string())
