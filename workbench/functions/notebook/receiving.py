"""In the kernel: apply what a cell changed to the notebook's variables, or load all its variables by themselves."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from workbench.errors import Damaged, WorkbenchError
from workbench.functions import results, snapshots
from workbench.functions.notebook import code, parcels, process_state
from workbench.functions.notebook.parcels import Originals
from workbench.functions.notebook.patches import Patch
from workbench.functions.notebook.sending import PROCESS_STATE
from workbench.jobs.folder import PICKLE, Attempt
from workbench.store.checksums import checked
from workbench.store.files import Json
from workbench.units import show_bytes

# Values in the parcel of changes that are no variables.
PATCHES = "<patches>"
REPLACED = "<replaced>"  # by the number of each original that could not be patched, its successor
ENVIRONMENT = "<environment>"  # the variables that the cell set, with None for those that it removed
LOCAL = "local "  # starts the name of a snapshot's variable that is no global of the cell


@dataclass
class Changes:
    """A parcel of changes, loaded and not yet applied."""

    reader: parcels.Reader
    values: Json = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each variable that did not arrive

    @property
    def assigned(self) -> Json:
        return variables_among(self.values)

    def apply(self, originals: Originals, namespace: Json, patches: list[Patch]) -> None:
        """Change the originals in place, and then bind the names."""
        self.reader.memory.overwrite_changed_inputs()
        for target, setter, state in patches:
            try:
                setter(target, state)
            except Exception as error:
                reason = f"its changes could not be applied: {error!r:.100}"
                stale = [name for name, value in namespace.items() if value is target]
                self.left_out |= dict.fromkeys(stale or [f"{code.describe(target)} inside a variable"], reason)
        for iterator, position in self.reader.list_iterators:  # a list may have been too short before its patch
            iterator.__setstate__(position)
        successors = {id(originals.objects[number]): new for number, new in self.values[REPLACED].items()}
        namespace.update({name: successors[id(value)] for name, value in namespace.items() if id(value) in successors})
        namespace.update(self.assigned)
        for name in [*self.reader.index["deleted"], *self.left_out]:
            namespace.pop(name, None)


def variables_among(values: Json) -> Json:
    return {name: value for name, value in values.items() if not name.startswith("<")}


def changes_folder(attempt: Attempt) -> Path:
    """Return the parcel that the cell stored when it ended, or else its last snapshot."""
    return attempt.changes if attempt.changes.is_dir() else snapshots.latest(attempt) or attempt.changes


def bring_back(attempt: Attempt, namespace: Json, originals: Originals | None) -> list[str]:
    """Make the notebook as the cell left it, and return a sentence for each thing that is not so.

    Without the kernel's `originals`, as after a restart, the stored inputs take their place.
    """
    mapped = _must_be_mapped(attempt, with_inputs=originals is None)
    restored: Json = {}
    if originals is None:
        inputs, originals = parcels.read_inputs(attempt.job.cell_inputs, namespace, mapped=mapped)
        for name, value in variables_among(inputs).items():
            # The cell cannot have changed a number or a text in place, so the user's new one stays, as new code does.
            is_defined_again = isinstance(value, (*code.DEFINITIONS, int, float, str)) and name in namespace
            if not is_defined_again and not isinstance(value, code.Lost):
                restored[name] = value
    changes = read_changes(changes_folder(attempt), namespace, originals, mapped=mapped, is_for_notebook=True)
    namespace.update(restored)
    changes.apply(originals, namespace, changes.values[PATCHES])
    _adopt_process_state(changes)

    sentences = [f"{name} did not come back, and is not defined: {why}." for name, why in changes.left_out.items()]
    for name, what in changes.reader.index["incomplete"].items():
        if name in changes.values and name != REPLACED:
            holder = name if name in changes.assigned else "An object that the cell changed"
            sentences.append(f"{holder} came back without {what}, which cannot leave a worker.")
    if mapped:
        size = show_bytes(changes.reader.memory.new_bytes())
        sentences.append(f"The kernel has no room for {size} of new arrays, so they are mapped from the run's folder.")
    return sentences


def _adopt_process_state(changes: Changes) -> None:
    process_state.restore_on_import(changes.values[PROCESS_STATE])
    for name, value in changes.values[ENVIRONMENT].items():
        if value is None:
            os.environ.pop(name, None)
        elif isinstance(value, str):  # a snapshot has no secrets
            os.environ[name] = value
    if folder := changes.reader.index["cwd"]:
        with suppress(OSError):
            os.chdir(folder)


def load_apart(attempt: Attempt, *, assigned_only: bool = False) -> tuple[Json, dict[str, str]]:
    """Return the cell's variables without touching the notebook's, and the reason for each that is left out."""
    mapped = _must_be_mapped(attempt, with_inputs=True)
    namespace, changes = read_apart(attempt, mapped=mapped)
    index = changes.reader.index
    wanted = index["first_names"] if assigned_only else namespace
    values = {name: namespace[name] for name in wanted if name in namespace and not name.startswith("__")}
    found = {name: value for name, value in values.items() if not isinstance(value, (*code.DEFINITIONS, code.Lost))}
    return _with_plain_names(found), _with_plain_names(changes.left_out)


def _with_plain_names(named: Json) -> Json:
    return {name.removeprefix(LOCAL): value for name, value in named.items()}


def load_snapshot(folder: Path) -> tuple[Json, dict[str, str]]:
    """Return the variables in the snapshot of a function or a script, and the reason for each that is left out."""
    changes = read_changes(folder, {}, Originals(), mapped=_lacks_room([folder]), is_for_notebook=False)
    return changes.values, changes.left_out


def read_apart(attempt: Attempt, *, mapped: bool) -> tuple[Json, Changes]:
    """Rebuild the worker's namespace from the stored inputs and changes."""
    namespace: Json = {"__name__": "__main__"}
    inputs, originals = parcels.read_inputs(attempt.job.cell_inputs, namespace, mapped=mapped, sets_modules=False)
    namespace.update(variables_among(inputs))
    changes = read_changes(changes_folder(attempt), namespace, originals, mapped=mapped, is_for_notebook=False)
    patches = [patch for patch in changes.values[PATCHES] if not _is_shared_with_notebook(patch[0])]
    changes.apply(originals, namespace, patches)
    return namespace, changes


