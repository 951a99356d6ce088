"""Describe where a function's run came from: its arguments, and its source with that of the user's code it calls."""

import inspect
import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.functions.notebook.cell import Cell
from workbench.functions.notebook.code import DEFINITIONS
from workbench.functions.own_modules import copying
from workbench.functions.script import Script
from workbench.functions.summaries import FROM_THE_ENVIRONMENT, as_settings, variables_as_settings
from workbench.jobs import origin
from workbench.jobs.own_code import MOST_PIECES, source_of
from workbench.jobs.redaction import Redactor, secrets_in, secrets_in_command_line
from workbench.store.files import Json

LARGEST_MODULE_BYTES = 2**19


def origin_of(fn: Any, arguments: Json, sweep_origin: Json | None = None) -> Json:
    """Return the record of the source and arguments of a function, a Script or a Cell. A trial extends its sweep's."""
    given = script_settings(fn.argv, fn.env) if isinstance(fn, Script) else as_settings(arguments)
    if sweep_origin:
        redacted = Redactor(secrets_in(arguments)).settings(given)
        return sweep_origin | {"arguments": sweep_origin["arguments"] | redacted}
    if isinstance(fn, Script):
        source = Redactor(secrets_in_command_line(fn.argv), fn.env).values(
            "\n".join(_script_sources(fn.path, fn.source))
        )
        return origin.describe("script", source, given, fn.path.parent)
    if isinstance(fn, Cell):
        sources, constants = source_of(*arguments.values())
        cell_source = fn.source[1:].rstrip() + "\n"  # without the empty line that stands for the magic's
        data = {name: value for name, value in arguments.items() if not isinstance(value, DEFINITIONS)}
        return origin.describe("cell", "\n".join([cell_source, *sources]), variables_as_settings(constants | data))
    sources, constants = source_of(fn, *arguments.values())
    settings = variables_as_settings(constants) | as_settings(_defaults(fn, arguments)) | given
    return origin.describe("function", "\n".join(sources), settings)


def script_settings(argv: list[str], env: Mapping[str, str]) -> Json:
    """Return a script's command line as `argv`, and each of its flags, with secrets hidden."""
    line = shlex.join(FROM_THE_ENVIRONMENT if origin.is_from_environment(word) else word for word in argv)
    return Redactor(secrets_in_command_line(argv), env).command_line({"argv": line, **_flags_as_settings(argv)})


def _defaults(fn: Any, arguments: Json) -> Json:
    """Return the default values of the parameters that have no argument."""
    with suppress(ValueError, TypeError):
        return {
            parameter.name: parameter.default
            for parameter in inspect.signature(fn).parameters.values()
            if parameter.default is not parameter.empty and parameter.name not in arguments
        }
    return {}


def _flags_as_settings(argv: list[str]) -> Json:
    """Turn `--lr 0.1` and `--lr=0.1` into settings, so that runs can be sorted by them. A bare flag becomes True."""
    words: list[str] = []
    for word in argv:
        words += word.split("=", 1) if word.startswith("--") else [word]
    flags: Json = {}
    for word, next_word in zip(words, [*words[1:], "--"], strict=False):
        if word.startswith("--") and word != "--":
            name = word[2:].replace("-", "_")
            flags[name] = True if next_word.startswith("--") else _parse_value(next_word)
    return as_settings(flags)


def _parse_value(text: str) -> int | float | str:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text


def _script_sources(path: Path, source: str) -> list[str]:
    """Return the source of a script, and of the modules beside it that it imports, directly or not."""
    sources = copying.Sources([path.parent])
    sources.add_imported([path])
    modules = [
        f"# {Path(os.path.relpath(file, path.parent.resolve())).as_posix()}\n{text.decode(errors='replace')}"
        for file, text in sources.files.items()
        if file != path.resolve() and 0 < len(text) <= LARGEST_MODULE_BYTES
    ]
    return [source, *modules][:MOST_PIECES]
