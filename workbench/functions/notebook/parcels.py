"""Write and read a parcel: a folder with named values that share their objects, in one pickle stream.

    content.pickle      each value in turn
    index.json          their names, in that order, and what the writer adds
    memory.json, *.bin  the memory of arrays and tensors

A parcel of changes refers to the objects and the memory of the parcel of inputs, which are its Originals.
"""

import json
import linecache
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import IO, Any

import numpy as np

from workbench.functions.notebook import arrays, code, memory, names
from workbench.functions.notebook.arrays import Reduced
from workbench.functions.notebook.module_values import Reach, apply, missed_by_parcels
from workbench.functions.notebook.reducing import Reducer
from workbench.functions.summaries import is_model, is_trained_part
from workbench.jobs import pickling
from workbench.jobs.folder import PICKLE
from workbench.jobs.own_code import is_user_code
from workbench.jobs.pickling_guard import MemoryGuard, TooLarge
from workbench.store.checksums import checked
from workbench.store.files import Json, read_record, write_record

INDEX = "index.json"
NAMESPACE = "the namespace"  # the persistent id of the notebook's globals. The others are numbers, tuples and bytes
MODULE_VALUES = "<module values"  # so start the names of those of the user's modules, which are no variables
ATOMS = frozenset({int, float, bool, type(None)})
SHORTEST_ORIGINAL = 100  # a shorter text is cheaper to send again than to keep track of
# Loading these runs no code but NumPy's, torch's and our own.
PLAIN_TYPES = (type, FunctionType, CodeType, ModuleType, np.dtype, np.generic, complex, range, slice)


@dataclass
class Originals:
    """The objects of a parcel of inputs, by their numbers in its pickle, and its blocks of memory."""

    objects: dict[int, Any] = field(default_factory=dict)
    blocks: list[memory.Block] = field(default_factory=list)


def _worth_tracking(objects: Iterator[tuple[int, Any]]) -> dict[int, Any]:
    return {number: value for number, value in objects if type(value) is not str or len(value) >= SHORTEST_ORIGINAL}


@dataclass
class Contents:
    """What a parcel is to hold. A reader can stop before the `rest`."""

    first: Json
    on_demand: Json  # each of these joins the first if a function in the parcel uses it as a global
    rest: Json


@dataclass
class Base:
    """What a parcel of changes builds on."""

    originals: Originals
    changed_blocks: tuple[int, ...]


@dataclass
class Written:
    """What was found on writing a parcel. `lost` and `incomplete` name the culprit for each variable."""

    originals: Originals
    first_names: list[str]
    lost: dict[str, str]  # variables of which nothing travelled
    incomplete: dict[str, str]  # variables that travelled, with a Lost in place of some part
    sources: dict[str, list[str]]  # the lines of each cell whose code is in the parcel
    reach: Reach  # the user's modules that the values lead to


class Writer(Reducer):
    """Pickles one value after another, and notes what they are made of."""

    def __init__(self, file: IO[bytes], namespace: Json, known: Mapping[int, int], guard: MemoryGuard | None) -> None:
        super().__init__(file, namespace)
        self._known = known  # the number of each original, by its id
        self._guard = guard
        self.given_up: set[int] = set()  # the ids of objects that are to be Lost as a whole
        self.culprits: list[Any] = []  # the objects that are Lost
        self.spans: list[memory.Span] = []
        self.codes: list[CodeType] = []
        self.modules: list[str] = []
        self.globals_used: list[str] = []
        self.is_plain = True
        self.reach = Reach()

    def persistent_id(self, value: Any) -> Any:
        """Pickle calls this for every object. Return a reference for what is stored elsewhere, and else None."""
        kind = type(value)
        if kind in ATOMS or value is NAMESPACE:
            return None
        if kind is memory.Span:
            self.spans.append(value)
            return (len(self.spans) - 1,)
        if value is self.namespace:
            return NAMESPACE
        if self._guard and not (kind is np.ndarray and arrays.is_plain_array(value)):
            self._guard.admit(value)
        return self._known.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self.given_up:
            return self.lose(value)
        self.reach.note(value)
        if self.is_notebook_function(value):
            self.codes.append(value.__code__)
            self.globals_used += names.globals_read(value.__code__)
        name = value.__name__ if isinstance(value, type | FunctionType) else None
        if name and self.namespace.get(name) is value:
            self.globals_used.append(name)  # where `pickle` and `torch.save` will look for it
        if isinstance(value, ModuleType):
            self.modules.append(value.__name__)
        if not (isinstance(value, PLAIN_TYPES) or arrays.is_plain_array(value) or arrays.is_plain_tensor(value)):
            self.is_plain &= type(value).__module__ in ("builtins", "collections", "torch")
        return self.reach.reduce_marker(value) or super().reducer_override(value)

    def lose(self, value: Any) -> Reduced:
        self.culprits.append(value)
        return super().lose(value)

    def check_disk(self, array_bytes: int) -> None:
        """Is called before the arrays are written, so that a writer with a budget can raise OSError."""


