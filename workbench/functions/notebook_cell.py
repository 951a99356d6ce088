"""Wrap a notebook cell as a function of its input variables. A Cell is made in the kernel, and called in a worker."""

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
IGNORED_MAGIC = re.compile(r"(?m)^(%matplotlib\b|%config InlineBackend|%%time\s*$).*")
MAY_SET_ANY_NAME = re.compile(r"\b(?:globals|locals|vars|exec)\(|import \*|__main__")


class Main:
    """Stands in for the module `__main__`, since a real module's `__dict__` cannot be replaced."""


class Cell:
    """A cell's source, with what is needed to repeat the kernel's imports and random states in a worker."""

    # Defaults for a cell that the first release pickled, which has none of these attributes.
    imported: Mapping[str, str] = {}
    submodules: Iterable[str] = ()
    shows_its_value = False
    anchor: Any = None
    random_states: Mapping[str, Any] = {}

    def __init__(self, source: str, outputs: list[str], namespace: dict[str, Any]) -> None:
        """`outputs` are the names of the variables to send back, and `namespace` is the kernel's."""
        self.source = "\n" + IGNORED_MAGIC.sub("", source)  # keeps the line numbers: line 1 was `%%worker`
        self.outputs = outputs
        tree = _parse(self.source)  # a syntax error shows here, before anything starts

        # Of the kernel's variables that the cell uses, modules and imported objects are imported again in the worker.
        # The others are left behind, unless they are given as inputs.
        used = {name: namespace[name] for name in _globals_used(self.source) if name in namespace}
        self.modules = {name: value.__name__ for name, value in used.items() if isinstance(value, ModuleType)}
        import_paths = {name: _import_path(value) for name, value in used.items()}
        self.imported = {name: path for name, path in import_paths.items() if path}
        self.submodules = [name for name in _dotted_names(tree, self.modules) if name in sys.modules]
        self.left_behind = [name for name in used if name not in self.modules and name not in self.imported]

        self.assigned = _globals_assigned(self.source)
        self.shows_its_value = not self.source.rstrip().endswith(";")
        self.random_states = random_states.capture()
        # Functions that are pickled together and share their globals still share them when unpickled. So in the worker,
        # this empty function has the same globals as the kernel's functions among the inputs. The cell runs in those
        # globals, and so shares its variables with those functions as it would in the kernel.
        self.anchor = _empty_function(namespace)
        self._check_outputs_can_be_set(source, namespace)

    def _check_outputs_can_be_set(self, source: str, namespace: dict[str, Any]) -> None:
        if MAY_SET_ANY_NAME.search(source):
            return
        words = re.findall(r"\w+", source)
        for name in self.outputs:
            if name not in words and name not in namespace:
                raise InputError(f"-o names {name}, which the cell does not set. {suggest(name, self.assigned)}")

    def enter(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Install the cell's namespace as `__main__`, and return it. It has the inputs and what their functions use."""
        if self.anchor is None:
            self.anchor = _empty_function({})
        main: Any = Main()
        main.__dict__ = self.anchor.__globals__
        vars(main).update(vars(ModuleType("__main__")), **inputs)
        sys.modules["__main__"] = main
        return vars(main)

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        """Run the cell, display the value of its last expression, and return its outputs by name."""
        namespace = self.enter(inputs)
        self._repeat_imports(namespace)
        namespace.update(inputs)
        linecache.cache[FILE_NAME] = (len(self.source), None, self.source.splitlines(keepends=True), FILE_NAME)

        statements = ast.parse(self.source)
        last_expression = _pop_last_expression(statements) if self.shows_its_value else None
        value = None
        try:
            exec(compile(statements, FILE_NAME, "exec"), namespace)
            if last_expression:
                value = eval(compile(last_expression, FILE_NAME, "eval"), namespace)
        except NameError as error:
            if error.name in self.left_behind:
                self._suggest_inputs(error, namespace)
            raise
        if value is not None:
            vars(builtins)["display"](value)

        for name in self.outputs:
            if name not in namespace:
                problem = NameError(f"-o names {name}, and the cell did not set it")
                # It is raised as if by the cell, so that the cell's variables are kept.
                exec(compile(f"raise {problem!r}", FILE_NAME, "exec"), namespace)
        return {name: namespace[name] for name in self.outputs}

    def _repeat_imports(self, namespace: dict[str, Any]) -> None:
        for name in self.submodules:
            import_module(name)
        namespace.update({name: import_module(module) for name, module in self.modules.items()})
        namespace.update({name: pkgutil.resolve_name(path) for name, path in self.imported.items()})

    def _suggest_inputs(self, error: NameError, namespace: dict[str, Any]) -> None:
        """Add to the error's message all the kernel's variables that the cell is likely to miss."""
        assigned = getattr(self, "assigned", ())
        also_missing = [name for name in self.left_behind if name not in namespace and name not in assigned]
        names = " ".join(dict.fromkeys([str(error.name), *also_missing]))
        error.args = (f"{error}. To send what the cell uses to the worker, add -i {names}",)


def _empty_function(global_variables: dict[str, Any]) -> FunctionType:
    return FunctionType((lambda: None).__code__, global_variables)


def _parse(source: str) -> ast.Module:
    """Parse the source. A line of IPython's own syntax, such as `%time` or `!ls`, raises InputError."""
    try:
        compile(source, FILE_NAME, "exec")
    except SyntaxError as error:
        line = source.split("\n")[(error.lineno or 1) - 1]
        if re.match(r"\s*([\w, ]+=\s*)?[%!]\S", line):
            raise InputError(
                f"Line {error.lineno}, {line.strip()}, needs the kernel. Move it to a cell without %%worker."
            ) from None
        raise
    return ast.parse(source)


def _pop_last_expression(tree: ast.Module) -> ast.Expression | None:
    """Remove the last statement and return it, if it is an expression."""
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr):
        return None
    tree.body.pop()
    return ast.Expression(last.value)


def _globals_used(source: str) -> list[str]:
    scopes = [symtable.symtable(source, FILE_NAME, "exec")]
    for scope in scopes:  # the list grows as it is read
        scopes += scope.get_children()
    names = [symbol.get_name() for scope in scopes for symbol in scope.get_symbols() if symbol.is_global()]
    return list(dict.fromkeys(names))


def _globals_assigned(source: str) -> list[str]:
    symbols = symtable.symtable(source, FILE_NAME, "exec").get_symbols()
    return [symbol.get_name() for symbol in symbols if symbol.is_local()]


def _import_path(value: Any) -> str | None:
    """Return "module:name" for a function or class that can be imported from a module, and None for anything else."""
    module = getattr(value, "__module__", None)
    name = getattr(value, "__name__", None)
    if not callable(value) or not isinstance(module, str) or not isinstance(name, str) or module == "__main__":
        return None
    return f"{module}:{name}" if getattr(sys.modules.get(module), name, None) is value else None


def _dotted_names(tree: ast.Module, modules: dict[str, str]) -> Iterator[str]:
    """Yield the used names that may be submodules. Importing `matplotlib` does not bring `matplotlib.pyplot`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in modules:
                yield f"{modules[first]}.{rest}"
