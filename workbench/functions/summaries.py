"""A value in a few words. No code of the user's is run for it, not even a `repr`."""

import ast
import dataclasses
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from workbench import slicing
from workbench.jobs.origin import is_from_environment
from workbench.jobs.redaction import Redactor
from workbench.store.files import Json
from workbench.units import counted

LONGEST_TEXT, MOST_ITEMS, MOST_FIELDS = 120, 8, 50
FROM_THE_ENVIRONMENT = "(from the environment)"
QUOTED_TEXT = re.compile(r"""(b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))(…?)""")


def brief(value: Any, *, reads_arrays: bool = True, quotes_text: bool = False) -> str:
    """Arrays are read to say whether they are finite. Text may be a secret, so by default only its length is given."""
    with suppress(Exception):
        return _brief(value, reads_arrays, quotes_text)
    return type(value).__name__


def without_text(words: str) -> str:
    """Of a stored brief. An earlier release quoted a variable's text there."""

    def length_of(quoted: re.Match[str]) -> str:
        try:
            measured = _length_of(ast.literal_eval(quoted[1]))
        except (SyntaxError, ValueError):  # these are apostrophes in a path
            return quoted[0]
        return measured.replace(" of ", " of over ") if quoted[2] else measured

    return QUOTED_TEXT.sub(length_of, words)


def as_setting(value: Any) -> Any:
    """A number, a truth value or short text as it is, and anything else in brief."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    is_short_text = type(value) is str and len(value) <= LONGEST_TEXT and not is_from_environment(value)
    if value is None or type(value) in (bool, int, float) or is_short_text:
        return value
    return brief(value, reads_arrays=False, quotes_text=True)


def variables_as_settings(variables: Json) -> Json:
    """For a cell's inputs and a function's globals. Of these, only a CONSTANT and a configuration show their text."""
    texts = {name for name, value in variables.items() if isinstance(value, str | list | tuple) and not name.isupper()}
    return as_settings(variables) | {name: brief(variables[name], reads_arrays=False) for name in texts}


def as_settings(arguments: Json) -> Json:
    """With the fields of a configuration, such as a dict or a dataclass, under names like `config.lr`."""
    found: Json = {}
    for name, value in arguments.items():
        is_record = dataclasses.is_dataclass(value) or type(value).__name__.endswith("Namespace")
        fields = getattr(value, "__dict__", {}) if is_record and not isinstance(value, type) else value
        if type(fields) is dict and 0 < len(fields) <= MOST_FIELDS and not is_from_environment(fields):
            found |= {f"{name}.{key}": as_setting(inner) for key, inner in fields.items()}
        else:
            found[name] = as_setting(value)
    return found


def is_network(value: object) -> bool:
    return "torch.nn" in sys.modules and isinstance(value, sys.modules["torch.nn"].Module)


def is_model(value: object) -> bool:
    """A torch module, or an object that is trained by `fit`."""
    return is_network(value) or (not isinstance(value, type) and callable(getattr(type(value), "fit", None)))


def _brief(value: Any, reads_arrays: bool, quotes_text: bool, *, is_inner: bool = False) -> str:
    kind = type(value).__name__
    finiteness = _finiteness if reads_arrays else lambda _: []
    if is_from_environment(value):
        return FROM_THE_ENVIRONMENT
    if type(value) in (str, np.str_) and quotes_text:
        text = Redactor().values(str(value[: 100 * LONGEST_TEXT]))  # before the cut, which could halve a secret
        return repr(text[:LONGEST_TEXT]) + "…" * (len(text) > LONGEST_TEXT)
    if type(value) in (str, bytes, bytearray, np.str_, np.bytes_):
        return _length_of(value)
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    if value is None or (
        isinstance(value, Number | np.bool_ | np.datetime64 | PurePath | range) and _is_library(value)
    ):
        return str(value)[:LONGEST_TEXT]
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        return value.__name__
    if type(value) in (list, tuple) and len(value) <= MOST_ITEMS and not is_inner:
        text = ", ".join(_brief(inner, reads_arrays, quotes_text, is_inner=True) for inner in value)
        if len(text) <= LONGEST_TEXT:
            return f"[{text}]" if isinstance(value, list) else f"({text})"
    if isinstance(value, list | tuple | set | Mapping) and _is_library(value):
        return f"{kind} of {counted(len(value), 'item')}"
    if is_network(value):
        weights = list(value.parameters())
        facts = [counted(sum(own.numel() for own in weights), "parameter")]
        facts += dict.fromkeys(str(fact).removeprefix("torch.") for own in weights for fact in (own.dtype, own.device))
        return f"{kind}: {', '.join([*facts, *finiteness(weights)])}"
    if isinstance(value, np.ndarray) or slicing.is_tensor(value):
        facts = [f"shape {tuple(value.shape)}", str(value.dtype).removeprefix("torch.")]
        facts += [str(value.device)] * slicing.is_tensor(value)
        with suppress(Exception):  # as for a sparse tensor, or after an error on the GPU
            facts = [f"{value.item():.6g}", *facts] if not value.shape else facts
            facts += [] if isinstance(value, np.memmap) else finiteness([value])
        return f"{kind}: {', '.join(facts)}"
    if _is_library(value) and isinstance(shape := getattr(value, "shape", None), tuple):
        return f"{kind}: shape {shape}"
    if type(value).__module__ == "torch" and kind in ("device", "dtype"):
        return str(value)
    return kind


def _length_of(text: str | bytes) -> str:
    return f"{type(text).__name__} of {counted(len(text), 'character' if isinstance(text, str) else 'byte')}"


def _is_library(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    return package in sys.stdlib_module_names or package in ("numpy", "pandas", "scipy", "workbench")


def _finiteness(arrays: list[Any]) -> list[str]:
    """Block by block, so that it takes no memory to speak of."""
    floats = [a for a in arrays if (a.is_floating_point() if slicing.is_tensor(a) else a.dtype.kind in "fc")]
    parts = (slicing.as_numpy(array[index]) for array in floats for index in slicing.blocks(tuple(array.shape), 8))
    bad = sum(part.size - int(np.isfinite(part).sum()) for part in parts)
    return [f"not finite in {counted(bad, 'place')}" if bad else "finite"] if floats else []
