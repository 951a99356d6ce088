"""Describe the user's frames at an exception, and store their variables within the memory cap and the free disk."""

import io
import linecache
import os
import shutil
import sys
import traceback
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from types import CellType, CodeType, FrameType, FunctionType, ModuleType
from typing import IO, Any

import cloudpickle
import numpy as np
import psutil

from workbench import slicing
from workbench.functions import shared_parameters, snapshots, variables
from workbench.functions.notebook.code import DEFINITIONS, Lost
from workbench.functions.notebook.reducing import Reducer
from workbench.functions.summaries import is_model, summarize
from workbench.functions.worker.stack import is_ours, is_users, trained_globals
from workbench.jobs import pickling, processes
from workbench.jobs.context import Context
from workbench.jobs.folder import PICKLE, Attempt
from workbench.jobs.origin import is_from_environment
from workbench.jobs.own_code import is_user_code
from workbench.jobs.redaction import Redactor, secrets_in
from workbench.jobs.secret_names import Secret
from workbench.store.checksums import seal
from workbench.store.files import Json, read_json, replacing, write_json
from workbench.units import MB

# Of a deep stack, only so many frames at each end are kept.
OUTER_FRAMES = 4
INNER_FRAMES = 8
MOST_VARIABLES = 200  # of one frame
SPARE_MEMORY = 48 * MB  # left free below the memory cap
SHARE_OF_DISK = 0.5  # the fraction of the free disk space that the variables may take
PICKLED_AS_USUAL = (ModuleType, FunctionType, type, CodeType, CellType, np.ndarray)  # a parcel has other ways for them


class DoesNotFit(Exception):
    """A variable is not stored. The message gives the reason."""


def after_failure(context: Context, error: BaseException, stored_apart: Json | None) -> None:
    """Summarize the user's frames in the error's traceback, and store their variables.

    stored_apart: a cell's namespace, whose variables are stored as its changes.
    """
    redactor = Redactor(context.secrets)
    stack = _users_frames(error)
    kept_frames = stack[:OUTER_FRAMES] + stack[OUTER_FRAMES:][-INNER_FRAMES:]

    summaries: list[Json] = []
    values: Json = {}
    surplus: list[str] = []
    for frame, line in reversed(kept_frames):  # the innermost has the first claim to a name
        frame_variables = variables_in(frame.f_locals)
        kept = dict(frame_variables[:MOST_VARIABLES])
        summaries.insert(0, _summarize_frame(frame, line, kept, redactor))
        if frame.f_locals is stored_apart:
            continue
        surplus += [name for name, _ in frame_variables[MOST_VARIABLES:]]
        for name, value in kept.items():
            if name not in values:
                values[name] = value
            elif values[name] is not value:
                function = frame.f_code.co_name.replace("<module>", "__main__")
                values.setdefault(f"{function}.{name}", value)
    if len(kept_frames) < len(stack):
        summaries[OUTER_FRAMES]["calls_left_out"] = len(stack) - len(kept_frames)
    values = trained_globals([frame for frame, _ in stack if frame.f_globals is not stored_apart]) | values
    store(context, values, summaries, [name for name in surplus if name not in values])


def store_globals(context: Context, left_out: Collection[str] = ()) -> None:
    """Store the variables of `__main__`, after its code has run to the end."""
    found = [(name, value) for name, value in variables_in(vars(sys.modules["__main__"])) if name not in left_out]
    store(context, dict(found[:MOST_VARIABLES]), [], [name for name, _ in found[MOST_VARIABLES:]])


def _summarize_frame(frame: FrameType, line: int, values: Json, redactor: Redactor) -> Json:
    code = frame.f_code
    return {
        "function": code.co_name,
        "file": code.co_filename,
        "line": line,
        "code": redactor.source(linecache.getline(code.co_filename, line).strip()),
        "variables": {name: redactor.values(summarize(value)) for name, value in values.items()},
    }


def secrets_at(error: BaseException) -> list[Secret]:
    """Return the secrets among the variables of the user's frames. Skip one named `key`: it is usually a dict key."""
    namespaces = {}  # by id, since frames share their globals
    for frame, _ in _users_frames(error):
        for namespace in (frame.f_locals, frame.f_globals):
            namespaces[id(namespace)] = namespace
    return [secret for namespace in namespaces.values() for secret in secrets_in(namespace) if secret.name != "key"]


