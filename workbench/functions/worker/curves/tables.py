"""Parse metrics that are printed as a table, under a header that starts with the epoch or the step."""

import re
from dataclasses import dataclass
from typing import Self

from workbench.functions.metric_names import as_column, is_metric
from workbench.functions.worker.curves.lines import COLORS, Reading, could_be_metric
from workbench.functions.worker.curves.log_patterns import NUMBER

FIRST_COLUMN = re.compile(r"(?i)[\s|│]*(epoch|iter|iteration|step)s?(?=[\s|│,]+[^\W\d])")
BORDER = r"[|│,]"


@dataclass(frozen=True)
class Header:
    column_names: list[str]

    @classmethod
    def parse(cls, line: str) -> Self | None:
        """Return None unless the line is a header: it names a counter and a metric, and has no values."""
        if not FIRST_COLUMN.match(line) or re.search(r"[:=]|(?<![\w@-])\d", line):
            return None
        cells = [cell for cell in re.split(rf"{BORDER}|\t|\s\s", line) if cell.strip()]
        if len(cells) <= 1:  # the columns are only one space apart
            cells = line.split()
        column_names = [as_column(cell) for cell in cells]
        return cls(column_names) if any(map(is_metric, column_names)) else None

    def read(self, line: str) -> Reading | None:
        """Parse a row of this table, or return None if the line is not one."""
        cells = re.sub(BORDER, " ", COLORS.sub("", line)).split()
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
        done = int(counter[1])
        total = int(counter[2]) if counter[2] else None
        if self.column_names[0].startswith("epoch"):
            return Reading(metrics, epoch=done, epochs=total, ends_epoch=True)
        return Reading(metrics, step=done, steps=total)
