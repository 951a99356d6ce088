"""What a reader raises when a file can be read in more than one way.

A Question reaches the kernel as an object. Printed, it has a line of arguments to paste for each offer. The launcher
shows the same offers as buttons, and the command line as flags.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

from workbench.errors import InputError
from workbench.io.options import SideTable, TableOptions
from workbench.io.source import Source

MOST_OFFERS = 4
MOST_ROWS = 4
MOST_COLUMNS = 12
LONGEST_CELL = 28

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Offer:
    """One way to read the input: `meaning` says it in plain words, and `arguments` are to be added to the call."""

    meaning: str
    arguments: Arguments


@dataclass(eq=False)
class Question(InputError):
    """`problem` names the doubt, `offers` has the likeliest first, and `rows` shows the top of the table."""

    problem: str
    offers: Sequence[Offer]
    rows: Sequence[Sequence[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.offers = list(self.offers[:MOST_OFFERS])
        self.rows = [[_shortened(cell) for cell in row[:MOST_COLUMNS]] for row in self.rows[:MOST_ROWS]]
        super().__init__(self.text(as_python))

    def __reduce__(self) -> tuple[Any, ...]:
        return Question, (self.problem, self.offers, self.rows)

    def text(self, spell: Callable[[Arguments], str]) -> str:
        """Return the whole message, in which `spell` writes out the arguments of each offer."""
        lines = [self.problem, *self.aligned_rows()]
        if len(self.offers) == 1:
            lines.append("Pass this:")
        elif self.offers:
            lines.append("Pass one of these, of which the first is likeliest:")
        lines += [f"    {spell(offer.arguments)}  # {_on_one_line(offer.meaning)}" for offer in self.offers]
        return "\n".join(lines)

    def aligned_rows(self) -> list[str]:
        """Return the rows as indented lines, with their columns lined up."""
        num_columns = max(map(len, self.rows), default=0)
        widths = [max(len(row[index]) for row in self.rows if index < len(row)) for index in range(num_columns)]
        return ["    " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in self.rows]


def option_offer(source: Source, meaning: str, **options: Unpack[TableOptions]) -> Offer:
    """Offer options for a table: as they are for a reader's main source, and inside `wb.table` for a side table."""
    if "argument" not in source:
        return Offer(meaning, dict(options))
    combined = source["options"] | options
    combined.pop("comment", None)  # a side table has these two from the reader's own arguments
    combined.pop("quotes", None)
    table = SideTable(source.get("given"), combined)
    if "entry" not in source:
        return Offer(meaning, {source["argument"]: table})
    tables = {key: SideTable(*given) for key, given in source["entries"].items()}
    return Offer(meaning, {source["argument"]: tables | {source["entry"]: table}})


def as_python(arguments: Arguments) -> str:
    """Write keyword arguments as they would stand in a call."""
    return ", ".join(f"{name}={literal(value)}" for name, value in arguments.items())


def literal(value: object) -> str:
    """Write a value as Python code. Unlike `repr`, this puts text in double quotes."""
    if isinstance(value, SideTable):
        source = "your_table" if value.source is None else literal(value.source)
        return f"wb.table({source}, {as_python(dict(value.options))})" if value.options else source
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({literal(value[0])},)" if len(value) == 1 else f"({', '.join(map(literal, value))})"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _shortened(cell: str) -> str:
    half = LONGEST_CELL // 2
    return _on_one_line(cell if len(cell) <= LONGEST_CELL else f"{cell[: half - 1]}…{cell[-half:]}")


def _on_one_line(text: str) -> str:
    return re.sub(r"[^\S\xa0]", " ", text)