def store(
    context: Context, values: Json, frames: list[Json], surplus: Sequence[str] = (), skipped: Json | None = None
) -> None:
    """Pickle variables into the attempt's `variables/`: models first, and then the smallest first.

    The index is rewritten after each group of them, so it is true even if the worker is killed on the way.

    frames: the summaries of the stack frames, for the index.
    surplus: the names of variables that are left out because their frame has too many.
    skipped: the reason for each other variable that the caller has left out.
    """
    folder = context.attempt.variables
    folder.mkdir(exist_ok=True)
    from_environment = [name for name, value in values.items() if is_from_environment(value)]
    left_out = dict.fromkeys(values, "the worker ended before it was stored")
    left_out |= dict.fromkeys(from_environment, "it comes from the environment")
    left_out |= dict.fromkeys(surplus, f"a frame keeps {MOST_VARIABLES} variables")
    left_out |= skipped or {}
    index: Json = {"frames": frames, "stored": {}, "left_out": left_out, "has_model": False}
    write_json(variables.index_file(context.attempt), index)

    pickle_local_modules_by_value()
    budget = Budget(context)
    # Variables that share parameters, such as a model and its optimizer, are pickled together.
    groups = shared_parameters.group_names({name: values[name] for name in values if name not in from_environment})
    groups.sort(key=lambda names: (not any(is_model(values[name]) for name in names), _size(values[names[0]])))
    for number, names in enumerate(groups):  # the list may grow as it is read
        try:
            budget.pack(folder / str(number), {name: values[name] for name in names})
        except Exception as error:
            message = Redactor(context.secrets).output(str(error))
            reason = message if isinstance(error, DoesNotFit) else f"it cannot be pickled: {message[:100]}"
            left_out.update(dict.fromkeys(names, reason))
            if len(names) > 1:
                groups[number + 1 : number + 1] = _split_group(names, values)  # these are tried next
        else:
            index["stored"][str(number)] = names
            for name in names:
                del left_out[name]
                index["has_model"] = index["has_model"] or bool(shared_parameters.trainable_ids(values[name]))
        write_json(variables.index_file(context.attempt), index)
    _discard_superseded_snapshot(context.attempt, values, left_out)


def _discard_superseded_snapshot(attempt: Attempt, values: Json, left_out: Collection[str]) -> None:
    """Keep the snapshot only if it has a model, or a cell's globals, that could not be stored now."""
    snapshot = snapshots.latest(attempt)
    if not snapshot:
        return
    holders = [name for name, value in values.items() if shared_parameters.trainable_ids(value)]
    has_lost_all_models = bool(holders) and all(name in left_out for name in holders)
    has_lost_a_model = has_lost_all_models or any(name in left_out for name in snapshots.models_in(snapshot))
    is_cell = attempt.job.cell_inputs.is_dir()
    if attempt.changes.is_dir() or not (is_cell or has_lost_a_model):
        snapshots.discard(attempt)


def _split_group(names: list[str], values: Json) -> list[list[str]]:
    """Split a group that could not be stored: set apart each variable that cannot be pickled, or else every one."""
    picklable = [name for name in names if pickling.can_travel(values[name])]
    if 0 < len(picklable) < len(names):
        return [picklable, *([name] for name in names if name not in picklable)]
    return [[name] for name in names]


class Budget:
    """The memory and disk space that storing variables may still take."""

    def __init__(self, context: Context) -> None:
        self._memory_cap = read_json(context.attempt.status).get("cap") or sys.maxsize
        self._disk_left = shutil.disk_usage(context.attempt.path).free * SHARE_OF_DISK
        self._process = psutil.Process()

    def pack(self, folder: Path, values: Json) -> None:
        """Pickle the values into a new folder. If that fails, nothing is left, and no disk space is counted."""
        disk_before = self._disk_left
        try:
            with replacing(folder) as staged:
                staged.mkdir()
                with (staged / PICKLE).open("wb") as file:
                    budgeted_file: Any = _BudgetedFile(file, self)
                    _BudgetedPacker(budgeted_file, staged, values, self).dump(values)
                seal(staged)  # writes the checksums
        except BaseException:
            self._disk_left = disk_before
            raise

    def take_disk(self, size: int) -> None:
        self._disk_left -= size
        if self._disk_left < 0:
            raise DoesNotFit("it would take over half of the free disk")

    def check_memory(self, extra_bytes: int = 0) -> None:
        if processes.memory_of([self._process]) + extra_bytes > self._memory_cap - SPARE_MEMORY:
            raise DoesNotFit("storing it would pass the memory cap")


