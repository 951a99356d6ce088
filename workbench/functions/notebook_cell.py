"""A notebook cell as a function of its input variables."""

import linecache
import sys
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any

FILE_NAME = "<the cell>"


class Cell:
    def __init__(self, source: str, outputs: list[str], namespace: dict[str, Any]) -> None:
        self.source, self.outputs = "\n" + source, outputs  # line 1 is the magic's own
        codes = [compile(self.source, FILE_NAME, "exec")]  # a syntax error shows here, before anything starts
        for code in codes:
            codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        mentioned = {name for code in codes for name in code.co_names if name in namespace}
        self.modules = {name: namespace[name].__name__ for name in mentioned if isinstance(namespace[name], ModuleType)}
        self.left_behind = sorted(mentioned - self.modules.keys())

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        main = sys.modules["__main__"] = ModuleType("__main__")
        namespace = vars(main)
        namespace.update({name: import_module(module) for name, module in self.modules.items()}, **inputs)
        linecache.cache[FILE_NAME] = (len(self.source), None, self.source.splitlines(keepends=True), FILE_NAME)
        try:
            exec(compile(self.source, FILE_NAME, "exec"), namespace)
        except NameError as error:
            if error.name in self.left_behind:
                error.args = (f"{error}. To send it to the worker, add -i {error.name}",)
            raise
        for name in self.outputs:
            if name not in namespace:
                raise NameError(f"-o names {name}, and the cell did not set it")
        return {name: namespace[name] for name in self.outputs}
