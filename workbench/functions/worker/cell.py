"""Give a notebook cell its variables in a worker, and store what it has changed."""

import os
import sys
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt

from workbench.functions.notebook import code, names, parcels, process_state
from workbench.functions.notebook.cell import Cell
from workbench.functions.notebook.receiving import ENVIRONMENT, LOCAL, PATCHES, REPLACED, variables_among
from workbench.functions.notebook.sending import PROCESS_STATE
from workbench.functions.summaries import is_model
from workbench.functions.worker.changes import Baseline
from workbench.jobs.context import Context
from workbench.jobs.origin import is_from_environment
from workbench.store.checksums import seal
from workbench.store.files import Json, replacing, working_directory

FINGERPRINT_BYTES = 500  # of memory, for each object of the inputs


class CellSession:
    """Makes the cell's inputs the module `__main__`. Call the cell after this, and `store_changes` however it ends."""

    def __init__(self, context: Context, cell: Cell) -> None:
        self._context = context
        self._cell = cell
        main = sys.modules["__main__"] = ModuleType("__main__")
        self.namespace = vars(main)
        values, self._inputs = parcels.read_inputs(context.folder.cell_inputs, self.namespace, mapped=True)
        # The kernel's variables that the cell assigns before it reads them were not sent. A stand-in for each shows
        # whether the cell has deleted it.
        overwritten = names.globals_assigned(cell.code()) & cell.kernel_names
        self.namespace.update({name: code.Lost("a variable of the notebook that -i must name") for name in overwritten})
        self.namespace.update(variables_among(values))

        self._state_before: Json = {}
        for module in process_state.MODULES:
            wrapt.register_post_import_hook(lambda module: self._set_up(module, values[PROCESS_STATE]), module)
        self._variables_before = self._variables()
        self._environment_before = dict(os.environ)
        self._path_before = list(sys.path)
        self._folder_before = working_directory()
        self._baseline = Baseline(self._inputs, self.namespace)

    def _set_up(self, module: ModuleType, kernel_state: Json) -> None:
        process_state.restore(kernel_state, module)
        self._state_before |= process_state.capture([module.__name__])

    def outputs(self) -> Json:
        """Return the variables that -o names."""
        return {name: self.namespace[name] for name in self._cell.outputs if name in self.namespace}

    @cached_property
    def input_ids(self) -> set[int]:
        return set(map(id, self._inputs.objects.values()))

    def bytes_to_find_changes(self) -> int:
        """Return an estimate of the memory that writing the changes takes."""
        objects = self._inputs.objects.values()
        items = sum(len(value) for value in objects if type(value) in (list, tuple, dict, set))
        return FINGERPRINT_BYTES * len(objects) + 16 * items

    def store_changes(self) -> None:
        """Write the parcel of changes, once the cell has ended."""
        with replacing(self._context.attempt.changes, durable=True) as staged:
            self._write_changes(staged, {"left_out": {}}, {})
            seal(staged)

    def write_snapshot(self, folder: Path, chosen: Json, index: Json, make_writer: parcels.MakeWriter) -> None:
        """Write the changes so far, without the variables in the index's `left_out`.

        Those of the `chosen` variables that are no globals are added, for `run.variables()` alone.
        """
        local_values = {LOCAL + name: value for name, value in chosen.items() if name not in self.namespace}
        left_out = {name if name in self.namespace else LOCAL + name: why for name, why in index["left_out"].items()}
        self._write_changes(folder, index | {"left_out": left_out}, local_values, make_writer)

    def _write_changes(
        self, folder: Path, index: Json, local_values: Json, make_writer: parcels.MakeWriter | None = None
    ) -> None:
        changes = self._baseline.changes()
        replaced_ids = set(map(id, changes.replaced.values()))
        variables, before = self._variables(), self._variables_before
        assigned = {
            name: _as_stored(value)
            for name, value in sorted(variables.items(), key=lambda item: _loading_order(item[1]))
            if name not in before or value is not before[name] or id(value) in replaced_ids
        }
        left_out = {name: why for name, why in index["left_out"].items() if name in assigned or name not in variables}
        assigned = {name: value for name, value in assigned.items() if name not in left_out}

        state = process_state.capture()
        first: Json = {
            PATCHES: changes.patches,
            REPLACED: changes.replaced,
            PROCESS_STATE: {name: value for name, value in state.items() if value != self._state_before.get(name)},
            ENVIRONMENT: self._environment_changes(),
        }
        first |= {name: value for name, value in assigned.items() if self._goes_to_notebook(name)}
        cwd = working_directory()
        index |= {
            "deleted": [name for name in before if name not in variables],
            "left_out": left_out,
            "path": [str(Path(entry).absolute()) for entry in sys.path if entry not in self._path_before],
            "cwd": None if cwd == self._folder_before else str(cwd),
        }
        kept = {number: value for number, value in self._inputs.objects.items() if number not in changes.replaced}
        base = parcels.Base(parcels.Originals(kept, self._inputs.blocks), changes.blocks)
        contents = parcels.Contents(first, assigned, assigned | local_values)
        parcels.write(folder, contents, self.namespace, self._cell.code(), base, index, make_writer)

    def _goes_to_notebook(self, name: str) -> bool:
        return not self._cell.outputs or name in self._cell.outputs or name in self._cell.kernel_names

    def _variables(self) -> Json:
        return {name: value for name, value in self.namespace.items() if not name.startswith("__")}

    def _environment_changes(self) -> dict[str, str | None]:
        before = self._environment_before
        return {
            name: os.environ.get(name) for name in {*before, *os.environ} if os.environ.get(name) != before.get(name)
        }


def _loading_order(value: Any) -> tuple[bool, bool]:
    """Nothing after a variable that fails to unpickle can be loaded. So models go first, libraries' objects last."""
    package = type(value).__module__.partition(".")[0]
    return not is_model(value), package not in ("builtins", "__main__", "collections", "numpy", "pandas", "torch")


def _as_stored(value: Any) -> Any:
    """What a cell reads from the environment may be a secret. It is not stored, and the kernel reads its own."""
    if is_from_environment(value) and value is not os.environ:
        name = next((name for name, text in os.environ.items() if text == value), None)
        return code.FromEnvironment(name)
    return value
