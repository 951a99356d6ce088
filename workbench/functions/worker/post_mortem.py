"""Describe the user's frames at an exception, and store their variables within the memory cap and the free disk."""

import linecache
import shutil
import site
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import BuiltinFunctionType, FrameType, FunctionType, ModuleType
from typing import IO, Any

import cloudpickle
import numpy as np
import psutil

from workbench import slicing
from workbench.functions import shared_parameters, variables
from workbench.functions.summaries import brief, is_model
from workbench.jobs import pickling, processes
from workbench.jobs.context import Context
from workbench.jobs.folder import PICKLE
from workbench.jobs.origin import is_from_environment
from workbench.jobs.redaction import Redactor, secrets_in
from workbench.jobs.secret_names import Secret
from workbench.store.checksums import seal
from workbench.store.files import Json, read_json, replacing, write_json
from workbench.units import MB

OUTER_FRAMES, INNER_FRAMES, MOST_VARIABLES = 4, 8, 200  # of a deep stack, and of one frame
SPARE_MEMORY, SHARE_OF_DISK = 48 * MB, 0.5
LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"), "<frozen")


class DoesNotFit(Exception):
    pass


def after_failure(context: Context, error: BaseException) -> None:
    context.phase("storing its variables")
    frames, found, surplus = list[Json](), dict[str, Any](), list[str]()
    redactor, stack = Redactor(context.secrets), _users_frames(error)
    kept_frames = stack[:OUTER_FRAMES] + stack[OUTER_FRAMES:][-INNER_FRAMES:]
    for frame, line in reversed(kept_frames):  # the innermost has the first claim to a name
        code, named = frame.f_code, _variables_in(frame)
        kept = dict(named[:MOST_VARIABLES])
        surplus += [name for name, _ in named[MOST_VARIABLES:]]
        shown = {name: redactor.values(brief(value)) for name, value in kept.items()}
        where = {"function": code.co_name, "file": code.co_filename, "line": line}
        source = redactor.source(linecache.getline(code.co_filename, line).strip())
        frames.insert(0, {**where, "code": source, "variables": shown})
        for name, value in kept.items():
            if found.setdefault(name, value) is not value:
                found.setdefault(f"{code.co_name.replace('<module>', '__main__')}.{name}", value)
    if len(kept_frames) < len(stack):
        frames[OUTER_FRAMES]["calls_left_out"] = len(stack) - len(kept_frames)
    store(context, found, frames, [name for name in surplus if name not in found])


def secrets_at(error: BaseException) -> list[Secret]:
    """Among the variables of the user's frames. One that is called just `key` is taken for a dict's."""
    namespaces = {id(names): names for frame, _ in _users_frames(error) for names in (frame.f_locals, frame.f_globals)}
    return [secret for names in namespaces.values() for secret in secrets_in(names) if secret.name != "key"]


def store(context: Context, found: Json, frames: list[Json], surplus: Sequence[str] = ()) -> None:
    """`surplus` names variables that are left out for their number."""
    (folder := context.attempt.variables).mkdir(exist_ok=True)
    hidden = [name for name, value in found.items() if is_from_environment(value)]
    left_out = dict.fromkeys(found, variables.CUT_SHORT) | dict.fromkeys(hidden, "it comes from the environment")
    left_out |= dict.fromkeys(surplus, f"a frame keeps {MOST_VARIABLES} variables")
    index: Json = {"frames": frames, "stored": {}, "left_out": left_out}
    write_json(variables.index_file(context.attempt), index)
    _send_own_modules_by_value()
    room = Room(context)
    pending = shared_parameters.groups({name: value for name, value in found.items() if name not in hidden})
    pending.sort(key=lambda names: (not any(is_model(found[name]) for name in names), _size(found[names[0]])))
    for number, names in enumerate(pending):
        try:
            room.pack(folder / str(number), {name: found[name] for name in names})
        except Exception as error:
            message = Redactor(context.secrets).output(str(error))
            reason = message if isinstance(error, DoesNotFit) else f"it cannot be pickled: {message[:100]}"
            left_out.update(dict.fromkeys(names, reason))
            if len(names) > 1:  # next, without the culprits; if there are none, each by itself
                good = [name for name in names if pickling.can_travel(found[name])]
                good = good if len(good) < len(names) else []
                pending[number + 1 : number + 1] = filter(None, [good, *([n] for n in names if n not in good)])
        else:
            index["stored"][str(number)] = names
            for name in names:
                del left_out[name]
        write_json(variables.index_file(context.attempt), index)


