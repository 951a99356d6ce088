"""The arguments of readers as command-line flags: how each is parsed, and how a question's offers are spelled."""

import argparse
import ast
import shlex
from typing import Any

from workbench.io.options import SideTable, table
from workbench.io.questions import Arguments, literal

TAB = r"\t"  # how a flag spells a tab, since a real one would be copied from a terminal as spaces
TEXT_OPTIONS = ("header", "delimiter", "encoding")


def add_text_flags(parser: argparse._ActionsContainer, prefix: str = "--") -> None:
    """Add the flags that every reader of text has."""
    parser.add_argument(
        f"{prefix}header", action=argparse.BooleanOptionalAction, help="whether the first row has column names"
    )
    parser.add_argument(f"{prefix}delimiter", type=lambda text: text.replace(TAB, "\t"), help=f"such as ';' or '{TAB}'")
    parser.add_argument(f"{prefix}encoding", help="such as cp1250")


def add_side_table_flags(parser: argparse.ArgumentParser, argument: str) -> None:
    """Add what `wb.table` says about the file of one flag, as in --metadata-key."""
    group = parser.add_argument_group(f"how to read the file of --{argument}")
    group.add_argument(f"--{argument}-key", type=column, help="the column of names: its name, or its position from 0")
    group.add_argument(
        f"--no-{argument}-key", dest=f"{argument}_key", action="store_const", const=False, help="its rows are in order"
    )
    add_text_flags(group, f"--{argument}-")


def side_table(options: argparse.Namespace, argument: str) -> Any:
    """Return the value of a flag, inside `wb.table` if further flags say how to read its file."""
    source = getattr(options, argument)
    said = {name: getattr(options, f"{argument}_{name}") for name in ("key", *TEXT_OPTIONS)}
    if source and any(value is not None for value in said.values()):
        return table(source, **said)
    return source


def share_or_path(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def column(text: str) -> int | str:
    """Parse a column's position, or else its name."""
    return int(text) if text.isdecimal() else text


def list_or_literal(text: str) -> object:
    """Parse a list such as `a,,b`, in which an empty item is None, or a Python literal of a list, tuple or dict."""
    if not text.startswith(("[", "{", "(")):
        return [None if word in ("", "None") else word for word in text.split(",")]
    try:
        return ast.literal_eval(text)
    except SyntaxError:
        raise ValueError(text) from None


def one_or_several(text: str) -> object:
    """Parse one name, or a list of names."""
    return list_or_literal(text) if "," in text or text.startswith("[") else text


def as_flags(arguments: Arguments) -> str:
    """Spell keyword arguments as flags, quoted for a shell."""
    return " ".join(_as_flag(name, value) for name, value in arguments.items())


def _as_flag(name: str, value: Any) -> str:
    if isinstance(value, SideTable):
        return as_flags({f"{name}-{option}": said for option, said in value.options.items()})
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    is_list = isinstance(value, list | tuple) and len(value) > 1
    if is_list and all(word is None or (isinstance(word, str) and word.isalnum()) for word in value):
        value = ",".join(word or "" for word in value)
    text = value.replace("\t", TAB) if isinstance(value, str) else literal(value)
    return f"--{name}={shlex.quote(text)}"
