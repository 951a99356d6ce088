"""The lists of cells and of genes that lie beside a sparse matrix: tables with a row for each."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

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


class NameList:
    """`names` is its first column, which need not be the one that names the cells or genes in the end."""

    def __init__(self, table: Table) -> None:
        if not table.sample:
            raise InputError(f"{table.label} lists no names. Copy it again.")
        self.columns = columns_of(table, table.used_columns)
        self.label, self.names, self.notes = table.label, self.columns[0].values, table.notes()
        if table.header:
            self.notes.append(f"took the first line of {self.label}, {' '.join(table.header)[:40]!r}, as a header")

    def as_genes(self) -> tuple[list[str], list[str] | None]:
        """Return the features' names, and their types if the list has them."""
        values = [column.values for column in self.columns]
        has_positions = len(values) > 2 and all(value.isdecimal() for value in values[1][:100] + values[2][:100])
        if has_positions and (".bed" in self.label or len(set(self.names)) < len(self.names)):
            return list(map("{}:{}-{}".format, *values[:3])), ["Peaks"] * len(self.names)
        return names.gene_names(self.columns)[1], feature_types(values[1:])


def columns_of(table: Table, wanted: list[int]) -> list[Annotation]:
    """Return these columns, whole and as text."""
    columns = [Annotation(table.column_names[index], []) for index in wanted]
    for block in table.blocks(wanted):
        for column, values in zip(columns, block.columns, strict=True):
            column.values.extend(values.to_pylist())
    return columns


def readings_of(source: Source, scratch: Path) -> list[NameList]:
    """Return the list; or, if its header is in doubt, the list without and with one, for the matrix to choose from."""
    with suppress(Question):  # one about anything but the header is raised again below
        table = open_table(source, scratch, EXPECTED)
        is_named = table.has_index or any(map(_is_column_name, table.column_names))
        first = [row[0] for row in table.sample]
        starts_oddly = bool(first) and (first[0] == "0" or names.is_named_unlike(first[0], first[1:]))  # 0 is pandas'
        is_in_doubt = not is_named if table.header else starts_oddly
        if not is_in_doubt or "header" in source["options"]:
            return [NameList(table)]
    return [NameList(open_table(source, scratch, replace(EXPECTED, header=header))) for header in (False, True)]
