"""A notebook cell as a function of no arguments. A Cell is made in the kernel, and called in a worker."""

import ast
import builtins
import inspect
import linecache
import re
import sys
import textwrap
from collections.abc import Iterable
from types import CodeType
from typing import Any

from workbench.errors import InputError, suggest
from workbench.functions.notebook import names
from workbench.store.files import Json

FILE_NAME = "<the cell>"
IGNORED_MAGIC = re.compile(r"(?m)^(%matplotlib\b|%config InlineBackend|%%time\s*$).*")
MAY_SET_ANY_NAME = re.compile(r"\b(?:globals|locals|vars|exec)\(|import \*|__main__")


class Cell:
    """`outputs` are the names after -o, if any. `kernel_names` are those of all the notebook's variables."""

    def __init__(self, source: str, outputs: list[str], kernel_names: Iterable[str]) -> None:
        if source.lstrip("\n").startswith((" ", "\t")):  # IPython accepts a cell that is indented as a whole
            source = textwrap.dedent(source)
        self.source = "\n" + IGNORED_MAGIC.sub("", source)  # keeps the line numbers: line 1 was `%%worker`
        self.outputs = outputs
        self.kernel_names = set(kernel_names)
        assigned = names.globals_assigned(self.code())  # a syntax error shows here, before anything starts
        if not MAY_SET_ANY_NAME.search(source):
            for name in outputs:
                if name not in assigned and name not in self.kernel_names:
                    raise InputError(f"-o names {name}, which the cell does not set. {suggest(name, sorted(assigned))}")

    def code(self) -> CodeType:
        """Compile the cell. A line of IPython's own syntax, such as `%time` or `!ls`, raises InputError."""
        try:
            return _compile(self.source, "exec")
        except SyntaxError as error:
            line = self.source.split("\n")[(error.lineno or 1) - 1]
            if re.match(r"\s*([\w, ]+=\s*)?[%!]\S", line):
                raise InputError(
                    f"Line {error.lineno}, {line.strip()}, needs the kernel. Move it to a cell without %%worker."
                ) from None
            raise

    def __call__(self) -> None:
        namespace = vars(sys.modules["__main__"])
        try:
            run_source(self.source, namespace, self.outputs)
        except (NameError, KeyError) as error:
            name = error.name if isinstance(error, NameError) else next(iter(error.args), None)
            if isinstance(name, str) and name in self.kernel_names and name not in namespace:
                error.add_note(f"If the cell reaches the notebook's variable {name} by its name as text, add -i {name}")
            raise


def run_source(source: str, namespace: Json, outputs: list[str]) -> None:
    """Run a cell as IPython does, which displays the value of its last expression. It must set all its `outputs`."""
    linecache.cache[FILE_NAME] = (len(source), None, source.splitlines(keepends=True), FILE_NAME)
    statements = ast.parse(source)
    last = statements.body[-1] if statements.body else None
    if isinstance(last, ast.Expr) and not source.rstrip().endswith(";"):
        statements.body.pop()
        _evaluate(_compile(statements, "exec"), namespace)
        value = _evaluate(_compile(ast.Expression(last.value), "eval"), namespace)
        if value is not None:
            vars(builtins)["display"](value)
    else:
        _evaluate(_compile(statements, "exec"), namespace)

    if unset := [name for name in outputs if name not in namespace]:
        problem = NameError(f"-o names {unset[0]}, and the cell did not set it")
        exec(_compile(f"raise {problem!r}", "exec"), namespace)  # as if by the cell, so that its variables are shown


def _compile(source: Any, mode: str) -> CodeType:
    return compile(source, FILE_NAME, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def _evaluate(code: CodeType, namespace: Json) -> Any:
    value = eval(code, namespace)
    if code.co_flags & inspect.CO_COROUTINE:
        import asyncio

        return asyncio.run(value)
    return value
