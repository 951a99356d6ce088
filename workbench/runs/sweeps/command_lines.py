"""Turn a choice from a sweep's grid into a script's arguments.

    "--lr": 0.1     --lr 0.1          "--amp": True     --amp           "--size": [2, 3]    --size 2 3
    "--lr=": 0.1    --lr=0.1          "--amp": None     (nothing)       "lr=": 0.1          lr=0.1

False is `--no-amp` or nothing, by how the script declares the flag, and is refused if that cannot be told.
A script that splits its own arguments at "=" gets the joined form for any long flag that it does not name.
"""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial

import numpy as np

from workbench.errors import InputError
from workbench.functions.script import Script, as_words
from workbench.store.files import Json

SPLITS_AT_EQUALS = re.compile(r"""\.(split|partition)\(\s*["']=["']""")
PYTHON_FILE = re.compile(r"""["']([\w./-]+\.py)["']""")  # as in exec(open("configurator.py").read())
IMPORTED_MODULE = re.compile(r"^\s*(?:from|import) +(\w+)", re.MULTILINE)


def arguments_for(script: Script, choices: list[Json]) -> list[list[str]]:
    """Return the arguments that each choice adds to the script's command line."""
    for key in choices[0]:
        if not isinstance(key, str) or not (key.startswith("-") or key.endswith("=")):
            raise InputError(
                f'A script\'s grid has flags, and got {key!r}. Write "--{key}" for `--{key} VALUE`, "--{key}=" for '
                f'`--{key}=VALUE`, or "{key}=" for `{key}=VALUE`.'
            )
    joined = _flags_to_join(script, choices[0])
    words_for_false = cache(partial(_words_for_false, script))

    def words_for(key: str, value: object) -> list[str]:
        key = f"{key}=" if key in joined else key
        value = value.item() if isinstance(value, np.generic) else value
        return words_for_false(key) if value is False and not key.endswith("=") else _words_for(key, value)

    return [[word for key, value in choice.items() for word in words_for(key, value)] for choice in choices]


def _words_for_false(script: Script, flag: str) -> list[str]:
    """Return the words that turn a flag off. Leaving it out does so only if it is off by default."""
    nodes: list[ast.AST] = []
    for source in _sources_of(script):
        with suppress(SyntaxError, ValueError):
            nodes += ast.walk(ast.parse(source))
    declared: dict[str, dict[str | None, str]] = {}  # the keywords of each call that names a flag, as source code
    defaults: dict[str | None, str] = {}
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        keywords = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
        if getattr(call.func, "attr", "") == "set_defaults":
            defaults |= keywords
        elif getattr(call.func, "attr", "") in ("add_argument", "option"):
            for text in (argument.value for argument in call.args if isinstance(argument, ast.Constant)):
                declared |= dict.fromkeys(str(text).split("/"), keywords)  # click has "--amp/--no-amp"

    name = flag.lstrip("-")
    own = declared.get(flag, {})
    if own.get("action", "").endswith("BooleanOptionalAction") and flag.startswith("--"):
        return [f"--no-{name}"]
    if opposites := [other for other in (f"--no-{name}", f"--no_{name}") if other in declared]:
        return opposites[:1]
    default = defaults.get(own.get("dest", name).strip("'").replace("-", "_"), own.get("default"))
    unset = {"'store_true'": "False", "'store_false'": "True"}.get(own.get("action", ""))
    if own.get("is_flag") == "True":
        unset = "False"
    if unset and default in (unset, "None", None):
        return []
    raise InputError(
        f"The grid gives {flag} the value False, and {script.path.name} does not show how to turn it off: left out, it "
        f'may still be on. Write "{flag}": [True, None] to leave it out, "--no-{name}": [None, True] to pass '
        f'`--no-{name}`, or "{flag}=": [True, False] to pass `{flag}=False`. Nothing was started.'
    )


def _words_for(key: str, value: object) -> list[str]:
    if key.endswith("="):
        is_literal = value is None or isinstance(value, list | tuple)
        return [key + (str(value) if is_literal else as_words([value])[0])]
    if value is None:
        return []
    if value is True:
        return [key]
    if isinstance(value, list | tuple):
        return [key, *as_words(value)]
    [word] = as_words([value])
    looks_like_a_flag = word.startswith("-") and key.startswith("--")  # argparse takes -1e-05 for one
    return [f"{key}={word}"] if looks_like_a_flag else [key, word]


def _flags_to_join(script: Script, keys: Iterable[str]) -> set[str]:
    """Return the flags that the script can take only as `--name=value`."""
    sources = _sources_of(script)
    if not any("argv" in source and SPLITS_AT_EQUALS.search(source) for source in sources):
        return set()
    long_flags = (key for key in keys if key.startswith("--") and not key.endswith("="))
    return {flag for flag in long_flags if not any(f'"{flag}"' in text or f"'{flag}'" in text for text in sources)}


def _sources_of(script: Script) -> list[str]:
    """Return the text of the script, and of the files beside it that it imports or names."""
    names = PYTHON_FILE.findall(script.source) + [f"{name}.py" for name in IMPORTED_MODULE.findall(script.source)]
    sources = [script.source]
    for file in {folder / name for name in names for folder in (script.path.parent, script.cwd) if folder}:
        with suppress(OSError):
            sources.append(file.read_text("utf-8", "replace"))
    return sources
