"""In the kernel: write the variables that a cell needs into its run's folder."""

import ast
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from workbench.errors import InputError
from workbench.functions.notebook import names, parcels, process_state
from workbench.functions.notebook.cell import Cell
from workbench.functions.notebook.module_values import Reach
from workbench.jobs.pickling_guard import TooLarge
from workbench.store.files import Json

# A value in the parcel of inputs that is no variable. No variable can have such a name.
PROCESS_STATE = "<process state>"


@dataclass
class Sent:
    originals: parcels.Originals  # the kernel's objects, to which the cell's changes will apply
    needed: Json  # the variables that the cell uses, itself or through functions
    sources: dict[str, list[str]]  # the lines of each cell whose code was sent
    reach: Reach  # the user's modules that the cell can lead to


def send(cell: Cell, named: list[str], namespace: Json, folder: Path) -> Sent:
    """Write the parcel of inputs, or raise InputError if one cannot travel. `named` are the names after -i."""
    code = cell.code()
    wanted = [*named, *names.inputs_of(ast.parse(cell.source))]
    needed = {name: namespace[name] for name in wanted if name in namespace and not name.startswith("__")}
    in_texts = [name for name in names.named_in_texts(code) if name in namespace and not name.startswith("_")]
    extras = {
        PROCESS_STATE: process_state.capture(),
        # `pickle.load` and `torch.load` may ask for any of the notebook's classes.
        **{name: value for name, value in namespace.items() if _is_class_of_notebook(name, value)},
        # These are guesses, so one that cannot travel is no reason to refuse the cell.
        **{name: namespace[name] for name in in_texts},
    }
    try:
        written = parcels.write(folder, parcels.Contents(needed, namespace, extras), namespace, code)
    except TooLarge as error:
        raise InputError(str(error), cause="out_of_memory") from None

    # A name that the cell assigns itself probably holds what an earlier run of the same cell left there.
    assigned = names.globals_assigned(code) - set(named)
    for name, what in (written.lost | written.incomplete).items():
        if name in written.first_names and name not in assigned and not isinstance(namespace[name], ModuleType):
            relation = "is" if name in written.lost else "holds"
            raise InputError(
                f"The cell uses {name}, which {relation} {what}, and that cannot be sent to a worker. Nothing was "
                f"started. {_remedy(name, namespace[name])}"
            )
    return Sent(
        written.originals, {name: namespace[name] for name in written.first_names}, written.sources, written.reach
    )


def _remedy(name: str, value: object) -> str:
    if any(kind.__name__ == "ValueWidget" for kind in type(value).__mro__):
        return f"Run `{name}_value = {name}.value` in a cell above, and use that."
    return f"Create {name} inside the cell. If the cell does without it, run `del {name}` first."


def _is_class_of_notebook(name: str, value: object) -> bool:
    return isinstance(value, type) and value.__module__ == "__main__" and value.__name__ == name
