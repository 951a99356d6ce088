"""Open a source as a Table, going by its content and not by its file name."""

import zipfile
from pathlib import Path

from workbench.errors import InputError
from workbench.io.worker.decompression import ZIP, check_expansion
from workbench.io.worker.streams import TextStream
from workbench.io.worker.table import HeaderTest, ParquetTable, Table
from workbench.io.worker.text import TextOptions, TextTable
from workbench.store.files import Json


def open_table(source: Json, options: TextOptions, is_header: HeaderTest, scratch: Path) -> Table:
    path, label = Path(source["path"]), source["label"]
    with path.open("rb") as file:
        start = file.read(5)
    if start == b"PAR1\x15":
        return ParquetTable(str(path), label, source.get("form", "Parquet"))
    if start.startswith(ZIP) and _is_workbook(path, label):
        text = scratch / "sheet.tsv"
        sheet = _copy_sheet(path, label, text)
        as_copied = TextOptions("\t", options.header, options.comment)
        table = TextTable(TextStream(text, label, None), as_copied, is_header)
        table.form, table.unit = f"sheet {sheet!r}", "row"
        return table
    return TextTable(TextStream(path, label, options.encoding, longest_line=options.longest_line), options, is_header)


def _is_workbook(path: Path, label: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            check_expansion(label, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
            return "xl/workbook.xml" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _copy_sheet(path: Path, label: str, target: Path) -> str:
    """Write the workbook's one table as text, a line for each row, and return the name of its sheet."""
    import openpyxl

    with path.open("rb") as file, target.open("w", encoding="utf-8", newline="\n") as text:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except Exception as error:  # openpyxl raises what its parsers raise
            raise InputError(f"{label} is not a whole workbook ({error}). Save it again.") from None
        sheets = []
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            top = sheet.iter_rows(max_row=100, values_only=True)
            if sheet.sheet_state == "visible" and any(sum(c is not None for c in row) > 1 for row in top):
                sheets.append(sheet)
        if len(sheets) != 1:
            raise InputError(
                f"{label} must have one sheet with a table, and it has {[sheet.title for sheet in sheets] or 'none'}. "
                "Choose one with pandas.read_excel(path, sheet_name=..., dtype=str), and give the DataFrame."
            )
        width = max(map(len, sheets[0].iter_rows(max_row=2000, values_only=True)))
        for row in sheets[0].iter_rows(values_only=True):
            cells = [_cell_text(cell) for cell in row] + [""] * (width - len(row))
            text.write("\t".join(cells) + "\n")
    return sheets[0].title


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = "" if cell is None else str(cell)
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in '"\t\n\r') else text