MakeWriter = Callable[[IO[bytes], Json, Mapping[int, int]], Writer]  # takes the first three arguments of Writer


def refer_to_environment(text: str, names: dict[str, str]) -> bytes:
    """Return a persistent id for a text that has secrets. `names` gives the environment variable of each secret."""
    pieces = re.split(f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})", text)
    pieces[1::2] = [names[secret] for secret in pieces[1::2]]
    return json.dumps(pieces).encode()


def _fill_from_environment(reference: bytes) -> str | code.Lost:
    pieces = json.loads(reference)
    if missing := [name for name in pieces[1::2] if name not in os.environ]:
        return code.Lost(f"a text with the value of the environment variable {missing[0]}")
    pieces[1::2] = [os.environ[name].strip() for name in pieces[1::2]]
    return "".join(pieces)


def write(
    folder: Path,
    contents: Contents,
    namespace: Json,
    cell_code: CodeType,
    base: Base | None = None,
    index: Json | None = None,
    make_writer: MakeWriter | None = None,
) -> Written:
    """Write a parcel, and add `index` to its index. With no `base` or `make_writer`, the kernel's memory is guarded."""
    folder.mkdir(exist_ok=True)
    originals = base.originals if base else Originals()
    known = {id(value): number for number, value in originals.objects.items()}
    lost: dict[str, str] = {}
    while True:
        with (folder / PICKLE).open("wb") as file, suppress(_StartAgain):
            if make_writer:
                writer = make_writer(file, namespace, known)
            else:
                writer = Writer(file, namespace, known, None if base else MemoryGuard(namespace))
            stream = _Stream(writer, contents.on_demand, lost)
            stream.add(contents.first)
            first_names = list(stream.names)
            stream.add(contents.rest)
            if not base and not make_writer:
                stream.add_own_modules(cell_code)
            break

    changed_blocks = base.changed_blocks if base else ()
    writer.check_disk(memory.bytes_to_write(writer.spans, originals.blocks, changed_blocks))
    blocks = memory.write(folder, writer.spans, originals.blocks, changed_blocks)
    modules = [value.__name__ for value in contents.first.values() if type(value) is ModuleType]
    own_index = {
        "names": list(stream.names),
        "first_names": first_names,
        "incomplete": stream.incomplete,
        "submodules": names.loaded_submodules([*modules, *writer.modules], [cell_code, *writer.codes]),
        "is_plain": writer.is_plain,
    }
    write_record(folder / INDEX, own_index | (index or {}))
    files = {code.co_filename for code in writer.codes}
    sources = {name: linecache.getlines(name) for name in files if not Path(name).exists()}
    objects = {} if base or make_writer else _worth_tracking(iter(writer.memo.copy().values()))
    return Written(Originals(objects, blocks), first_names, lost, stream.incomplete, sources, writer.reach)


class _StartAgain(Exception):
    """A variable has turned out to be lost after a part of it was written."""


