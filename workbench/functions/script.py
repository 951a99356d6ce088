"""Wrap a Python file as a function that runs it as `__main__`."""

import linecache
import os
import sys
import tokenize
from numbers import Real
from pathlib import Path
from types import ModuleType

from workbench.errors import InputError, suggest
from workbench.jobs.context import Exited
from workbench.jobs.redaction import Redactor
from workbench.store.files import PathLike, user_path
from workbench.store.user_files import note_input


class Script:
    """A snapshot of a script's text, so later edits do not reach the run."""

    def __init__(self, path: PathLike, argv: tuple[object, ...]) -> None:
        self.path = note_input(user_path(path))
        if not self.path.is_file():
            raise InputError(_explain_missing_script(self.path, path))
        if self.path.suffix == ".ipynb":
            raise InputError(f"{self.path} is a notebook. Put %%worker on top of its training cell, or export a .py.")
        for word in argv:
            _check_argument(word)
        self.argv = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in argv]
        try:
            with tokenize.open(self.path) as file:
                self.source = file.read()
            compile(self.source, self.path, "exec")
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{self.path} is not valid Python: {error}. Nothing was started.") from None

    def __call__(self) -> None:
        name = str(self.path)
        main = ModuleType("__main__")
        vars(main).update(__file__=name, __workbench_script__=self.path)
        sys.modules["__main__"] = main
        sys.argv[:] = [name, *self.argv]
        sys.path.insert(0, str(self.path.parent))
        linecache.cache[name] = (len(self.source), None, self.source.splitlines(keepends=True), name)
        try:
            exec(compile(self.source, name, "exec"), vars(main))
        except SystemExit as ending:
            if not isinstance(ending.code, int | None):  # as in sys.exit("a message")
                print(ending.code, file=sys.stderr)
            if ending.code not in (0, None):
                raise Exited(int(ending.code) if isinstance(ending.code, int) else 1) from None


def _explain_missing_script(path: Path, as_given: PathLike) -> str:
    hint = suggest(path.name, (script.name for script in path.parent.glob("*.py")))
    if " " in str(as_given).strip():
        hint = 'Give each argument by itself, as in wb.submit("train.py", "--lr", "0.1").'
    problem = Redactor().output(f"There is no script {path}")
    return f"{problem}. {hint.replace('There are none.', '')}".strip()


def _check_argument(word: object) -> None:
    if not isinstance(word, str | os.PathLike | Real):
        shown = Redactor().source(repr(word))
        raise InputError(f"A script's arguments are text, numbers or paths, each by itself, and one is {shown}.")