class Room:
    """What the variables may still take."""

    def __init__(self, context: Context) -> None:
        self._cap = read_json(context.attempt.status).get("cap") or sys.maxsize
        self._disk = shutil.disk_usage(context.attempt.path).free * SHARE_OF_DISK
        self._me = psutil.Process()

    def pack(self, folder: Path, named: Json) -> None:
        before = self._disk
        try:
            with replacing(folder) as staged:
                staged.mkdir()
                with (staged / PICKLE).open("wb") as file:
                    _Packer(_Counted(file, self), staged, named, self).dump(named)  # type: ignore[arg-type]
                seal(staged)
        except BaseException:
            self._disk = before
            raise

    def take_disk(self, size: int) -> None:
        self._disk -= size
        if self._disk < 0:
            raise DoesNotFit("it would take over half of the free disk")

    def check_memory(self, more: int = 0) -> None:
        if processes.memory_of([self._me]) + more > self._cap - SPARE_MEMORY:
            raise DoesNotFit("storing it would pass the memory cap")


class _Counted:
    def __init__(self, file: IO[bytes], room: Room) -> None:
        self._file, self._room = file, room

    def write(self, data: Any) -> int:
        self._room.take_disk(size := memoryview(data).nbytes)
        if size > 2**15:  # one of pickle's full frames, so the object is large
            self._room.check_memory()
        return self._file.write(data)


class _Packer(pickling.Packer):
    def __init__(self, file: IO[bytes], folder: Path, named: Json, room: Room) -> None:
        super().__init__(file, folder, set(pickling.large_arrays(named)))
        self._room = room

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        if isinstance(value, np.memmap):
            raise DoesNotFit("it is mapped from a file, which you can open again")
        if not isinstance(value, str) and is_from_environment(value):
            raise DoesNotFit("it holds the environment")
        if (size := pickling.file_size(value)) >= pickling.AS_FILE_BYTES and id(value) not in self._stored:
            self._room.take_disk(size)
        return super().persistent_id(value)

    def reducer_override(self, value: Any) -> Any:
        """A tensor comes back on the CPU, without its graph, and without the rest of what it is a view of."""
        if slicing.is_tensor(value) and type(value) is sys.modules["torch"].Tensor and not value.is_sparse:
            size = value.numel() * value.element_size()
            is_view = value.untyped_storage().nbytes() > size
            if is_view or value.device.type != "cpu" or value.requires_grad:
                self._room.check_memory(size * (is_view or value.device.type != "cpu"))
                plain = value.detach().to("cpu", copy=is_view)
                return sys.modules["torch"].Tensor.requires_grad_, (plain, value.requires_grad and value.is_leaf)
            self._room.check_memory(3 * size)  # torch copies it on the way
        elif slicing.is_tensor(value) and type(value) is sys.modules["torch"].nn.Parameter and _is_on_a_gpu(value):
            return type(value), (value.data, value.requires_grad), vars(value) or None  # its data goes the way above
        return super().reducer_override(value)


def _users_frames(error: BaseException) -> list[tuple[FrameType, int]]:
    """Those outside libraries, or else the first that is not ours."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__package__")).startswith("workbench.")
    ]
    users = [(frame, line) for frame, line in frames if not frame.f_code.co_filename.startswith(LIBRARIES)]
    if not users and error.__context__:  # a signal's handler has raised just after the user's code did
        users = _users_frames(error.__context__)
    return users or frames[:1]


def _variables_in(frame: FrameType) -> list[tuple[str, Any]]:
    """Models first."""
    code = (ModuleType, FunctionType, BuiltinFunctionType, type)
    named = ((name, value) for name, value in frame.f_locals.items() if name.isidentifier() and name[:2] != "__")
    values = [(name, value) for name, value in named if not isinstance(value, code)]
    return sorted(values, key=lambda pair: not is_model(pair[1]))


def _is_on_a_gpu(tensor: Any) -> bool:
    return tensor.device.type not in ("cpu", "meta")


def _size(value: Any) -> int:
    with suppress(Exception):
        return int(value.nbytes if isinstance(value, np.ndarray) or slicing.is_tensor(value) else sys.getsizeof(value))
    return 0


def _send_own_modules_by_value() -> None:
    """The kernel cannot import the modules that lie beside a script."""
    if script := getattr(sys.modules["__main__"], "__workbench_script__", None):
        for name, module in list(sys.modules.items()):
            file = str(vars(module).get("__file__")) if isinstance(module, ModuleType) else ""
            beside = script.parent / name.partition(".")[0]
            if beside.name != "workbench" and (Path(file).is_relative_to(beside) or file == f"{beside}.py"):
                with suppress(ValueError):
                    cloudpickle.register_pickle_by_value(module)
