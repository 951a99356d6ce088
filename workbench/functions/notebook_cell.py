"""A notebook cell as a function of its input variables."""

import ast
import builtins
import linecache
import pkgutil
import re
import symtable
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

from workbench.errors import InputError, suggest
from workbench.functions import random_states

FILE_NAME = "<the cell>"
NEEDLESS_MAGIC = re.compile(r"(?m)^(%matplotlib\b|%config InlineBackend|%%time\s*$).*")
SETS_ANY_NAME = re.compile(r"\b(?:globals|locals|vars|exec)\(|import \*|__main__")


class Main:
    """Stands for the module `__main__`, whose namespace cannot be replaced."""


class Cell:
    # A cell that the first release stored has none of these.
    imported: Mapping[str, str] = {}
    submodules: Iterable[str] = ()
    shows_its_value = False
    anchor: Any = None
    random_states: Mapping[str, Any] = {}

    def __init__(self, source: str, outputs: list[str], namespace: dict[str, Any]) -> None:
        self.source, self.outputs = "\n" + NEEDLESS_MAGIC.sub("", source), outputs  # line 1 is the magic's own
        tree = _parse(self.source)  # a syntax error shows here, before anything starts
        used = {name: namespace[name] for name in _globals_read(self.source) if name in namespace}
        self.modules = {name: value.__name__ for name, value in used.items() if isinstance(value, ModuleType)}
        self.imported = {name: where for name, value in used.items() if (where := _importable_as(value))}
        self.submodules = [name for name in _dotted_names(tree, self.modules) if name in sys.modules]
        self.left_behind = [name for name in used if name not in self.modules and name not in self.imported]
        self.assigned = [
            s.get_name() for s in symtable.symtable(self.source, FILE_NAME, "exec").get_symbols() if s.is_local()
        ]
        self.shows_its_value = not self.source.rstrip().endswith(";")
        self.random_states = random_states.take()
        # Functions that had the same globals have the same again after one unpickling. So this leads to the globals of
        # the kernel's functions, and the cell shares its variables with them as it would in the kernel.
        self.anchor = FunctionType((lambda: None).__code__, namespace)
        words = re.findall(r"\w+", source)
        for name in (name for name in outputs if name not in words and name not in namespace):
            if not SETS_ANY_NAME.search(source):
                raise InputError(f"-o names {name}, which the cell does not set. {suggest(name, self.assigned)}")

    def enter(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """The cell's namespace, with its inputs and whatever their functions use."""
        self.anchor = self.anchor or FunctionType((lambda: None).__code__, {})
        main: Any = Main()
        main.__dict__ = self.anchor.__globals__
        vars(main).update(vars(ModuleType("__main__")), **inputs)
        sys.modules["__main__"] = main
        return vars(main)

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        namespace = self.enter(inputs)
        for name in self.submodules:
            import_module(name)
        namespace.update({name: import_module(module) for name, module in self.modules.items()})
        namespace.update({name: pkgutil.resolve_name(where) for name, where in self.imported.items()}, **inputs)
        linecache.cache[FILE_NAME] = (len(self.source), None, self.source.splitlines(keepends=True), FILE_NAME)
        tree = ast.parse(self.source)
        last = tree.body.pop() if self.shows_its_value and tree.body and isinstance(tree.body[-1], ast.Expr) else None
        try:
            exec(compile(tree, FILE_NAME, "exec"), namespace)
            value = isinstance(last, ast.Expr) and eval(
                compile(ast.Expression(last.value), FILE_NAME, "eval"), namespace
            )
        except NameError as error:
            if error.name in self.left_behind:
                assigned = getattr(self, "assigned", ())
                more = (name for name in self.left_behind if name not in namespace and name not in assigned)
                names = " ".join(dict.fromkeys([str(error.name), *more]))
                error.args = (f"{error}. To send what the cell uses to the worker, add -i {names}",)
            raise
        if last and value is not None:
            vars(builtins)["display"](value)
        for name in self.outputs:
            if name not in namespace:
                problem = NameError(f"-o names {name}, and the cell did not set it")
                exec(compile(f"raise {problem!r}", FILE_NAME, "exec"), namespace)  # so that its variables are kept
        return {name: namespace[name] for name in self.outputs}


def _parse(source: str) -> ast.Module:
    try:
        compile(source, FILE_NAME, "exec")
    except SyntaxError as error:
        if re.match(r"\s*([\w, ]+=\s*)?[%!]\S", line := source.split("\n")[(error.lineno or 1) - 1]):
            raise InputError(
                f"Line {error.lineno}, {line.strip()}, needs the kernel. Move it to a cell without %%worker."
            ) from None
        raise
    return ast.parse(source)


def _globals_read(source: str) -> list[str]:
    tables = [symtable.symtable(source, FILE_NAME, "exec")]
    for table in tables:
        tables += table.get_children()
    return list(dict.fromkeys(symbol.get_name() for t in tables for symbol in t.get_symbols() if symbol.is_global()))


def _importable_as(value: Any) -> str | None:
    """For a function or class that was imported from a module, its name there."""
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    is_named = callable(value) and isinstance(module, str) and isinstance(name, str) and module != "__main__"
    return f"{module}:{name}" if is_named and getattr(sys.modules.get(str(module)), str(name), None) is value else None


def _dotted_names(tree: ast.Module, modules: dict[str, str]) -> Iterator[str]:
    """Such as `matplotlib.pyplot`, which importing `matplotlib` does not bring."""
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Attribute)):
        first, _, rest = ast.unparse(node).partition(".")
        if first in modules:
            yield f"{modules[first]}.{rest}"
