"""What a reader asks when a file leaves doubt. A question is text, so that it serves as an error or a warning."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

MOST_ROWS, MOST_CELLS, LONGEST_CELL = 4, 12, 28
_LEAD = "Pass one of these, of which the first is likeliest:"
_ONLY = "Pass this:"
_OFFER = re.compile(r'    ((?:"(?:[^"\\]|\\.)*"|[^"])*?)  # (.*)')


class Offer(NamedTuple):
    meaning: str
    arguments: dict[str, Any]  # to add to the call


def question(problem: str, rows: Iterable[Sequence[str]], offers: Sequence[Offer]) -> str:
    """The problem, the first rows, and a line to paste for each offer."""
    lines = [f"    {as_python(offer.arguments)}  # {_one_line(offer.meaning)}" for offer in offers]
    return "\n".join([problem, *_aligned(rows), *[_LEAD if offers[1:] else _ONLY] * bool(offers), *lines])


def offers_in(text: str) -> list[Offer]:
    """Those of a question, and none for any other message."""
    lines = text.split("\n")
    start = next((index + 1 for index, line in enumerate(lines) if line in (_LEAD, _ONLY)), len(lines))
    return [Offer(found[2], _arguments(found[1])) for line in lines[start:] if (found := _OFFER.fullmatch(line))]


def reworded(text: str, spell: Callable[[dict[str, Any]], str]) -> str:
    """A message with the arguments of its offers spelt another way, as for a command line."""
    for offer in offers_in(text):
        text = text.replace(f"\n    {as_python(offer.arguments)}  # ", f"\n    {spell(offer.arguments)}  # ")
    return text


def as_python(arguments: dict[str, Any]) -> str:
    return ", ".join(f"{name}={literal(value)}" for name, value in arguments.items())


def literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(literal, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _arguments(python: str) -> dict[str, Any]:
    call = ast.parse(f"f({python})", mode="eval").body
    assert isinstance(call, ast.Call)
    return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}


def _aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    shown = [[_short(cell) for cell in row[:MOST_CELLS]] for row in list(rows)[:MOST_ROWS]]
    widths = [max(len(row[index]) for row in shown if index < len(row)) for index in range(max(map(len, [[], *shown])))]
    return ["    " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in shown]


def _short(cell: str) -> str:
    half = LONGEST_CELL // 2
    return _one_line(cell if len(cell) <= LONGEST_CELL else f"{cell[: half - 1]}…{cell[-half:]}")


def _one_line(text: str) -> str:
    return re.sub(r"[^\S\xa0]", " ", text)
