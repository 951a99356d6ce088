"""A Python file as a function that runs it as `__main__`."""

import linecache
import os
import sys
import tokenize
from numbers import Real
from types import ModuleType

from workbench.errors import InputError, suggest
from workbench.jobs.context import Exited
from workbench.jobs.redaction import Redactor
from workbench.store.files import PathLike, user_path
from workbench.store.user_files import note_input


class Script:
    """The file's text is taken now, so it can be edited for the next run at once. Its modules are read when it runs."""

    def __init__(self, path: PathLike, argv: tuple[object, ...]) -> None:
        self.path = note_input(user_path(path))
        if not self.path.is_file():
            hint = suggest(self.path.name, (own.name for own in self.path.parent.glob("*.py")))
            if " " in str(path).strip():
                hint = 'Give each argument by itself, as in wb.submit("train.py", "--lr", "0.1").'
            problem = Redactor().output(f"There is no script {self.path}")
            raise InputError(f"{problem}. {hint.replace('There are none.', '')}".strip())
        if self.path.suffix == ".ipynb":
            raise InputError(f"{self.path} is a notebook. Put %%worker on top of its training cell, or export a .py.")
        for word in (word for word in argv if not isinstance(word, str | os.PathLike | Real)):
            shown = Redactor().source(repr(word))
            raise InputError(f"A script's arguments are text, numbers or paths, each by itself, and one is {shown}.")
        self.argv = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in argv]
        try:
            with tokenize.open(self.path) as file:
                self.source = file.read()
            compile(self.source, self.path, "exec")
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{self.path} is not valid Python: {error}. Nothing was started.") from None

    def __call__(self) -> None:
        name, main = str(self.path), ModuleType("__main__")
        vars(main).update(__file__=name, __workbench_script__=self.path)
        sys.modules["__main__"], sys.argv[:] = main, [name, *self.argv]
        sys.path.insert(0, str(self.path.parent))
        linecache.cache[name] = (len(self.source), None, self.source.splitlines(keepends=True), name)
        try:
            exec(compile(self.source, name, "exec"), vars(main))
        except SystemExit as ending:
            if not isinstance(ending.code, int | None):
                print(ending.code, file=sys.stderr)
            if ending.code not in (0, None):
                raise Exited(int(ending.code) if isinstance(ending.code, int) else 1) from None