class _Stream:
    """One try at pickling all values. It adds to `lost`, which the next try starts with."""

    def __init__(self, writer: Writer, on_demand: Json, lost: dict[str, str]) -> None:
        self._writer = writer
        self._on_demand = on_demand
        self._lost = lost
        self.names: dict[str, None] = {}  # in their order
        self.incomplete: dict[str, str] = {}

    def add(self, values: Json) -> None:
        """Pickle the values, and the globals that their functions use."""
        for name, value in values.items():
            self._add_one(name, value)
        while self._writer.globals_used:
            name = self._writer.globals_used.pop()
            if name in self._on_demand and not name.startswith("__"):
                self._add_one(name, self._on_demand[name])

    def add_own_modules(self, cell_code: CodeType) -> None:
        """Pickle the user's modules that the cell and the values so far lead to, with the values in those."""
        self._writer.reach.note(cell_code)
        while modules := self._writer.reach.new_modules():
            self.add({f"{MODULE_VALUES} of {module.__name__}>": missed_by_parcels(module) for module in modules})

    def _add_one(self, name: str, value: Any) -> None:
        if name in self.names:
            return
        self.names[name] = None
        writer = self._writer
        if name in self._lost:
            writer.given_up.add(id(value))
            writer.dump(code.Lost(self._lost[name]) if _is_container(value) else value)
            return

        writer.culprits.clear()
        try:
            writer.dump(value)
        except (TooLarge, MemoryError, OSError):
            raise
        except Exception as error:
            self._lost[name] = "nested too deeply" if isinstance(error, RecursionError) else code.describe(value)
            raise _StartAgain from None
        if writer.culprits and _is_useful_if_incomplete(value) and writer.culprits[0] is not value:
            self.incomplete[name] = code.describe(writer.culprits[0])
        elif writer.culprits:
            self._lost[name] = code.describe(value)
            if writer.culprits[0] is not value:
                raise _StartAgain


def _is_container(value: Any) -> bool:
    """Pickle writes these by itself, and asks no reducer."""
    return type(value) in (list, tuple, dict, set, frozenset)


def _is_useful_if_incomplete(value: Any) -> bool:
    """A library's object that has lost its threads or files is of no use. A model or the user's own object still is."""
    is_code = isinstance(value, type | FunctionType | ModuleType)
    is_trained = is_model(value) or is_trained_part(value)
    return is_code or is_trained or isinstance(value, list | tuple | dict | set) or is_user_code(type(value))


def index_of(folder: Path) -> Json:
    return read_record(folder / INDEX, "names")


def array_bytes(folder: Path) -> int:
    """Return the memory that the parcel's own arrays and tensors take."""
    return memory.StoredMemory(folder, mapped=False).new_bytes()


class Reader(pickling.Unpickler):
    """Loads a parcel's values one after another. The notebook's functions among them get `namespace` as their globals.

    Unless `sets_modules`, the user's own modules keep the values that they have in this process.
    """

    def __init__(
        self, file: IO[bytes], folder: Path, namespace: Json, inputs: Originals, *, mapped: bool, sets_modules: bool
    ) -> None:
        super().__init__(file, lends_classes=True)
        self.index = index_of(folder)
        self.memory = memory.StoredMemory(folder, inputs.blocks, mapped=mapped)
        self._namespace = namespace
        self._inputs = inputs
        self._sets_modules = sets_modules
        self.list_iterators: list[tuple[Any, int]] = []  # each with its position

    def persistent_load(self, reference: Any) -> Any:
        if reference == NAMESPACE:
            return self._namespace
        if isinstance(reference, bytes):
            return _fill_from_environment(reference)
        return self._inputs.objects[reference] if isinstance(reference, int) else self.memory.place(*reference)

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if found is code.set_position:
            return _noting_positions(self.list_iterators)
        return (lambda *_: None) if found is code.set_module_values and not self._sets_modules else found

    def import_submodules(self) -> None:
        for name in self.index["submodules"]:
            with suppress(ImportError):
                import_module(name)


def _noting_positions(noted: list[tuple[Any, int]]) -> Callable[[Any, int], None]:
    def set_position(iterator: Any, position: int) -> None:
        code.set_position(iterator, position)
        noted.append((iterator, position))

    return set_position


def read_inputs(folder: Path, namespace: Json, *, mapped: bool, sets_modules: bool = True) -> tuple[Json, Originals]:
    """Return the values in a parcel of inputs, and their objects."""
    with checked(folder / PICKLE).open("rb") as file:
        reader = Reader(file, folder, namespace, Originals(), mapped=mapped, sets_modules=sets_modules)
        reader.import_submodules()
        values = {name: reader.load() for name in reader.index["names"]}
        for name in values:
            if name.startswith(MODULE_VALUES) and sets_modules:
                apply(values[name])
        objects = _worth_tracking(iter(reader.memo.copy().items()))
    return values, Originals(objects, reader.memory.blocks())
