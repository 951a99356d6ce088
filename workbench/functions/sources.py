"""The origin of a function's run: its arguments in brief, and its text with that of the user's code that it calls."""

import ast
import inspect
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.functions.notebook_cell import Cell
from workbench.functions.script import Script
from workbench.functions.summaries import FROM_THE_ENVIRONMENT, as_settings, variables_as_settings
from workbench.jobs import origin
from workbench.jobs.own_code import MOST_PIECES, source_of
from workbench.jobs.redaction import Redactor, secrets_in
from workbench.store.files import Json

LONGEST_FILE = 2**19


def origin_of(fn: Any, arguments: Json, known: Json | None = None) -> Json:
    given = as_settings(arguments)
    if known:
        return known | {"arguments": known["arguments"] | Redactor(secrets_in(arguments)).settings(given)}
    if isinstance(fn, Script):
        argv = shlex.join(FROM_THE_ENVIRONMENT if origin.is_from_environment(word) else word for word in fn.argv)
        pieces = of_script(fn.path, fn.source)
        return origin.describe("script", "\n".join(pieces), {"argv": argv, **_flags(fn.argv)}, fn.path.parent)
    if isinstance(fn, Cell):
        pieces, constants = source_of(*arguments.values())
        source = "\n".join([fn.source[1:].rstrip() + "\n", *pieces])
        return origin.describe("cell", source, variables_as_settings(constants | arguments))
    pieces, constants = source_of(fn, *arguments.values())
    settings = variables_as_settings(constants) | as_settings(_defaults(fn, arguments)) | given
    return origin.describe("function", "\n".join(pieces), settings)


def _defaults(fn: Any, arguments: Json) -> Json:
    with suppress(ValueError, TypeError):
        parameters = inspect.signature(fn).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty and p.name not in arguments}
    return {}


def _flags(argv: list[str]) -> Json:
    """`--lr 0.1` and `--lr=0.1` as settings, so that runs can be sorted by them."""
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    found: Json = {}
    for flag, value in zip(words, [*words[1:], "--"], strict=False):
        if flag.startswith("--") and flag[2:]:
            found[name := flag[2:].replace("-", "_")] = value.startswith("--") or value
            with suppress(ValueError):
                found[name] = int(value) if value.isdecimal() else float(value)
    return as_settings(found)


def of_script(path: Path, source: str) -> list[str]:
    """The script, and the modules beside it that it imports."""
    pieces = [(path, source)]
    for _, text in pieces:
        with suppress(SyntaxError, ValueError, OSError):
            for name in _imports(text):
                file = path.parent / f"{name.replace('.', '/')}.py"
                is_new = len(pieces) < MOST_PIECES and file not in dict(pieces)
                if is_new and file.is_file() and file.stat().st_size <= LONGEST_FILE:
                    pieces.append((file, file.read_text("utf-8", "replace")))
    return [source, *(f"# {file.relative_to(path.parent).as_posix()}\n{text}" for file, text in pieces[1:])]


def _imports(source: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names
