"""A cell as runs of format 1 stored it, with its inputs as arguments. It is here so that those runs can be resumed."""

import pkgutil
import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from workbench.functions.notebook import process_state
from workbench.functions.notebook.cell import run_source


class Main:
    """Stands in for the module `__main__`, since a real module's `__dict__` cannot be replaced."""


class Cell:
    source: str
    outputs: list[str]
    modules: Mapping[str, str]
    # The earliest runs lack these.
    imported: Mapping[str, str] = {}  # the "module:name" of each imported function or class
    submodules: Iterable[str] = ()
    anchor: Any = None  # a function that has the same globals as those among the inputs
    random_states: Mapping[str, Any] = {}

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        """Run the cell, and return its outputs by name."""
        main: Any = Main()
        main.__dict__ = self.anchor.__globals__ if self.anchor else {}
        namespace = vars(main)
        namespace.update(vars(ModuleType("__main__")))
        sys.modules["__main__"] = main
        for name in self.submodules:
            import_module(name)
        namespace.update({name: import_module(module) for name, module in self.modules.items()})
        namespace.update({name: pkgutil.resolve_name(path) for name, path in self.imported.items()})
        namespace.update(inputs)
        process_state.restore_on_import(dict(self.random_states))
        run_source(self.source, namespace, self.outputs)
        return {name: namespace[name] for name in self.outputs}
