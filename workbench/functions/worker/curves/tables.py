"""Parse metrics that are printed as a table, under a header that starts with the epoch or the step."""

import re
from dataclasses import dataclass
from typing import Self

from workbench.functions.worker.curves.lines import COLORS, Reading, could_be_metric
from workbench.functions.worker.curves.log_patterns import NUMBER
from workbench.jobs.metric_names import as_column, is_metric

FIRST_COLUMN = re.compile(r"(?i)[\s|│]*(epoch|iter|iteration|step)s?(?=[\s|│,]+[^\W\d])")
BORDER = r"[|│,]"
SEPARATOR = re.compile(rf"{BORDER}|\t")


@dataclass(frozen=True)
class Header:
    column_names: list[str]
    line: str  # as it was printed
    spans: list[tuple[int, int]]  # where each name stands in it

    @classmethod
    def parse(cls, line: str) -> Self | None:
        """Return None unless the line is a header: it names a counter and a metric, and has no values."""
        if not FIRST_COLUMN.match(line) or re.search(r"[:=]|(?<![\w@-])\d", line):
            return None
        cells = [cell for cell in re.split(rf"{BORDER}|\t|\s\s", line) if cell.strip()]
        if len(cells) <= 1:  # the columns are only one space apart
            cells = line.split()
        column_names = [as_column(cell) for cell in cells]
        if not any(map(is_metric, column_names)):
            return None
        spans = []
        end = 0
        for cell in map(str.strip, cells):
            start = line.index(cell, end)
            end = start + len(cell)
            spans.append((start, end))
        return cls(column_names, line, spans)

    def read(self, line: str) -> Reading | None:
        """Parse a row of this table, or return None if the line is not one."""
        line = COLORS.sub("", line)
        cells = re.sub(BORDER, " ", line).split()
        is_full = len(cells) == len(self.column_names)
        if not is_full:
            cells = self._cells_between_separators(line) if SEPARATOR.search(self.line) else self._aligned_cells(line)
        if len(cells) != len(self.column_names):
            return None
        counter = re.fullmatch(r"(\d+)(?:/(\d+))?", cells[0])
        if not counter:
            return None

        metrics = {}
        for name, cell in zip(self.column_names[1:], cells[1:], strict=True):
            number = cell.rstrip("%")
            if could_be_metric(name) and re.fullmatch(NUMBER, number):
                metrics[name] = float(number)
        if not is_full and not metrics:
            return None
        done = int(counter[1])
        total = int(counter[2]) if counter[2] else None
        if self.column_names[0].startswith("epoch"):
            return Reading(metrics, epoch=done, epochs=total, ends_epoch=True)
        return Reading(metrics, step=done, steps=total)

    def _cells_between_separators(self, line: str) -> list[str]:
        """Return the cells, with "" for a blank one, or [] if the line has other separators than the header."""
        names, cells = SEPARATOR.split(self.line), SEPARATOR.split(line)
        if len(names) != len(cells):
            return []
        return [cell.strip() for name, cell in zip(names, cells, strict=True) if name.strip()]

    def _aligned_cells(self, line: str) -> list[str]:
        """Return the number under each name, with "" where there is none, or [] if some number's column is in doubt."""
        cells = [""] * len(self.spans)
        for cell in re.finditer(r"\S*\d\S*|\bnan\b|\binf\b", line):
            columns = [column for column, span in enumerate(self.spans) if _is_aligned(cell.span(), span)]
            if len(columns) != 1 or cells[columns[0]]:
                return []
            cells[columns[0]] = cell[0]
        return cells


def _is_aligned(cell: tuple[int, int], name: tuple[int, int]) -> bool:
    """Return whether a cell and a column's name have the same left edge, right edge or centre."""
    return cell[0] == name[0] or cell[1] == name[1] or abs(sum(cell) - sum(name)) <= 1
