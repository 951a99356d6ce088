"""Set a worker up for a script, and store the script's variables when it has succeeded."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np

from workbench import slicing
from workbench.functions import main_function, shared_parameters
from workbench.functions.script import Script
from workbench.functions.summaries import is_model
from workbench.functions.worker import post_mortem
from workbench.jobs.context import Context
from workbench.jobs.pickling import is_file
from workbench.store.files import Json, read_record
from workbench.units import GB, MB, show_bytes

# A script that succeeds has saved what it needs, so its variables get only so much time and disk.
MODEL_BYTES = 1 * GB  # of models, with their optimizers
DATA_BYTES = 256 * MB  # of all other variables
MOST_OBJECTS = 300_000  # in one variable, since each takes time to pickle


def set_up(context: Context, script: Script) -> None:
    """Give the script the command line of this attempt, and the part of its `env` that the supervisor has left."""
    if "argv_file" in context.params:
        script.argv = read_record(context.folder.private / context.params["argv_file"], "argv")["argv"]
    if not script.env:
        return
    read_record(context.folder.environment, "variables")  # raises if the supervisor could not read it either
    if "PYTHONPATH" in script.env:
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        startup_folders = [entry for entry in inherited if Path(entry).is_relative_to(Path(__file__).parent.parent)]
        os.environ["PYTHONPATH"] = os.pathsep.join([*startup_folders, script.env["PYTHONPATH"]])
        sys.path[:0] = map(str, script.import_folders())
    if "inline" not in script.env.get("MPLBACKEND", "inline"):  # that backend works only in a kernel
        os.environ["MPLBACKEND"] = script.env["MPLBACKEND"]


def store_variables(context: Context) -> None:
    """Store the globals, and the variables of the main functions. No failure of this fails the run."""
    try:
        with suppress(Exception):
            values = _variables()
            too_large = _too_large(values)
            kept = {name: value for name, value in values.items() if name not in too_large}
            names = list(kept)
            most = post_mortem.MOST_VARIABLES
            post_mortem.store(context, {name: kept[name] for name in names[:most]}, [], names[most:], too_large)
    finally:
        main_function.frames.clear()  # which closes the files that those functions left open


def _variables() -> Json:
    """Return the variables by name. As after an exception, the innermost function has the first claim to a name."""
    namespaces = {name: frame.f_locals for name, frame in reversed(main_function.frames.items())}
    namespaces["__main__"] = vars(sys.modules["__main__"])
    values: Json = {}
    for function, namespace in namespaces.items():
        for name, value in post_mortem.variables_in(namespace):
            if _is_worth_keeping(value) and values.setdefault(name, value) is not value:
                values[f"{function}.{name}"] = value
    return values


def _is_worth_keeping(value: object) -> bool:
    """Return False for what nobody would miss: a file object, or the name that a `__future__` import leaves."""
    return not is_file(value) and type(value).__module__ != "__future__"


def _too_large(values: Json) -> dict[str, str]:
    """Return the reason for each variable that is not to be stored. The smallest are kept."""
    sizes = {name: _size_of(value) for name, value in values.items()}
    reasons = {name: f"it has over {MOST_OBJECTS:,} parts" for name, size in sizes.items() if size is None}
    bytes_left = {"models": MODEL_BYTES, "data": DATA_BYTES}
    limits = dict(bytes_left)
    for size, name in sorted((size, name) for name, size in sizes.items() if size is not None):
        kind = "models" if is_model(values[name]) or shared_parameters.trainable_ids(values[name]) else "data"
        bytes_left[kind] -= size
        if bytes_left[kind] < 0:
            reasons[name] = f"a script that succeeds keeps {show_bytes(limits[kind])} of {kind}"
    return reasons


def _size_of(value: object) -> int | None:
    """Estimate the bytes of all that can be reached from a value, or return None if that is too many objects."""
    size = 0
    seen: set[int] = set()
    pending = [value]
    objects_left = MOST_OBJECTS
    while pending:
        part = pending.pop()
        if id(part) in seen or isinstance(part, type | ModuleType | FunctionType):
            continue
        seen.add(id(part))
        if type(part) in (list, tuple, dict, set) and len(part) > objects_left:  # type: ignore[arg-type]
            return None
        if isinstance(part, np.ndarray):
            size += part.nbytes
            objects_left -= part.size if part.dtype.hasobject else 0
        elif slicing.is_tensor(part) or type(part).__module__ == "pyarrow.lib":
            with suppress(Exception):  # not all have a size
                size += part.nbytes  # type: ignore[attr-defined]
        else:
            size += sys.getsizeof(part) if type(part).__module__ == "builtins" else 0
            referents = gc.get_referents(part)
            objects_left -= len(referents)
            pending += referents
        if objects_left < 0:
            return None
    return size
