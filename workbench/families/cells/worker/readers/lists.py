"""The lists of cells and of genes that lie beside a sparse matrix: a line for each, and perhaps a header."""

import csv
import re
from itertools import dropwhile
from pathlib import Path

import pandas as pd

from workbench.errors import InputError
from workbench.families.cells.worker.readers import names
from workbench.io.worker.dialect import is_number
from workbench.io.worker.streams import TextStream
from workbench.store.files import Json
from workbench.units import counted

EXPRESSION = "Gene Expression"


class NameList:
    def __init__(self, source: Json, encoding: str | None) -> None:
        self.label, stream = source["label"], TextStream(Path(source["path"]), source["label"], encoding)
        lines = [line for _, block in stream.blocks() for line in block.decode().split("\n") if line.strip(" \t,;")]
        self.warnings = stream.warnings()
        self.notes: list[str] = []
        preamble = ("#",) if ".bed" in self.label else ("# ", "##", "sep=")
        lines = list(dropwhile(lambda line: line.startswith(preamble), lines))
        if not lines:
            raise InputError(f"{self.label} lists no names. Copy it again.")
        self.columns = _columns(lines)
        self.titles = [""] * len(self.columns)
        first = [column[0] for column in self.columns]
        is_made_up = first[0] in ("", "x") or (first[0] == "V1" and self.columns[0][1:2] != ["V2"])  # by R or pandas
        if lines[1:] and (is_made_up or all(map(names.is_title, first[:2]))):
            self.take_header()

    def __len__(self) -> int:
        return len(self.columns[0])

    def size_in_words(self, noun: str) -> str:
        return f"{self.label} lists {counted(len(self), noun)}, from {self.columns[0][0]!r}"

    def lengths(self) -> list[int]:
        """Its length and, if its first line may still be a header, one less."""
        if self.notes or len(self) < 2:
            return [len(self)]
        first = [column[0] for column in self.columns]
        is_odd = any(names.is_odd(column[0], column[1:1000]) or names.is_title(column[0]) for column in self.columns)
        return [len(self), len(self) - 1] if is_odd or names.is_counting(first) else [len(self)]

    def take_header(self) -> None:
        self.titles = [column.pop(0) for column in self.columns]
        self.notes.append(f"took the first line of {self.label}, {' '.join(self.titles).strip()[:40]!r}, as a header")

    def likeness(self) -> int:
        return names.cell_likeness([name for column in self.columns[:2] for name in column])

    def as_cells(self) -> tuple[list[str], pd.DataFrame]:
        """The names, and the other columns that have titles."""
        key = names.cell_names(self.titles, self.columns)
        others = {title: self.columns[index] for index, title in enumerate(self.titles) if title and index != key}
        return self.columns[key], pd.DataFrame(others, dtype=object)

    def as_genes(self) -> tuple[list[str], list[str] | None]:
        """The names, and each feature's type if the list has it."""
        columns = self.columns
        is_placed = len(columns) > 2 and all(cell.isdecimal() for column in columns[1:3] for cell in column[:100])
        if is_placed and (".bed" in self.label or len(set(columns[0])) < len(self)):
            return list(map("{}:{}-{}".format, *columns[:3])), ["Peaks"] * len(self)
        kinds = next((column for column in columns[1:] if EXPRESSION in column), None)
        kinds = kinds and [kind or EXPRESSION for kind in kinds]
        if not any(self.titles) and len(columns) > 1 and 2 * len(set(columns[1])) > len(self):
            if all(map(str.isdecimal, columns[1])):
                columns = columns[:1]
            elif _are_symbols(columns[1], columns[0]):  # 10x's order is id, symbol
                return [symbol or id_ for id_, symbol in zip(*columns[:2], strict=True)], kinds
        return names.gene_names(self.titles, columns)[1], kinds


def _are_symbols(column: list[str], ids: list[str]) -> bool:
    """Rather than descriptions, measures, places, or the ids themselves. A symbol may repeat its id."""

    def is_other(cell: str, id_: str) -> bool:
        return bool(is_number(cell) or names.GENE_ID.match(cell) or re.search(r"\s|:\d+-\d", cell)) and cell != id_

    return 2 * sum(map(is_other, column, ids)) <= len(column)


def _columns(lines: list[str]) -> list[list[str]]:
    delimiter = _delimiter(lines[1:200] or lines)
    if not delimiter:
        return [[_split(line, "\t")[0] if '"' in line or "\t" in line else line.strip() for line in lines]]
    rows = [_split(line, delimiter) for line in lines]
    if rows[1:] and len(rows[0]) == len(rows[1]) - 1 and not names.cell_likeness(rows[0][:1]):
        rows[0].insert(0, "")  # R leaves its row names without a title
    columns = [[row[index] if index < len(row) else "" for row in rows] for index in range(max(map(len, rows)))]
    return [column for column in columns if any(column)]


def _delimiter(lines: list[str]) -> str:
    """A comma or a space may be part of a name, so it counts only if every line has it."""
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t"
    for delimiter in ",;":
        if all(len(_split(line, delimiter)) > 1 for line in lines):
            return delimiter
    is_spaced = re.compile(rf'("[^"]*"|\d+|({names.GENE_ID.pattern})\S*) +\S')
    return " " if all(map(is_spaced.match, lines)) else ""


def _split(line: str, delimiter: str) -> list[str]:
    is_plain = '"' not in line and delimiter != " "
    fields = line.split(delimiter) if is_plain else next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [field.strip() for field in fields]