class _BudgetedFile:
    """Checks the budget before each write."""

    def __init__(self, file: IO[bytes], budget: Budget) -> None:
        self._file = file
        self._budget = budget

    def write(self, data: Any) -> int:
        size = memoryview(data).nbytes
        self._budget.take_disk(size)
        if size > 2**15:  # one of pickle's full frames, so the object is large
            self._budget.check_memory()
        return self._file.write(data)


class _BudgetedPacker(pickling.Packer):
    """A pickler that checks the budget before it stores a large array or copies a tensor."""

    def __init__(self, file: IO[bytes], folder: Path, values: Json, budget: Budget) -> None:
        super().__init__(file, folder, set(pickling.large_arrays(values)))
        self._budget = budget
        # A trainer is worth having without its log file or its writer's thread, so those get stand-ins.
        has_trainer = any(is_user_code(type(one)) and shared_parameters.trainable_ids(one) for one in values.values())
        self._lenient = Reducer(io.BytesIO(), {}) if has_trainer else None

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        if self._lenient and pickling.is_handle(value):
            return None
        if isinstance(value, np.memmap):
            raise DoesNotFit("it is mapped from a file, which you can open again")
        if not isinstance(value, str) and is_from_environment(value):
            raise DoesNotFit("it holds the environment")
        size = pickling.file_size(value)
        if size >= pickling.AS_FILE_BYTES and id(value) not in self._stored:
            self._budget.take_disk(size)
        return super().persistent_id(value)

    def reducer_override(self, value: Any) -> Any:
        """Pickle a tensor so that it comes back on the CPU, without its graph or the rest of what it is a view of."""
        if not slicing.is_tensor(value):
            if self._lenient and not isinstance(value, PICKLED_AS_USUAL):
                return self._lenient.reducer_override(value)
            return super().reducer_override(value)
        torch = sys.modules["torch"]
        if type(value) is torch.Tensor and not value.is_sparse:
            size = value.numel() * value.element_size()
            is_view = value.untyped_storage().nbytes() > size
            needs_copy = is_view or value.device.type != "cpu"
            if needs_copy or value.requires_grad:
                self._budget.check_memory(size if needs_copy else 0)
                detached = value.detach().to("cpu", copy=is_view)
                return torch.Tensor.requires_grad_, (detached, value.requires_grad and value.is_leaf)
            self._budget.check_memory(3 * size)  # torch copies it on the way
        elif type(value) is torch.nn.Parameter and _is_on_a_gpu(value):
            return type(value), (value.data, value.requires_grad), vars(value) or None  # its data is handled above
        return super().reducer_override(value)


def _users_frames(error: BaseException) -> list[tuple[FrameType, int]]:
    """Return the traceback's frames outside libraries, or else the first that is not ours, with their line numbers."""
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if not is_ours(frame)]
    users_frames = [(frame, line) for frame, line in frames if is_users(frame)]
    if not users_frames and error.__context__:  # a signal's handler has raised just after the user's code did
        users_frames = _users_frames(error.__context__)
    return users_frames or frames[:1]


def variables_in(namespace: Json) -> list[tuple[str, Any]]:
    """Return the names and values of the variables, models first, and without modules, functions or classes."""
    code_types = (*DEFINITIONS, Lost)
    pairs = [
        (name, value)
        for name, value in namespace.items()
        if name.isidentifier() and not name.startswith("__") and not isinstance(value, code_types)
    ]
    return sorted(pairs, key=lambda pair: not is_model(pair[1]))


def _is_on_a_gpu(tensor: Any) -> bool:
    return tensor.device.type not in ("cpu", "meta")


def _size(value: Any) -> int:
    with suppress(Exception):
        return int(value.nbytes if isinstance(value, np.ndarray) or slicing.is_tensor(value) else sys.getsizeof(value))
    return 0


def pickle_local_modules_by_value() -> None:
    """Have pickles include the code of the modules that lie beside a script, since the kernel cannot import them."""
    script = getattr(sys.modules["__main__"], "__workbench_script__", None)
    if not script:
        return
    beside = str(script.parent).rstrip(os.sep) + os.sep  # as text, since pathlib takes long over thousands of modules
    for name, module in list(sys.modules.items()):
        file = str(vars(module).get("__file__")) if isinstance(module, ModuleType) else ""
        package = name.partition(".")[0]
        if package != "workbench" and (file.startswith(beside + package + os.sep) or file == f"{beside}{package}.py"):
            with suppress(ValueError):
                cloudpickle.register_pickle_by_value(module)
