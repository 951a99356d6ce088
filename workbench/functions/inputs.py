"""Write a run's inputs: the pickled call, and what the user's code needs to work as it does in the kernel."""

from pathlib import Path
from typing import Any

from workbench.functions import main_module
from workbench.functions.notebook import module_values
from workbench.functions.notebook.cell import Cell
from workbench.functions.own_modules import copying, edits
from workbench.functions.script import Script
from workbench.jobs import pickling
from workbench.jobs.folder import JobFolder
from workbench.store.files import Json, working_directory

MODULE_VALUES = "<module values>"  # the last entry of the pickle. No argument can have this name


def write(folder: JobFolder, inputs: Json) -> Json:
    """Pickle the inputs, and copy the user's modules. Return the parameters that a worker needs for them."""
    fn = inputs["the function"]
    reach = module_values.Reach()

    class Packer(main_module.Pickler, pickling.Packer):
        def reducer_override(self, value: Any) -> Any:
            reach.note(value)
            return reach.reduce_marker(value) or super().reducer_override(value)

    sources = pickling.pack(folder.inputs, inputs | {MODULE_VALUES: _ModuleValues(reach)}, packer_class=Packer)
    if isinstance(fn, Script):
        _copy_for_script(folder, fn)
    elif not isinstance(fn, Cell):  # a cell's modules are known once its variables are sent
        main_module.store_classes(folder.classes)
        return {"sources": sources} | copy_modules(folder, reach)
    return {"sources": sources}


def copy_modules(folder: JobFolder, reach: module_values.Reach) -> Json:
    """Copy the modules of a function or a cell. Return the parameters that a worker needs for them."""
    modules = reach.modules.values()
    files = [Path(str(module.__file__)) for module in modules]
    copying.write(folder.modules, [file for file in files if file.suffix == ".py"], reach.names, [working_directory()])
    return {"edited_modules": edits.find(modules)}


def _copy_for_script(folder: JobFolder, script: Script) -> None:
    folders = [script.path.parent, script.cwd or working_directory(), *script.import_folders()]
    if "sys.path" in script.source:  # it probably adds the folder above its own
        folders.append(script.path.parent.parent)
    copying.write(folder.modules, [script.path], (), folders)


class _ModuleValues:
    """When unpickled, sets the values of the modules that the pickle has reached before it.

    Those values may reach further modules, so another of these follows them.
    """

    def __init__(self, reach: module_values.Reach) -> None:
        self._reach = reach

    def __reduce__(self) -> tuple[Any, ...]:
        found: module_values.Values = []
        for module in self._reach.new_modules():
            found += [(module, module_values.of_module(module)), *module_values.of_definitions(module)]
        return set_module_values, (found, _ModuleValues(self._reach) if found else None)


def set_module_values(found: module_values.Values, _further: None) -> None:
    module_values.apply(found)
