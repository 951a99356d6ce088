"""Give a notebook cell its variables in a worker, and store what it has changed."""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt

from workbench.functions.notebook import code, names, parcels, process_state
from workbench.functions.notebook.cell import Cell
from workbench.functions.notebook.receiving import ENVIRONMENT, PATCHES, REPLACED, variables_among
from workbench.functions.notebook.sending import PROCESS_STATE
from workbench.functions.summaries import is_model
from workbench.functions.worker.changes import Baseline
from workbench.jobs.context import Context
from workbench.jobs.origin import is_from_environment
from workbench.store.checksums import seal
from workbench.store.files import Json, remove, replacing, working_directory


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

    def store_changes(self, only: Collection[str] | None = None, **index: Any) -> None:
        """Write the parcel of changes. With `only`, other variables that the cell has assigned are left out of it."""
        changes = self._baseline.changes()
        replaced_ids = set(map(id, changes.replaced.values()))
        variables, before = self._variables(), self._variables_before
        assigned = {
            name: _as_stored(value)
            for name, value in sorted(variables.items(), key=lambda item: _loading_order(item[1]))
            if name not in before or value is not before[name] or id(value) in replaced_ids
        }
        left_out = [name for name in assigned if only is not None and name not in only]
        assigned = {name: value for name, value in assigned.items() if name not in left_out}

        state = process_state.capture()
        first: Json = {
            PATCHES: changes.patches,
            REPLACED: changes.replaced,
            PROCESS_STATE: {name: value for name, value in state.items() if value != self._state_before.get(name)},
            ENVIRONMENT: self._environment_changes(),
        }
        first |= {name: value for name, value in assigned.items() if self._goes_to_notebook(name)}
        folder = working_directory()
        index |= {
            "deleted": [name for name in before if name not in variables],
            "left_out": dict.fromkeys(left_out, "the snapshot does not have it"),
            "path": [str(Path(entry).absolute()) for entry in sys.path if entry not in self._path_before],
            "cwd": None if folder == self._folder_before else str(folder),
        }
        kept = {number: value for number, value in self._inputs.objects.items() if number not in changes.replaced}
        base = parcels.Base(parcels.Originals(kept, self._inputs.blocks), changes.blocks)
        target = self._context.attempt.changes
        with replacing(target, durable=True) as staged:
            parcels.write(
                staged, parcels.Contents(first, assigned, assigned), self.namespace, self._cell.code(), base, index
            )
            seal(staged)
            remove(target)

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
