"""Summarize a value in a few words. None of the user's code is run for it, not even a `repr`."""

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
from workbench.loaded import is_instance
from workbench.store.files import Json
from workbench.units import counted

LONGEST_TEXT = 120  # characters
MOST_ITEMS = 8  # of a list or tuple that is shown item by item
MOST_FIELDS = 50  # of a configuration that is shown field by field
FROM_THE_ENVIRONMENT = "(from the environment)"
QUOTED_TEXT = re.compile(r"""(b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))(…?)""")


def summarize(value: Any, *, reads_arrays: bool = True, quotes_text: bool = False) -> str:
    """Return a summary such as "ndarray: shape (3,), float32, finite", or the type's name if that fails.

    reads_arrays: whether to read arrays, to say if they are finite.
    quotes_text: whether to show text. It may be a secret, so by default only its length is given.
    """
    with suppress(Exception):
        return _summarize(value, reads_arrays, quotes_text)
    return type(value).__name__


def without_text(words: str) -> str:
    """Replace quoted text in a stored summary with its length. Runs of an earlier release have such quotes."""

    def length_of(quoted: re.Match[str]) -> str:
        literal, ellipsis = quoted.groups()
        try:
            length = _describe_length(ast.literal_eval(literal))
        except (SyntaxError, ValueError):  # these are apostrophes in a path
            return quoted[0]
        return length.replace(" of ", " of over ") if ellipsis else length

    return QUOTED_TEXT.sub(length_of, words)


def as_setting(value: Any) -> Any:
    """Return a number, a boolean, None or short text as it is, and a summary of anything else."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    is_short_text = type(value) is str and len(value) <= LONGEST_TEXT and not is_from_environment(value)
    if value is None or type(value) in (bool, int, float) or is_short_text:
        return value
    return summarize(value, reads_arrays=False, quotes_text=True)


def as_settings(arguments: Json) -> Json:
    """Turn arguments into settings. A configuration, such as a dict or a dataclass, gives names like `config.lr`."""
    settings: Json = {}
    for name, value in arguments.items():
        is_record = dataclasses.is_dataclass(value) or type(value).__name__.endswith("Namespace")
        fields = getattr(value, "__dict__", {}) if is_record and not isinstance(value, type) else value
        if type(fields) is dict and 0 < len(fields) <= MOST_FIELDS and not is_from_environment(fields):
            settings |= {f"{name}.{key}": as_setting(field) for key, field in fields.items()}
        else:
            settings[name] = as_setting(value)
    return settings


def variables_as_settings(variables: Json) -> Json:
    """Turn a cell's inputs or a function's globals into settings. Only CONSTANTS and configurations show their text."""
    settings = as_settings(variables)
    for name, value in variables.items():
        if isinstance(value, str | list | tuple) and not name.isupper():
            settings[name] = summarize(value, reads_arrays=False)
    return settings


def is_network(value: object) -> bool:
    """Return whether the value is a torch module, without importing torch."""
    return is_instance(value, "torch.nn", "Module")


def is_trained_part(value: object) -> bool:
    """Return whether the value is a torch module, optimizer or scheduler, without importing torch."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "optim"):
        return False
    return issubclass(type(value), (torch.nn.Module, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler))


def is_model(value: object) -> bool:
    """Return whether the value is a torch module, or an object that is trained by `fit`."""
    return is_network(value) or (not isinstance(value, type) and callable(getattr(type(value), "fit", None)))


def _summarize(value: Any, reads_arrays: bool, quotes_text: bool, *, is_nested: bool = False) -> str:
    type_name = type(value).__name__
    if is_from_environment(value):
        return FROM_THE_ENVIRONMENT
    if type(value) in (str, np.str_) and quotes_text:
        return _quote(value)
    if type(value) in (str, bytes, bytearray, np.str_, np.bytes_):
        return _describe_length(value)
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    if value is None:
        return "None"
    if isinstance(value, Number | np.bool_ | np.datetime64 | PurePath | range) and _has_library_type(value):
        return str(value)[:LONGEST_TEXT]
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        return value.__name__
    if type(value) in (list, tuple) and len(value) <= MOST_ITEMS and not is_nested:
        items = ", ".join(_summarize(item, reads_arrays, quotes_text, is_nested=True) for item in value)
        if len(items) <= LONGEST_TEXT:
            return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, list | tuple | set | Mapping) and _has_library_type(value):
        return f"{type_name} of {counted(len(value), 'item')}"
    if is_network(value):
        return f"{type_name}: {_describe_network(value, reads_arrays)}"
    if isinstance(value, np.ndarray) or slicing.is_tensor(value):
        return f"{type_name}: {_describe_array(value, reads_arrays)}"
    if _has_library_type(value):
        shape = getattr(value, "shape", None)
        if isinstance(shape, tuple):
            return f"{type_name}: shape {shape}"
    if type(value).__module__ == "torch" and type_name in ("device", "dtype"):
        return str(value)
    return type_name


def _quote(text: str) -> str:
    redacted = Redactor().values(str(text[: 100 * LONGEST_TEXT]))  # before the cut, which could halve a secret
    quoted = repr(redacted[:LONGEST_TEXT])
    return f"{quoted}…" if len(redacted) > LONGEST_TEXT else quoted


def _describe_length(text: str | bytes) -> str:
    unit = "character" if isinstance(text, str) else "byte"
    return f"{type(text).__name__} of {counted(len(text), unit)}"


def _describe_network(network: Any, reads_arrays: bool) -> str:
    parameters = list(network.parameters())
    details = [counted(sum(parameter.numel() for parameter in parameters), "parameter")]
    for parameter in parameters:
        for attribute in (parameter.dtype, parameter.device):
            detail = str(attribute).removeprefix("torch.")
            if detail not in details:
                details.append(detail)
    if reads_arrays:
        details += _describe_finiteness(parameters)
    return ", ".join(details)


def _describe_array(array: Any, reads_arrays: bool) -> str:
    details = [f"shape {tuple(array.shape)}", str(array.dtype).removeprefix("torch.")]
    if slicing.is_tensor(array):
        details.append(str(array.device))
    with suppress(Exception):  # as for a sparse tensor, or after an error on the GPU
        if not array.shape:
            details.insert(0, f"{array.item():.6g}")
        if reads_arrays and not isinstance(array, np.memmap):
            details += _describe_finiteness([array])
    return ", ".join(details)


def _describe_finiteness(arrays: list[Any]) -> list[str]:
    """Return one phrase, or none if no array holds floats. They are read in blocks, to take little memory."""
    float_arrays = [array for array in arrays if _holds_floats(array)]
    if not float_arrays:
        return []
    not_finite = 0
    for array in float_arrays:
        for index in slicing.blocks(tuple(array.shape), 8):  # as if each value had 8 bytes
            block = slicing.as_numpy(array[index])
            not_finite += block.size - int(np.isfinite(block).sum())
    return [f"not finite in {counted(not_finite, 'place')}" if not_finite else "finite"]


def _holds_floats(array: Any) -> bool:
    return array.is_floating_point() if slicing.is_tensor(array) else array.dtype.kind in "fc"


def _has_library_type(value: object) -> bool:
    """Return whether the value's class is a known library's, so that calling its methods runs no code of the user's."""
    package = type(value).__module__.partition(".")[0]
    return package in sys.stdlib_module_names or package in ("numpy", "pandas", "scipy", "workbench")