def _is_shared_with_notebook(value: Any) -> bool:
    """Modules, and the classes that this process has already, are not loaded as copies."""
    is_its_class = isinstance(value, type) and getattr(sys.modules["__main__"], value.__name__, None) is value
    return is_its_class or isinstance(value, ModuleType)


def read_changes(
    folder: Path, namespace: Json, originals: Originals, *, mapped: bool, is_for_notebook: bool
) -> Changes:
    """Load a parcel of changes. For the notebook, the new variables that -o does not name are left in it."""
    with checked(folder / PICKLE).open("rb") as file:
        reader = parcels.Reader(file, folder, namespace, originals, mapped=mapped, sets_modules=is_for_notebook)
        index = reader.index
        sys.path += [entry for entry in index["path"] if entry not in sys.path]
        reader.import_submodules()
        changes = Changes(reader)
        names = index["first_names"] if is_for_notebook else index["names"]
        for position, name in enumerate(names):
            try:
                changes.values[name] = reader.load()
            except Damaged:
                raise
            except Exception as error:  # the rest of the stream cannot be read without this part
                changes.left_out = dict.fromkeys(names[position:], f"unpickling {name} raised {error!r:.200}")
                break

    for name, value in list(changes.values.items()):
        if isinstance(value, code.Lost):
            changes.left_out[name] = f"it is {value._what}, which cannot leave a worker"
            del changes.values[name]
    if reasons := [why for name, why in changes.left_out.items() if name.startswith("<")]:
        raise WorkbenchError(f"The cell's changes cannot be loaded, so the notebook is as it was before: {reasons[0]}.")
    changes.left_out |= {
        name: why for name, why in index["left_out"].items() if not (is_for_notebook and name.startswith(LOCAL))
    }
    return changes


def _must_be_mapped(attempt: Attempt, *, with_inputs: bool) -> bool:
    changes = changes_folder(attempt)
    return _lacks_room([changes, attempt.job.cell_inputs] if with_inputs else [changes])


def _lacks_room(folders: list[Path]) -> bool:
    """Return whether the parcels' arrays are too large to read into memory.

    Raise WorkbenchError if it is unsafe to load the first parcel, which builds on any other.
    """
    is_plain = all(parcels.index_of(folder)["is_plain"] for folder in folders)
    pickle_bytes = sum(checked(folder / PICKLE).stat().st_size for folder in folders)
    room = results.room_after(folders[0], pickle_bytes, is_plain)
    return sum(parcels.array_bytes(folder) for folder in folders) > room
