"""The lists of cells and of genes that lie beside a sparse matrix: tables with a row for each."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from workbench.errors import InputError
from workbench.families.cells.worker.readers import names
from workbench.families.cells.worker.readers.features import feature_types
from workbench.families.cells.worker.readers.names import Annotation
from workbench.io.questions import Question
from workbench.io.source import Source
from workbench.io.worker.table import Table
from workbench.io.worker.tables import Expected, open_table


def _is_column_name(name: str) -> bool:
    return name in ("x", "V1") or names.is_column_name(name)  # R makes up those two


EXPECTED = Expected(ragged=True, may_be_one_column=True, is_column_name=_is_column_name, is_value=names.is_cell_or_gene)


class NameList(NamedTuple):
    label: str
    columns: list[Annotation]
    notes: list[str]

    @property
    def names(self) -> list[str]:
        """The first column, which need not be the one that names the cells or genes in the end."""
        return self.columns[0].values

    def as_genes(self) -> tuple[list[str], list[str] | None]:
        """Return the features' names, and their types if the list has them."""
        values = [column.values for column in self.columns]
        has_positions = len(values) > 2 and all(value.isdecimal() for value in values[1][:100] + values[2][:100])
        if has_positions and (".bed" in self.label or len(set(self.names)) < len(self.names)):
            return list(map("{}:{}-{}".format, *values[:3])), ["Peaks"] * len(self.names)
        return names.gene_names(self.columns)[1], feature_types(values[1:])


def columns_of(table: Table) -> list[Annotation]:
    """Return all of a table as text, without its empty columns."""
    columns = [Annotation(table.column_names[index], []) for index in table.used_columns]
    for block in table.blocks(table.used_columns):
        for column, values in zip(columns, block.columns, strict=True):
            column.values.extend(values.to_pylist())
    return columns


def readings_of(source: Source, scratch: Path) -> list[NameList]:
    """Return the list; or, if its header is in doubt, the list without and with one, for the matrix to choose from."""
    with suppress(Question):  # one about anything but the header is raised again below
        table = open_table(source, scratch, EXPECTED)
        if (
            not table.header
            or table.has_index
            or "header" in source["options"]
            or any(map(_is_column_name, table.header))
        ):
            return [_name_list(table)]
    return [_name_list(open_table(source, scratch, replace(EXPECTED, header=header))) for header in (False, True)]


def _name_list(table: Table) -> NameList:
    if not table.sample:
        raise InputError(f"{table.label} lists no names. Copy it again.")
    columns, notes = columns_of(table), table.notes()
    if table.header:
        notes.append(f"took the first line of {table.label}, {' '.join(table.header).strip()[:40]!r}, as a header")
    return NameList(table.label, columns, notes)
