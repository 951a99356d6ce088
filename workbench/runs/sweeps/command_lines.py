"""Turn a choice from a sweep's grid into a script's arguments.

    "--lr": 0.1     --lr 0.1          "--amp": True     --amp           "--size": [2, 3]    --size 2 3
    "--lr=": 0.1    --lr=0.1          "--amp": False    (nothing)       "lr=": 0.1          lr=0.1

A script that splits its own arguments at "=" gets the joined form for any long flag that it does not name.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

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
    return [
        [word for key, value in choice.items() for word in _words_for(f"{key}=" if key in joined else key, value)]
        for choice in choices
    ]


def _words_for(key: str, value: object) -> list[str]:
    if isinstance(value, np.generic):
        value = value.item()
    if key.endswith("="):
        is_literal = value is None or isinstance(value, list | tuple)
        return [key + (str(value) if is_literal else as_words([value])[0])]
    if value is None or value is False:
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
