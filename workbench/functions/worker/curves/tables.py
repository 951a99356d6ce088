"""Read metrics that are printed as a table, under a header that starts with the epoch or the step."""

import re
from dataclasses import dataclass
from typing import Self

from workbench.functions.metric_names import as_column, is_metric
from workbench.functions.worker.curves.lines import COLORS, NUMBER, Reading, is_wanted

FIRST_TITLE = re.compile(r"(?i)[\s|│]*(epoch|iter|iteration|step)s?(?=[\s|│,]+[^\W\d])")
BORDER = r"[|│,]"


@dataclass(frozen=True)
class Header:
    titles: list[str]

    @classmethod
    def of(cls, line: str) -> Self | None:
        if not FIRST_TITLE.match(line) or re.search(r"[:=]|(?<![\w@-])\d", line):
            return None
        cells = [cell for cell in re.split(rf"{BORDER}|\t|\s\s", line) if cell.strip()]
        titles = list(map(as_column, cells if len(cells) > 1 else line.split()))
        return cls(titles) if any(map(is_metric, titles)) else None

    def read(self, line: str) -> Reading | None:
        """None if the line is no row of this table."""
        cells = re.sub(BORDER, " ", COLORS.sub("", line)).split()
        if len(cells) != len(self.titles) or not (count := re.fullmatch(r"(\d+)(?:/(\d+))?", cells[0])):
            return None
        named = zip(self.titles[1:], cells[1:], strict=True)
        metrics = {t: float(c) for t, cell in named if is_wanted(t) and re.fullmatch(NUMBER, c := cell.rstrip("%"))}
        done, total = int(count[1]), int(count[2]) if count[2] else None
        if self.titles[0].startswith("epoch"):
            return Reading(metrics, done, total, ends_epoch=True)
        return Reading(metrics, step=done, steps=total)
